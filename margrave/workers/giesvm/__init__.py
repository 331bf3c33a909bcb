"""The tasks of GIESVM-MR."""
