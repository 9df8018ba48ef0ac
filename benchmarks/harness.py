"""What the benchmarks share: the data, the clock and the memory gauge."""

import ctypes
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("BOXKERNEL_DATA", ROOT.parent / "shared" / "data"))

Row = dict[str, Any]


@cache
def raw_set(name: str, folder: str = "large") -> tuple[np.ndarray, np.ndarray]:
    """The features and labels of a public set, as they stand in its file."""
    table = pd.read_csv(DATA / folder / f"{name}.csv.gz")
    labels = table.iloc[:, -1].to_numpy()
    features = np.ascontiguousarray(table.iloc[:, :-1].to_numpy(float))
    return features, labels.astype(str) if labels.dtype == object else labels


def real_set(name: str, rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A shuffled and standardised sample of a public set."""
    X, y = raw_set(name)
    picked = np.random.default_rng(0).permutation(len(y))[:rows]
    return scale(X[picked]), y[picked]


def timed(call: Callable[[], Any], repeats: int = 3, patience: float = 3.0) -> tuple[float, Any]:
    """The least time of several calls, and the last result. No repeat starts after `patience`."""
    times: list[float] = []
    time.sleep(0.2)  # lets the threads of the previous library stop spinning
    while len(times) < repeats and sum(times) < patience:
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return min(times), result


def with_peak_memory(call: Callable[[], Any]) -> tuple[float, Any]:
    """How far the call raises resident memory, in MB, and its result. Linux only.

    It is exact inside `in_new_process`, where no freed memory lies about to be reused.
    """

    def status(field: str) -> float:
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6

    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # glibc hands back what it has freed
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = status("VmRSS")
    result = call()
    return status("VmHWM") - before, result


def timed_with_memory(call: Callable[[], Any], repeats: int = 5) -> tuple[float, float, Any]:
    """As `timed`, with the peak memory of those calls between the time and the result."""
    peak, (seconds, result) = with_peak_memory(lambda: timed(call, repeats, patience=8.0))
    return seconds, peak, result


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """function(*arguments) in a fresh interpreter."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def two_workers() -> Iterator[Any]:
    """The client of a Dask cluster on this machine."""
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="3.5GB",
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def geometric_mean(values: list[float]) -> float:
    """The mean that suits ratios."""
    return float(np.exp(np.mean(np.log(values))))
