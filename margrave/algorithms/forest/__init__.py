"""Trees on one-byte bins, and the stages of the deep forest."""
