"""The low-rank box machine's hardest case: noisy labels on two features."""

import tempfile
from pathlib import Path

from sklearn.datasets import make_moons

from benchmarks.harness import Row
from benchmarks.large_data import HELD_OUT, against_ridge, store

ROWS = 100_000


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        store(Path(name), "moons", *make_moons(ROWS + HELD_OUT, noise=0.35, random_state=0))
        return [row | {"table": "moons"} for row in against_ridge(Path(name), "moons", ROWS)]
