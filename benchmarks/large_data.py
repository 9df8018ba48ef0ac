"""Fits past the n by n matrix: within a memory limit, at low rank, and on a Dask cluster.

Every fit runs in a process of its own, and the sides of a comparison get as many runs.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from benchmarks.apart import Figures, apart, seconds, timed_fit
from benchmarks.harness import Row, in_new_process, raw_set, real_set, two_workers
from boxkernel import BoxKernelClassifier, KernelRidgeClassifier, SupportVectorClassifier

#: For each set: its training rows, the rank, and the runs of each side.
REAL = {"a9a": (32_561, 500, 1), "skin": (200_000, 300, 1), "shuttle": (43_500, 300, 3)}
MEGABYTES = 2000  # for each side on those sets
MILLION, HELD_OUT, CHUNK, RANK = 1_000_000, 20_000, 250_000, 300
PATIENCE = 240.0
NYSTROEM = "Nystroem and RidgeClassifier"

Rows = tuple[Any, Any]


def measure(model: Any, train: Rows, test: Rows, runs: int, patience: float) -> Figures:
    """The figures of a fit, after a small one that loads the compiled code."""
    clone(model).fit(train[0][:3000], train[1][:3000])
    figures = timed_fit(lambda: model.fit(*train), runs, patience)
    figures["accuracy"] = f"{100 * model.score(*test):.2f}"
    figures["scores"] = model.decision_function(test[0][:500])
    if isinstance(model, BoxKernelClassifier):
        figures |= {"gap": float(model.gap_.max()), "steps": int(model.n_iter_.max())}
    return figures | {"kernel error": getattr(model, "kernel_error_", None)}


def ratio(side: Figures, other: Figures) -> float | None:
    """Of two times, if both sides ended."""
    return None if "ended" in side or "ended" in other else side["fit"] / other["fit"]


def on_magic(limit: str, patience: float) -> Figures:
    X, y = real_set("magic")
    return measure(BoxKernelClassifier(memory_limit=limit), (X, y), (X[:9], y[:9]), 1, patience)


def within_a_limit() -> list[Row]:
    sides = {limit: apart(on_magic, limit, patience=PATIENCE) for limit in ("8GB", "1GB")}
    return [
        {
            "table": "memory limit",
            "memory_limit": limit,
            "fit s": seconds(side),
            "peak MB": side.get("peak"),
            "gap": side.get("gap"),
            "times the stored fit": ratio(side, sides["8GB"]),
        }
        for limit, side in sides.items()
    ]


def on_a_real_set(model: Any, name: str, patience: float) -> Figures:
    count, _, runs = REAL[name]
    X, y = raw_set(name) if name == "a9a" else real_set(name)
    return measure(model, (X[:count], y[:count]), (X[count:], y[count:]), runs, patience)


def against_svms(name: str) -> list[Row]:
    count, rank, _ = REAL[name]
    limit = MEGABYTES * 2**20
    models = {
        f"box, rank={rank}": BoxKernelClassifier(rank=rank, memory_limit=limit),
        "SupportVectorClassifier": SupportVectorClassifier(memory_limit=limit),
        "SVC": SVC(cache_size=MEGABYTES),
    }
    sides = {k: apart(on_a_real_set, model, name, patience=PATIENCE) for k, model in models.items()}
    return [
        {
            "table": "low rank",
            "set": name,
            "rows": count,
            "model": model,
            "fit s": seconds(side),
            "times SVC's": ratio(side, sides["SVC"]),
            "peak MB": side.get("peak"),
            "accuracy %": side.get("accuracy"),
        }
        | {key: side.get(key) for key in ("steps", "gap", "kernel error")}
        for model, side in sides.items()
    ]


def store(folder: Path, name: str, X: np.ndarray, y: np.ndarray) -> None:
    """A set as two files, whose last rows are held out."""
    np.save(folder / f"{name}-X.npy", np.ascontiguousarray(X))
    np.save(folder / f"{name}-y.npy", y.astype(np.int8))


def generate(folder: Path) -> None:
    options = {"n_informative": 10, "n_clusters_per_class": 4, "random_state": 0}
    store(folder, "clusters", *make_classification(10 * MILLION + HELD_OUT, 20, **options))


def mapped(folder: Path, name: str, part: slice) -> Rows:
    X, y = (np.load(folder / f"{name}-{which}.npy", mmap_mode="r")[part] for which in "Xy")
    return X, y


def read(folder: Path, name: str, part: slice) -> Rows:
    X, y = mapped(folder, name, part)
    return np.array(X), np.array(y)


def in_memory(kind: str, folder: Path, name: str, count: int, patience: float) -> Figures:
    train, test = read(folder, name, slice(count)), read(folder, name, slice(-HELD_OUT, None))
    gamma = 1 / train[0].var(axis=0).sum()  # that of sigma="scale"
    features = Nystroem(gamma=gamma, n_components=RANK, random_state=0)
    model = {
        "box": BoxKernelClassifier(rank=RANK),
        "ridge": KernelRidgeClassifier(rank=RANK, fit_intercept=True),
        NYSTROEM: make_pipeline(features, RidgeClassifier()),
    }[kind]
    return measure(model, train, test, 2, patience)


def against_ridge(folder: Path, name: str, count: int) -> list[Row]:
    kinds = ("box", "ridge", NYSTROEM)
    sides = {k: apart(in_memory, k, folder, name, count, patience=PATIENCE) for k in kinds}
    return [
        {
            "table": "million",
            "generated set": name,
            "rows": count,
            "model": kind,
            "fit s": seconds(side),
            "times ridge's": ratio(side, sides["ridge"]),
            "peak MB": side.get("peak"),
            "accuracy %": side.get("accuracy"),
            "steps": side.get("steps"),
            "gap": side.get("gap"),
        }
        for kind, side in sides.items()
    ]


def resident() -> float:
    """The most MB that this process has held, with its interpreter and the pages that it maps."""
    status = Path("/proc/self/status").read_text().split()
    return int(status[status.index("VmHWM:") + 1]) * 1024 / 1e6


def from_disk(folder: Path, train: Rows, patience: float) -> Figures:
    test = read(folder, "clusters", slice(-HELD_OUT, None))
    return measure(BoxKernelClassifier(rank=RANK), train, test, 1, patience)


def locally(folder: Path, count: int, patience: float) -> Figures:
    figures = from_disk(folder, mapped(folder, "clusters", slice(count)), patience)
    return figures | {"peak": resident()}


def on_two_workers(folder: Path, count: int, patience: float) -> Figures:
    import dask
    import dask.array as da

    parts = [
        dask.delayed(read)(folder, "clusters", slice(k, k + CHUNK)) for k in range(0, count, CHUNK)
    ]
    X = da.concatenate([da.from_delayed(part[0], (CHUNK, 20), float) for part in parts])
    y = da.concatenate([da.from_delayed(part[1], (CHUNK,), np.int8) for part in parts])
    with two_workers() as client:
        # So that both workers load the compiled code.
        BoxKernelClassifier(rank=RANK).fit(X[:8000].rechunk(1000), y[:8000])
        figures = from_disk(folder, (X, y), patience)
        return figures | {"peak": resident() + sum(client.run(resident).values())}


def ten_million(folder: Path) -> list[Row]:
    places, counts = {"locally": locally, "two workers": on_two_workers}, (MILLION, 10 * MILLION)
    sides = {
        (place, count): apart(fit, folder, count, patience=PATIENCE)
        for place, fit in places.items()
        for count in counts
    }
    return [
        {
            "table": "dask",
            "where": place,
            "rows": count,
            "fit s": seconds(side),
            "times a million's": ratio(side, sides[place, MILLION]),
            "peak MB, all processes": side.get("peak"),
            "accuracy %": side.get("accuracy"),
            "gap": side.get("gap"),
            "largest difference from a local score": difference(side, sides["locally", count]),
        }
        for (place, count), side in sides.items()
    ]


def difference(side: Figures, other: Figures) -> float | None:
    if side is other or "ended" in side or "ended" in other:
        return None
    return float(np.abs(side["scores"] - other["scores"]).max())


def run() -> list[Row]:
    rows = within_a_limit() + [row for name in REAL for row in against_svms(name)]
    with tempfile.TemporaryDirectory() as name:
        in_new_process(generate, folder := Path(name))
        rows += against_ridge(folder, "clusters", MILLION)
        return rows + ten_million(folder)
