"""The time and memory of the automatic fit on generated text and codes, at ten times the rows."""

import numpy as np
import pandas as pd

import boxkernel
from benchmarks.harness import Row, in_new_process, timed, with_peak_memory

ROWS = 15_000
_WORDS, _LENGTH = 30_000, 30


def texts(rows: int, random: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Texts of 30 words, as frequent as Zipf's law has them. Each word has an effect."""
    letters = random.choice(list("abcdefghijklmnopqrstuvwxyz"), (_WORDS, 6))
    words, shares = np.array(list(map("".join, letters))), 1 / np.arange(1, _WORDS + 1)
    drawn = random.choice(_WORDS, (rows, _LENGTH), p=shares / shares.sum())
    X = pd.DataFrame({"text": list(map(" ".join, words[drawn])), "x": random.normal(size=rows)})
    return X, random.normal(size=_WORDS)[drawn].sum(axis=1) / _LENGTH**0.5 + X["x"].to_numpy()


def codes(rows: int, random: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """A user has five rows on average, and an item fifty, so the levels grow with the rows."""
    X, y = pd.DataFrame({"x": random.normal(size=rows)}), np.zeros(rows)
    for name, levels in {"user": rows // 5, "item": rows // 50}.items():
        drawn = random.integers(levels, size=rows)
        X[name], y = [f"{name[0]}{k}" for k in drawn], y + random.normal(size=levels)[drawn]
    return X, y + X["x"].to_numpy()


def measure(kind: str, rows: int) -> Row:
    random = np.random.default_rng(0)
    X, truth = {"text": texts, "codes": codes}[kind](rows + rows // 20, random)
    y, model = truth + random.normal(size=len(truth)), boxkernel.AutoKernelRegressor()
    model.fit(X[:1000], y[:1000]).predict(X[:10])  # loads the compiled code
    peak, (seconds, _) = with_peak_memory(lambda: timed(lambda: model.fit(X[:rows], y[:rows]), 1))
    error = float(np.sqrt(np.mean((model.predict(X[rows:]) - y[rows:]) ** 2)))
    return {
        "table": "field-growth",
        "set": kind,
        "rows": rows,
        "seconds": seconds,
        "MB": round(peak),
        "RMSE": error,
    }


def run() -> list[Row]:
    return [
        in_new_process(measure, kind, n) for kind in ("text", "codes") for n in (ROWS, 10 * ROWS)
    ]
