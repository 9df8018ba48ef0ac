"""The automatic estimators beside a tuned CatBoost.

The sets follow a rule: of the suite's tables with one split, the first three of each kind in the
alphabet. Each setting stops early on a fifth of the training rows, and the best is fitted on all.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Row, geometric_mean, timed
from benchmarks.suite import Table, automatic, catboost, ratio, row_losses, trial, warm_up

SETS = ("banana", "churn", "credit", "abalone", "ames", "california")
SETTINGS = 20


def draw_setting(random: np.random.Generator) -> dict[str, Any]:
    def between(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    return {
        "depth": int(random.integers(3, 9)),
        "learning_rate": between(0.02, 0.2),
        "l2_leaf_reg": between(1, 30),
        "random_strength": between(0.1, 5),
        "rsm": between(0.3, 1),
    }


def best_setting(X: pd.DataFrame, y: np.ndarray, classify: bool, count: int) -> dict[str, Any]:
    random, held, tried = np.random.default_rng(0), np.arange(len(y)) % 5 == 0, []
    for setting in (draw_setting(random) for _ in range(count)):
        model = catboost(X, classify, iterations=2000, early_stopping_rounds=100, **setting)
        model.fit(X[~held], y[~held], eval_set=(X[held], y[held]))
        loss = row_losses(model, X[held], y[held], classify)["Brier" if classify else "RMSE"]
        tried.append((loss.mean(), setting | {"iterations": int(1.1 * model.tree_count_) + 1}))
    return min(tried, key=lambda pair: pair[0])[1]


def compare(name: str, count: int = SETTINGS) -> Row:
    table = Table.read(name)
    (train,) = table.splits()
    search = partial(best_setting, table.X[train], table.y[train], table.classify, count)
    seconds, setting = timed(search, repeats=1)
    ours, default, tuned = (
        trial(maker, table) for maker in (automatic, catboost, partial(catboost, **setting))
    )
    loss = "Brier" if table.classify else "RMSE"
    return {
        "table": "suite-tuned",
        "set": name,
        "tuned over default CatBoost": ratio(tuned, default, loss),
        "automatic over tuned CatBoost": ratio(ours, tuned, loss),
        "time over tuned CatBoost's": ours.fit / (seconds + tuned.fit),
    }


def run() -> list[Row]:
    warm_up()
    rows = [compare(name) for name in SETS]
    mean = {key: geometric_mean([row[key] for row in rows]) for key in list(rows[0])[2:]}
    return [*rows, {"table": "suite-tuned", "set": "geometric mean"} | mean]
