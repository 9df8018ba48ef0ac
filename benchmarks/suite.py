"""The automatic estimators beside boosted trees on 36 real tables, with nothing tuned.

A set of over 2,250 rows trains on its first 1,500 and tests on the rest. A smaller one has three
folds by row number, pooled. A ratio of errors or of Brier scores adds 0.01 to both sides.
"""

import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import boxkernel
from benchmarks.harness import DATA, ROOT, Row, geometric_mean
from boxkernel.plots.style import colours

OURS, PEER = "automatic", "CatBoost"
Maker = Callable[[pd.DataFrame, bool], Any]


class Table(NamedTuple):
    """Categories are pandas's, with a missing cell as one more."""

    X: pd.DataFrame
    y: np.ndarray
    classify: bool

    @classmethod
    def read(cls, name: str, folder: str = "suite") -> "Table":
        path = DATA / folder / f"{name}.csv.gz"
        table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype={"label": str})
        X = table.iloc[:, :-1].copy()
        for column in X.select_dtypes(exclude="number"):
            X[column] = X[column].fillna("(gap)").astype(str).astype("category")
        return cls(X, table.iloc[:, -1].to_numpy(), table.columns[-1] == "label")

    def splits(self) -> list[np.ndarray]:
        """Masks of training rows."""
        rows = np.arange(len(self.y))
        return [rows < 1500] if len(rows) > 2250 else [rows % 3 != k for k in range(3)]


class Result(NamedTuple):
    """Losses by name, seconds for one fit, and microseconds to predict a row."""

    losses: dict[str, float]
    fit: float
    predict: float
    models: list[Any]


def automatic(X: pd.DataFrame, classify: bool) -> Any:
    return boxkernel.AutoKernelClassifier() if classify else boxkernel.AutoKernelRegressor()


def catboost(X: pd.DataFrame, classify: bool, **settings: Any) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    return (CatBoostClassifier if classify else CatBoostRegressor)(
        cat_features=list(X.select_dtypes("category")),
        one_hot_max_size=16,
        verbose=0,
        allow_writing_files=False,
        **settings,
    )


def histogram_boosting(X: pd.DataFrame, classify: bool) -> Any:
    return HistGradientBoostingClassifier() if classify else HistGradientBoostingRegressor()


def box_or_ridge(X: pd.DataFrame, classify: bool) -> Any:
    machine = boxkernel.KernelRidgeRegressor(fit_intercept=True)
    machine = boxkernel.BoxKernelClassifier(probability=True) if classify else machine
    return make_pipeline(boxkernel.TableEncoder(), machine)


def svc(X: pd.DataFrame, classify: bool) -> Any:
    return make_pipeline(boxkernel.TableEncoder(), SVC()) if classify else None


MAKERS: dict[str, Maker] = {
    OURS: automatic,
    PEER: catboost,
    "histogram boosting": histogram_boosting,
    "box machine or ridge": box_or_ridge,
    "SVC": svc,
}


def row_losses(model: Any, X: pd.DataFrame, y: np.ndarray, classify: bool) -> dict[str, np.ndarray]:
    if not classify:
        return {"RMSE": (model.predict(X) - y) ** 2}
    if not hasattr(model, "predict_proba"):
        return {"error": model.predict(X) != y}
    probabilities, classes = model.predict_proba(X), np.asarray(model.classes_)
    brier = ((probabilities - (y[:, None] == classes)) ** 2).sum(axis=1)
    return {"error": classes[probabilities.argmax(axis=1)] != y, "Brier": brier}


def trial(maker: Maker, table: Table, splits: list[np.ndarray] | None = None) -> Result:
    (X, y, classify), parts, fits, predicting, models = table, [], [], 0.0, []
    warnings.simplefilter("ignore", boxkernel.TableWarning)
    for train in splits or table.splits():
        model, rows, queries = maker(X, classify), X[train], X[~train]
        time.sleep(0.1)  # lets the threads of the previous library stop spinning
        began = time.perf_counter()
        models.append(model.fit(rows, y[train]))
        fitted = time.perf_counter()
        parts.append(row_losses(model, queries, y[~train], classify))
        fits.append(fitted - began)
        predicting += time.perf_counter() - fitted
    pooled = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    losses = {key: float(v.mean() ** (0.5 if key == "RMSE" else 1)) for key, v in pooled.items()}
    tested = len(next(iter(pooled.values())))
    return Result(losses, float(np.mean(fits)), 1e6 * predicting / tested, models)


