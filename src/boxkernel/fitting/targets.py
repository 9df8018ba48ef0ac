"""From the caller's y to a Coding, and to targets as numbers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets

from boxkernel.fitting.inputs import check_targets
from boxkernel.fitting.settings import Settings
from boxkernel.model.coding import Classes, Coding, NoTarget, Regression
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.messages import Message, Setting


class Targets(NamedTuple):
    """The targets as numbers: values for a regression, or else places among the labels."""

    coding: Coding
    y: NDArray
    #: The weight that `class_weight` gives each class, if there is one.
    class_factors: Floats | None = None

    @property
    def row_factors(self) -> Floats | None:
        """The class weight of each row, if there are class weights."""
        return None if self.class_factors is None else self.class_factors[self.y]


def encode(settings: Settings, owner: Any, y: Any, weights: Floats) -> Targets:
    """Check y against the rows' weights. `owner` is the estimator that a refusal names."""
    if issubclass(settings.coding, NoTarget):
        return Targets(NoTarget(), np.zeros(len(weights)))
    if issubclass(settings.coding, Classes):
        labels, codes = label_codes(owner, y, len(weights))
        counts = np.bincount(codes, weights).astype(float)
        factors = class_factors(settings.class_weight, labels, counts)
        coding = settings.coding(labels, counts if factors is None else counts * factors)
        return Targets(coding, codes, factors)
    y = check_targets(owner, y, len(weights), numeric=True, several=settings.several_targets)
    if not abs(y).max() < 1e150:
        raise ValueError("y is too large to be squared. Scale the target.")
    return Targets(Regression(y[0].size, y.ndim), y)


def label_codes(owner: Any, y: Any, rows: int) -> tuple[NDArray, NDArray]:
    """The labels in order, of which there are at least two, and each row's place among them."""
    y = check_targets(owner, y, rows, numeric=False, several=False)
    try:
        labels, codes = np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError("y mixes kinds of label. Use all text or all numbers.") from error
    if y.dtype.kind not in "biuU":  # these are always classes, and the check is slow
        check_classification_targets(y)
    if len(labels) < 2:
        raise ValueError(f"y holds only one class, {y[0]!s}. At least two classes are needed.")
    return labels, codes


def balancing(counts: Floats) -> Floats:
    """The factors that give every class the same weight."""
    return counts.sum() / np.count_nonzero(counts) / np.where(counts > 0, counts, np.inf)


def class_factors(
    given: Mapping[Any, float] | str | None, labels: NDArray, counts: Floats
) -> Floats | None:
    """What `class_weight` comes to, for classes of these weights."""
    if given is None:
        return None
    if isinstance(given, str):
        return balancing(counts)
    known = labels.tolist()
    # A fold may lack a class, so a stray key is an error only where it looks like a typo.
    strays = [label for label in given if label not in known]
    if strays and any(label not in given for label in known):
        mistake = f" names {strays}, but the classes in y are {known}."
        raise ValueError(Message(Setting("class_weight"), mistake))
    return np.array([given.get(label, 1.0) for label in known], dtype=float)
