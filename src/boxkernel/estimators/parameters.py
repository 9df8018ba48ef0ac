"""The vocabulary of parameters: what each name accepts and means, in whichever estimator."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from boxkernel.kernels import ALIASES, NAMES, RADIAL, Kernel
from boxkernel.runtime.memory import parse_size
from boxkernel.runtime.messages import Message, Setting

#: A test of a value, and the words for what passes it.
Test = tuple[Callable[[Any], bool], str]
_METRIC_ALIASES = {
    alias: name
    for name, aliases in {
        "cityblock": "manhattan l1",
        "euclidean": "l2 euclid eu e",
        "seuclidean": "se s",
        "mahalanobis": "mahal mah",
    }.items()
    for alias in aliases.split()
}


#: Other libraries' names of parameters, and what stands for each here.
_EQUIVALENTS = {
    "gamma": ("sigma", "the width 1 / sqrt(2 * gamma)"),
    "length_scale": ("sigma", "the same width"),
    "cache_size": ("memory_limit", 'in bytes or as text such as "200MB"'),
    "n_components": ("rank", "the number of landmarks"),
    "C": ("margin alpha nu", "of which a smaller value fits more closely"),
    "alpha": ("C", "of which a larger value fits more closely"),
}
#: scikit-learn's kernels that have no name here.
_KERNEL_EQUIVALENTS = {
    "laplacian": Message(
        Setting("kernel", "exponential"),
        " with ",
        Setting("metric", "cityblock"),
        ", where ",
        Setting("sigma"),
        " is 1 / gamma",
    ),
    "cosine": Message(Setting("kernel", "linear"), " on rows that are scaled to unit length"),
    "chi2": "the function sklearn.metrics.pairwise.chi2_kernel",
    "additive_chi2": "the function sklearn.metrics.pairwise.additive_chi2_kernel",
}


class Rule(NamedTuple):
    """`kind` and `meaning` make the parameter's entry in a docstring."""

    test: Test
    kind: str
    meaning: str


