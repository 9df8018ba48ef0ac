"""Estimators with nothing to tune: they learn the metric, and blend several kernel machines."""
