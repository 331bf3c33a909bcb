"""Timings of Margrave beside its peers. Run them from the checkout, as ``python -m benchmarks.NAME``."""
