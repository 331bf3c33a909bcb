"""The tasks of the deep forest."""
