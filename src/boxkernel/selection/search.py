"""The search over a kernel machine's parameters."""

import time
from collections.abc import Callable
from copy import deepcopy
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from boxkernel.distributed import computed
from boxkernel.estimators.access import fit_path
from boxkernel.export.registration import Convertible
from boxkernel.fitting.background import keep_background
from boxkernel.fitting.folds import Fold, check_folds, make_folds
from boxkernel.fitting.inputs import check_weights, plain_targets
from boxkernel.fitting.wrappers import unwrap
from boxkernel.runtime.messages import Message, Setting
from boxkernel.selection.grid import Candidate, candidates, warn_of_edges
from boxkernel.selection.notices import held_back, release
from boxkernel.selection.pairs import PairCache, kernel_in
from boxkernel.selection.pipelines import (
    Data,
    Prepared,
    count_rows,
    machine_in,
    names_folds,
    transformed,
    with_machine,
)
from boxkernel.selection.results import collate, report_failures, score_names
from boxkernel.selection.schedule import run_search
from boxkernel.selection.scoring import SOLE, Scoring, estimator_score
from boxkernel.selection.tasks import Terms

#: The fitted attributes that only some searches set, and that a refit must remove.
_OCCASIONAL = {"best_estimator_", "best_index_", "best_params_", "best_score_", "refit_time_"}


def _best_has(name: str) -> Callable[[Any], bool]:
    def check(search: Any) -> bool:
        if not search.refit:
            raise AttributeError(f"{name} needs a best_estimator_, which refit=False leaves out.")
        getattr(getattr(search, "best_estimator_", search.estimator), name)
        return True

    return check


def _gives_intervals(search: Any) -> bool:
    machine = unwrap(getattr(search, "best_estimator_", search.estimator))[1]
    return _best_has("predict")(search) and bool(machine.predict_interval)


