"""boxkernel.svm against the same classes of scikit-learn and scikit-learn-intelex.

Every side has the default cache of 200 MB. Targets are standardised, and magic's is its class.
"""

from functools import partial
from importlib import import_module

import numpy as np
from sklearn.preprocessing import scale

from benchmarks.apart import Figures, apart, seconds, timed_fit
from benchmarks.harness import Row, real_set, timed
from benchmarks.svm import PATIENCE, means, squared_length
from boxkernel import SupportVectorClassifier, svm

SETS = ("concrete", "california_housing", "magic")
LIBRARIES = {"ours": "boxkernel.svm", "intelex": "sklearnex.svm", "scikit-learn": "sklearn.svm"}
SETTINGS = {"SVR": (1, 100), "NuSVR": (1, 100), "OneClassSVM": (None,)}
LEAD = "times faster than the faster peer"


def measure(library: str, kind: str, name: str, C: float | None, patience: float) -> Figures:
    X, y = real_set(name)
    y = scale(np.unique(y, return_inverse=True)[1] if name == "magic" else y)
    gamma = 1 / X.shape[1]
    model = getattr(import_module(LIBRARIES[library]), kind)(gamma=gamma, **{"C": C} if C else {})
    model.fit(X[:700], y[:700])  # loads the compiled code
    figures = timed_fit(partial(model.fit, X, y), 3 if name == "concrete" else 1, patience)
    b = np.ravel(model.dual_coef_)
    linear = 0 if C is None else y[model.support_] @ b - (kind == "SVR") * 0.1 * np.abs(b).sum()
    return figures | {"objective": linear - squared_length(X[model.support_], b, gamma) / 2}


def compare(kind: str, name: str, C: float | None) -> Row:
    """Only the faster peer counts, so the second is stopped once it has lost to the first."""
    ours, peers, patience = apart(measure, "ours", kind, name, C, patience=600), {}, PATIENCE
    for library in ("intelex", "scikit-learn")[kind == "OneClassSVM" :]:  # which intelex lacks
        peers[library] = apart(measure, library, kind, name, C, patience=patience)
        patience = min(patience, max(peers[library]["fit"], 1.0))
    best = max((side["objective"] for side in peers.values() if "objective" in side), default=None)
    return {
        "table": "drop-in",
        "set": f"{kind}, {name}" + f", C = {C}" * (C is not None),
        "ours, s": ours["fit"],
        **{f"{library}, s": seconds(side) for library, side in peers.items()},
        LEAD: min(side["fit"] for side in peers.values()) / ours["fit"],
        "our objective's lead": best and f"{(ours['objective'] - best) / abs(best):.0e}",
        "our peak, MB": ours["peak"],
    }


def against_our_own(name: str) -> Row:
    X, y = real_set(name)
    models = svm.SVC(), SupportVectorClassifier()
    # In turns, so that a slow spell of the host falls on both.
    turns = [[timed(partial(model.fit, X, y), 1)[0] for model in models] for _ in range(4)]
    adapter, own = np.min(turns, axis=0)
    figures = {"SVC, s": adapter, "SupportVectorClassifier, s": own, "ratio": adapter / own}
    return {"table": "drop-in-svc", "set": name} | figures


def run() -> list[Row]:
    rows = []
    for kind, costs in SETTINGS.items():
        own = [compare(kind, name, C) for name in SETS for C in costs]
        rows += [*own, means(own, f"{kind}, geometric mean", LEAD)]
    adapters = [against_our_own(name) for name in ("phoneme", "spambase", "magic", "letter")]
    return [*rows, *adapters, means(adapters, "geometric mean", "ratio")]
