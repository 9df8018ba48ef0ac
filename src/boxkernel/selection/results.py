"""From the outcomes of the fits to `cv_results_`, with the keys and the order of GridSearchCV's."""

from collections import Counter
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from boxkernel.runtime.arrays import Floats, Mask
from boxkernel.runtime.warning import warn
from boxkernel.selection.grid import Candidate
from boxkernel.selection.tasks import Outcome

_MOST_CAUSES = 3


def report_failures(outcomes: list[Outcome], error_score: Any) -> None:
    """One warning for all that failed, or the first error itself if nothing else is left."""
    failed = [outcome.errors[0] for outcome in outcomes if outcome.errors]
    if failed and not score_names(outcomes):
        raise failed[0]
    if failed:
        causes = Counter(f"{type(error).__name__}: {error}" for error in failed)
        listed = "".join(f"\n  {n} of {cause}" for cause, n in causes.most_common(_MOST_CAUSES))
        warn(
            f"{len(failed)} of the search's {len(outcomes)} fits failed or could not be scored, "
            f"and count as {error_score}.{listed}",
            FitFailedWarning,
        )


def score_names(outcomes: list[Outcome]) -> list[str]:
    """The scores that came out as a number at least once."""
    tests = (outcome.scores["test"] for outcome in outcomes)
    return list({n: None for test in tests for n, value in test.items() if isinstance(value, Real)})


def collate(
    candidates: list[Candidate],
    outcomes: list[list[Outcome]],
    names: list[str],
    sides: tuple[str, ...],
    error_score: Any,
) -> dict[str, Any]:
    """`outcomes` are by candidate and then by fold. `sides` are "test" and perhaps "train"."""
    results: dict[str, Any] = {}
    for clock in ("fit_time", "score_time"):
        times = np.array([[getattr(outcome, clock) for outcome in row] for row in outcomes])
        results |= {f"mean_{clock}": times.mean(axis=1), f"std_{clock}": times.std(axis=1)}
    params = [candidate.params for candidate in candidates]
    for name in dict.fromkeys(name for point in params for name in point):
        results[f"param_{name}"] = _column(params, name)
    results["params"] = params
    for name in names:
        for side in sides:
            scores = np.array(
                [[_score(outcome, side, name, error_score) for outcome in row] for row in outcomes]
            )
            results |= {f"split{k}_{side}_{name}": fold for k, fold in enumerate(scores.T)}
            scores = np.compress(_usable_folds(scores, f"{side}_{name}"), scores, axis=1)
            with np.errstate(invalid="ignore"):
                means, deviations = scores.mean(axis=1), scores.std(axis=1)
            results |= {f"mean_{side}_{name}": means, f"std_{side}_{name}": deviations}
            if side == "test":
                rounded = any(candidate.axes for candidate in candidates)
                results[f"rank_test_{name}"] = _ranks(means, rounded=rounded)
    return results


def _score(outcome: Outcome, side: str, name: str, error_score: Any) -> float:
    value = outcome.scores.get(side, {}).get(name)
    return float(value if isinstance(value, Real) else error_score)


def _usable_folds(scores: Floats, name: str) -> Mask:
    """The folds on which some candidate has a score. The others cannot rank the candidates."""
    usable = np.sum(~np.isnan(scores), axis=0) > 0
    if not usable.any():
        return ~usable
    if not usable.all():
        warn(
            f"No candidate has a {name} on {np.sum(~usable)} of the {len(usable)} folds, which "
            "may lack a class. The means are over the other folds."
        )
    return usable


def _ranks(means: Floats, *, rounded: bool) -> np.ndarray:
    """The rank of each mean. With `rounded`, means that differ by rounding error alone tie."""
    if rounded:
        means = np.array([float(f"{mean:.12g}") for mean in means])
    return rankdata(np.where(np.isnan(means), np.inf, -means), method="min").astype(np.int32)


def _column(params: list[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    """One parameter's values, masked for the candidates that do not set it."""
    values = {k: point[name] for k, point in enumerate(params) if name in point}
    numeric = all(isinstance(value, Real | np.bool_) for value in values.values())
    column = np.ma.masked_all(
        len(params), np.array([*values.values()]).dtype if numeric else object
    )
    column.data[:] = 0 if numeric else None
    for k, value in values.items():
        column.data[k], column.mask[k] = value, False
    return column