class KernelSearchCV(MetaEstimatorMixin, BaseEstimator, metaclass=Convertible):
    """Choose a kernel machine's parameters by cross-validation, as GridSearchCV does, but sooner.

    Candidates that differ only in the margin, C, nu or alpha share a kernel matrix and start from
    one another, and a costly metric is measured once. See docs/reference/search.md.

    Parameters
    ----------
    estimator : a kernel machine, or a Pipeline that ends in one
        Its ``memory_limit`` holds for the search as a whole.
    param_grid : dict, list of dicts or None, default=None
        As for GridSearchCV. None tries widths and margins (or C, nu, alpha) that suit the data,
        and warns if the best lies on their edge. ``"auto"`` in place of a list stands for those
        values of one parameter.
    scoring : str, callable, list, dict or None, default=None
        As for GridSearchCV.
    cv : int, splitter, iterable of (train, test) or None, default=None
        As for GridSearchCV: None is 5 folds, stratified for a classifier, and not shuffled.
    n_jobs : int or None, default=None
        How many fits run at once. None uses every core for the library's own work, and calls the
        user's functions from one thread. joblib's ``parallel_config`` chooses another back end.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all rows; with several scorers, the name of the one
        that decides; or a function from ``cv_results_`` to the index of the best.
    error_score : number or "raise", default=nan
        The score of a fit that fails. If all fail, the first error is raised.
    return_train_score : bool, default=False
    verbose : int, default=0
        Above 0, progress goes to standard error.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_, best_index_, cv_results_, n_splits_, refit_time_,
    scorer_, multimetric_, classes_, n_features_in_, feature_names_in_
        As in GridSearchCV.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from boxkernel import BoxKernelClassifier
    >>> search = KernelSearchCV(BoxKernelClassifier()).fit(*load_iris(return_X_y=True))
    >>> sorted(search.best_params_)
    ['margin', 'sigma']
    """

    # The search only routes these, so it has no `set_fit_request` or `set_score_request`.
    __metadata_request__fit: ClassVar = {"groups": UNUSED, "sample_weight": UNUSED}
    __metadata_request__score: ClassVar = {"sample_weight": UNUSED}

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        scoring: Any = None,
        cv: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.cv = cv
        self.n_jobs = n_jobs
        self.refit = refit
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None, **params: Any
    ) -> Self:
        """Score every candidate on every fold, and fit the best one on all the rows.

        `sample_weight` goes to the machine and to the scorer, and `groups` to the splitter. Any
        other argument, such as `step__sample_weight`, goes to the estimator's `fit` alone. Under
        metadata routing, each goes where it is requested, and a missing request is an error.
        """
        self._check_parameters()
        scoring = Scoring(self.scoring)
        if y is None and get_tags(self.estimator).target_tags.required:
            raise ValueError("KernelSearchCV requires y to be passed, but the target y is None.")
        # Folds pick rows by number, which a Dask frame cannot do.
        X, y, sample_weight, groups, *values = computed(
            X, y, sample_weight, groups, *params.values()
        )
        params = dict(zip(params, values, strict=True))
        X, y, groups = indexable(X, None if y is None else np.asarray(plain_targets(y)), groups)
        if not (rows := count_rows(X)):
            raise ValueError("X has no rows; cross-validation needs at least two.")
        weights = None if sample_weight is None else check_weights(sample_weight, rows)
        params = {
            n: check_folds(v, X, y, groups) if names_folds(n) else v for n, v in params.items()
        }
        data, split = Data(X, y, weights, params), {"groups": groups}
        if routed := self._routed("fit", sample_weight=weights, groups=groups, **params):
            data = Data(X, y, None, routed["estimator"]["fit"], scoring.params_in(routed))
            split = routed["splitter"]["split"]
        found = self._search(data, split, scoring)
        # Only now is anything changed, so that an error or Ctrl-C leaves the search as it was.
        self.__dict__ = {
            name: v for name, v in vars(self).items() if name not in _OCCASIONAL
        } | found
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Where scikit-learn's metadata routing takes the arguments of `fit` and `score`."""
        fit = MethodMapping().add(caller="fit", callee="fit")
        split = MethodMapping().add(caller="fit", callee="split")
        score = MethodMapping().add(caller="fit", callee="score")
        score.add(caller="score", callee="score")
        router = MetadataRouter(owner=type(self).__name__)
        router.add(estimator=self.estimator, method_mapping=fit)
        router.add(splitter=self.cv, method_mapping=split)
        for name, scorer in Scoring(self.scoring).scorers.items():
            consumer = self.estimator if scorer is estimator_score else scorer
            router.add(**{f"scorer {name}": consumer}, method_mapping=score)
        return router

    def _routed(self, method: str, **params: Any) -> Any:
        """The arguments by their destination, or None if there are none or routing is off."""
        params = {name: value for name, value in params.items() if value is not None}
        if params and get_config()["enable_metadata_routing"]:
            return process_routing(self, method, **params)
        return None

    def _check_parameters(self) -> None:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            raise ValueError(
                "estimator must be a kernel machine, such as BoxKernelClassifier(), or a Pipeline "
                f"that ends in one, got {self.estimator!r}."
            )
        if not isinstance(self.error_score, Real) and self.error_score != "raise":
            raise ValueError(f"error_score must be a number or 'raise', got {self.error_score!r}.")
        if not isinstance(self.n_jobs, Integral | None) or self.n_jobs == 0:
            raise ValueError(f"n_jobs must be None or a whole number but 0, got {self.n_jobs!r}.")

    def _deciding_score(self, names: list[str]) -> str | None:
        if names == [SOLE]:
            return SOLE
        if isinstance(self.refit, str) and self.refit in names:
            return self.refit
        if self.refit and not callable(self.refit):
            raise ValueError(
                f"With several scores, refit must be the name of one ({', '.join(names)}), a "
                f"callable or False, got {self.refit!r}."
            )
        return None

    def _search(self, data: Data, split: dict[str, Any], scoring: Scoring) -> dict[str, Any]:
        """The fitted attributes."""
        folds = _folds(self.cv, data, split, classify=is_classifier(self.estimator))
        regression = is_regressor(self.estimator)
        deciding = self._deciding_score(list(scoring.scorers))
        if scoring.needs_spread(deciding or "", regression) and all(len(f[1]) < 2 for f in folds):
            raise _no_score("A share of the variance, such as R², has no value on one row", True)
        pairs = PairCache(data, self.n_jobs, bool(self.verbose))
        points = candidates(self.estimator, self.param_grid, pairs, folds)
        sides = ("test", "train") if self.return_train_score else ("test",)
        terms = Terms(data, scoring, sides, self.error_score == "raise", get_config())
        outcomes = run_search(terms, points, folds, pairs)
        flat = [outcome for row in outcomes for outcome in row]
        report_failures(flat, self.error_score)
        release([notice for outcome in flat for notice in outcome.notices], len(flat))
        names = list(scoring.scorers) if scoring.several else score_names(flat)
        results = collate(points, outcomes, names, sides, self.error_score)
        found = {
            "cv_results_": results,
            "n_splits_": len(folds),
            "multimetric_": scoring.several or names != [SOLE],
            "scorer_": scoring.scorers if scoring.several else scoring.scorers[SOLE],
        }
        name = self._deciding_score(names)
        if callable(self.refit):
            best = self.refit(results)
            if not isinstance(best, Integral) or not 0 <= int(best) < len(points):
                raise ValueError(f"refit must return an index below {len(points)}, got {best!r}.")
        elif name is None:
            return found
        elif np.isnan(results[f"mean_test_{name}"]).all() and not any(o.errors for o in flat):
            raise _no_score("No candidate has a score on any fold", regression)
        else:
            leaders = np.flatnonzero(results[f"rank_test_{name}"] == 1)
            best = int(leaders[0])
            found["best_score_"] = float(results[f"mean_test_{name}"][best])
            warn_of_edges(points[best], [points[k] for k in leaders])
        found |= {"best_index_": best, "best_params_": points[best].params}
        if self.refit:
            began = time.perf_counter()
            found["best_estimator_"] = _refit(points[best], pairs)
            found["refit_time_"] = time.perf_counter() - began
        return found

    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    @available_if(_best_has("predict"))
    def predict(self, X: Any, **options: Any) -> Any:
        """The best estimator's predictions. It is given any `options`, such as `return_std`."""
        return self._best().predict(X, **options)

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """The best estimator's scores for the classes."""
        return self._best().decision_function(X)

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """The best estimator's probabilities."""
        return self._best().predict_proba(X)

    @available_if(_best_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        return self._best().predict_log_proba(X)

    @available_if(_gives_intervals)
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """The best machine's intervals, also from behind a Pipeline, which has no such method."""
        steps, machine = unwrap(self._best())
        return machine.predict_interval(transformed(X, steps), coverage)

    @available_if(_gives_intervals)
    def predict_quantiles(self, X: Any, quantiles: Any) -> Any:
        """The best machine's quantiles, also from behind a Pipeline."""
        steps, machine = unwrap(self._best())
        return machine.predict_quantiles(transformed(X, steps), quantiles)

    @available_if(_best_has("fit"))
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """The best estimator's score, by the scorer that chose it."""
        best, scoring = self._best(), Scoring(self.scoring)
        if self.scoring is not None:  # scikit-learn's scorers take only rows in memory
            X, y, sample_weight, *values = computed(X, y, sample_weight, *params.values())
            params = dict(zip(params, values, strict=True))
        if routed := self._routed("score", sample_weight=sample_weight, **params):
            scores = scoring(best, X, y, None, scoring.params_in(routed))
        elif params:
            raise TypeError(f"score takes {', '.join(params)} only as requested metadata.")
        else:
            scores = scoring(best, X, y, sample_weight)
        if isinstance(error := scores.get(SOLE), Exception):
            raise error
        if (name := self._deciding_score(list(scores))) is None:
            raise ValueError("With several scores and a callable refit, no one score decides.")
        if isinstance(score := scores[name], Exception):
            raise score
        return score

    @property
    def classes_(self) -> np.ndarray:
        return self._best().classes_

    @property
    def n_features_in_(self) -> int:
        return self._best().n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self._best().feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cv_results_")

    def __sklearn_tags__(self) -> Tags:
        return deepcopy(get_tags(self.estimator))


def _no_score(cause: str, regression: bool) -> ValueError:
    works = Setting("scoring", "neg_mean_squared_error" if regression else "accuracy")
    return ValueError(Message(cause, ". Use larger test folds, or ", works, "."))


def _folds(cv: Any, data: Data, split: dict[str, Any], *, classify: bool) -> list[Fold]:
    """GridSearchCV's folds, or those of `make_folds` where every class is too small for them."""
    splitter = check_cv(cv, data.y, classifier=classify)
    stratified = isinstance(splitter, StratifiedKFold)
    sizes = np.unique(data.y, return_counts=True)[1] if stratified else np.empty(0)
    if stratified and splitter is not cv and sizes.max() < splitter.n_splits and len(data) > 1:
        return make_folds(data.y, splitter.n_splits, classify=True)
    with held_back() as notices:
        rows = np.arange(len(data))
        folds = [
            (rows[train], rows[test]) for train, test in splitter.split(data.X, data.y, **split)
        ]
    if not (stratified and sizes.min() < splitter.n_splits):  # a small class does no harm here
        release(notices, 0)
    if not folds:
        raise ValueError("cv gave no folds. A generator of folds is used up by one fit.")
    return folds


def _refit(best: Candidate, pairs: PairCache) -> Any:
    estimator = clone(best.estimator)
    machine = machine_in(estimator)[1]
    if not pairs.wanted(estimator) or kernel_in(machine).comparison.euclidean:
        pairs.kept.clear()
        prepared = Prepared.of(estimator, pairs.data)
        machine.fit(prepared.X, prepared.y, **prepared.params)
        return prepared.estimator
    prepared, known = pairs.whole(best.pairs_key, estimator)
    (fitted,) = fit_path(machine, prepared.X, prepared.y, **prepared.params, known=known)
    if isinstance(fitted, Exception):
        raise fitted
    keep_background(fitted, prepared.X, prepared.params.get("sample_weight"))
    return with_machine(prepared.estimator, fitted)
