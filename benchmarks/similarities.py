"""The box machine, three SVMs and nearest neighbours, on kernels that are not definite."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dtaidistance import dtw
from joblib import Parallel, delayed
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from benchmarks.harness import DATA, Row, raw_set
from boxkernel import BoxKernelClassifier, KernelSearchCV, SupportVectorClassifier, diagnose
from boxkernel.fitting.folds import Fold, make_folds
from boxkernel.gram.binding import bind
from boxkernel.kernels import Kernel
from boxkernel.paper.sets import load_sets
from boxkernel.paper.tables import lead_text
from boxkernel.selection.intervals import paired_interval

FOLDS, INNER_FOLDS = 5, 3
#: The series are few and small, so their folds are drawn several times.
SERIES_REPEATS = 3
NEIGHBOURS = {"n_neighbors": [1, 3, 5, 9, 15, 25]}
SPECTRA = {"raw SVM": None, "clipped SVM": "clip", "flipped SVM": "flip"}
RIVALS = [*SPECTRA, "neighbours"]


class Problem(NamedTuple):
    kernel: str
    metric: str
    name: str
    X: np.ndarray
    y: np.ndarray

    @property
    def warped(self) -> bool:
        return self.metric == "precomputed"

    @property
    def title(self) -> str:
        return f"{self.kernel} on DTW" if self.warped else self.kernel

    def folds(self) -> list[Fold]:
        seeds = range(SERIES_REPEATS if self.warped else 1)
        return [f for seed in seeds for f in make_folds(self.y, FOLDS, classify=True, seed=seed)]


def run() -> list[Row]:
    problems = _problems()
    folds = Parallel(-1)(
        delayed(_score_fold)(problem, number, fold)
        for problem in problems
        for number, fold in enumerate(problem.folds())
    )
    scores = pd.DataFrame([row for rows in folds for row in rows])
    shares = {(problem.title, problem.name): _negative_share(problem) for problem in problems}
    rows = []
    for (study, kernel), part in scores.groupby(["study", "kernel"], sort=False):
        head = {"table": f"similarities-{study}", "kernel": kernel}
        if study == "grid":
            rows.append(head | _means(part))
            continue
        for name, own in part.groupby("set", sort=False):
            share = {"negative share %": shares[kernel, name]} if study == "untuned" else {}
            rows.append(head | {"set": name} | share | _means(own))
        rows.append(head | {"set": "**mean**"} | _means(part))
        rows.append(head | {"table": "similarities-leads", "settings": study} | _leads(part))
    return rows + [_with_offsets(problem) for problem in problems if problem.kernel == "sigmoid"]


def _problems() -> list[Problem]:
    series = {name: raw_set(name, "series") for name in ("gunpoint", "arrowhead")}
    warped = {name: (dtw.distance_matrix_fast(X.copy()), y) for name, (X, y) in series.items()}
    tables, notes = load_sets(DATA / "uci")
    if notes:
        raise ValueError(" ".join(notes))
    return [
        Problem(kernel, metric, name, X, y)
        for kernels, metric, sets in [
            (("gaussian", "cauchy"), "precomputed", warped),
            (("sigmoid", "gaussian_exponential"), "euclidean", tables),
        ]
        for kernel in kernels
        for name, (X, y) in sets.items()
    ]


def _negative_share(problem: Problem) -> str:
    """Of the kernel matrix on all rows, at the default width."""
    X, rows = problem.X if problem.warped else scale(problem.X), np.arange(len(problem.y))
    kernel = Kernel(problem.kernel, metric=problem.metric)
    gram = bind(kernel, X, rows, np.ones(len(rows)), memory=2**30)[1]
    return f"{100 * diagnose(gram.columns(rows)).negative_share:.1f}"


def _with_offsets(problem: Problem) -> Row:
    """The untuned box machine on sigmoids that are not odd functions, to stand for an intercept."""
    machines = {
        "tanh(u) + 1 %": BoxKernelClassifier(kernel=lambda a, b: np.tanh(a @ b.T / a.shape[1]) + 1),
        "tanh(u + 1) %": BoxKernelClassifier(kernel="sigmoid", coef0=1.0),
    }
    row = {"table": "similarities-offsets", "set": problem.name}
    for column, machine in machines.items():
        model = make_pipeline(StandardScaler(), machine)
        scores = cross_val_score(model, problem.X, problem.y, cv=problem.folds())
        row[column] = f"{100 * scores.mean():.1f}"
    return row


def _means(part: pd.DataFrame) -> Row:
    means = part[["box", *RIVALS]].mean().dropna()
    return {f"{machine} %": f"{mean:.1f}" for machine, mean in means.items()}


def _leads(part: pd.DataFrame) -> Row:
    """The box machine's, on the mean over the sets."""
    folds = part.groupby("fold")[["box", *RIVALS]].mean()
    return {
        f"over {rival}": lead_text(*paired_interval(folds["box"] - folds[rival], 1 / (FOLDS - 1)))
        for rival in RIVALS
    }


def _score_fold(problem: Problem, number: int, fold: Fold) -> list[Row]:
    (kernel, metric, name, X, y), (train, test) = problem, fold
    X = X[:, train] if problem.warped else StandardScaler().fit(X[train]).transform(X)
    machines: dict[str, Any] = {"box": BoxKernelClassifier(kernel=kernel, metric=metric)}
    for column, spectrum in SPECTRA.items():
        machines[column] = SupportVectorClassifier(kernel=kernel, metric=metric, spectrum=spectrum)
    inner = make_folds(y[train], INNER_FOLDS, classify=True)
    searches = {column: KernelSearchCV(model, cv=inner) for column, model in machines.items()}
    nearest = KNeighborsClassifier(1, metric=metric)

    def score(models: dict[str, Any]) -> dict[str, float]:
        return {
            column: 100 * model.fit(X[train], y[train]).score(X[test], y[test])
            for column, model in models.items()
        }

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best point lies on the edge")
        studies = {
            "untuned": score(machines | {"neighbours": nearest}),
            "tuned": score(searches | {"neighbours": GridSearchCV(nearest, NEIGHBOURS, cv=inner)}),
        }
    studies["grid"] = {
        column: 100 * search.cv_results_["mean_test_score"].mean()
        for column, search in searches.items()
    }
    head = {"kernel": problem.title, "set": name, "fold": number}
    return [head | {"study": study} | found for study, found in studies.items()]
