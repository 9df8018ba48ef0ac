"""Gaussian processes that learn their metric, and the Blend of them that scores new rows."""
