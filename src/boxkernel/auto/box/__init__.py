"""The automatic box machine: its metric, the search for its settings, and its estimator."""
