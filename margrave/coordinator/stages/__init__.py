"""Steps that several methods share. Each starts rounds on a run."""
