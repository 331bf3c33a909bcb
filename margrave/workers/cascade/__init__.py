"""The tasks of cascades: solving support sets together, and finding the rows that a set has missed."""
