"""The forecaster on eight public sets, beside published results and statsforecast's AutoETS.

The test rows are the last `horizon` of each series. MASE is of the median. The weighted quantile
loss (WQL) is over the nine deciles. Ideas were chosen on the sets in `CHOOSING` alone.
"""

import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

import boxkernel
from benchmarks.harness import DATA, Row, geometric_mean, in_new_process, with_peak_memory

FOLDER = DATA / "forecast"
CHOOSING = ("m3-yearly", "tourism-monthly", "car-parts", "m4-hourly")
#: The season that AutoETS is told of, on the sets where it is timed.
SEASONS = {"m3-quarterly": 4, "m3-monthly": 12, "tourism-monthly": 12, "hospital": 12}
SEASONS |= {"nn5": 7, "m4-hourly": 24}
DECILES = np.arange(1, 10) / 10
TIMED = 48  # series, whose time stands for that of all


class Split(NamedTuple):
    train: pd.DataFrame
    test: pd.DataFrame
    horizon: int
    #: For each test row, what MASE divides by.
    scales: np.ndarray


def split(name: str, facts: pd.Series) -> Split:
    table = pd.read_csv(FOLDER / f"{name}.csv.gz", parse_dates=["date"])
    horizon, lag = int(facts["horizon"]), int(facts["lag"])
    is_test = table.groupby("series").cumcount(ascending=False) < horizon
    train, test = table[~is_test], table[is_test].dropna()
    changes = train.groupby("series")["target"].diff(lag).abs()
    scales = test["series"].map(changes.groupby(train["series"]).mean()).to_numpy()
    return Split(train, test, horizon, scales)


def ours(data: Split) -> tuple[dict[str, float], float]:
    """The losses, and the seconds to fit and to forecast."""
    model = boxkernel.AutoKernelForecaster(time="date", series="series", horizon=data.horizon)
    began, columns = time.perf_counter(), ["series", "date"]
    model.fit(data.train[columns], data.train["target"])
    found = model.predict_quantiles(data.test[columns], DECILES)
    seconds, truth = time.perf_counter() - began, data.test["target"].to_numpy()
    errors, scaled = truth[:, None] - found, data.scales > 0
    pinball = np.maximum(DECILES * errors, (DECILES - 1) * errors).mean(axis=1)
    return {
        "MASE": float(np.mean(np.abs(errors[scaled, 4]) / data.scales[scaled])),
        "WQL": float(2 * pinball.sum() / np.abs(truth).sum()),
        "covered": float(100 * np.mean((errors[:, 0] >= 0) & (errors[:, -1] <= 0))),
    }, seconds


def auto_ets_seconds(data: Split, season: int) -> float:
    """Of a sample of the series on one core, scaled to all of them on two."""
    from statsforecast.models import AutoETS

    series = [
        own.interpolate().dropna().to_numpy() for _, own in data.train.groupby("series")["target"]
    ]
    sample = np.random.default_rng(0).choice(len(series), TIMED // (1 + (season > 12) * 3), False)
    AutoETS(season_length=season).forecast(series[0][-60:], 1, level=[80])
    began = time.perf_counter()
    for k in sample:
        AutoETS(season_length=season).forecast(series[k], data.horizon, level=[20, 40, 60, 80])
    return (time.perf_counter() - began) * len(series) / len(sample) / 2


def set_row(name: str, facts: pd.Series) -> Row:
    data = split(name, facts)
    losses, seconds = ours(data)
    row = {"table": "forecast", "set": name, "ideas chosen on it": name in CHOOSING}
    row["MASE"] = losses["MASE"]
    peers = {"seasonal_naive": "seasonal naive", "auto_ets": "AutoETS", "tirex": "TiRex"}
    row |= {
        f"over {title}'s": losses["MASE"] / facts[f"{key}_mase"] for key, title in peers.items()
    }
    row |= {"WQL over TiRex's": losses["WQL"] / facts["tirex_wql"], "80% hold": losses["covered"]}
    row["seconds"] = seconds
    if name in SEASONS:
        row["time over AutoETS's"] = seconds / auto_ets_seconds(data, SEASONS[name])
    return row


def generated(count: int) -> tuple[float, float]:
    """The seconds and the MB for that many series of 60 months."""
    random, months = np.random.default_rng(0), pd.date_range("2020-01", periods=60, freq="MS")
    logs = random.normal(4, 1, (count, 1)) + random.normal(0, 0.02, (count, 60)).cumsum(axis=1)
    logs += random.uniform(0, 0.3, (count, 1)) * np.sin(np.arange(60) * np.pi / 6)
    X = pd.DataFrame({"series": np.arange(count).repeat(60), "month": np.tile(months, count)})
    y = random.poisson(np.exp(logs)).ravel()
    model = boxkernel.AutoKernelForecaster(time="month", series="series", horizon=12)
    model.fit(X[:6000], y[:6000]).forecast()
    began = time.perf_counter()
    peak, _ = with_peak_memory(lambda: model.fit(X, y).forecast())
    return time.perf_counter() - began, peak


def run() -> list[Row]:
    warnings.simplefilter("ignore")
    generated(200)
    reference = pd.read_csv(FOLDER / "reference.csv", index_col=0)
    rows = [set_row(str(name), facts) for name, facts in reference.iterrows()]
    groups = {
        "all eight": rows,
        "the four that chose the ideas": [row for row in rows if row["set"] in CHOOSING],
        "the other four": [row for row in rows if row["set"] not in CHOOSING],
    }
    columns = [key for key in rows[1] if "over" in key or "hold" in key]
    means = [
        {"table": "forecast-means", "sets": title}
        | {key: geometric_mean([row[key] for row in own if key in row]) for key in columns}
        for title, own in groups.items()
    ]
    growth = [
        {"table": "forecast-growth", "series": count}
        | dict(zip(("seconds", "MB"), in_new_process(generated, count), strict=True))
        for count in (10_000, 100_000)
    ]
    return [*means, *rows, *growth]
