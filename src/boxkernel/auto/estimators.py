"""The automatic classifier and regressor: parameters, and scikit-learn's contract."""

import math
from collections.abc import Mapping
from dataclasses import field
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boxkernel.auto.distinct import DistinctRows
from boxkernel.auto.importance import importances
from boxkernel.auto.training import Trained, train
from boxkernel.estimators import intervals
from boxkernel.estimators.base import drafting
from boxkernel.estimators.contract import BaseEstimator, ClassifierMixin, RegressorMixin
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.parameters import check_parameters
from boxkernel.estimators.tables import Columns, read_rows, read_training, taking_tables
from boxkernel.fitting.background import keep_background
from boxkernel.fitting.fitted import Encoder, Model
from boxkernel.fitting.folds import Folds
from boxkernel.fitting.inputs import check_targets, check_weights
from boxkernel.fitting.settings import generator_of
from boxkernel.fitting.targets import class_factors, label_codes
from boxkernel.fitting.training_set import NO_WEIGHT
from boxkernel.model.coding import Coding, Logits, Regression
from boxkernel.model.predictive import Uncertainty
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.memory import Budget
from boxkernel.table.schema import Schema

#: Added to a logit, this makes a probability exactly 0.
_NEVER = -1e4


@estimator
class AutoKernelMachine(BaseEstimator):
    """What the two automatic estimators share."""

    categorical: Columns = ()
    drop: Columns = ()
    keep: Columns = ()
    text: Columns = ()
    time: str | int | None = None
    max_time: float | None = None
    memory_limit: int | str | None = None
    random_state: int | np.random.RandomState | None = None
    verbose: int = 0

    if TYPE_CHECKING:  # or else it would be a parameter
        schema_: Schema = field(init=False)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        folds: Folds | None = None,
    ) -> Self:
        """Fit to a raw table. A weight of k counts as k copies of a row.

        Where rows come in `groups`, such as a patient's visits, give each row's group. The model is
        then made for new groups, and whole groups are held out to weigh and calibrate it. `folds`
        gives other rows to hold out: a splitter, or a list of (training, test) row numbers.
        """
        began = monotonic()
        with drafting(self) as draft:
            check_parameters(draft)
            table = read_training(draft, X, y, tells_missing=False)
            weights, random = (
                check_weights(sample_weight, len(table)),
                generator_of(self.random_state),
            )
            targets, classes = draft._targets(y, weights)
            times = table.values(table.schema.time) if table.schema.time else None
            trained = train(
                table,
                DistinctRows.of(
                    table.matrix, targets, classes, weights, random, groups, folds, times
                ),
                seed=int(random.integers(2**31)),
                deadline=began + (draft.max_time or math.inf),
                budget=Budget.of(draft.memory_limit),
                verbose=bool(draft.verbose),
            )
            draft._keep(trained, random)
            keep_background(draft, table, weights)
        return self

    @property
    def members_(self) -> dict[str, float]:
        """Each member's weight in the blend, by its name."""
        return {member.name: member.weight for member in self.blend_.members}

    @property
    def left_out_(self) -> dict[str, str]:
        """The reason for each column that is not used."""
        return self.schema_.left_out

    def _targets(self, y: Any, weights: Floats) -> tuple[NDArray, int]:
        """y as numbers or as places among the classes, and how many classes there are."""
        raise NotImplementedError

    def _keep(self, trained: Trained, random: np.random.Generator) -> None:
        self.effects_, self.blend_, schema = trained.effects, trained.blend, self.schema_
        self.support_ = self.blend_.numbers
        found = importances(self.blend_, self.effects_.credit(schema), random)
        shares = dict(zip(schema.names, found, strict=True))
        given = schema.names if schema.target else schema.file_columns
        self.feature_importances_ = np.array([shares.get(name, 0.0) for name in given])

    def _fitted_coding(self) -> Coding:
        raise NotImplementedError

    def _uncertainty(self) -> Uncertainty | None:
        return None

    def __model__(self) -> Model:
        check_is_fitted(self, "blend_")
        encoder = Encoder.of(self, partial(read_rows, self), self.effects_)
        return Model(encoder, self.blend_, self._fitted_coding(), self, self._uncertainty())

    def _scores(self, X: Any) -> Floats:
        return self.__model__().scores(X)

    def __sklearn_tags__(self) -> Tags:
        return taking_tables(super().__sklearn_tags__())


