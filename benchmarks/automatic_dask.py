"""`AutoBoxClassifier` on generated tables that two Dask workers read from Parquet files."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import boxkernel
from benchmarks.harness import Row, in_new_process, two_workers
from benchmarks.large_data import resident

MILLION, CHUNK, TESTED = 1_000_000, 250_000, 100_000
LIMIT = "700MB"


def table(rows: int, seed: int) -> pd.DataFrame:
    """Eight numbers, a category of 20 levels that turns their effects, and a noisy label."""
    random = np.random.default_rng(seed)
    x, level = random.normal(size=(8, rows)), random.integers(20, size=rows)
    logit = 2 * np.cos(level) * x[0] + x[1] * x[2] + 2 * np.sin(2 * x[3]) + x[4] + level % 3 - 1
    regions = np.array([f"region {k}" for k in range(20)])
    columns = {f"x{j}": own for j, own in enumerate(x)}
    return pd.DataFrame(columns).assign(region=regions[level], y=random.logistic(size=rows) < logit)


def measured(rows: object, count: int, where: str, **options: str) -> Row:
    model, test = boxkernel.AutoBoxClassifier(random_state=0, **options), table(TESTED, 10**6)
    began = time.perf_counter()
    model.fit(rows.drop(columns="y"), rows["y"])
    seconds, peak = time.perf_counter() - began, resident()
    chances = model.predict_proba(test.drop(columns="y"))[:, 1]
    return {
        "table": "automatic-dask",
        "where": where,
        "rows": count,
        "fit, s": seconds,
        "peak MB of the caller": peak,
        "accuracy, %": f"{100 * np.mean((chances > 0.5) == test['y']):.2f}",
        "Brier score": f"{2 * np.mean((chances - test['y']) ** 2):.4f}",
        "form": f"rank {model.rank_}" if model.rank_ else f"{model.n_blocks_:,} blocks",
        "gap": float(model.gap_.max()),
    }


def locally(files: list[Path]) -> Row:
    return measured(pd.concat(map(pd.read_parquet, files)), CHUNK * len(files), "locally")


def on_workers(files: list[Path]) -> Row:
    import dask.dataframe as dd

    with two_workers():
        rows = dd.read_parquet(files)
        return measured(rows, CHUNK * len(files), "two workers", memory_limit=LIMIT)


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{k}.parquet") for k in range(10 * MILLION // CHUNK)]
        for seed, path in enumerate(files):
            table(CHUNK, seed).to_parquet(path)
        return [
            in_new_process(locally, files[: MILLION // CHUNK]),
            in_new_process(on_workers, files),
        ]
