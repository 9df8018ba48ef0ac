"""The exact step on a small dense problem, which the working-set solvers share."""
