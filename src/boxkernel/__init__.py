"""Kernel machines that are accurate untuned, certify each fit, and take any similarity."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `boxkernel --help` does not wait for scikit-learn and Numba.
_HOMES = {
    "AdaptiveRidgeRegressor": "estimators.adaptive_ridge",
    "BatchMetric": "kernels.callables",
    "BoxKernelClassifier": "estimators.box",
    "KernelLassoClassifier": "estimators.lasso",
    "KernelLassoRegressor": "estimators.lasso",
    "KernelRidgeClassifier": "estimators.ridge",
    "KernelRidgeRegressor": "estimators.ridge",
    "KernelSearchCV": "selection.search",
    "LeastSquaresSVMClassifier": "estimators.ridge",
    "NuSupportVectorClassifier": "estimators.svm",
    "RelevanceVectorClassifier": "estimators.rvm",
    "RelevanceVectorRegressor": "estimators.rvm",
    "SupportVectorClassifier": "estimators.svm",
    "diagnose": "kernels.diagnosis",
    "load": "persistence.model_file",
    "save": "persistence.model_file",
}

__all__ = [*_HOMES, "plots"]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(f"{__name__}.plots")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
