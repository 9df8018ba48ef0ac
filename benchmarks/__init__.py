"""Benchmarks: `python -m benchmarks [NAME ...]`. docs/results gives the method."""
