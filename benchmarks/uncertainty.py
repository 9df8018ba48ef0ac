"""The automatic regressor's intervals and quantiles on the suite's 12 regressions.

The peers are scikit-learn's Gaussian process and CatBoost's MultiQuantile. "Beyond" trains on at
most 1,500 rows from the lower three quarters of the column best correlated with the target, and
tests on the upper quarter.
"""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

import boxkernel
from benchmarks.harness import DATA, Row, geometric_mean, timed
from benchmarks.suite import Table, catboost

DECILES = np.arange(1, 10) / 10
#: What `interval_score` gives on the ordinary test rows under release 0.2.0.
RELEASED = json.loads(Path(__file__).with_name("interval_scores_0.2.0.json").read_text("utf-8"))


def interval_score(bounds: np.ndarray, y: np.ndarray) -> float:
    """Gneiting and Raftery's score of 90% intervals: the width, plus 20 times any miss."""
    lower, upper = bounds.T
    return float(np.mean(upper - lower + 20 * ((lower - y).clip(0) + (y - upper).clip(0))))


def pinball(quantiles: np.ndarray, y: np.ndarray) -> float:
    errors = y[:, None] - quantiles
    return float(np.maximum(DECILES * errors, (DECILES - 1) * errors).mean())


def misses(bounds: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The percentages below and above."""
    return 100 * np.mean(y < bounds[:, 0]), 100 * np.mean(y > bounds[:, 1])


def gaussian_process(X: pd.DataFrame, y: np.ndarray, queries: pd.DataFrame) -> np.ndarray:
    """90% intervals under an RBF kernel with noise, whose parameters are fitted on 600 rows."""
    encoder = boxkernel.TableEncoder().fit(X)
    rows, kernel = encoder.transform(X), 1.0 * RBF(X.shape[1] ** 0.5) + WhiteKernel(0.1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kernel = GaussianProcessRegressor(kernel, normalize_y=True).fit(rows[:600], y[:600]).kernel_
    process = GaussianProcessRegressor(kernel, normalize_y=True, optimizer=None).fit(rows, y)
    mean, std = process.predict(encoder.transform(queries), return_std=True)
    return mean[:, None] + std[:, None] * [-1.645, 1.645]


def on_ordinary_rows(table: Table) -> dict[str, Any]:
    (X, y, _), parts, slowness = table, [], []
    loss = "MultiQuantile:alpha=" + ",".join(map(str, DECILES))
    for train in table.splits():
        model, queries = boxkernel.AutoKernelRegressor().fit(X[train], y[train]), X[~train]
        (plain, _), (ranged, bounds) = (
            timed(lambda ask=ask, rows=queries: ask(rows))
            for ask in (model.predict, model.predict_interval)
        )
        slowness.append(ranged / plain)
        boosted = catboost(X, False, loss_function=loss).fit(X[train], y[train]).predict(queries)
        process = gaussian_process(X[train], y[train], queries)
        parts.append(
            (y[~train], bounds, model.predict_quantiles(queries, DECILES), boosted, process)
        )
    truth, bounds, deciles, boosted, process = map(np.concatenate, zip(*parts, strict=True))
    below, above = misses(bounds, truth)
    return {
        "covered, %": 100 - below - above,
        "below, %": below,
        "above, %": above,
        "Gaussian process covers, %": 100 - sum(misses(process, truth)),
        "pinball over CatBoost's": pinball(deciles, truth) / pinball(boosted, truth),
        "interval score": interval_score(bounds, truth),
        "time over predict's": float(np.mean(slowness)),
    }


def beyond(table: Table) -> dict[str, Any]:
    X, y, _ = table
    numbers = X.select_dtypes("number")
    column = numbers.loc[:, numbers.nunique() > 10].corrwith(pd.Series(y)).abs().idxmax()
    test = (X[column] > X[column].quantile(0.75)).to_numpy()
    train = np.flatnonzero(~test)[:1500]
    ours = boxkernel.AutoKernelRegressor().fit(X.iloc[train], y[train]).predict_interval(X[test])
    theirs = gaussian_process(X.iloc[train], y[train], X[test])
    return {
        "covered, %": 100 - sum(misses(ours, y[test])),
        "Gaussian process covers, %": 100 - sum(misses(theirs, y[test])),
        "interval score over the Gaussian process's": interval_score(ours, y[test])
        / interval_score(theirs, y[test]),
    }


def with_mean(table: str, found: dict[str, dict[str, Any]]) -> list[Row]:
    """Percentages are averaged, and ratios get their geometric mean."""
    means = {
        key: (np.mean if key.endswith("%") else geometric_mean)(
            [row[key] for row in found.values()]
        )
        for key in next(iter(found.values()))
    }
    return [{"table": table, "set": name} | row for name, row in (found | {"mean": means}).items()]


def run() -> list[Row]:
    warnings.simplefilter("ignore", boxkernel.TableWarning)
    ordinary, far = {}, {}
    for name in sorted(path.name.removesuffix(".csv.gz") for path in (DATA / "suite").glob("*.gz")):
        if not (table := Table.read(name)).classify:
            row, far[name] = on_ordinary_rows(table), beyond(table)
            score = row.pop("interval score") / RELEASED[name]
            ordinary[name] = row | {"interval score over 0.2.0's": score}
    return [*with_mean("uncertainty-ordinary", ordinary), *with_mean("uncertainty-beyond", far)]
