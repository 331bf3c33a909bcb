"""From a table's cells to a predictor's features, and from class indices back to labels."""
