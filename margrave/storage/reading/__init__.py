"""Users' tables, as streams of batches."""
