"""Least squares on a design matrix, by working sets: the box machine and the L1 machines."""
