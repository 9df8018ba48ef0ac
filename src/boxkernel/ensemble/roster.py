"""The roster: which members a table gets, and in what order. A new member is listed here."""

from dataclasses import replace
from typing import Any

from boxkernel.ensemble.additive import AdditiveModel
from boxkernel.ensemble.boosting import BoostedTrees
from boxkernel.ensemble.distinct import DistinctRows
from boxkernel.ensemble.member import Member
from boxkernel.ensemble.plan import Plan
from boxkernel.ensemble.process import Process
from boxkernel.gp.prior import KernelSpec, TermSpec
from boxkernel.gp.warp import Warp
from boxkernel.likelihoods import Gaussian, Poisson

_ROUGH = TermSpec("exponential", start=1.5, amplitude=-1.5)
_STEPS = TermSpec("cauchy", "apart")

_STEPS_AT_TWO_SCALES = KernelSpec("steps, at two scales", (_STEPS, _ROUGH))
_WARPED = KernelSpec(
    "warped and mixed, at two scales", (TermSpec("gaussian", "summed", 0.07, 0.7), _ROUGH)
)
_MIXED = KernelSpec("mixed", (TermSpec("cauchy", mixing=0.1),))
_ROUGH_STEPS = KernelSpec("steps, rough", (TermSpec("exponential", "apart"),))
_STEPS_ALONE = KernelSpec("steps", (_STEPS,))
#: With fewer events than this, a freer kernel would flatter itself on held-out rows.
_MANY_EVENTS = 500
#: The members that a skewed amount also gets, on a log or root scale.
_RESCALED = (
    replace(_WARPED, name="warped and mixed, rescaled", warped=True),
    replace(_ROUGH_STEPS, name="steps, rough, rescaled", warped=True),
)

#: Labels as numbers, under least squares.
_PLAIN = (
    KernelSpec("steps", (_STEPS,), least_noise=0.13),
    KernelSpec("mixed", (TermSpec("cauchy", mixing=0.07),), tails=0, least_noise=1e-3, rate=0.25),
)


def _softmax(name: str, term: TermSpec, **prior: Any) -> KernelSpec:
    return KernelSpec(f"{name}, softmax", (term,), propagates=True, least_noise=1e-3, **prior)


_FOR_FEW_LABELS = (
    _softmax("steps", _STEPS),
    _softmax("mixed, rough", TermSpec("exponential", mixing=0.07), spread=0.7, tails=0, rate=0.25),
)
#: Many rows are evidence enough to warp and mix at once.
_FOR_MANY_LABELS = (
    _softmax("warped and mixed", TermSpec("cauchy", "summed", 0.07)),
    _softmax("steps, mixed", TermSpec("cauchy", "apart", 0.04)),
)


def roster(distinct: DistinctRows, plan: Plan) -> list[list[Member]]:
    """Rounds of members. The most useful come first, as a short time has room for only some.

    A small table gets them all at once. So does a forecast, since they differ most beyond its
    training period.
    """
    is_large, warp = len(distinct.index) > plan.large, None
    if not distinct.likelihood.is_amount:
        specs = [*_FOR_MANY_LABELS, *_PLAIN] if is_large else [*_PLAIN, *_FOR_FEW_LABELS]
    elif not isinstance(distinct.likelihood, Gaussian):
        # In the unit of a rate its variance is its mean, so the rows' total counts the events.
        has_many = distinct.cases.weights @ distinct.cases.targets > _MANY_EVENTS
        specs = [_MIXED, _STEPS_ALONE, _WARPED] if has_many else [_MIXED]
    elif warp := Warp.for_target(distinct.cases.targets):
        specs = [_ROUGH_STEPS, _RESCALED[0], _STEPS_AT_TWO_SCALES, _WARPED, _MIXED, _RESCALED[1]]
    else:
        specs = [_ROUGH_STEPS, _WARPED, _STEPS_AT_TWO_SCALES, _MIXED]
    kernels = [Process(spec, k, warp if spec.warped else None) for k, spec in enumerate(specs)]
    others: list[Member] = [BoostedTrees()]
    if isinstance(distinct.likelihood, Poisson):
        others.append(AdditiveModel())
    is_forecast = distinct.times is not None and distinct.likelihood.is_amount
    if not is_large or (is_forecast and len(distinct.index) in plan.with_trees):
        return [[*kernels, *others]]
    return [[*kernels[:2], *others], [*kernels[2:]]]
