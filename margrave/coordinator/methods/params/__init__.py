"""Each method's parameters: their defaults, checks, command-line options and stored form. Imports here are light."""
