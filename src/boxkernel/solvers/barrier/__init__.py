"""The box machine at low rank, by an interior-point method."""
