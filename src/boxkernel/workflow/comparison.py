"""Several models on the same folds: their order, and which differences exceed the noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from boxkernel.kernels.products import dense
from boxkernel.table.schema import TypedTable
from boxkernel.workflow.dataset import Dataset
from boxkernel.workflow.figures import Evaluation
from boxkernel.workflow.training import Recipe, by_class, make_recipe

_MOST_TREE_COLUMNS, _MOST_TREE_CELLS, _MOST_TREE_CATEGORIES = 2_000, 10**8, 255


def baselines(
    data: Dataset, *, scale: str, class_weight: Any, threshold: float | None, seed: int
) -> dict[str, Recipe]:
    """What a user of scikit-learn would try first, where it can take these rows."""
    schema = data.schema
    if schema.form != "features":
        return {}
    if data.target.classify:
        linear = LogisticRegression(max_iter=1000, class_weight=class_weight)
        if isinstance(class_weight, dict):  # the trees number the classes before weighing them
            weights = by_class(class_weight, data.target)
            class_weight = {
                k: weights.get(c, 1) for k, c in enumerate(data.target.classes.tolist())
            }
        trees = HistGradientBoostingClassifier(class_weight=class_weight, random_state=seed)
    else:
        linear, trees = (
            RidgeCV(np.logspace(-3, 3, 7)),
            HistGradientBoostingRegressor(random_state=seed),
        )
    found = {"linear": make_recipe(linear, data, scale=scale, threshold=threshold, seed=seed)}
    n_rows, n_columns = len(data.X), len(schema.features)
    if not schema.sparse or (
        n_columns <= _MOST_TREE_COLUMNS and n_rows * n_columns <= _MOST_TREE_CELLS
    ):
        sizes = [len(schema.features[j].levels or ()) for j in schema.categorical]
        few = [
            j for j, n in zip(schema.categorical, sizes, strict=True) if n <= _MOST_TREE_CATEGORIES
        ]
        trees.set_params(categorical_features=few or None)
        steps = [("dense", FunctionTransformer(_dense)), ("machine", trees)]
        found["boosting"] = Recipe(Pipeline(steps), threshold=threshold, seed=seed)
    return found


def _dense(table: TypedTable) -> np.ndarray:
    return dense(table.features())


@dataclass(frozen=True)
class Comparison:
    """The baselines are ranked among the machines, but only a machine can be the best."""

    machines: dict[str, Evaluation]
    baselines: dict[str, Evaluation]

    @cached_property
    def ranking(self) -> dict[str, Evaluation]:
        every = (self.machines | self.baselines).items()
        return dict(
            sorted(every, key=lambda item: -np.nan_to_num(item[1].score.value, nan=-np.inf))
        )

    @property
    def leader(self) -> str:
        """The machine with the highest score, whether or not that is worth anything."""
        return next(name for name in self.ranking if name in self.machines)

    def _may_win(self, name: str) -> bool:
        """Not if a constant guess does as well.

        Where a class is rare, a constant guess is hard to beat and easy to pass by luck, so there
        the lead must exceed the noise.
        """
        own = self.machines[name]
        is_ahead = own.score.value > own.constant.value + 1e-12
        return is_ahead and (own.plan.rare is None or own.beats_constant)

    @property
    def best(self) -> str | None:
        return self.leader if self._may_win(self.leader) else None

    @cached_property
    def results(self) -> dict[str, dict[str, Any]]:
        """Each model's figures, in order, with how far it lies behind the leader."""
        leader, found = self.machines[self.leader], {}
        for name, own in self.ranking.items():
            behind, low, high = leader.lead_over(own.score)
            found[name] = {"model": name, **own.figures, "baseline": name in self.baselines}
            found[name] |= {
                "behind": behind + 0.0,
                "interval": [low, high],
                "exceeds_noise": low > 0,
            }
        return found

    @property
    def smallest(self) -> str | None:
        """Of the machines within the noise of the best, the one with the fewest support vectors."""
        sizes = {
            name: result["support_vectors"]
            for name, result in self.results.items()
            if not result["exceeds_noise"]
            and result["support_vectors"] is not None
            and self._may_win(name)
        }
        return min(sizes, key=sizes.__getitem__) if sizes and self.best else None

    @property
    def figures(self) -> dict[str, Any]:
        results = self.results.values()
        return {
            "scoring": self.machines[self.leader].measure.name,
            "best": self.best,
            "smallest": self.smallest,
            "machines": [result for result in results if not result["baseline"]],
            "baselines": [result for result in results if result["baseline"]],
        }