def warm_up() -> None:
    """Imports and compiled code are loaded before anything is timed."""
    for name in ("bupa", "fish-toxicity"):
        table = Table.read(name)
        for maker in filter(
            lambda maker: maker(table.X, table.classify) is not None, MAKERS.values()
        ):
            trial(maker, table, [np.arange(len(table.y)) % 4 == 0])


def ratio(own: Result, peer: Result, measure: str) -> float:
    if measure in ("fit", "predict"):
        return getattr(own, measure) / getattr(peer, measure)
    floor = 0.0 if measure == "RMSE" else 0.01
    return (own.losses[measure] + floor) / (peer.losses[measure] + floor)


def with_interval(ratios: list[float], mean: Callable[[Any], float] = geometric_mean) -> str:
    """The 95% interval comes from drawing the sets again."""
    draws = np.random.default_rng(0).choice(ratios, (5000, len(ratios)))
    low, high = np.quantile([mean(draw) for draw in draws], [0.025, 0.975])
    return f"{mean(ratios):.3f} [{low:.2f}, {high:.2f}]"


def ratios_of(results: dict[str, dict[str, Result]], model: str, measure: str) -> dict[str, float]:
    return {
        name: ratio(own[model], own[PEER], measure)
        for name, own in results.items()
        if model in own and measure in (*own[model].losses, "fit", "predict")
    }


def means(results: dict[str, dict[str, Result]], model: str) -> Row:
    row = {"table": "suite-means", "model": model}
    for heading, measure, mean in [
        ("error", "error", geometric_mean),
        ("Brier score", "Brier", geometric_mean),
        ("RMSE", "RMSE", geometric_mean),
        ("median RMSE", "RMSE", np.median),
        ("time to fit", "fit", geometric_mean),
        ("time to predict", "predict", geometric_mean),
    ]:
        if ratios := list(ratios_of(results, model, measure).values()):
            row[heading] = with_interval(ratios, mean)
    return row


def set_row(name: str, own: dict[str, Result]) -> Row:
    """Each cell of a classification holds the error in percent, and then the Brier score."""

    def cell(losses: dict[str, float]) -> str | float:
        if "RMSE" in losses:
            return float(f"{losses['RMSE']:.4g}")
        return f"{100 * losses['error']:.1f}" + f" / {losses.get('Brier', 0):.3f}" * (
            len(losses) > 1
        )

    table = "suite-numbers" if "RMSE" in own[OURS].losses else "suite-labels"
    seconds = {"seconds": f"{own[OURS].fit:.1f} / {own[PEER].fit:.1f}"}
    return {"table": table, "set": name} | {key: cell(r.losses) for key, r in own.items()} | seconds


def draw(results: dict[str, dict[str, Result]]) -> None:
    figure = Figure(figsize=(8, 5.2), layout="constrained")
    panels = {"Brier": "Brier score", "RMSE": "RMSE"}
    for axes, (measure, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        ours = ratios_of(results, OURS, measure)
        names = sorted(ours, key=ours.__getitem__, reverse=True)
        for model, colour, marker in zip(
            [OURS, "histogram boosting"], colours(2), "ox", strict=True
        ):
            ratios = ratios_of(results, model, measure)
            axes.plot([ratios[name] for name in names], names, marker, color=colour, label=model)
        axes.axvline(1, color="black", linewidth=1)
        axes.set(xlabel=f"{title} over CatBoost's (lower is better)")
        axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(ROOT / "docs" / "images" / "suite.png", dpi=100)


def run(names: list[str] | None = None) -> list[Row]:
    names = names or sorted(path.name[:-7] for path in (DATA / "suite").glob("*.csv.gz"))
    results: dict[str, dict[str, Result]] = {}
    warm_up()
    for name in names:
        table = Table.read(name)
        suited = {key: m for key, m in MAKERS.items() if m(table.X, table.classify) is not None}
        own = {key: trial(maker, table) for key, maker in suited.items()}
        results[name] = {key: result._replace(models=[]) for key, result in own.items()}
    draw(results)
    box, peer = "box machine or ridge", "SVC"
    against = [ratio(own[box], own[peer], "error") for own in results.values() if peer in own]
    return [
        *(means(results, model) for model in MAKERS if model != PEER),
        {"table": "suite-box", "the box machine's error over SVC's": with_interval(against)}
        | {"sets won": sum(r < 1 for r in against), "sets lost": sum(r > 1 for r in against)},
        *(set_row(name, own) for name, own in results.items()),
    ]
