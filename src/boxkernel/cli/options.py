"""The machines by their short names, and their parameters as options.

Spelt out here, and not read off the estimators, because importing those takes a second. A test
holds the two against each other.
"""

from argparse import ArgumentTypeError, BooleanOptionalAction
from typing import Any

from boxkernel.runtime.messages import Setting, spelt

MACHINES = {
    "box": {"classify": "BoxKernelClassifier"},
    "svm": {"classify": "SupportVectorClassifier", "regress": "SupportVectorRegressor"},
    "nu-svm": {"classify": "NuSupportVectorClassifier"},
    "ls-svm": {"classify": "LeastSquaresSVMClassifier"},
    "ridge": {"classify": "KernelRidgeClassifier", "regress": "KernelRidgeRegressor"},
    "lasso": {"classify": "KernelLassoClassifier", "regress": "KernelLassoRegressor"},
    "rvm": {"classify": "RelevanceVectorClassifier", "regress": "RelevanceVectorRegressor"},
    "adaptive-ridge": {"regress": "AdaptiveRidgeRegressor"},
    "auto-box": {"classify": "AutoBoxClassifier"},
    "auto": {"classify": "AutoKernelClassifier", "regress": "AutoKernelRegressor"},
}
#: The defaults for a table, and those for other data or an option that the automatic ones lack.
AUTOMATIC_MACHINE = {"classify": "auto-box", "regress": "auto"}
PLAIN_MACHINE = {"classify": "box", "regress": "ridge"}
#: For a reader who has not met the short names.
TITLES = {
    "box": "box-constrained kernel machine",
    "svm": "support vector machine",
    "nu-svm": "support vector machine with bounded errors",
    "ls-svm": "least-squares support vector machine",
    "ridge": "kernel ridge model",
    "lasso": "sparse kernel model",
    "rvm": "relevance vector machine",
    "adaptive-ridge": "adaptive ridge model",
    "auto-box": "automatic box machine",
    "auto": "automatic kernel model",
    "forecaster": "forecaster",
    "linear": "linear model",
    "boosting": "boosted trees",
}
#: The parameters that the forecaster takes too.
LIMITS = ("max_time", "memory_limit")
#: The options that say what is known of the target. Only the model auto takes them.
KNOWLEDGE = ("increasing", "decreasing", "exposure", "bounds")
_OPTION_OF = {"sample_weight": "weight", "groups": "group", "coverage": "interval"}


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"expected a number such as 0.5, not {text!r}") from None


def whole_number(text: str, least: int = 0) -> int:
    if not text.isdecimal() or not least <= int(text) < 2**32:
        raise ArgumentTypeError(f"expected a whole number from {least}, not {text!r}")
    return int(text)


def _width(text: str) -> float | str:
    return text if text == "scale" else number(text)


def _class_weight(text: str) -> dict[str, float] | str:
    if text == "balanced":
        return text
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    if not all(label for label, _, _ in pairs):
        raise ArgumentTypeError(f"expected balanced or LABEL=WEIGHT,..., not {text!r}")
    return {label.strip(): number(weight) for label, _, weight in pairs}


def bounds(text: str) -> tuple[str, tuple[float | None, float | None]]:
    """A target's name, which may be empty, and its bounds."""
    name, _, pair = text.rpartition("=")
    ends = [None if end.strip().lower() in ("", "none") else number(end) for end in pair.split(",")]
    if len(ends) != 2:
        raise ArgumentTypeError(f"expected LOW,HIGH, such as 0,100 or 0,none, not {text!r}")
    return name.strip(), (ends[0], ends[1])


def _valued(kind: Any, metavar: str, help: str) -> dict[str, Any]:
    return {"type": kind, "metavar": metavar, "help": help}


PARAMETERS: dict[str, dict[str, Any]] = {
    "kernel": _valued(
        str,
        "NAME",
        "gaussian, cauchy, gaussian_exponential, exponential, linear, polynomial, sigmoid, or "
        "precomputed for a matrix of similarities (default: cauchy for box, else gaussian)",
    ),
    "sigma": _valued(_width, "X", "the kernel's width (default: scale, from the data)"),
    "degree": _valued(whole_number, "N", "the power of the polynomial kernel"),
    "coef0": _valued(number, "X", "the constant in the polynomial and sigmoid kernels"),
    "metric": _valued(
        str,
        "NAME",
        "the distance: a SciPy name such as cityblock; precomputed for a matrix of distances; or "
        "levenshtein, damerau-levenshtein, indel or jaro-winkler for a column of text",
    ),
    "spectrum": {"choices": ["clip", "flip"], "help": "repair a kernel that is not definite"},
    "margin": _valued(number, "X", "box: a larger margin gives a smoother model"),
    "C": _valued(number, "X", "svm, ls-svm: the cost of errors; inf is a hard margin for svm"),
    "nu": _valued(number, "X", "nu-svm: a bound on the share of errors"),
    "epsilon": _valued(number, "X", "svm on a regression: the error that costs nothing"),
    "alpha": _valued(number, "X", "ridge, lasso, adaptive-ridge: the penalty"),
    "loss": {"choices": ["squared", "huber"], "help": "lasso: huber resists outliers"},
    "delta": _valued(number, "X", "lasso: Huber's threshold, in the target's units"),
    "fit_intercept": {"action": BooleanOptionalAction, "help": "fit a constant term, or not"},
    "class_weight": _valued(
        _class_weight, "W", "favour some classes: balanced, or such as yes=3,no=1"
    ),
    "probability": {"action": "store_true", "help": "calibrate probabilities, for predict --proba"},
    "rank": _valued(whole_number, "N", "box, ls-svm, ridge: approximate, for many rows; try 300"),
    "memory_limit": _valued(str, "SIZE", "the most memory for a fit, such as 2GB"),
    "tol": _valued(number, "X", "the precision at which a fit stops"),
    "max_iter": _valued(whole_number, "N", "the most steps of a fit"),
    "max_time": _valued(number, "SECONDS", "stop a fit after this long, and keep its best model"),
}


def flag(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def in_option_words(text: str) -> str:
    """A message with rank=300 as --rank 300, and max_iter as --max-iter."""
    return spelt(text, _as_option)


def _as_option(setting: Setting) -> str:
    name, value = setting.name.removeprefix("machine__"), setting.value
    name = _OPTION_OF.get(name, name)
    if name == "monotonic_cst":
        return "--increasing or --decreasing"
    if value is ... or isinstance(value, bool):
        return flag(f"no_{name}" if value is False else name)
    if name == "decimal":
        value = "comma" if value == "," else "point"
    return f"{flag(name)} {value:g}" if isinstance(value, float) else f"{flag(name)} {value}"
