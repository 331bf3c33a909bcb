"""The largest inputs that are read. docs/files.md states them."""

MAX_LINE = 4 * 2**20
MAX_COLUMNS = 100_000
MAX_INDEX = 2**26
MAX_CLASSES = 1_000
MAX_CATEGORIES = 50_000
MAX_MAGNITUDE = 1e100
"""Beyond this, sums of squares overflow."""
