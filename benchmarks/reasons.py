"""Reasons for 2,000 rows beside CatBoost's SHAP values, and their distance from converged values.

The converged values come from plain walks from every background row, which share no code with the
product's. Their own error, of a few percent, is part of the distance.
"""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import boxkernel
from benchmarks.harness import Row, geometric_mean, timed
from benchmarks.interfaces import KINDS, effects, shap_values
from benchmarks.suite import Table, catboost, warm_up
from boxkernel.explanation.subject import Subject

#: The method was chosen on these.
CHOOSING = (
    "churn",
    "heloc",
    "bank-marketing",
    "credit_card_clients_default",
    "online_shoppers_intention",
    "in_vehicle_coupon_recommendation",
)
OTHERS = (
    "Bank_Customer_Churn",
    "E-CommereShippingData",
    "jm1",
    "Amazon_employee_access",
    "miami_housing",
    "houses",
)
ROWS, CHECKED, PASSES = 2000, 25, 4


def converged(model: Any, rows: pd.DataFrame) -> np.ndarray:
    subject, random = Subject.of(model.__model__(), rows), np.random.default_rng(1)
    origins, width = np.tile(subject.background, (2 * PASSES, 1)), subject.matrix.shape[1]
    found = []
    for row, scores in zip(subject.matrix, subject.scores(subject.matrix), strict=True):
        turns = random.random((len(origins) // 2, width)).argsort(axis=1)
        turns = np.vstack([turns, width - 1 - turns])
        paths = np.where(turns[:, None] < np.arange(width + 1)[:, None], row, origins[:, None])
        direction = subject.model.coding.contest(scores, 0).direction
        along = (subject.scores(paths.reshape(-1, width)) @ direction).reshape(len(origins), -1)
        found.append(np.take_along_axis(np.diff(along), turns, 1).mean(axis=0))
    return np.array(found)


def set_row(name: str) -> Row:
    X, y, classify = Table.read(name, "arena")
    train = np.arange(len(y)) % 3 != 0
    rows, peer = X[~train][:ROWS], catboost(X, classify).fit(X[train], y[train])
    seconds = timed(partial(shap_values, peer, rows))[0]
    row = {"table": "reasons", "set": name, "columns": X.shape[1], "CatBoost, s": seconds}
    for title, kind in (KINDS if classify else {"blend": boxkernel.AutoKernelRegressor}).items():
        model = kind(random_state=0).fit(X[train], y[train])
        own, found = timed(partial(effects, model, rows, anew=True))
        truth = converged(model, rows[:CHECKED])
        error = np.abs(found[:CHECKED].to_numpy() - truth).sum() / np.abs(truth).sum()
        row |= {f"{title}: time": own / seconds, f"{title}: distance, %": 100 * error}
    return row


def means(title: str, rows: list[Row]) -> Row:
    found = {"table": "reasons", "set": title}
    for key in list(rows[0])[4:]:
        values = [row[key] for row in rows if key in row]
        found[key] = geometric_mean(values) if "time" in key else float(np.mean(values))
    return found


def run() -> list[Row]:
    warm_up()
    warnings.simplefilter("ignore")
    chosen, others = list(map(set_row, CHOOSING)), list(map(set_row, OTHERS))
    return [
        *chosen,
        means("mean of these six", chosen),
        *others,
        means("mean of the others", others),
    ]
