"""Fitted arrays, and how they predict."""