@estimator
class AutoKernelClassifier(ClassifierMixin, AutoKernelMachine):
    """Classify the rows of a raw table, with nothing to tune.

    X is a pandas or polars frame, or an array, and may hold numbers, categories, dates, free
    text, codes and missing cells. Several kernel machines each learn their own metric, and are
    blended by their errors on held-out rows. Those rows also calibrate the probabilities.

    Attributes
    ----------
    classes_ : ndarray
    members_ : dict of str to float
        Each member's weight in the blend.
    feature_importances_ : ndarray
        A share for each column of X, in order. They sum to 1.
    left_out_ : dict of str to str
        The reason for each column that is not used.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where X has named columns.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = AutoKernelClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    class_weight: Mapping[Any, float] | str | None = None

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. Without class weights, the likeliest is `predict`'s."""
        scores = self._scores(X)
        return self._fitted_coding().probabilities(scores)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        scores = self._scores(X)
        return log_softmax(np.where(self.class_count_ > 0, scores, -np.inf), axis=1)

    def decision_function(self, X: Any) -> Floats:
        """Logits, with the class weights; for two classes, the log odds of ``classes_[1]``."""
        scores = self._scores(X)
        return self._fitted_coding().decision(scores)

    def predict(self, X: Any) -> NDArray:
        """The class whose probability, times its class weight, is largest."""
        scores = self._scores(X)
        return self._fitted_coding().predict(scores)

    def _fitted_coding(self) -> Logits:
        return Logits(self.classes_, self.class_count_, 1.0, shifts=self.class_shift_)

    def _targets(self, y: Any, weights: Floats) -> tuple[NDArray, int]:
        self.classes_, codes = label_codes(self, y, len(weights))
        self.class_count_ = np.bincount(codes, weights).astype(float)
        given = class_factors(self.class_weight, self.classes_, self.class_count_)
        factors = np.where(self.class_count_ > 0, 1.0 if given is None else given, 0.0)
        if not factors.any():
            raise ValueError(NO_WEIGHT)
        self.class_shift_ = np.log(factors, out=np.full(len(factors), _NEVER), where=factors > 0)
        return codes, len(self.classes_)


@estimator
class AutoKernelRegressor(RegressorMixin, AutoKernelMachine):
    """Predict a number from the rows of a raw table, with nothing to tune.

    It takes the same tables as `AutoKernelClassifier`, and has the same `members_`,
    `feature_importances_` and `left_out_`. Its held-out errors also give `predict_interval`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> AutoKernelRegressor().fit(X, y).predict_interval(X[:3]).shape
    (3, 2)
    """

    def predict(self, X: Any) -> Floats:
        """The expected target of each row."""
        return self._scores(X)[:, 0]

    predict_interval = intervals.predict_interval

    def _fitted_coding(self) -> Regression:
        return Regression(1, 1)

    def _uncertainty(self) -> Uncertainty:
        return partial(self.spread_.predictive, self.blend_)

    def _targets(self, y: Any, weights: Floats) -> tuple[NDArray, int]:
        y = check_targets(self, y, len(weights), numeric=True, several=False)
        if not abs(y).max() < 1e150:
            raise ValueError("y is too large to be squared. Scale the target.")
        return y, 0

    def _keep(self, trained: Trained, random: np.random.Generator) -> None:
        super()._keep(trained, random)
        assert trained.spread is not None
        self.spread_ = trained.spread
