"""What the automatic estimators share, and the automatic classifier."""

import math
from collections.abc import Mapping
from dataclasses import field, replace
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boxkernel.auto.drift import warn_of_drift
from boxkernel.auto.extrapolation import learn_novelty
from boxkernel.auto.training import Sample, Trained, train
from boxkernel.distributed import computed
from boxkernel.ensemble import plan as plans
from boxkernel.ensemble.blend import Blend
from boxkernel.ensemble.importance import importances
from boxkernel.ensemble.novelty import Hedged, Novelty
from boxkernel.ensemble.plan import Plan
from boxkernel.estimators.base import drafting
from boxkernel.estimators.classifier import accuracy
from boxkernel.estimators.contract import BaseEstimator, ClassifierMixin
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.display import notebook_methods, overview
from boxkernel.estimators.parameters import check_parameters
from boxkernel.estimators.tables import Columns, Directions, read_rows, read_training, taking_tables
from boxkernel.export.registration import Convertible
from boxkernel.fitting.background import keep_background
from boxkernel.fitting.fitted import Encoder, Facts, KeptRows, Model
from boxkernel.fitting.folds import Folds
from boxkernel.fitting.inputs import check_weights
from boxkernel.fitting.settings import generator_of
from boxkernel.fitting.targets import class_factors, label_codes
from boxkernel.fitting.training_set import NO_WEIGHT
from boxkernel.likelihoods import Likelihood, Softmax
from boxkernel.model.coding import Coding, Logits
from boxkernel.model.predictive import Uncertainty
from boxkernel.model.scorer import Scorer
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.memory import Budget
from boxkernel.runtime.messages import Message, Setting
from boxkernel.table.schema import Schema, TypedTable

#: Added to a logit, this makes a probability exactly 0.
_NEVER = -1e4


@estimator
class AutoKernelMachine(BaseEstimator, metaclass=Convertible):
    """What the automatic estimators share."""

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
        #: A forecaster may have no model of the table.
        blend_: Any = field(init=False)
        background_: Any = field(init=False)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        folds: Folds | None = None,
    ) -> Self:
        """Fit to a raw table. Weights are relative: scaling them all changes nothing.

        Where rows come in `groups`, such as a patient's visits, give each row's group. The model is
        then made for new groups, and whole groups are held out to weigh and calibrate it. `folds`
        gives other rows to hold out: a splitter, or a list of (training, test) row numbers.
        """
        began = monotonic()
        X, y, sample_weight, groups = computed(X, y, sample_weight, groups)
        with drafting(self) as draft:
            check_parameters(draft)
            table = read_training(draft, X, y, tells_missing=False)
            weights = check_weights(sample_weight, len(table))
            random = generator_of(self.random_state)
            targets, likelihood = draft._targets(y, weights)
            sample = Sample(table, targets, likelihood, weights, groups, folds, source=X)
            plan = replace(
                plans.USUAL.for_fold(table.share),
                seed=int(random.integers(2**31)),
                clock=Clock(began + (draft.max_time or math.inf)),
                budget=Budget.of(draft.memory_limit),
                verbose=bool(draft.verbose),
            )
            draft._learn(sample, plan, random)
            draft._keep_background(table.under(draft.schema_), weights)
        return self

    @property
    def columns_(self) -> dict[str, str]:
        """How each column that is used was read, such as "number" or "date"."""
        return {name: self.schema_.described(name) for name in self.schema_.names}

    @property
    def left_out_(self) -> dict[str, str]:
        """The reason for each column that is not used."""
        return self.schema_.left_out

    def _targets(self, y: Any, weights: Floats) -> tuple[NDArray, Likelihood]:
        """y as numbers or as places among the classes, and its likelihood."""
        raise NotImplementedError

    def _learn(self, sample: Sample, plan: Plan, random: np.random.Generator) -> None:
        """Set the fitted attributes."""
        raise NotImplementedError

    def _keep(
        self, trained: Trained, blend: Blend, cases: Indices, random: np.random.Generator
    ) -> None:
        """`cases` are those of the Blend's rows."""
        schema, effects = trained.schema, trained.effects
        self.schema_, self.effects_, self.blend_ = schema, effects, blend
        self.support_ = blend.numbers
        self.support_targets_ = trained.task.distinct.cases.targets[cases]
        found = importances(blend, effects.credit(schema), random)
        shares = dict(zip(schema.names, found, strict=True))
        self.feature_importances_ = np.array([shares.get(name, 0.0) for name in schema.given_names])
        self.novelty_: Novelty | None = learn_novelty(blend, trained.task.basis.rows, schema, found)

    def _keep_background(self, table: TypedTable, weights: Floats) -> None:
        keep_background(self, table, weights)

    def _scorer(self) -> Scorer:
        raise NotImplementedError

    def _fitted_coding(self) -> Coding:
        raise NotImplementedError

    def _uncertainty(self) -> Uncertainty | None:
        return None

    def _steps(self) -> list[Any]:
        """From a typed table to the rows that the Scorer takes."""
        return [self.effects_]

    def _members(self) -> dict[str, float] | None:
        return None

    def _has_voters(self) -> bool:
        return False

    def __model__(self) -> Model:
        check_is_fitted(self, "blend_")
        encoder = Encoder.of(self, self._read, *self._steps())
        kept = None
        if self.blend_ is not None:
            rows = self.support_, self.blend_.rows, self.support_targets_
            kept = KeptRows(self.schema_, *rows, self._has_voters())
        parts = encoder, self._scorer(), self._fitted_coding()
        model = partial(Model, *parts, self, self._uncertainty(), kept)
        return model(facts=lambda: Facts(kept and len(kept.numbers), members=self._members()))

    def _read(self, X: Any) -> TypedTable:
        warn_of_drift(table := read_rows(self, X), self.novelty_)
        return table

    def _scores(self, X: Any) -> Floats:
        """Those of the Model, which would take a tenth of one row's time to build."""
        table: Any = self._read(X)
        for step in self._steps():
            table = step.transform(table)
        return self._scorer().scores(table)

    def _overview(self) -> str | None:
        return overview(self, self.schema_) if hasattr(self, "blend_") else None

    _repr_html_, _repr_mimebundle_ = notebook_methods(_overview)

    def __sklearn_tags__(self) -> Tags:
        return taking_tables(super().__sklearn_tags__())