def _real(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _positive(value: Any) -> bool:
    return _real(value) and 0 < value < math.inf


def _whole(least: int) -> Test:
    def test(value: Any) -> bool:
        return _real(value) and isinstance(value, Integral) and int(value) >= least

    return test, f"a whole number of at least {least}"


def among(*names: str) -> Test:
    """Passes these names alone."""
    return lambda value: isinstance(value, str) and value in names, ", ".join(map(repr, names))


def either(*rules: Test) -> Test:
    """Passes what any of these passes."""
    return lambda value: any(test(value) for test, _ in rules), " or ".join(r[1] for r in rules)


def _known_metric(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    if value in ("euclidean", "precomputed"):
        return True
    try:
        cdist(np.eye(3, 2), np.ones((2, 2)), _metric_name(value))
    except ValueError:
        return False
    return True


def _class_weights(value: Any) -> bool:
    return isinstance(value, Mapping) and all(_positive(w) or w == 0 for w in value.values())


def _signs(value: Any) -> bool:
    signs = value.values() if isinstance(value, Mapping) else () if value is None else value
    return np.iterable(signs) and all(_real(sign) and sign in (-1, 0, 1) for sign in signs)


def _is_range(value: Any) -> bool:
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        return False
    low, high = (far if end is None else end for end, far in zip(value, _FAR, strict=True))
    return _real(low) and _real(high) and low < high


def _bounds(value: Any) -> bool:
    """Several targets may each have their own, in a dict."""
    ranges = value.values() if isinstance(value, Mapping) else [value]
    return all(own is None or _is_range(own) for own in ranges)


_FAR = -math.inf, math.inf
_NONE: Test = (lambda value: value is None, "None")
_CALLABLE: Test = (callable, "a callable")
_POSITIVE: Test = (_positive, "a finite number above 0")
_FLAG: Test = (lambda value: isinstance(value, bool | np.bool_), "True or False")
_STATE: Test = (lambda value: isinstance(value, np.random.RandomState), "a RandomState")
_COLUMN: Test = (
    lambda value: value is None or isinstance(value, str | Integral),
    "a column or None",
)
_COLUMNS: Test = (
    lambda value: value is None or isinstance(value, str | Integral) or np.iterable(value),
    "a list of columns",
)
_WEIGHTS: Test = (_class_weights, "a dict of finite weights of at least 0")

RULES: dict[str, Rule] = {
    "kernel": Rule(
        either(among(*NAMES, *ALIASES), _CALLABLE),
        "str or callable",
        'The radial "gaussian" (or "rbf"), "cauchy", "gaussian_exponential" and "exponential"; '
        '"linear", "polynomial" (or "poly") and "sigmoid"; "precomputed", where X holds the '
        "values; or a function from two batches of rows to their matrix.",
    ),
    "sigma": Rule(
        either(among("scale"), _POSITIVE),
        'float or "scale"',
        'The width: scikit-learn\'s gamma is ``1 / (2 * sigma**2)``. "scale" is half the root of '
        "the mean squared distance between two training rows.",
    ),
    "degree": Rule(_whole(0), "int", "The power of the polynomial kernel."),
    "coef0": Rule(
        (lambda value: _real(value) and math.isfinite(value), "a finite number"),
        "float",
        "The constant in the polynomial and sigmoid kernels.",
    ),
    "metric": Rule(
        either((_known_metric, "a SciPy metric's name, 'precomputed'"), _CALLABLE),
        "str or callable",
        'The distance under a radial kernel: one of SciPy\'s by name, "precomputed", a function '
        "of two items of any kind, or a `BatchMetric`.",
    ),
    "spectrum": Rule(
        either(among("clip", "flip"), _NONE),
        '"clip", "flip" or None',
        "Repairs an indefinite kernel, by setting its negative eigenvalues to 0 or to their size.",
    ),
    "margin": Rule(
        _POSITIVE,
        "float",
        "Above 0. A larger margin is a smaller box: a smoother fit with more support vectors.",
    ),
    "C": Rule(
        (lambda value: _real(value) and value > 0, "a number above 0"),
        "float",
        "The price of an error, above 0. A smaller one gives a smoother fit.",
    ),
    "nu": Rule(
        (lambda value: _positive(value) and value <= 1, "above 0 and at most 1"),
        "float",
        "At most this share of the rows are margin errors, and at least this share are support "
        "vectors.",
    ),
    "epsilon": Rule(
        (lambda value: _real(value) and 0 <= value < math.inf, "a finite number of at least 0"),
        "float",
        "The error, in the target's units, up to which a row costs nothing.",
    ),
    "alpha": Rule(_POSITIVE, "float", "The penalty, above 0. A larger one gives a smoother fit."),
    "loss": Rule(
        among("squared", "huber"),
        '"squared" or "huber"',
        "Half the squared error, or Huber's loss, which resists outliers (Roth's generalized "
        "LASSO).",
    ),
    "delta": Rule(
        _POSITIVE, "float", "The error, in the target's units, beyond which Huber's loss is linear."
    ),
    "fit_intercept": Rule(_FLAG, "bool", "Whether to add an intercept, which is not penalised."),
    "tol": Rule(
        _POSITIVE, "float", "The relative duality gap to reach. A fit that stops short of it warns."
    ),
    "max_iter": Rule(_whole(1), "int", "The most steps for each machine. Reaching it warns."),
    "max_time": Rule(
        either((lambda value: _real(value) and value > 0, "seconds above 0"), _NONE),
        "float or None",
        "The seconds after which a fit stops, keeps what it has, and warns.",
    ),
    "class_weight": Rule(
        either(among("balanced"), _WEIGHTS, _NONE),
        'dict, "balanced" or None',
        "A factor on the weight of each class's rows. It moves predictions, and not probabilities.",
    ),
    "categorical": Rule(
        _COLUMNS,
        "list of str or int",
        "Columns to read as categories although they hold numbers, by name or position from 0.",
    ),
    "drop": Rule(_COLUMNS, "list of str or int", "Columns to leave out."),
    "keep": Rule(
        _COLUMNS,
        "list of str or int",
        "Columns to use although they look like identifiers or constants.",
    ),
    "text": Rule(
        _COLUMNS,
        "list of str or int",
        "Columns to read as free text. Most text is found without being named.",
    ),
    "series": Rule(
        _COLUMNS, "list of str or int", "The columns that tell the series apart, such as the shop."
    ),
    "horizon": Rule(
        either(_whole(1), _NONE),
        "int or None",
        "The steps ahead that matter. None means two seasons, or at least 12 steps.",
    ),
    "time": Rule(
        _COLUMN,
        "str, int or None",
        "The column of dates or numbers that orders the rows, if those to predict come later. The "
        "model is then made to forecast.",
    ),
    "monotonic_cst": Rule(
        (_signs, 'None, or a dict such as {"income": -1} whose values are 1, -1 or 0'),
        "dict, list or None",
        "By column, 1 if the answer may never fall as that column rises, and -1 if it may never "
        "rise. A list has 1, -1 or 0 for each column. Of two classes, the answer is the "
        "probability of ``classes_[1]``.",
    ),
    "exposure": Rule(
        _COLUMN,
        "str, int or None",
        "The column to which a count or a cost is proportional, such as the years insured.",
    ),
    "bounds": Rule(
        (_bounds, "None, or a pair (low, high) of numbers or None, with low below high"),
        "(low, high) or None",
        "No prediction or quantile passes these. Either may be None, for no bound. By default, "
        "the lower is 0 if no training target is negative.",
    ),
    "probability": Rule(
        _FLAG, "bool", "Whether to calibrate `predict_proba`, at the cost of five more fits."
    ),
    "warm_start": Rule(
        _FLAG, "bool", "Whether to start from the last fit's coefficients, if X has as many rows."
    ),
    "verbose": Rule(either(_FLAG, _whole(0)), "int", "Above 0, progress goes to standard error."),
    "random_state": Rule(
        either(_whole(0), _STATE, _NONE),
        "int, RandomState or None",
        "The seed of any random choice. None is a fixed seed, so the same call gives one model.",
    ),
    "memory_limit": Rule(
        (lambda value: value is None or parse_size(value) > 0, "a size"),
        "int, str or None",
        'The most working memory, in bytes or as text such as "2GB". None is 60% of what is free.',
    ),
    "rank": Rule(
        either(_whole(1), _NONE),
        "int or None",
        "None is exact. A number fits an approximation of the kernel on that many landmarks, in "
        "time linear in the number of rows.",
    ),
}


def rules_of(estimator: Any) -> dict[str, Rule]:
    """The shared vocabulary, unless an estimator or its class brings another."""
    return getattr(estimator, "_rules", RULES)


def check_parameters(estimator: Any) -> None:
    """Raise a ValueError that names the first impossible parameter."""
    rules = rules_of(estimator)
    for name, value in vars(estimator).items():
        if name in rules and not rules[name].test[0](value):
            rule = f" must be {rules[name].test[1]}, got {value!r}."
            same = _KERNEL_EQUIVALENTS.get(str(value).lower()) if name == "kernel" else None
            ours = same and hasattr(estimator, "metric")
            advice = Message(" For that kernel, use ", same or "", ".") if ours else ""
            raise ValueError(Message(Setting(name), rule, advice))


def refuse_foreign(estimator: Any, names: Iterable[str], error: type[Exception]) -> None:
    """Raise the error, naming the equivalent, for a parameter of another library or machine."""
    for name in (_EQUIVALENTS.keys() & names) - estimator.__dataclass_fields__.keys():
        own = inspect.signature(type(estimator)).parameters  # a subclass may have more
        choices, meaning = _EQUIVALENTS[name]
        for ours in (choice for choice in choices.split() if choice in own and name not in own):
            cause = f"Invalid parameter {name!r} for {type(estimator).__name__}. Use "
            raise error(Message(cause, Setting(ours), f", {meaning}."))


def kernel_of(estimator: Any) -> Kernel:
    """The Kernel that an estimator's parameters describe. Its sigma is None for "scale"."""
    name, metric = estimator.kernel, estimator.metric
    name = ALIASES.get(name, name) if isinstance(name, str) else name
    metric = _metric_name(metric) if isinstance(metric, str) else metric
    formula = Kernel(name).formula
    if metric != "euclidean" and not formula.radial:
        need = f" needs a radial kernel ({', '.join(RADIAL)}), got "
        raise ValueError(Message(Setting("metric", metric), need, Setting("kernel", name), "."))
    settled = formula.has_width and not isinstance(estimator.sigma, str)
    sigma = float(estimator.sigma) if settled else None
    return Kernel(name, sigma, int(estimator.degree), float(estimator.coef0), metric)


def _metric_name(name: str) -> str:
    """The one spelling by which the rest of the library knows a metric that SciPy would take."""
    name = name.lower().removeprefix("test_")
    return _METRIC_ALIASES.get(name, name)
