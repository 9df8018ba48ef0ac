"""The automatic estimators beside CatBoost on large tables, with three quarters to train on."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

from benchmarks.harness import Row, in_new_process, with_peak_memory
from benchmarks.suite import MAKERS, OURS, PEER, Result, Table, trial, warm_up

SETS = ("magic", "letter", "a9a", "california_housing")
GENERATED = 1_000_000


def measure(name: str, model: str, rows: int) -> tuple[float, int, Result]:
    """The rise in memory, the training rows and the result. `rows` is for the generated table."""
    warm_up()
    if name in SETS:
        table = Table.read(name, "large")
        train = np.zeros(len(table.y), dtype=bool)
        train[np.random.default_rng(0).permutation(len(train))[: len(train) * 3 // 4]] = True
    else:
        X, y = make_friedman1(rows + rows // 20, 20, noise=1.0, random_state=0)
        table, train = Table(pd.DataFrame(X).add_prefix("x"), y, False), np.arange(len(y)) < rows
    peak, result = with_peak_memory(lambda: trial(MAKERS[model], table, [train]))
    return peak, int(train.sum()), result._replace(models=[])


def compare(name: str, rows: int = GENERATED) -> Row:
    (peak, count, ours), (peer_peak, _, peer) = (
        in_new_process(measure, name, model, rows) for model in (OURS, PEER)
    )
    loss = "RMSE" if "RMSE" in ours.losses else "Brier"
    return {
        "table": "suite-large",
        "set": name,
        "rows": count,
        "loss": f"{loss} {ours.losses[loss]:.5g} / {peer.losses[loss]:.5g}",
        "ratio": f"{ours.losses[loss] / peer.losses[loss]:.3f}",
        "seconds to fit": f"{ours.fit:.1f} / {peer.fit:.1f}",
        "µs to predict a row": f"{ours.predict:.0f} / {peer.predict:.1f}",
        "MB": f"{peak:,.0f} / {peer_peak:,.0f}",
    }


def run() -> list[Row]:
    return [compare(name) for name in (*SETS, "Friedman's first, 20 columns")]
