"""The SVM's fit and prediction, against scikit-learn and scikit-learn-intelex."""

from functools import partial
from importlib import import_module
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import scale

from benchmarks.apart import Figures, apart, seconds, timed_fit
from benchmarks.harness import Row, geometric_mean, raw_set, real_set, timed
from boxkernel.kernels import Kernel
from boxkernel.model.expansion import Expansion

SETS = ("phoneme", "spambase", "magic", "letter", "a9a")
PEERS = {"SVC": "sklearn.svm", "intelex": "sklearnex.svm"}
QUERIES = 4000
#: Seconds after which a peer's fit is given up.
PATIENCE = 60
#: The sets on which every side gets three runs. On the others each gets one.
QUICK = ("phoneme", "spambase")


def training_set(name: str, dense: bool) -> tuple[Any, np.ndarray]:
    if name != "a9a":
        return real_set(name)
    X, y = (part[:32_561] for part in raw_set(name))
    X = scale(X, with_mean=False)  # centring changes no distance, and would fill in the zeros
    return X if dense else sparse.csr_matrix(X), y


def machine(library: str, C: float, gamma: float, megabytes: float) -> Any:
    if library in PEERS:
        return import_module(PEERS[library]).SVC(C=C, gamma=gamma, cache_size=megabytes)
    return import_module("boxkernel").SupportVectorClassifier(C=C, sigma=(2 * gamma) ** -0.5)


def squared_length(rows: np.ndarray, b: np.ndarray, gamma: float) -> float:
    """b.K b"""
    kernel = Kernel("gaussian", (2 * gamma) ** -0.5)
    expansion = Expansion(kernel, rows, np.arange(len(b)), b[None], np.zeros(1))
    return float(b @ expansion.apply(rows, lambda scores: scores[:, 0]))


def dual_objective(model: Any, X: Any, y: np.ndarray, gamma: float) -> float:
    """The sum over the pairs of classes, recomputed from the coefficients."""
    coef = sparse.csr_array(model.dual_coef_).toarray()
    vectors = sparse.csr_array(X[model.support_]).toarray()
    codes = np.searchsorted(model.classes_, y[model.support_])
    total = 0.0
    for pair, (first, second) in enumerate(combinations(range(len(model.classes_)), 2)):
        if hasattr(model, "gap_"):
            b = coef[pair]
        else:  # LIBSVM's layout
            b = coef[second - 1] * (codes == first) + coef[first] * (codes == second)
        total += np.abs(b).sum() - squared_length(vectors[b != 0], b[b != 0], gamma) / 2
    return float(total)


def measure(
    library: str, name: str, C: float, dense: bool, megabytes: float, patience: float
) -> Figures:
    X, y = training_set(name, dense)
    gamma = 1 / X.shape[1]
    model = machine(library, C, gamma, megabytes).fit(X[:1500], y[:1500])  # loads compiled code
    figures = timed_fit(partial(model.fit, X, y), 3 if name in QUICK else 1, patience)
    figures["objective"] = dual_objective(model, X, y, gamma)
    if C == 1:
        figures["many"] = timed(partial(model.predict, X[:QUERIES]), 3, np.inf)[0]
        figures["one"] = timed(partial(model.predict, X[:1]), 200, np.inf)[0]
    return figures


def peer(library: str, name: str, C: float, megabytes: float) -> Figures:
    """With a cache as large as our peak. The nearest rival gets the better of its two forms."""
    forms = (True, False)[: 1 + (C == 1)] if (library, name) == ("intelex", "a9a") else (False,)
    runs = [apart(measure, library, name, C, d, megabytes, patience=PATIENCE) for d in forms]
    best = min(runs, key=lambda side: side["fit"])
    return best | ({"many": min(s.get("many", np.inf) for s in runs)} if "many" in best else {})


def fit_row(name: str, C: float, ours: Figures, peers: dict[str, Figures]) -> Row:
    best = max((side["objective"] for side in peers.values() if "objective" in side), default=None)
    return {
        "table": "svm-fit",
        "set": name,
        "C": C,
        "ours, s": ours["fit"],
        **{f"{library}, s": seconds(side) for library, side in peers.items()},
        "times faster than SVC": peers["SVC"]["fit"] / ours["fit"],
        "than the faster peer": min(side["fit"] for side in peers.values()) / ours["fit"],
        "objective over the peers' best, less 1": best and f"{ours['objective'] / best - 1:.0e}",
        "our peak, MB": ours["peak"],
    }


def predict_row(name: str, ours: Figures, peers: dict[str, Figures]) -> Row:
    sides = {"ours": ours, **peers}
    return {
        "table": "svm-predict",
        "set": name,
        **{f"{key}, ms": 1e3 * side["many"] for key, side in sides.items() if "many" in side},
        "times faster than intelex": peers["intelex"]["many"] / ours["many"],
        **{
            f"one row: {k}, µs": 1e6 * sides[k]["one"] for k in ("ours", "SVC") if "one" in sides[k]
        },
    }


def means(rows: list[Row], label: str, *keys: str) -> Row:
    found = {key: geometric_mean([row[key] for row in rows]) for key in keys}
    return {"table": rows[0]["table"], "set": label} | found


def run() -> list[Row]:
    fits, predictions = [], []
    for name in SETS:
        for C in (1, 100):
            ours = apart(measure, "boxkernel", name, C, False, 0, patience=10 * PATIENCE)
            peers = {library: peer(library, name, C, max(ours["peak"], 200)) for library in PEERS}
            fits.append(fit_row(name, C, ours, peers))
            if C == 1:
                predictions.append(predict_row(name, ours, peers))
    pairs = [row for row in predictions if row["set"] != "letter"]
    return [
        *fits,
        means(fits, "geometric mean", "times faster than SVC", "than the faster peer"),
        *predictions,
        means(pairs, "geometric mean, two classes", "times faster than intelex"),
    ]
