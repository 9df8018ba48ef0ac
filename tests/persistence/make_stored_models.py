"""Write the small model files that every later release must open, and what they predict.

    python -m tests.persistence.make_stored_models

They go to stored/VERSION. Once a version is released, its folder is never written again.
"""

import json
import tempfile
from importlib import import_module
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import FixedThresholdClassifier, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

import boxkernel
from boxkernel.cli import main
from boxkernel.cli.options import MACHINES
from boxkernel.ensemble import plan
from boxkernel.persistence.records import RECORDS
from tests.forms import plants, saved

STORED = Path(__file__).with_name("stored")
ESTIMATORS = [kind for kinds in MACHINES.values() for kind in kinds.values()]

# No random numbers, whose streams may change with NumPy.
X = np.sin(np.arange(72.0) ** 1.5).reshape(24, 3)
NEW = np.cos(np.arange(18.0) ** 1.5).reshape(6, 3)
VALUES = X[:, 0] + X[:, 1] ** 2
LABELS = np.array(["low", "middle", "high"], dtype=object)[np.argsort(np.argsort(VALUES)) // 8]


def public_kinds():
    """Each public class that has a record, apart from the search, which takes an estimator."""
    for name, record in RECORDS.items():
        module, kind = record.home.split(":")
        is_public = record.fields is None and name != "KernelSearchCV" and find_spec(module)
        if is_public and hasattr(import_module(module), kind):
            yield name, record.kind


def python_models():
    box, frame = boxkernel.BoxKernelClassifier, plants(24)
    for name, kind in public_kinds():
        if not hasattr(kind, "predict"):
            yield name, make_pipeline(kind(), box()).fit(X, LABELS)
        elif hasattr(kind, "forecast"):
            yield name, kind(time=0).fit(np.c_[np.arange(-24, 0) - 1, X[:, 1:]], VALUES)
        elif is_classifier(kind()) or is_regressor(kind()):
            yield name, kind().fit(X, LABELS if is_classifier(kind()) else VALUES)
        else:
            yield name, kind().fit(X)
    encoded = make_pipeline(boxkernel.TableEncoder(drop=["kind"]), box())
    yield "table-encoder", encoded.set_output(transform="pandas").fit(frame, frame.kind)
    scaled = make_pipeline(MaxAbsScaler(), box()).set_output(transform="pandas")
    yield "set-output", scaled.fit(X, LABELS)
    yield "probability", box(probability=True).fit(X, LABELS)
    yield "low-rank", box(rank=6).fit(X, LABELS)
    yield "sparse", box().fit(sparse.csr_matrix(X.clip(0)), LABELS)
    yield "metric", box(metric="seuclidean").fit(X, LABELS)
    yield "precomputed", box(metric="precomputed").fit(cdist(X, X), LABELS)
    yield "pipeline", make_pipeline(StandardScaler(), box()).fit(X, LABELS)
    folds = KFold(3, shuffle=True, random_state=0)
    yield "search", boxkernel.KernelSearchCV(box(), {"margin": [0.1, 1]}, cv=folds).fit(X, LABELS)


def orders(count):
    """A table with every kind of column, and a target that depends on each."""
    k = np.arange(count)
    wave = np.sin(np.outer(k + 1.0, [1.1, 2.3, 3.7, 5.9, 7.3, 8.9]) ** 1.5)
    user, shop = (np.arcsin(wave[:, 0]) * 45).astype(int), (np.arcsin(wave[:, 1]) * 1.9).astype(int)
    words = np.array(["late", "broken", "fine", "lovely", "cheap", "heavy", "small", "blue"])
    said = (4 + np.arcsin(wave[:, 2:5]) * 2.5).astype(int)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(k * 21, "h")
    table = pd.DataFrame(
        {
            "day": days.strftime("%Y-%m-%d %H:%M"),
            "user": [f"user {u}" for u in user],
            "shop": [f"shop {s}" for s in shop],
            "comment": ["it was " + " and ".join(words[row]) for row in said],
            "weight": np.where(k % 17 == 0, np.nan, wave[:, 5].round(3)),
        }
    )
    level = np.sin(user) + np.sin(user * shop) + (said == 1).any(axis=1) + 2 * (wave[:, 5] > 0.3)
    return table, level + days.day_of_week.to_numpy() // 5


def automatic_models():
    """Small sizes send these down the paths of large tables: blocks, landmarks and low rank."""
    table, level = orders(700)
    with patch.object(plan, "USUAL", plan.Plan(exact=200, large=150, block=100, rank=16)):
        yield "orders-forecast", boxkernel.AutoKernelRegressor(time="day").fit(table, np.exp(level))
        yield "orders-blend", boxkernel.AutoKernelClassifier().fit(table, level > 1.5)
        yield "orders-low-rank", boxkernel.AutoBoxClassifier().fit(table, level.round().clip(0, 2))
    box = FixedThresholdClassifier(boxkernel.AutoBoxClassifier(), threshold=0.3)
    yield "orders-threshold", box.fit(table[:100], level[:100] > 1.5)
    encoded = make_pipeline(boxkernel.TableEncoder(), boxkernel.BoxKernelClassifier())
    yield "orders-encoded", encoded.fit(table[:100], level[:100] > 1.5)
    some, part = table[:150], level[:150]
    monotone = boxkernel.AutoKernelClassifier(monotonic_cst={"weight": 1})
    yield "orders-monotone", monotone.fit(some, part > 1.5)
    several = boxkernel.AutoKernelRegressor(bounds=(-3, 8))
    yield "orders-several", several.fit(some, np.c_[part, np.sin(part)])
    counts = boxkernel.AutoKernelRegressor(exposure="years")
    yield "orders-exposure", counts.fit(with_years(some), np.exp(part / 2).round())
    with patch.object(plan, "USUAL", plan.Plan(exact=200, large=150, box_rank=2)):
        yield "orders-blocks", boxkernel.AutoBoxClassifier().fit(table, level.round().clip(0, 2))
    past = sales(0, 30)
    forecaster = boxkernel.AutoKernelForecaster(time="month", series="shop", horizon=3)
    yield "shops", forecaster.fit(past.drop(columns="sales"), past["sales"])


def with_years(table):
    return table.assign(years=1 + np.arange(len(table)) % 4 / 2)


def sales(first, stop):
    """Some months of three shops, with an offer that is known ahead."""
    month, shop = np.divmod(np.arange(3 * first, 3 * stop), 3)
    offer = 1.0 * ((month + shop) % 5 == 0)
    level = 10.0**shop * (3 + np.sin(month * np.pi / 6) + offer + np.sin(month**1.5 + shop) / 10)
    months = pd.date_range("2020-01", periods=stop, freq="MS")[month]
    names = np.array(["a", "b", "c"])[shop]
    return pd.DataFrame({"month": months, "shop": names, "offer": offer, "sales": level})


def answers(name, model):
    """Everything that a model says about the rows that suit it."""
    frame = {"height": [-900, 700, None], "seeds": [5, 50_000, 7], "soil": ["clay", "peat", "löss"]}
    rows = {"precomputed": cdist(NEW, X)}.get(name, NEW)
    if name.startswith("table"):
        rows = plants(3).assign(**frame, kind="tall")
    if name.startswith("orders"):
        rows = orders(706)[0].iloc[[3, 17, 50, 700, 703, 705]]
    if name == "orders-exposure":
        rows = with_years(rows)
    if name == "shops":
        rows = sales(30, 32)
    methods = ["predict"]
    if hasattr(model, "decision_function"):
        methods += ["decision_function"]
    if hasattr(getattr(model, "machine", model), "predict_proba"):
        methods += ["predict_proba"]
    if name in (
        "AutoKernelRegressor",
        "AutoKernelForecaster",
        "orders-forecast",
        "orders-several",
        "orders-exposure",
        "shops",
        "table-intervals",
    ):
        methods += ["predict_interval"]
    return {method: getattr(model, method)(rows).tolist() for method in methods}


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, model in chain(python_models(), automatic_models()):
        boxkernel.save(model, folder / f"{name}.model")
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch) / "plants"
        for name, form, options in [
            ("table", "index from pandas", "--target kind --model box --probability"),
            ("table-regression", "units", "--target seeds --task regress --model ridge"),
            ("table-intervals", "csv", "--target seeds --task regress --model svm"),
            ("table-sparse", "sparse arff", "--target kind --model svm --tune"),
            ("table-weighted", "csv", "--target kind --weight seeds --probability --threshold 0.3"),
            ("table-auto-box", "csv", "--target kind"),
            ("table-auto", "csv", "--target kind --model auto"),
            ("table-text", "csv", "--target kind --keep soil --metric levenshtein"),
        ]:
            data.write_bytes(saved(plants(24), form))
            assert main(["fit", str(data), *options.split(), "-o", f"{folder / name}.model"]) == 0
    paths = sorted(folder.glob("*.model"))
    lines = [f'"{p.stem}": {json.dumps(answers(p.stem, boxkernel.load(p)))}' for p in paths]
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write(STORED / boxkernel.__version__)
