"""Monotone columns, beside CatBoost with the same constraints.

The tables are the suite's two-class tables and regressions, on its splits. On each split, the four
numbers that are most correlated with the target are constrained in that direction.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import suite
from benchmarks.harness import DATA, Row
from benchmarks.suite import Result, Table

CONSTRAINED = 4


def directions(X: pd.DataFrame, y: np.ndarray, classify: bool) -> dict[str, int]:
    target = pd.Series(y == np.unique(y)[1] if classify else y, X.index, float)
    numbers = X.select_dtypes("number")
    correlations = numbers.loc[:, numbers.std() > 0].corrwith(target).dropna()
    leading = correlations[correlations.abs().nlargest(CONSTRAINED).index]
    return {name: int(np.sign(value)) for name, value in leading.items()}


def ours(X: pd.DataFrame, classify: bool, signs: dict[str, int]) -> Any:
    return suite.automatic(X, classify).set_params(monotonic_cst=signs)


def catboost(X: pd.DataFrame, classify: bool, signs: dict[str, int]) -> Any:
    return suite.catboost(X, classify, monotone_constraints=[signs.get(name, 0) for name in X])


def trial(maker: Callable[..., Any], table: Table) -> Result:
    splits = table.splits()
    signs = (directions(table.X[rows], table.y[rows], table.classify) for rows in splits)
    result = suite.trial(lambda X, classify: maker(X, classify, next(signs)), table, splits)
    return result._replace(models=[])


def tables() -> dict[str, Table]:
    names = sorted(path.name[:-7] for path in (DATA / "suite").glob("*.csv.gz"))
    found = {name: Table.read(name) for name in names}
    return {
        name: table
        for name, table in found.items()
        if table.X.select_dtypes("number").shape[1]
        and not (table.classify and len(set(table.y)) > 2)
    }


def run() -> list[Row]:
    trial(ours, Table.read("bupa"))  # loads the compiled code
    rows = []
    for name, table in tables().items():
        own, peer = trial(ours, table), trial(catboost, table)
        measure = "Brier" if table.classify else "RMSE"
        ratios = {"loss": suite.ratio(own, peer, measure), "time to fit": own.fit / peer.fit}
        rows.append({"table": "monotone-sets", "set": name, "measure": measure} | ratios)
    groups = {"two classes": ["Brier"], "numbers": ["RMSE"], "all": ["Brier", "RMSE"]}
    means = []
    for title, measures in groups.items():
        some = [row for row in rows if row["measure"] in measures]
        means.append(
            {"table": "monotone", "tables": f"{title} ({len(some)})"}
            | {key: suite.with_interval([r[key] for r in some]) for key in ("loss", "time to fit")}
            | {"worst loss": max(row["loss"] for row in some)}
        )
    return means + rows
