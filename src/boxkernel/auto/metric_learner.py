"""A learnt metric as a transformer, for any machine that measures Euclidean distance."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from boxkernel.distributed import computed
from boxkernel.ensemble.distinct import DistinctRows
from boxkernel.estimators.base import drafting
from boxkernel.estimators.contract import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.parameters import check_parameters
from boxkernel.export.registration import Convertible
from boxkernel.features.scaling import deviations, limits
from boxkernel.fitting.background import keep_background
from boxkernel.fitting.fitted import Encoder, Model
from boxkernel.fitting.inputs import check_targets, check_weights
from boxkernel.fitting.settings import generator_of
from boxkernel.fitting.targets import label_codes
from boxkernel.gp.covariance import Term
from boxkernel.gp.learning import Schedule, learn
from boxkernel.gp.prior import MOST_MIXED, FeatureLayout, KernelSpec, Prior, TermSpec
from boxkernel.gp.sites import Sites
from boxkernel.kernels.products import dense
from boxkernel.likelihoods import Gaussian, Likelihood, Observations, Softmax
from boxkernel.model.coding import Transformed
from boxkernel.model.linear_map import LinearMap, within
from boxkernel.model.scorer import Identity
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.progress import progress_bar

_MOST_ROWS, _MOST_READ, _MOST_COLUMNS = 4000, 50_000, 2000
_STEPS, _BATCH = 60, 352
_MIXING, _MIXED_OF_MANY = 0.05, 50
_FAINT = 0.1  # of a typical column's weight
_REACH = 8.0  # standard deviations
_MOST_CLASSES = 30  # whole numbers of more values than this are amounts


@estimator
class MetricLearner(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, metaclass=Convertible):
    """Learn which columns matter, so that Euclidean distance after `transform` suits the target.

    Put it before any machine in a Pipeline. It maximises the evidence of a kernel ridge fit, on
    batches from at most 4,000 rows, so that more rows cost no more. The columns need no scaling.
    Beyond 2,000 columns, those least related to the target get no weight.

    y may hold labels or amounts. Whole numbers are labels unless they have over 30 values.

    Parameters
    ----------
    kind : "diagonal" or "full", default="diagonal"
        A weight for each column, which keeps sparse rows sparse, or a map that also mixes the
        columns (of over 150, only the 50 that matter most).

    Attributes
    ----------
    components_ : ndarray of shape (n_features, n_features)
        `transform` gives ``X @ components_.T``. It is a sparse matrix beyond 2,000 columns.
    limits_ : ndarray of shape (2, n_features) or None
        If training had a typo, far from all other values, `transform` first clips X to these.
    feature_importances_ : ndarray
        Each column's share of the squared distance between rows. They sum to 1.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where X has named columns.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 10))
    >>> int(MetricLearner().fit(X, np.abs(X[:, 3]) > 1).feature_importances_.argmax())
    3
    """

    kind: str = "diagonal"
    random_state: int | np.random.RandomState | None = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the rows X and their targets y. Weights are relative."""
        with drafting(self) as draft:
            check_parameters(draft)
            if draft.kind not in ("diagonal", "full"):
                choices = f' must be "diagonal" or "full", got {draft.kind!r}.'
                raise ValueError(Message(Setting("kind"), choices))
            X, y, sample_weight = computed(X, y, sample_weight)
            X = validate_data(draft, X, accept_sparse="csr")
            weights, random = (
                check_weights(sample_weight, X.shape[0]),
                generator_of(draft.random_state),
            )
            draft._learn(
                limits(X), *_sample(X, *draft._targets(y, len(weights)), weights, random), random
            )
            keep_background(draft, X, weights)
        return self

    def transform(self, X: Any) -> Rows:
        """The rows in the learnt metric. Sparse rows stay sparse unless columns are mixed."""
        return self.__model__().scores(X)

    def __model__(self) -> Model:
        check_is_fitted(self)
        read = partial(validate_data, self, accept_sparse="csr", dtype=float, reset=False)
        encoder = Encoder.of(
            self, read, LinearMap(self.components_, self.kind == "diagonal", self.limits_)
        )
        return Model(encoder, Identity(), Transformed(self.n_features_in_), self)

    def _targets(self, y: Any, rows: int) -> tuple[NDArray, Likelihood]:
        y = check_targets(self, y, rows, numeric=False, several=False)
        if y.dtype.kind in "iuf" and (
            type_of_target(y[:1000]) == "continuous" or not 1 < len(np.unique(y)) <= _MOST_CLASSES
        ):
            return y.astype(float), Gaussian()
        labels, codes = label_codes(self, y, rows)
        return codes, Softmax(len(labels))

    def _learn(
        self, bounds: Floats | None, rows: Rows, data: Observations, random: np.random.Generator
    ) -> None:
        width, columns = rows.shape[1], _screen(rows, data)
        self.limits_ = bounds
        features = dense(within(rows, bounds)[:, columns])
        units = deviations(features, _REACH)
        features = (features - features.mean(axis=0)) / np.where(units > 0, units, 1.0)
        full, scales, sizes = self.kind == "full", np.zeros(width), np.zeros(width)
        is_wide = len(columns) > MOST_MIXED
        total = 2 * _STEPS if full and is_wide else _STEPS
        with progress_bar("learning the metric", total, show=bool(self.verbose)) as bar:
            schedule = Schedule(_STEPS, _BATCH, lambda: bar.update() or True)
            term = _learn_term(features, data, schedule, random, mixes=full and not is_wide)
            weights, mixed = term.scales, np.arange(len(columns))
            if full and is_wide:
                mixed = np.sort(np.argsort(-weights)[:_MIXED_OF_MANY])
                term = _learn_term(features[:, mixed], data, schedule, random, mixes=True)
                weights[mixed] = term.scales
        # The prior leaves each useless column a faint weight, and many of those add up.
        weights *= weights / np.sqrt(
            weights**2 + _FAINT * np.average(weights**2, weights=weights**2)
        )
        scales[columns] = np.divide(weights, units, out=0 * units, where=units > 0)
        sizes[columns] = weights**2 * features.var(axis=0)
        components = sparse.diags_array(scales).tocsr()
        if term.mixing is not None:
            places = columns[mixed]
            sizes[places] *= np.sum(term.mixing**2, axis=1)
            change = sparse.coo_array((term.mixing.T - np.eye(len(places))) * scales[places])
            components += sparse.csr_array(
                (change.data, (places[change.row], places[change.col])), components.shape
            )
        self.components_ = (
            sparse.csr_matrix(components) if width > _MOST_COLUMNS else dense(components)
        )
        self.feature_importances_ = (
            sizes / sizes.sum() if sizes.any() else np.full(width, 1 / width)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags


def _sample(
    X: Rows, y: NDArray, likelihood: Likelihood, weights: Floats, random: np.random.Generator
) -> tuple[Rows, Observations]:
    """A bounded number of distinct rows, in random order."""
    kept = np.flatnonzero(weights)
    if len(kept) > _MOST_READ:
        kept = np.sort(random.choice(kept, _MOST_READ, replace=False))
    X = X[kept].astype(float)
    distinct = DistinctRows.of(X, y[kept], likelihood, weights[kept], random)
    return X[distinct.index[:_MOST_ROWS]], distinct.observations()[:_MOST_ROWS]


def _screen(rows: Rows, data: Observations) -> Indices:
    """The columns to learn: all, or of very many those most correlated with some output."""
    if rows.shape[1] <= _MOST_COLUMNS:
        return np.arange(rows.shape[1])
    rows = sparse.csr_array(rows)
    used = np.unique(rows.indices)
    rows = sparse.csr_array(
        (rows.data, np.searchsorted(used, rows.indices), rows.indptr), (rows.shape[0], len(used))
    )
    variances = rows.power(2).mean(axis=0) - rows.mean(axis=0) ** 2
    explained = np.sum((rows.T @ (data.targets - data.targets.mean(axis=0))) ** 2, axis=1)
    scores = np.divide(explained, variances, out=0 * explained, where=variances > 0)
    return (
        np.sort(used[np.argsort(-scores, kind="stable")[:_MOST_COLUMNS]])
        if len(used)
        else np.arange(1)
    )


def _learn_term(
    features: Floats,
    data: Observations,
    schedule: Schedule,
    random: np.random.Generator,
    *,
    mixes: bool,
) -> Term:
    """Learn one kernel. It has no linear part, since the next machine would have none."""
    least_noise = 0.05 if data.targets.shape[1] > 1 else 1e-4
    shape, width = TermSpec("cauchy", mixing=_MIXING if mixes else 0.0), features.shape[1]
    spec = KernelSpec("metric", (shape,), linear=False, least_noise=least_noise, rate=0.3)
    prior = Prior(spec, FeatureLayout(np.arange(width), np.zeros(width, dtype=bool)))
    return learn(prior, Sites(data), features, schedule, random).terms[0]
