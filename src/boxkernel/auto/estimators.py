"""What the automatic estimators share, and the automatic classifier."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boxkernel.auto.directions import warn_of_directions
from boxkernel.auto.extrapolation import learn_novelty
from boxkernel.auto.training import Sample, Trained, train
from boxkernel.distributed import computed, is_dask
from boxkernel.ensemble import plan as plans
from boxkernel.ensemble.blend import Blend
from boxkernel.ensemble.importance import importances
from boxkernel.ensemble.novelty import Novelty
from boxkernel.ensemble.plan import Plan
from boxkernel.estimators.base import drafting
from boxkernel.estimators.classifier import accuracy
from boxkernel.estimators.contract import BaseEstimator, ClassifierMixin
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.display import notebook_methods, overview
from boxkernel.estimators.parameters import check_parameters
from boxkernel.estimators.tables import Columns, Directions, read_training, taking_tables
from boxkernel.export.registration import Convertible
from boxkernel.fitting.background import keep_background
from boxkernel.fitting.fitted import Model
from boxkernel.fitting.folds import Folds
from boxkernel.fitting.inputs import check_weights
from boxkernel.fitting.settings import generator_of
from boxkernel.fitting.targets import class_factors, label_codes
from boxkernel.fitting.training_set import NO_WEIGHT
from boxkernel.likelihoods import Likelihood, Softmax
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.memory import Budget
from boxkernel.runtime.messages import Message, Setting
from boxkernel.serving.automatic import ServedClassifier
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

    #: From the fitted attributes to their Model.
    _serving: ClassVar[Any]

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
        with drafting(self) as draft:
            check_parameters(draft)
            random = generator_of(self.random_state)
            plan = replace(
                plans.USUAL,
                seed=int(random.integers(2**31)),
                clock=Clock(began + (draft.max_time or math.inf)),
                budget=Budget.of(draft.memory_limit),
                verbose=bool(draft.verbose),
            )
            given = X, y, sample_weight, groups
            if not is_dask(X):
                draft._fit_here(computed(*given), folds, plan, random)
            elif folds is not None or not draft._fit_on_cluster(given, plan, random):
                from boxkernel.auto.gathering import gathered

                with gathered(plan.budget, *given) as here:
                    draft._fit_here(here, folds, plan, random)
        return self

    def _fit_here(
        self, given: Sequence[Any], folds: Folds | None, plan: Plan, random: np.random.Generator
    ) -> None:
        """`given` holds X, y, the weights and the groups."""
        sample = self._sample(given, folds)
        warn_of_directions(sample, getattr(self, "classes_", None))
        self._learn(sample, plan.for_fold(sample.table.share), random)
        self._keep_background(sample.table.under(self.schema_), sample.weights)

    def _fit_on_cluster(
        self, given: Sequence[Any], plan: Plan, random: np.random.Generator
    ) -> bool:
        """Fit to a Dask table where it lies. False if its rows must come to this process."""
        return False

    def _sample(self, given: Sequence[Any], folds: Folds | None) -> Sample:
        X, y, sample_weight, groups = given
        table = read_training(self, X, y, tells_missing=False)
        weights = check_weights(sample_weight, len(table))
        return Sample(table, *self._targets(y, weights), weights, groups, folds, source=X)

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
        self, trained: Trained, blend: Blend, targets: NDArray, random: np.random.Generator
    ) -> None:
        """The `targets` are those of the Blend's rows."""
        schema, effects = trained.schema, trained.effects
        self.schema_, self.effects_, self.blend_ = schema, effects, blend
        self.support_, self.support_targets_ = blend.numbers, targets
        found = importances(blend, effects.credit(schema), random)
        shares = dict(zip(schema.names, found, strict=True))
        self.feature_importances_ = np.array([shares.get(name, 0.0) for name in schema.given_names])
        self.novelty_: Novelty | None = learn_novelty(blend, trained.task.basis.rows, schema, found)

    def _keep_background(self, table: TypedTable, weights: Floats) -> None:
        keep_background(self, table, weights)

    def _keep_blend(self, trained: Trained, random: np.random.Generator) -> None:
        blend, distinct = trained.ensemble.blend, trained.task.distinct
        targets = distinct.cases.targets[distinct.usual_cases[: len(blend.numbers)]]
        self._keep(trained, blend, targets, random)

    def _served(self) -> Any:
        if not hasattr(self, "blend_"):  # which is far quicker than scikit-learn's own check
            check_is_fitted(self, "blend_")
        return type(self)._serving(self)

    def __model__(self) -> Model:
        return self._served().__model__()

    def _apply(self, X: Any, then: Callable[[Floats], NDArray]) -> Any:
        """Score the rows X, and pass the scores to `then`. A Dask collection gets a lazy result."""
        served = self._served()
        if not is_dask(X):
            return then(served.scores(X))
        from boxkernel.distributed.chunks import lazily

        return lazily(
            partial(self._apply, then=then), X, then(np.empty((0, served.coding().machines)))
        )

    def _overview(self) -> str | None:
        return overview(self, self.schema_) if hasattr(self, "blend_") else None

    _repr_html_, _repr_mimebundle_ = notebook_methods(_overview)

    def __sklearn_tags__(self) -> Tags:
        return taking_tables(super().__sklearn_tags__())


def members(self: Any) -> dict[str, float]:
    """Each member's weight in the blend, by its name.

    In a forecast, that is at the horizon. Of several targets, it is their mean.
    """
    return self._served().members()


@estimator
class AutoClassifier(ClassifierMixin, AutoKernelMachine):
    """What the two automatic classifiers share."""

    class_weight: Mapping[Any, float] | str | None = None

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. Without class weights, the likeliest is `predict`'s."""
        return self._apply(X, self._served().coding().probabilities)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        absent = np.where(self._served().coding().counts > 0, 0.0, -np.inf)
        return self._apply(X, lambda scores: log_softmax(scores + absent, axis=1))

    def decision_function(self, X: Any) -> Floats:
        """Logits, with the class weights; for two classes, the log odds of ``classes_[1]``."""
        return self._apply(X, self._served().coding().decision)

    def predict(self, X: Any) -> NDArray:
        """The class whose probability, times its class weight, is largest."""
        return self._apply(X, self._served().coding().predict)

    score = accuracy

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
class AutoKernelClassifier(AutoClassifier):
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

    _serving = ServedClassifier
    members_ = property(members)

    def _learn(self, sample: Sample, plan: Plan, random: np.random.Generator) -> None:
        self._keep_blend(train(sample, plan), random)

    def _targets(self, y: Any, weights: Floats) -> tuple[NDArray, Likelihood]:
        targets, likelihood = super()._targets(y, weights)
        if self.schema_.monotone and len(self.classes_) > 2:
            problem = f" needs two classes, but there are {len(self.classes_):,}. "
            cause = "Of more, no one probability can be said to rise or fall."
            raise ValueError(Message(Setting("monotonic_cst"), problem, cause))
        return targets, likelihood
