"""What the packages above may ask of an estimator, beyond scikit-learn's contract."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from boxkernel.estimators.adaptive_ridge import AdaptiveRidgeRegressor
from boxkernel.estimators.base import Machine, unfitted
from boxkernel.estimators.parameters import check_parameters
from boxkernel.fitting import fit as fitting
from boxkernel.fitting.adaptive_ridge import PENALTIES
from boxkernel.fitting.folds import Folds, check_folds
from boxkernel.fitting.formulation import Path, Starts
from boxkernel.fitting.settings import Settings
from boxkernel.kernels.table import Pairs
from boxkernel.runtime.cores import own_cores


def settings_of(machine: Any) -> Settings | None:
    """A machine's Settings. It is None for a foreign estimator, or for invalid parameters."""
    try:
        return machine._settings() if isinstance(machine, Machine) else None
    except ValueError:
        return None


def path_of(machine: Any) -> Path | None:
    """The parameter that sets how much an estimator of ours is regularised, if it has one."""
    if isinstance(machine, AdaptiveRidgeRegressor):
        check_parameters(machine)
        return PENALTIES
    return machine._settings().formulation.path if isinstance(machine, Machine) else None


def fit_path(
    machine: Machine,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    values: Sequence[float] = (),
    *,
    folds: Folds | None = None,
    known: Pairs | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Iterator[Any]:
    """For each value of the path's parameter, a fitted copy or the error that refused it.

    The fits share one Gram, and each starts from the one before. With no values there is one fit,
    of the machine as it is. `known` holds the pairs of X, if they are measured already. `changes`
    are to the Settings, such as a share of the memory, and do not show in the parameters.
    """
    first, began, folds = unfitted(machine), time.monotonic(), check_folds(folds, X, y)
    settings = replace(first._settings(), **changes or {})
    path, fits = settings.formulation.path, len(values) or 1
    with own_cores():
        problem = first._prepare(settings, X, y, sample_weight, fits=fits, known=known)
    starts: Starts = [None] * problem.coding.machines
    for change in [{path.name: value} for value in values] if path and len(values) else [{}]:
        model = unfitted(first)
        model.__dict__.update(vars(first) | change)
        try:
            settings = replace(model._settings(), **changes or {})
            if fits > 1:
                settings.formulation.check(problem.coding, problem.weights)
            with own_cores():
                fit = fitting.solve(settings, problem, starts, began, folds)
                model._keep(fit)
            if fits == 1:  # along a path, a useless value shows in its score
                settings.formulation.review(fit.solutions)
        except ValueError as error:
            yield error
        else:
            starts = fit.solutions
            yield model
        began = time.monotonic()
