"""Forecasts of regular series, by a mixture of Gaussian processes that all the series share."""
