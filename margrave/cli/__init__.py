"""The margrave command."""
