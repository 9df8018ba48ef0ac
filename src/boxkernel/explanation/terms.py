"""A machine's score as the sum that it is: a term for each training row, and a remainder.

Of several machines' scores, one contrast is explained: `direction` has a factor for each.
"""

from typing import Any, NamedTuple

import numpy as np

from boxkernel.auto.estimators import AutoKernelMachine
from boxkernel.estimators.access import classes_of, machine_scores, weights_of
from boxkernel.estimators.adaptive_ridge import AdaptiveRidgeRegressor
from boxkernel.estimators.base import Machine
from boxkernel.estimators.encoder import read_columns
from boxkernel.fitting.inputs import check_rows
from boxkernel.kernels import Kernel
from boxkernel.kernels.tiles import Tiler
from boxkernel.model.coding import OneAgainstOne
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.cores import own_cores

KINDS = Machine, AutoKernelMachine, AdaptiveRidgeRegressor


class Terms(NamedTuple):
    """For training rows by their `numbers`: their kernel values, and what each adds to a score."""

    numbers: Indices
    similarities: Floats
    contributions: Floats


def scores_of(machine: Any, rows: Any) -> Floats:
    """Rows by machines."""
    if isinstance(machine, Machine):
        return machine_scores(machine, rows)
    if isinstance(machine, AutoKernelMachine):
        scores = machine.blend_.scores(read_columns(machine, rows))
        return scores + getattr(machine, "class_shift_", 0.0)
    return machine.predict(rows)[:, None]


def contest(machine: Any, scores: Floats, winner: int) -> tuple[int, Floats]:
    """For one row's scores: the winner's nearest rival, and the direction from it to the winner."""
    coding = classes_of(machine) if isinstance(machine, Machine) else None
    classes, direction = len(machine.classes_), np.zeros(len(scores))
    if len(scores) == 1:
        return 1 - winner, np.array([2.0 * winner - 1])
    if isinstance(coding, OneAgainstOne):
        first, second = np.triu_indices(classes, 1)
        signs, rivals = (second == winner) * 1.0 - (first == winner), first + second - winner
        own = np.flatnonzero(signs)
        pair = own[np.where(coding.present[rivals[own]], (signs * scores)[own], np.inf).argmin()]
        direction[pair] = signs[pair]
        return int(rivals[pair]), direction
    others = np.delete(np.arange(classes), winner)
    rival = others[np.where(machine.class_count_ > 0, scores, -np.inf)[others].argmax()]
    direction[[winner, rival]] = 1, -1
    return int(rival), direction


def terms_of(machine: Any, row: Any, direction: Floats) -> Terms:
    """For one prepared row. A linear model keeps no training rows, and so has none."""
    with own_cores():
        if isinstance(machine, Machine):
            return _of_expansion(machine, row, direction)
        if isinstance(machine, AutoKernelMachine):
            return _of_blend(machine, row, direction)
    return Terms(np.empty(0, dtype=np.intp), np.empty(0), np.empty(0))


def _of_expansion(machine: Machine, row: Any, direction: Floats) -> Terms:
    kernel, coef = machine.kernel_, weights_of(machine)[0].T @ direction
    used = np.flatnonzero(coef)
    numbers, values = machine.support_[used].astype(np.intp), np.empty(0)
    if len(used):
        measure, centres = kernel.bind(machine.support_vectors_, used, numbers)
        query = measure.prepare(check_rows(machine, row, kernel, fitting=False), np.arange(1))
        values = Tiler(kernel, measure).block(query, centres)[0]
    return Terms(numbers, values, values * coef[used])


def _of_blend(machine: AutoKernelMachine, row: Any, direction: Floats) -> Terms:
    """A row's similarity is the mean over the members that have it, each under its own metric."""
    blend = machine.blend_
    query = blend.features.extend(read_columns(machine, row))
    features, (weights, similarities, sums) = (
        blend.features(query),
        np.zeros((3, blend.rows.shape[0])),
    )
    for member in blend.members:
        posterior = member.posterior
        part = posterior.part(blend.cells_of(member, query)[0])
        centres = posterior.centres[part]
        theirs = blend.features(blend.rows[centres])
        values = sum(
            term.amplitude * Kernel(term.kernel, 1.0)(term.embed(features), term.embed(theirs))[0]
            for term in member.terms
        )
        np.add.at(sums, centres, member.weight * values * (posterior.coef[part] @ direction))
        similarities[centres] += member.weight * values / sum(t.amplitude for t in member.terms)
        weights[centres] += member.weight
    used = np.flatnonzero(weights)
    return Terms(machine.support_[used], similarities[used] / weights[used], sums[used])
