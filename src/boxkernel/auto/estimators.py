"""The automatic classifier and regressor: parameters, and scikit-learn's contract."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.utils import Tags

from boxkernel.auto.examples import Examples
from boxkernel.auto.training import Trained, train
from boxkernel.estimators.base import drafting
from boxkernel.estimators.contract import BaseEstimator, ClassifierMixin, RegressorMixin
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.encoder import infer_schema, keep_columns, read_columns
from boxkernel.estimators.parameters import check_parameters
from boxkernel.fitting.inputs import check_targets, check_weights
from boxkernel.fitting.problem import Folds
from boxkernel.fitting.settings import generator_of
from boxkernel.fitting.targets import class_factors, label_codes
from boxkernel.fitting.training_set import NO_WEIGHT
from boxkernel.model.coding import probabilities
from boxkernel.model.intervals import around, half_width
from boxkernel.runtime.arrays import Floats, Rows
from boxkernel.runtime.memory import Budget
from boxkernel.table.inputs import as_rows
from boxkernel.table.schema import Schema

#: Added to a logit, this makes a probability exactly 0.
_NEVER = -1e4


@estimator
class AutoKernelMachine(BaseEstimator):
    """What the two automatic estimators share."""

    categorical: Sequence[str | int] | str = ()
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
        lists other (training, test) row numbers to use for that, as for a time series.
        """
        began = time.monotonic()
        with drafting(self) as draft:
            check_parameters(draft)
            rows = as_rows(X)
            weights = check_weights(sample_weight, rows.shape[0])
            targets, classes = draft._targets(y, weights)
            matrix, random = draft._learn_columns(rows), generator_of(draft.random_state)
            trained = train(
                matrix,
                draft.schema_.categorical,
                Examples.of(matrix, targets, classes, weights, random, groups, folds),
                seed=int(random.integers(2**31)),
                deadline=began + (draft.max_time or math.inf),
                budget=Budget.of(draft.memory_limit),
                verbose=bool(draft.verbose),
            )
            draft._keep(trained, random)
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

    def _learn_columns(self, rows: Any) -> Rows:
        schema = infer_schema(rows, categorical=self.categorical)
        matrix = schema.read(rows, usual_gaps=schema.names)
        keep_columns(self, rows, schema, matrix)
        return matrix

    def _keep(self, trained: Trained, random: np.random.Generator) -> None:
        self.blend_, self.support_, names = trained.blend, trained.support, self.schema_.names
        shares = dict(zip(names, self.blend_.importances(len(names), random), strict=True))
        self.feature_importances_ = np.array(
            [shares.get(n, 0.0) for n in self.schema_.file_columns]
        )

    def _scores(self, X: Any) -> Floats:
        matrix = read_columns(self, X)
        return self.blend_.scores(matrix)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        given = tags.input_tags
        given.allow_nan = given.categorical = given.string = given.sparse = True
        return tags


@estimator
class AutoKernelClassifier(ClassifierMixin, AutoKernelMachine):
    """Classify the rows of a raw table, with nothing to tune.

    X is a pandas or polars frame, or an array, and may hold categories, gaps, skewed numbers and
    identifiers. Several kernel machines each learn their own metric, and are blended by their
    errors on held-out rows. Those rows also calibrate the probabilities.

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
        return probabilities(self._scores(X), 1.0, self.class_count_ > 0)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        scores = self._scores(X)
        return log_softmax(np.where(self.class_count_ > 0, scores, -np.inf), axis=1)

    def decision_function(self, X: Any) -> Floats:
        """Logits, with the class weights; for two classes, the log odds of ``classes_[1]``."""
        logits = self._scores(X) + self.class_shift_
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict(self, X: Any) -> NDArray:
        """The class whose probability, times its class weight, is largest."""
        logits = self._scores(X) + self.class_shift_
        return self.classes_[logits.argmax(axis=1)]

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

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Rows by (lower, upper), which hold about that share of the true values.

        They are wider where held-out errors were larger.
        """
        matrix = read_columns(self, X)
        reach, blend = half_width(self.spread_.errors, coverage), self.blend_
        predictions, sizes = blend.scores(matrix)[:, 0], np.empty(matrix.shape[0])
        for rows, features in blend.strips(blend.features.extend(matrix), np.arange(len(sizes))):
            sizes[rows] = self.spread_.sizes(features, predictions[rows])
        return around(predictions, sizes * reach)

    def _targets(self, y: Any, weights: Floats) -> tuple[NDArray, int]:
        y = check_targets(self, y, len(weights), numeric=True, several=False)
        if not abs(y).max() < 1e150:
            raise ValueError("y is too large to be squared. Scale the target.")
        return y, 0

    def _keep(self, trained: Trained, random: np.random.Generator) -> None:
        super()._keep(trained, random)
        assert trained.spread is not None
        self.spread_ = trained.spread
