"""A regression of one target or of several. Each of several gets a regressor of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from boxkernel.auto.privacy import with_levels_of
from boxkernel.auto.regression import AutoRegressor
from boxkernel.auto.training import Sample
from boxkernel.ensemble.plan import Plan
from boxkernel.estimators.base import predicted_with, unfitted
from boxkernel.estimators.tables import target_columns
from boxkernel.fitting.inputs import check_targets, with_gaps
from boxkernel.likelihoods import Gaussian, Likelihood
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.cores import in_parallel, own_cores
from boxkernel.runtime.messages import Message, Setting, text_of
from boxkernel.runtime.warning import redirected, warn
from boxkernel.runtime.wording import listed


class SeveralTargets(AutoRegressor):
    """The table is read once, and the regressors in `estimators_` each take it as it was read."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R squared. Of several targets it is their mean, each over the rows that have it."""
        predicted, y, sample_weight = predicted_with(self, X, y, sample_weight)
        if not self.estimators_:
            return r2_score(y, predicted, sample_weight=sample_weight)
        truths = (with_gaps(None, own, len(predicted)) for own in target_columns(y))
        weights = np.ones(len(predicted)) if sample_weight is None else np.asarray(sample_weight)
        scores = [
            r2_score(truth[known], own[known], sample_weight=weights[known])
            for truth, own in zip(truths, predicted.T, strict=True)
            if (known := ~np.isnan(truth)).any()
        ]
        return float(np.mean(scores))

    def _targets(self, y: Any, weights: Floats) -> tuple[NDArray, Likelihood]:
        self.estimators_: Any = None
        if len(columns := target_columns(y)) == 1:
            y = check_targets(self, y, len(weights), numeric=True, several=False)
        else:
            names = [getattr(own, "name", k) for k, own in enumerate(columns)]
            self.estimators_ = dict.fromkeys(names)
            if len(self.estimators_) < len(names):
                raise ValueError(
                    f"y has two columns of one name, among {listed(list(map(str, names)))}."
                )
            y = np.column_stack([with_gaps(self, own, len(weights)) for own in columns])
        if np.any(abs(y) >= 1e150):
            raise ValueError("y is too large to be squared. Scale the target.")
        return y, Gaussian()

    def _learn_one(self, sample: Sample, plan: Plan, random: np.random.Generator) -> None:
        raise NotImplementedError

    def _learn(self, sample: Sample, plan: Plan, random: np.random.Generator) -> None:
        self.forecast_ = self.table_share_ = None
        if not self.estimators_:
            self._learn_one(sample, plan, random)
            return
        self._learn_each(sample, plan)
        fitted = self.estimators_.values()
        self.schema_ = with_levels_of(self.schema_, [own.schema_ for own in fitted])
        self.feature_importances_ = np.array([own.feature_importances_ for own in fitted])
        self.blend_ = self.novelty_ = self.bounds_ = None

    def _learn_each(self, sample: Sample, plan: Plan) -> None:
        """One fit of a small table leaves cores idle, so such fits go side by side."""
        names = list(self.estimators_)
        bounds, notes = _bounds_of_each(self.bounds, names), [list[Warning]() for _ in names]

        def fit(k: int) -> None:
            own = sample._replace(targets=sample.targets[:, k])
            with redirected(notes[k].append):
                self.estimators_[names[k]] = self._fitted_to(
                    names[k], own, bounds[k], plan.within(1 / (len(names) - k))
                )

        is_free = self.max_time is None and self.memory_limit is None and not self.verbose
        with own_cores() as cores:
            width = min(cores, len(names)) if is_free and len(sample.table) <= plan.exact else 1
        together = len(names) - len(names) % width
        in_parallel(fit, range(together), width)
        in_parallel(fit, range(together, len(names)), 1)
        for name, own in zip(names, notes, strict=True):
            for note in own:
                warn(_about(name, note), type(note))

    def _fitted_to(self, name: Any, sample: Sample, bounds: Any, plan: Plan) -> "SeveralTargets":
        known = ~np.isnan(sample.targets)
        if not sample.weights[known].any():
            raise ValueError(f"The target {name!r} is missing in every row.")
        own = unfitted(self).set_params(
            bounds=bounds, max_time=max(plan.clock.left, 1e-9) if plan.clock.is_limited else None
        )
        if isinstance(self.random_state, np.random.RandomState):  # which threads cannot share
            own.set_params(random_state=plan.seed)
        y = np.where(known, sample.targets, np.median(sample.targets[known]))
        weights = sample.weights * known
        try:
            own.fit(sample.table, y, weights, groups=sample.groups, folds=sample.folds)
        except ValueError as error:
            raise type(error)(_about(name, error)) from None
        inputs = {"n_features_in_", "feature_names_in_"}
        vars(own).update({key: value for key, value in vars(self).items() if key in inputs})
        return own.set_params(max_time=self.max_time)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _bounds_of_each(bounds: Any, names: list[Any]) -> list[Any]:
    if not isinstance(bounds, Mapping):
        return [bounds] * len(names)
    if unknown := [str(name) for name in bounds if name not in names]:
        problem = f" names {listed(unknown)}, but the targets are {listed(list(map(str, names)))}."
        raise ValueError(Message(Setting("bounds"), problem))
    return [bounds.get(name) for name in names]


def _about(target: Any, problem: Exception) -> Message:
    return Message(f"For the target {target!r}: ", text_of(problem))
