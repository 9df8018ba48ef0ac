"""The automatic estimators on 39 whole tables of TabArena, beside its published results.

The test rows are those whose number is 0 modulo 3. A table of under 2,500 rows uses all three such
folds. The loss is 1 - AUC for two classes, the log loss for more, and the RMSE for numbers.
"""

import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

import boxkernel
from benchmarks.harness import DATA, Row, geometric_mean, timed
from benchmarks.suite import Maker, Table, automatic, catboost, warm_up

LARGE = 5000
PUBLISHED = {
    "CatBoost": "published_catboost",
    "RealMLP, tuned": "published_realmlp_tuned",
    "TabPFN-3": "published_tabpfn3",
}


class Measured(NamedTuple):
    """Seconds to fit, to predict the test rows, and to predict one row of a frame."""

    loss: float
    fit: float
    batch: float
    one_row: float
    model: Any


@cache
def reference() -> pd.DataFrame:
    """By table, from the fewest rows. Ideas were chosen on every other small and large table."""
    table = pd.read_csv(DATA / "arena" / "reference.csv").sort_values(["rows", "set"])
    table["is_large"] = table["rows"] >= LARGE
    table["chose"] = table.groupby("is_large").cumcount() % 2 == 0
    return table.set_index("set")


def loss_of(model: Any, X: pd.DataFrame, y: np.ndarray, classify: bool) -> float:
    if not classify:
        return float(root_mean_squared_error(y, model.predict(X)))
    probabilities, classes = model.predict_proba(X), np.asarray(model.classes_)
    if len(classes) == 2:
        return float(1 - roc_auc_score(y == classes[1], probabilities[:, 1]))
    return float(log_loss(y, probabilities, labels=classes))


def measured(maker: Maker, table: Table) -> Measured:
    """The times are those of the last fold. Prediction takes the least of several runs."""
    (X, y, classify), losses = table, []
    warnings.simplefilter("ignore", boxkernel.TableWarning)
    for fold in range(3 if len(y) < 2500 else 1):
        train, model = np.arange(len(y)) % 3 != fold, maker(X, classify)
        time.sleep(0.1)  # lets the threads of the previous library stop spinning
        fit, _ = timed(partial(model.fit, X[train], y[train]), repeats=1)
        losses.append(loss_of(model, queries := X[~train], y[~train], classify))
    ask = model.predict_proba if classify else model.predict
    batch, one_row = timed(partial(ask, queries), 3)[0], timed(partial(ask, queries[:1]), 30)[0]
    return Measured(float(np.mean(losses)), fit, batch, one_row, model)


def onnx_over_model_file(model: Any) -> float:
    with tempfile.TemporaryDirectory() as folder:
        boxkernel.save(model, path := Path(folder, "model"))
        return boxkernel.to_onnx(model).ByteSize() / path.stat().st_size


def set_rows(name: str) -> tuple[Row, Row | None]:
    """A table's losses and, if it is large, its times over CatBoost's."""
    table, known = Table.read(name, "arena"), reference().loc[name]
    own = measured(automatic, table)
    losses = {"table": "arena-losses", "set": name, "rows": int(known["rows"])}
    losses |= {"half": "choosing" if known["chose"] else "other", "loss": own.loss}
    losses |= {"automatic": own.loss / known["lightgbm"]}
    losses |= {
        key: known[column] / known["published_lightgbm"] for key, column in PUBLISHED.items()
    }
    if not known["is_large"]:
        return losses, None
    peer = measured(catboost, table)
    return losses, {
        "table": "arena-times",
        "set": name,
        "fit, s": own.fit,
        "loss": own.loss / peer.loss,
        "fit": own.fit / peer.fit,
        "a batch": own.batch / peer.batch,
        "one row": own.one_row / peer.one_row,
        "ONNX over the model file": onnx_over_model_file(own.model),
    }


def mean_of(rows: list[Row], columns: list[str], **named: Any) -> Row:
    return named | {column: geometric_mean([row[column] for row in rows]) for column in columns}


def run() -> list[Row]:
    warm_up()
    losses, times = zip(*map(set_rows, reference().index), strict=True)
    large, times = [row for row in losses if row["rows"] >= LARGE], list(filter(None, times))
    groups = {
        "all": list(losses),
        "all: the choosing half": [row for row in losses if row["half"] == "choosing"],
        "all: the other half": [row for row in losses if row["half"] == "other"],
        "under 5,000 rows": [row for row in losses if row["rows"] < LARGE],
        "larger": large,
        "larger: the choosing half": [row for row in large if row["half"] == "choosing"],
        "larger: the other half": [row for row in large if row["half"] == "other"],
    }
    models = ["automatic", *PUBLISHED]
    return [
        *(
            mean_of(g, models, table="arena-means", tables=n, count=len(g))
            for n, g in groups.items()
        ),
        *losses,
        mean_of(times, list(times[0])[2:], table="arena-times", set="geometric mean"),
        *times,
    ]
