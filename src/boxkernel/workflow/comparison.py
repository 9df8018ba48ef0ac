"""Several models on the same folds: their order, and which differences exceed the noise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from boxkernel.features.preparation import Preparation
from boxkernel.kernels.products import dense
from boxkernel.table.schema import TypedTable
from boxkernel.workflow.baselines import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    LogisticRegression,
    RidgeCV,
)
from boxkernel.workflow.dataset import Dataset
from boxkernel.workflow.figures import Evaluation
from boxkernel.workflow.training import Recipe, by_class, make_recipe

_MOST_TREE_COLUMNS, _MOST_TREE_CELLS, _MOST_TREE_CATEGORIES = 2_000, 10**8, 255


def baselines(
    data: Dataset,
    *,
    scale: str,
    class_weight: Any,
    threshold: float | None,
    event: str | None,
    seed: int,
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
    found = {
        "linear": make_recipe(
            linear, data, scale=scale, threshold=threshold, event=event, seed=seed
        )
    }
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
        if data.X.texts:  # which only the preparation turns into numbers
            trees.set_params(categorical_features=None)
            steps[:1] = [("preparation", Preparation()), ("dense", FunctionTransformer(dense))]
        found["boosting"] = replace(found["linear"], pipeline=Pipeline(steps))
    return found


def _dense(table: TypedTable) -> np.ndarray:
    return dense(table.features())


Standing = Literal["better", "ahead", "level", "worse"]


@dataclass(frozen=True)
class Verdict:
    """What a comparison shows. The terminal and the report each put it into words."""

    #: The leader, unless a constant guess does as well.
    best: str | None
    #: Whether the best beats a constant guess beyond the noise.
    is_clear: bool
    #: The other machines that are within the noise of the leader, and those beyond it.
    tied: list[str]
    worse: list[str]
    #: Each other model against the leader. "ahead" and "level" are within the noise.
    standings: dict[str, Standing]
    #: Of the best and those tied with it, the machine with the fewest support vectors.
    smallest: str | None


@dataclass(frozen=True)
class Comparison:
    """Machines and baselines, ranked together. Only a machine can be the best."""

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
        """Whether a machine scores higher than a constant guess.

        Where a class is rare, a small lead comes easily by luck, so it must exceed the noise.
        """
        machine = self.machines[name]
        is_ahead = machine.score.value > machine.constant.value + 1e-12
        return is_ahead and (machine.plan.rare is None or machine.beats_constant)

    @cached_property
    def results(self) -> dict[str, dict[str, Any]]:
        """Each model's figures, in order, with how far it lies behind the leader."""
        leader = self.machines[self.leader]
        found = {}
        for name, evaluation in self.ranking.items():
            behind, low, high = leader.lead_over(evaluation.score)
            found[name] = {"model": name, **evaluation.figures} | {
                "baseline": name in self.baselines,
                "behind": behind + 0.0,
                "interval": [low, high],
                "exceeds_noise": low > 0,
            }
        return found

    @cached_property
    def verdict(self) -> Verdict:
        leader, results = self.leader, self.results
        best = leader if self._may_win(leader) else None
        standings = {name: _standing(result) for name, result in results.items() if name != leader}
        others = [name for name in standings if name in self.machines]
        tied = [name for name in others if standings[name] != "worse"]
        worse = [name for name in others if name not in tied]
        sizes = {name: results[name]["support_vectors"] for name in [leader, *tied]}
        sized = [name for name in sizes if sizes[name] is not None and self._may_win(name)]
        smallest = min(sized, key=sizes.__getitem__) if sized and best else None
        is_clear = best is not None and self.machines[leader].beats_constant
        return Verdict(best, is_clear, tied, worse, standings, smallest)

    @property
    def figures(self) -> dict[str, Any]:
        results = self.results.values()
        return {
            "scoring": self.machines[self.leader].measure.name,
            "best": self.verdict.best,
            "smallest": self.verdict.smallest,
            "machines": [result for result in results if not result["baseline"]],
            "baselines": [result for result in results if result["baseline"]],
        }


def _standing(result: dict[str, Any]) -> Standing:
    if result["exceeds_noise"]:
        return "worse"
    if result["interval"][1] < 0:
        return "better"
    return "ahead" if result["behind"] < 0 else "level"
