"""The stages of the deep forest."""
