"""Bounds on a regression, which neither its predictions nor its quantiles pass."""

from dataclasses import dataclass, replace

from boxkernel.model.predictive import Predictive, Uncertainty
from boxkernel.model.scorer import Scorer, Terms
from boxkernel.runtime.arrays import Floats, Rows


@dataclass(frozen=True, eq=False)
class Bounded(Scorer):
    """Another Scorer, clipped. Either bound may be infinite."""

    inner: Scorer
    low: float
    high: float

    def scores(self, rows: Rows) -> Floats:
        return self.inner.scores(rows).clip(self.low, self.high)

    def terms(self, row: Rows, direction: Floats) -> Terms:
        return self.inner.terms(row, direction)

    def predictive(self, uncertainty: Uncertainty, rows: Rows, mean: Floats) -> Predictive:
        found = uncertainty(rows, mean)
        return replace(found, floor=max(found.floor, self.low), ceiling=self.high)


def unbounded(scorer: Scorer) -> Scorer:
    return scorer.inner if isinstance(scorer, Bounded) else scorer
