"""Targets that lie far from all the others: peaks, rare losses, or slips of the keyboard.

Held-out scores tell them apart. Far targets that the columns foresee are learnt like any others.
Those that nothing foresees would only bend the fit around them, so they are held at a fence, and
their excess is shared among all rows. A target that is far even from the far ones stands alone, and
one row cannot show how often that happens. So its excess is not counted.
"""

from typing import NamedTuple

import numpy as np

from boxkernel.auto.training import Sample, Trained, train
from boxkernel.ensemble.plan import Plan
from boxkernel.features.scaling import LEAST_LEAP, fences
from boxkernel.readers.notes import TableWarning
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.warning import redirected, warn
from boxkernel.runtime.wording import counted


class Peaked(NamedTuple):
    trained: Trained
    #: For each row, the part of its target that belongs in the mean but was kept out of the fit.
    excess: Floats


def train_with_peaks(sample: Sample, plan: Plan) -> Peaked:
    y, used = sample.targets.copy(), sample.weights > 0
    bulk = y.clip(*fences(y[used]))
    far = np.flatnonzero((y != bulk) & used)
    distances = np.abs(y[far] - np.median(y[used]))
    if len(far) == 1 or (len(far) and distances.max() > LEAST_LEAP * np.sort(distances)[-2]):
        lone = far[[distances.argmax()]]
        far, known = np.setdiff1d(far, lone), np.delete(y, lone)[np.delete(used, lone)]
        counts_as = float(y[lone[0]].clip(known.min(), known.max()))
        advice = f"It counts as {counts_as:.6g}, the nearest other target."
        _warn("The target looks like a typo in {}, far from all the others", lone, y, advice)
        y[lone] = counts_as
        bulk[lone] = counts_as if not len(far) else bulk[lone]
    if not len(far):
        return Peaked(train(sample._replace(targets=y), plan), 0 * y)
    notes: list[Warning] = []
    with redirected(notes.append):
        trained = train(sample._replace(targets=y), plan.within(0.5))
    if _foresees(trained, bulk.min(), bulk.max()):
        for note in notes:
            warn(note.args[0], type(note))
        return Peaked(trained, 0 * y)
    added = np.average(y - bulk, weights=sample.weights / sample.weights.max())
    advice = (
        f"They add {added:.3g} to every prediction, so that the mean is right, and hardly move the "
        "median. If they are typos, correct them."
    )
    _warn("The target is far from all the others in {}, which no column foresees", far, y, advice)
    return Peaked(train(sample._replace(targets=bulk), plan), np.where(used, y - bulk, 0.0))


def _foresees(trained: Trained, low: float, high: float) -> bool:
    """Whether the held-out scores account for a fair part of the far targets.

    Where the folds test none of them, nothing speaks against them.
    """
    held, expected = trained.ensemble.held, trained.ensemble.expected[:, 0]
    far, centre = (held.targets < low) | (held.targets > high), np.median(held.targets)
    errors, sizes = ((held.targets - guess)[far] ** 2 for guess in (expected, centre))
    return bool(errors.sum() <= 0.8 * sizes.sum())


def _warn(problem: str, rows: Indices, y: Floats, advice: str) -> None:
    shown = ", ".join(f"row {row} ({y[row]:.6g})" for row in rows[:5])
    problem = problem.format(counted(len(rows), "row"))
    warn(f"{problem}: {shown}, counted from 0. {advice}", TableWarning)