class Blending(AutoKernelMachine):
    """An automatic estimator whose model is the Blend itself."""

    @property
    def members_(self) -> dict[str, float]:
        """Each member's weight in the blend, by its name."""
        return self.blend_.weights

    def _members(self) -> dict[str, float]:
        return self.members_

    def _learn(self, sample: Sample, plan: Plan, random: np.random.Generator) -> None:
        self._keep_blend(train(sample, plan), random)

    def _keep_blend(self, trained: Trained, random: np.random.Generator) -> None:
        blend = trained.ensemble.blend
        self._keep(trained, blend, trained.task.distinct.usual_cases[: len(blend.numbers)], random)


@estimator
class AutoClassifier(ClassifierMixin, AutoKernelMachine):
    """What the two automatic classifiers share."""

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

    def _scorer(self) -> Scorer:
        shares = self.class_count_ / self.class_count_.sum()
        if self.novelty_ is None:
            return self.blend_
        # Falling back on the shares would turn a monotone column's effect around.
        return Hedged(self.blend_, self.novelty_.ignoring(self.schema_.signs), shares)

    score = accuracy

    def _fitted_coding(self) -> Logits:
        return Logits(self.classes_, self.class_count_, 1.0, shifts=self.class_shift_)

    def _targets(self, y: Any, weights: Floats) -> tuple[NDArray, Likelihood]:
        self.classes_, codes = label_codes(self, y, len(weights))
        self.class_count_ = np.bincount(codes, weights).astype(float)
        given = class_factors(self.class_weight, self.classes_, self.class_count_)
        factors = np.where(self.class_count_ > 0, 1.0 if given is None else given, 0.0)
        if not factors.any():
            raise ValueError(NO_WEIGHT)
        self.class_shift_ = np.log(factors, out=np.full(len(factors), _NEVER), where=factors > 0)
        return codes, Softmax(len(self.classes_))


@estimator
class AutoKernelClassifier(Blending, AutoClassifier):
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
    columns_, left_out_ : dict of str to str
        How each column was read, and the reason for each that is not used.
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

    monotonic_cst: Directions = None

    def _targets(self, y: Any, weights: Floats) -> tuple[NDArray, Likelihood]:
        targets, likelihood = super()._targets(y, weights)
        if self.schema_.monotone and len(self.classes_) > 2:
            problem = f" needs two classes, but there are {len(self.classes_):,}. "
            cause = "Of more, no one probability can be said to rise or fall."
            raise ValueError(Message(Setting("monotonic_cst"), problem, cause))
        return targets, likelihood
