"""A fitted model: the Expansion that scores rows, and the Coding that reads the scores."""
