"""The box machine at low rank, by an interior-point method on working sets of rows."""
