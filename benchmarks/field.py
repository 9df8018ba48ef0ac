"""The automatic estimators on 19 tables as they come, beside CatBoost with skrub's encoders.

CatBoost gets skrub's DatetimeEncoder on each date, and its StringEncoder on each column of text
with over 40 values and over 1.5 words a cell. Text that repeats is also a category. The automatic
model is told only of groups, and of the time where the test rows come later.
"""

import time
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import boxkernel
from benchmarks.harness import DATA, Row, geometric_mean
from benchmarks.suite import automatic, catboost, row_losses, warm_up, with_interval

FOLDER = DATA / "field"


class Table(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    classify: bool
    test: np.ndarray
    groups: np.ndarray | None
    dates: list[str]
    is_forecast: bool

    @classmethod
    def read(cls, name: str, facts: pd.Series) -> "Table":
        options = {"keep_default_na": False, "na_values": [""], "dtype": {"label": str}}
        X = pd.read_csv(FOLDER / f"{name}.csv.gz", low_memory=False, **options)
        test, y = X.pop("test").to_numpy(bool), X.pop(X.columns[-1])
        groups = X.pop("group").to_numpy()[~test] if "group" in X else None
        dates, is_later = facts["dates"].split(), facts["test_rows"] == "later"
        return cls(X, y.to_numpy(), y.name == "label", test, groups, dates, is_later)


class Encoders:
    """skrub's encoders, and categories as CatBoost takes them."""

    def __init__(self, X: pd.DataFrame, dates: list[str]) -> None:
        from skrub import DatetimeEncoder, StringEncoder

        self.dates, self.steps, self.categories = dates, {}, []
        for name in X.select_dtypes(exclude="number"):
            cells = X[name].dropna()
            is_text = cells.nunique() > 40 and cells.str.split().str.len().mean() > 1.5
            if name in dates:
                self.steps[name] = DatetimeEncoder(add_weekday=True, add_day_of_year=True)
            elif is_text:
                self.steps[name] = StringEncoder(random_state=0)
            if name not in dates and (not is_text or cells.nunique() < len(cells) / 2):
                self.categories.append(name)

    def apply(self, X: pd.DataFrame, method: str) -> pd.DataFrame:
        parts = [X.select_dtypes("number"), X[self.categories].fillna("").astype("category")]
        for name, step in self.steps.items():
            cells = pd.to_datetime(X[name]) if name in self.dates else X[name].fillna("")
            parts.append(getattr(step, method)(cells))
        return pd.concat(parts, axis=1)


def loss(model: Any, X: pd.DataFrame, table: Table) -> float:
    losses = row_losses(model, X, table.y[table.test], table.classify)
    return float(losses["Brier"].mean() if table.classify else np.sqrt(losses["RMSE"].mean()))


def ours(table: Table) -> tuple[float, float, float | None]:
    """The loss, the seconds to fit, and in a forecast the percentage that 90% intervals cover."""
    model = automatic(table.X, table.classify)
    model.set_params(time=table.dates[0] if table.is_forecast else None)
    X, queries, began = table.X[~table.test], table.X[table.test], time.perf_counter()
    model.fit(X, table.y[~table.test], groups=table.groups)
    seconds, covered = time.perf_counter() - began, None
    if table.is_forecast:
        (lower, upper), truth = model.predict_interval(queries).T, table.y[table.test]
        covered = 100 * float(np.mean((lower <= truth) & (truth <= upper)))
    return loss(model, queries, table), seconds, covered


def peer(table: Table) -> tuple[float, float]:
    X, began = table.X[~table.test], time.perf_counter()
    encoders = Encoders(X, table.dates)
    encoded = encoders.apply(X, "fit_transform")
    model = catboost(encoded, table.classify).fit(encoded, table.y[~table.test])
    seconds = time.perf_counter() - began
    return loss(model, encoders.apply(table.X[table.test], "transform"), table), seconds


def run() -> list[Row]:
    import skrub  # noqa: F401  # so that no fit pays for loading it

    warm_up()
    warnings.simplefilter("ignore", boxkernel.TableWarning)
    rows, losses, times, forecasts = [], [], [], []
    for name, facts in pd.read_csv(FOLDER / "reference.csv", index_col=0).fillna("").iterrows():
        table = Table.read(str(name), facts)
        (found, seconds, covered), (theirs, their_seconds) = ours(table), peer(table)
        losses.append(found / theirs)
        times.append(seconds / their_seconds)
        rows.append(
            {"table": "field", "set": name, "kind": facts["kind"], "test rows": facts["test_rows"]}
            | {"training rows": int(np.sum(~table.test))}
            | {"loss": f"{'Brier' if table.classify else 'RMSE'} {found:.5g} / {theirs:.5g}"}
            | {"ratio": f"{losses[-1]:.3f}", "seconds": f"{seconds:.1f} / {their_seconds:.1f}"}
        )
        if covered is not None:
            forecasts.append({"table": "field-intervals", "set": name, "covered, %": covered})
    means = {"loss": with_interval(losses), "the worst table": f"{max(losses):.3f}"}
    means |= {
        "tables won": sum(ratio < 1 for ratio in losses),
        "time to fit": geometric_mean(times),
    }
    covered = np.mean([row["covered, %"] for row in forecasts])
    forecasts.append({"table": "field-intervals", "set": "mean", "covered, %": covered})
    return [{"table": "field-means"} | means, *rows, *forecasts]
