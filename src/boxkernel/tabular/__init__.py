"""Tables of cells, and how their columns become numbers."""
