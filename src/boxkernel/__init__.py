"""Kernel machines that are accurate untuned, certify each fit, and take any similarity."""

import lazy_loader

__version__ = "0.4.0"

# Names load on first use, so that `boxkernel --help` does not wait for scikit-learn and Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
