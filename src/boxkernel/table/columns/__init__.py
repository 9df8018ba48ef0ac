"""The kinds of column. Each is one class, in one file."""
