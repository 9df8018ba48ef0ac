"""Reading a million rows, beside pandas with skrub's Cleaner, which also finds dates in text."""

import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Row, timed
from boxkernel.readers.layout import Layout
from boxkernel.readers.reading import read_table
from boxkernel.workflow.dataset import make_dataset

ROWS = 1_000_000


def orders() -> pd.DataFrame:
    """Ten numbers, a count, a category, a code, a time and a label."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(ROWS, 10)).round(4)).add_prefix("x")
    seconds = pd.to_timedelta(random.integers(10**8, size=ROWS), "s")
    return table.assign(
        count=random.integers(500, size=ROWS),
        colour=random.choice(["red", "green", "blue"], ROWS),
        shop=[f"S{k}" for k in random.integers(3000, size=ROWS)],
        when=pd.Timestamp("2020-01-01") + seconds,
        label=np.where(table.x0 > table.x1, "yes", "no"),
    )


def ours(path: Path) -> Any:
    return make_dataset(read_table(str(path), Layout(expected=("label",))))


def peer(path: Path) -> Any:
    from skrub import Cleaner

    return Cleaner().fit_transform(getattr(pd, f"read_{path.suffix[1:]}")(path))


def run() -> list[Row]:
    warnings.simplefilter("ignore")
    table, rows = orders(), []
    with tempfile.TemporaryDirectory() as folder:
        for form in ("csv", "parquet"):
            path = Path(folder, f"orders.{form}")
            getattr(table, f"to_{form}")(path, index=False)
            own, theirs = (timed(partial(read, path), patience=30)[0] for read in (ours, peer))
            rows.append(
                {"table": "reading", "file": form, "s": own, "over the peer's": own / theirs}
            )
    return rows
