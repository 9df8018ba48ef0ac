"""The work of the command line: datasets, recipes that fit them, and validation."""
