"""From the fitted attributes of an automatic estimator to its Model.

The attributes may be an estimator's own, or just those that a model file holds.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any

from boxkernel.ensemble.counts import Exposed
from boxkernel.ensemble.novelty import Continued, Hedged
from boxkernel.fitting.fitted import Encoder, Facts, KeptRows, Model, Several
from boxkernel.forecast.future import Future
from boxkernel.forecast.scorer import Forecasted, Table
from boxkernel.forecast.snapping import Snapping
from boxkernel.model.bounds import Bounded, unbounded
from boxkernel.model.coding import Coding, Logits, Regression
from boxkernel.model.predictive import Uncertainty
from boxkernel.model.scorer import Scorer
from boxkernel.runtime.arrays import Floats
from boxkernel.serving.drift import warn_of_drift
from boxkernel.serving.rows import read_rows
from boxkernel.table.schema import TypedTable


@dataclass(frozen=True)
class Served(ABC):
    """`fit` has the fitted attributes."""

    fit: Any

    def __model__(self) -> Model:
        fit, kept = self.fit, None
        if fit.blend_ is not None:
            rows = fit.support_, fit.blend_.rows, fit.support_targets_
            kept = KeptRows(fit.schema_, *rows, self.has_voters())
        parts = Encoder.of(fit, self.read, *self.steps()), self.scorer(), self.coding()
        return Model(*parts, fit, self.uncertainty(), kept, facts=self.facts)

    def scores(self, X: Any) -> Floats:
        """Those of the Model, which would take a tenth of one row's time to build."""
        table: Any = self.read(X)
        for step in self.steps():
            table = step.transform(table)
        return self.scorer().scores(table)

    def read(self, X: Any) -> TypedTable:
        warn_of_drift(table := read_rows(self.fit, X), self.fit.novelty_)
        return table

    def steps(self) -> list[Any]:
        """From a typed table to the rows that the Scorer takes."""
        return [self.fit.effects_]

    @abstractmethod
    def scorer(self) -> Scorer: ...

    @abstractmethod
    def coding(self) -> Coding: ...

    def uncertainty(self) -> Uncertainty | None:
        return None

    def has_voters(self) -> bool:
        return False

    def members(self) -> dict[str, float]:
        """Each member's weight in the blend, by its name."""
        return self.fit.blend_.weights

    def facts(self) -> Facts:
        size = None if self.fit.blend_ is None else len(self.fit.support_)
        return Facts(size, members=self.members())


class ServedClassifier(Served):
    def scorer(self) -> Scorer:
        fit = self.fit
        if fit.novelty_ is None:
            return fit.blend_
        # Falling back on the shares would turn a monotone column's effect around.
        novelty = fit.novelty_.ignoring(fit.schema_.signs)
        return Hedged(fit.blend_, novelty, fit.class_count_ / fit.class_count_.sum())

    def coding(self) -> Logits:
        return Logits(self.fit.classes_, self.fit.class_count_, 1.0, shifts=self.fit.class_shift_)


class ServedBox(ServedClassifier):
    def has_voters(self) -> bool:
        return self.fit.rank_ is None

    def facts(self) -> Facts:
        fit = self.fit
        size, gap = len(fit.support_), fit.gap_.max()
        return Facts(size, sigma=fit.sigma_, margin=fit.margin_, rank=fit.rank_, gap=gap)


class ServedRegressor(Served):
    """A model of one number: of the table, of its series, or of both."""

    def steps(self) -> list[Any]:
        if self.fit.forecast_ is None or self.fit.table_share_ is None:
            return super().steps()
        return [Snapping(self.fit.forecast_), *super().steps()]

    def scorer(self) -> Scorer:
        scorer = self._unbounded_scorer()
        return scorer if self.fit.bounds_ is None else Bounded(scorer, *self.fit.bounds_)

    def coding(self) -> Regression:
        return Regression(1, 1)

    def uncertainty(self) -> Uncertainty:
        inner = unbounded(scorer := self.scorer())
        found = inner.predictive if isinstance(inner, Forecasted) else self._table_uncertainty()
        return partial(scorer.predictive, found) if isinstance(scorer, Bounded) else found

    def members(self) -> dict[str, float]:
        """In a forecast, the weights are those at the horizon."""
        forecast, table_share = self.fit.forecast_, self.fit.table_share_
        if forecast is None:
            return super().members()
        share = 0.0 if table_share is None else float(table_share.ahead(forecast.horizon))
        table = {name: share * own for name, own in super().members().items()} if share else {}
        return {"mixture over time": 1 - share, **table}

    def _unbounded_scorer(self) -> Scorer:
        forecast, share = self.fit.forecast_, self.fit.table_share_
        if forecast is None:
            return self._table_scorer()
        if share is None:
            return Forecasted(forecast, None)
        return Forecasted(forecast, Table(self._table_scorer(), self._table_uncertainty(), share))

    def _table_scorer(self) -> Scorer:
        fit = self.fit
        if exposure := fit.schema_.exposure:
            return Exposed(fit.blend_, fit.schema_.first_feature(exposure))
        if fit.novelty_ is None:
            return fit.blend_
        return Continued(fit.blend_, fit.novelty_, fit.spread_.floor)

    def _table_uncertainty(self) -> Uncertainty:
        fit = self.fit
        if fit.schema_.exposure:
            return partial(fit.spread_.predictive, fit.novelty_)
        return partial(fit.spread_.predictive, fit.blend_, fit.novelty_)


class ServedTargets(Served):
    """Several targets, each of which has a regressor in `estimators_`."""

    def steps(self) -> list[Any]:
        return []

    def scorer(self) -> Several:
        return Several({name: own.__model__() for name, own in self.fit.estimators_.items()})

    def coding(self) -> Regression:
        return Regression(len(self.fit.estimators_), 2)

    def uncertainty(self) -> Uncertainty:
        return self.scorer().predictive

    def members(self) -> dict[str, float]:
        """The mean weights."""
        found, models = dict[str, float](), self.scorer().models.values()
        for model in models:
            for name, weight in (model.facts().members or {}).items():
                found[name] = found.get(name, 0.0) + weight / len(models)
        return found


class ServedForecaster(ServedRegressor):
    @property
    def future(self) -> Future:
        fit = self.fit
        return Future(fit.forecast_, fit.schema_, list(fit.labels_.series), fit.known_ahead_)

    def read(self, X: Any) -> TypedTable:
        if not isinstance(X, TypedTable) and self.fit.known_ahead_:
            self.future.table_of(X)
        table = super().read(X)
        self.future.ahead(table, "A forecaster predicts only later times.")
        return table


def served_regressor(fit: Any) -> Served:
    return ServedTargets(fit) if fit.estimators_ else ServedRegressor(fit)
