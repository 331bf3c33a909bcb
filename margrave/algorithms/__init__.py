"""Numerical techniques, in numpy and numba. Nothing here reads or writes."""
