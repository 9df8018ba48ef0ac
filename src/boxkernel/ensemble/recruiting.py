"""Fitting the members in rounds, and stacking those that earn their place into a Blend."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boxkernel.ensemble.blend import Blend
from boxkernel.ensemble.held_out import HeldOut
from boxkernel.ensemble.member import Fitted, Member, Task
from boxkernel.ensemble.stacking import Stack
from boxkernel.likelihoods import Likelihood
from boxkernel.runtime.arrays import Floats, Mask
from boxkernel.runtime.cores import in_parallel

_WORTH_A_ROUND = 0.05  # a Stack's gain
_NEGLIGIBLE = 1e-4  # a weight
_MOST_SCORES = 2**21  # on which a calibration is fitted


class Ensemble(NamedTuple):
    """A Blend, and how it did on rows that it was not fitted to."""

    blend: Blend
    #: The members that its parts came from.
    fitted: list[Fitted]
    held: HeldOut
    #: Parts by held cases by outputs.
    results: Floats
    #: How many members were wanted, and how many of them had all the time they needed.
    wanted: int
    whole: int

    @property
    def expected(self) -> Floats:
        """The Blend's own scores for the held cases."""
        return self.blend.combined(list(self.results))


def fit_ensemble(task: Task, rounds: list[list[Member]]) -> Ensemble:
    """A further round is fitted only if blending has paid so far. Each gets all the time left."""
    fitted: list[Fitted] = []
    wanted = 0
    for recruits in rounds:
        if fitted and _stack(task, fitted)[0].gain < _WORTH_A_ROUND:
            break
        suited = [member for member in recruits if member.suits(task)]
        wanted += len(suited)
        fitted += _fit_together(task, suited)
        fitted = [each for each in fitted if each.count == fitted[0].count]
    whole = sum(each.is_whole for each in fitted)
    return Ensemble(*_blended(task, _chosen(task, fitted)), wanted, whole)


def _fit_together(task: Task, members: list[Member]) -> list[Fitted]:
    """Half of the time is for preparing."""
    early = replace(task, plan=task.plan.within(0.5))
    ready = list(filter(None, in_parallel(lambda member: member.prepared(early), members)))
    # Many rows keep the cores busy within one member.
    threads = len(ready) if task.count <= task.plan.exact else 1
    fitted = list(filter(None, in_parallel(lambda member: member.fit(task), ready, threads)))
    return in_parallel(lambda each: _calibrated(task, each), fitted)


def _calibration(likelihood: Likelihood, scores: Floats, held: HeldOut) -> tuple[float, Floats]:
    known = np.flatnonzero(np.isfinite(scores[:, 0]))
    known = known[:: 1 + len(known) * likelihood.outputs // _MOST_SCORES]
    return likelihood.calibration(scores[known], held.targets[known], held.weights[known])


def _calibrated(task: Task, fitted: Fitted) -> Fitted:
    factor, shift = _calibration(task.likelihood, fitted.held_out, task.held)
    part = replace(fitted.part, factor=factor * fitted.part.factor)
    return replace(fitted, part=part, held_out=factor * fitted.held_out, shift=shift)


def _stack(task: Task, fitted: list[Fitted]) -> tuple[Stack, Mask]:
    """Their Stack, and the cases that all of them have held out."""
    known = np.all([np.isfinite(each.held_out[:, 0]) for each in fitted], axis=0)
    held, likelihood = task.held.take(known), task.likelihood
    means = np.array([likelihood.mean(each.held_out[known] + each.shift) for each in fitted])
    kinds = [type(each.part.function) for each in fitted]
    errors, is_forecast = means - likelihood.encoded(held.targets), task.distinct.times is not None
    weights = held.weights / likelihood.variance(means.mean(axis=0))
    return Stack.of(errors, weights, kinds, is_forecast), known


def _chosen(task: Task, fitted: list[Fitted]) -> list[Fitted]:
    """A large table has held-out rows enough to show which members are not worth serving."""
    stack = _stack(task, fitted)[0]
    is_clear = task.count > task.plan.large and not stack.is_forecast
    kept = stack.useful(task.plan.price) if is_clear else np.arange(len(fitted))
    weights = stack.of_some(kept).weights
    # The ranges and the past cases need a member of the first kind.
    needed = np.argmax(weights * (stack.kinds[kept] == 0))
    return [fitted[k] for k in np.union1d(kept[weights > _NEGLIGIBLE], kept[needed])]


def _blended(task: Task, fitted: list[Fitted]) -> tuple[Blend, list[Fitted], HeldOut, Floats]:
    """The weighted mean of the calibrated members, which is calibrated again."""
    (stack, known), count = _stack(task, fitted), fitted[0].count
    held, scores = task.held.take(known), np.array([each.held_out[known] for each in fitted])
    pairs = list(zip(stack.weights.tolist(), fitted, strict=True))
    shift = sum(weight * each.shift for weight, each in pairs)
    mean = np.tensordot(stack.weights, scores, 1) + shift
    factor, offsets = _calibration(task.likelihood, mean, held)
    parts = tuple(replace(f.part, weight=w, factor=factor * f.part.factor) for w, f in pairs)
    basis, numbers = task.basis, task.distinct.cases.numbers[task.distinct.usual_cases[:count]]
    blend = Blend(basis.features, basis.rows[:count], numbers, parts, factor * shift + offsets)
    return blend, fitted, held, factor * scores
