"""`AutoBoxClassifier` on generated tables that two Dask workers read from Parquet files."""

import re
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import boxkernel
from benchmarks.harness import Row, in_new_process, two_workers
from benchmarks.large_data import resident

MILLION, CHUNK, TESTED = 1_000_000, 250_000, 100_000
LIMIT = "600MB"
Maker = Callable[[int, int], pd.DataFrame]


def noisy(rows: int, seed: int) -> pd.DataFrame:
    """Eight numbers, a category of 20 levels that turns their effects, and a noisy label."""
    random = np.random.default_rng(seed)
    x, level = random.normal(size=(8, rows)), random.integers(20, size=rows)
    logit = 2 * np.cos(level) * x[0] + x[1] * x[2] + 2 * np.sin(2 * x[3]) + x[4] + level % 3 - 1
    return framed(x, level, random.logistic(size=rows) < logit)


def detailed(rows: int, seed: int) -> pd.DataFrame:
    """Sixteen stretched clusters of two classes in ten numbers. The category hints at them."""
    random, shapes = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(16, 11, 10))
    x, cluster = (
        np.c_[random.normal(size=(rows, 10)), np.full(rows, 2)],
        random.integers(16, size=rows),
    )
    points = np.einsum("ij,ijk->ki", x, shapes[cluster])
    return framed(points, (cluster + random.integers(10, size=rows)) % 20, cluster % 2 == 1)


def framed(x: np.ndarray, level: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    regions = np.array([f"region {k}" for k in range(20)])
    return pd.DataFrame(x.T).add_prefix("x").assign(region=regions[level], y=y)


def measured(table: Maker, rows: Any, count: int, where: str, **options: str) -> Row:
    model = boxkernel.AutoBoxClassifier(random_state=0, **options)
    began = time.perf_counter()
    with warnings.catch_warnings(record=True) as notes:
        model.fit(rows.drop(columns="y"), rows["y"])
    seconds, peak, test = time.perf_counter() - began, resident(), table(TESTED, 10**6)
    used = re.search(r"has ([\d,]+) of", " ".join(str(note.message) for note in notes))
    chances = model.predict_proba(test.drop(columns="y"))[:, 1]
    return {
        "table": "automatic-dask",
        "set": table.__name__,
        "where": where,
        "rows": count,
        "rows used": used[1] if used else "all",
        "fit, s": seconds,
        "the caller's peak MB": peak,
        "accuracy, %": f"{100 * np.mean((chances > 0.5) == test['y']):.2f}",
        "form": f"rank {model.rank_}" if model.rank_ else f"{model.n_blocks_:,} blocks",
        "gap": float(model.gap_.max()),
    }


def locally(table: Maker, files: list[Path]) -> Row:
    return measured(table, pd.concat(map(pd.read_parquet, files)), CHUNK * len(files), "locally")


def on_workers(table: Maker, files: list[Path]) -> Row:
    import dask.dataframe as dd

    with two_workers():
        rows = dd.read_parquet(files)
        return measured(table, rows, CHUNK * len(files), "two workers", memory_limit=LIMIT)


def compared(table: Maker) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{k}.parquet") for k in range(10 * MILLION // CHUNK)]
        for seed, path in enumerate(files):
            table(CHUNK, 1 + seed).to_parquet(path)
        local = in_new_process(locally, table, files[: MILLION // CHUNK])
        return [local, in_new_process(on_workers, table, files)]


def run() -> list[Row]:
    return [*compared(noisy), *compared(detailed)]
