"""The automatic box machine: beside CatBoost on the suite, and beside the blend on large tables."""

from typing import Any

import numpy as np
import pandas as pd

import boxkernel
from benchmarks import arena, suite
from benchmarks.harness import DATA, Row


def auto_box(X: pd.DataFrame, classify: bool) -> Any:
    return boxkernel.AutoBoxClassifier()


def against_catboost(name: str, table: suite.Table) -> Row:
    own, peer = (suite.trial(maker, table) for maker in (auto_box, suite.catboost))
    fits = zip(own.models, table.splits(), strict=True)
    return {
        "table": "auto-box-suite",
        "set": name,
        "error": suite.ratio(own, peer, "error"),
        "Brier score": suite.ratio(own, peer, "Brier"),
        "time to fit": suite.ratio(own, peer, "fit"),
        "rows kept, %": 100 * np.mean([len(model.support_) / train.sum() for model, train in fits]),
        "gap": max(float(model.gap_.max()) for model in own.models),
    }


def against_blend(name: str, table: suite.Table) -> Row:
    own, blend = (arena.measured(maker, table) for maker in (auto_box, suite.automatic))
    return {
        "table": "auto-box-arena",
        "set": name,
        "loss": own.loss / blend.loss,
        "time to fit": own.fit / blend.fit,
        "times faster to predict": blend.batch / own.batch,
        "fit": "exact" if own.model.rank_ is None else "low rank",
        "rows kept": len(own.model.support_),
        "gap": float(own.model.gap_.max()),
    }


def classifications(names: list[str], folder: str) -> list[tuple[str, suite.Table]]:
    tables = ((name, suite.Table.read(name, folder)) for name in names)
    return [(name, table) for name, table in tables if table.classify]


def with_mean(rows: list[Row]) -> list[Row]:
    """The geometric mean of the three ratios comes first, with the largest gap."""
    mean = arena.mean_of(rows, list(rows[0])[2:5], table=rows[0]["table"], set="mean")
    return [dict.fromkeys(rows[0]) | mean | {"gap": max(row["gap"] for row in rows)}, *rows]


def run() -> list[Row]:
    suite.warm_up()
    names = sorted(path.name[:-7] for path in (DATA / "suite").glob("*.csv.gz"))
    tables = classifications(names, "suite")
    for _, table in tables[:2]:
        suite.trial(auto_box, table)  # loads the compiled code
    boxkernel.BoxKernelClassifier(rank=20).fit(np.arange(6000.0)[:, None], np.arange(6000) % 2)
    small = with_mean([against_catboost(*each) for each in tables])
    small[0]["rows kept, %"] = np.mean([row["rows kept, %"] for row in small[1:]])
    large = arena.reference().query("is_large").index.tolist()
    return small + with_mean([against_blend(*each) for each in classifications(large, "arena")])
