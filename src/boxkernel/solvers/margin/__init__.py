"""The support vector machines, by sequential minimal optimisation."""
