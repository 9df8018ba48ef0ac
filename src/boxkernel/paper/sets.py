"""The paper's six data sets: from UCI's own files, or the two that scikit-learn ships."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer, load_iris

from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.wording import listed, quoted

Sets = dict[str, tuple[Floats, NDArray]]
#: Smaller classes are dropped, which leaves five of the eight in ecoli.
_LEAST_CLASS = 20
_WHERE = (
    "They are in the UCI Machine Learning Repository, https://archive.ics.uci.edu; Pima, which "
    "UCI has withdrawn, is OpenML's set 37, to be saved without its header."
)


@dataclass(frozen=True)
class _File:
    name: str
    #: Those that are complete and in a class that is kept.
    rows: int
    columns: int
    label: int = -1
    has_id: bool = False
    separator: str = ","


FILES = {
    "pima": _File("pima-indians-diabetes.data", 768, 9),
    "bupa": _File("bupa.data", 345, 7),
    "wdbc": _File("wdbc.data", 569, 32, label=1, has_id=True),
    "wpbc": _File("wpbc.data", 194, 35, label=1, has_id=True),
    "iris": _File("iris.data", 150, 5),
    "ecoli": _File("ecoli.data", 327, 9, has_id=True, separator=r"\s+"),
}


def load_sets(folder: Path | None) -> tuple[Sets, list[str]]:
    """The sets that are to be had, and notes on the others and on any that differ."""
    if folder is None:
        sets = {"wdbc": load_breast_cancer(return_X_y=True), "iris": load_iris(return_X_y=True)}
        absent = listed([file.name for name, file in FILES.items() if name not in sets])
        return sets, [
            "These are scikit-learn's copies of wdbc and iris; its iris differs from UCI's in two "
            f"rows. For the other sets, give as the data a folder with {absent}. {_WHERE}"
        ]
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder. It should hold UCI's files.")
    found = {name: file for name, file in FILES.items() if (folder / file.name).exists()}
    absent = listed([file.name for name, file in FILES.items() if name not in found])
    if not found:
        raise ValueError(f"{folder} holds none of {absent}. {_WHERE}")
    sets, notes = {}, [f"Left out, as the folder lacks them: {absent}. {_WHERE}"] if absent else []
    for name, file in found.items():
        path = folder / file.name
        sets[name] = _features_and_labels(_read_cells(path, file), path, file)
        if (rows := len(sets[name][1])) != file.rows:
            notes.append(
                f"{file.name} has {rows:,} usable rows where UCI's has {file.rows}, so its "
                "figures are not those of the paper's data."
            )
    return sets, notes


def _read_cells(path: Path, file: _File) -> pd.DataFrame:
    try:
        cells = pd.read_csv(path, sep=file.separator, header=None, dtype=str, na_filter=False)
    except ValueError as error:
        raise ValueError(f"{path} is not in UCI's form: {str(error).strip()}") from None
    if cells.shape[1] != file.columns:
        raise ValueError(f"{path} should have {file.columns} columns, but has {cells.shape[1]}.")
    return cells.fillna("").map(str.strip)


def _features_and_labels(cells: pd.DataFrame, path: Path, file: _File) -> tuple[Floats, NDArray]:
    cells = cells[(cells != "?").all(axis=1)]  # wpbc has four incomplete rows
    label = cells.columns[file.label]
    features = cells.drop(columns=[label, 0] if file.has_id else label)
    X = features.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if not np.isfinite(X).all():
        i, j = np.argwhere(~np.isfinite(X))[0]
        raise ValueError(
            f"{path} has {quoted(features.iat[i, j])} in row {features.index[i] + 1}, column "
            f"{features.columns[j] + 1}, where UCI's file has a number. It takes no header."
        )
    _, y, counts = np.unique(cells[label].to_numpy(str), return_inverse=True, return_counts=True)
    if np.count_nonzero(counts >= _LEAST_CLASS) < 2:
        raise ValueError(f"{path} needs two classes of at least {_LEAST_CLASS} complete rows.")
    kept = counts[y] >= _LEAST_CLASS
    return X[kept], y[kept]
