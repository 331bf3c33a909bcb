"""Task functions, and what runs them."""
