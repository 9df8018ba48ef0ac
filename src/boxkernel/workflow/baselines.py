"""scikit-learn's estimators with a Model, so that they are validated as our machines are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model
from sklearn.base import is_classifier

from boxkernel.fitting.fitted import Encoder, Model
from boxkernel.model.coding import OneAgainstAll, Regression
from boxkernel.model.scorer import Scorer
from boxkernel.runtime.arrays import Floats, Rows


@dataclass(frozen=True)
class _MethodScorer(Scorer):
    method: Callable[[Rows], Floats]

    def scores(self, rows: Rows) -> Floats:
        return np.column_stack([self.method(rows)])


class _Baseline:
    def __model__(self: Any) -> Model:
        if not is_classifier(self):
            return Model(Encoder.of(self), _MethodScorer(self.predict), Regression(1, 1), self)
        # The probabilities of both classifiers are the softmax of their decisions.
        coding = OneAgainstAll(self.classes_, np.ones(len(self.classes_)), temperature=1.0)
        return Model(Encoder.of(self), _MethodScorer(self.decision_function), coding, self)


class LogisticRegression(_Baseline, linear_model.LogisticRegression): ...


class RidgeCV(_Baseline, linear_model.RidgeCV): ...


class HistGradientBoostingClassifier(_Baseline, ensemble.HistGradientBoostingClassifier): ...


class HistGradientBoostingRegressor(_Baseline, ensemble.HistGradientBoostingRegressor): ...
