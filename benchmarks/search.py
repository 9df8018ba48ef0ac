"""KernelSearchCV against GridSearchCV, on the same grid and folds, with all cores for both."""

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

from benchmarks.harness import Row, real_set, timed
from boxkernel import BoxKernelClassifier, KernelSearchCV, SupportVectorClassifier

SETS = ("phoneme", "spambase")
#: Multiples of the "scale" width.
WIDTHS = (0.5, 1.0, 2.0, 4.0)
COSTS = np.geomspace(0.1, 250, 6).tolist()
MARGINS = [0.1, 0.2, 0.35, 0.5, 0.75, 1.0]
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def searches(machine: str, X: np.ndarray) -> tuple[KernelSearchCV, GridSearchCV]:
    """Ours and its peer. Their candidates come in the same order."""
    sigmas = [factor * np.sqrt(X.var(axis=0).sum() / 2) for factor in WIDTHS]
    if machine == "SVM":
        ours = SupportVectorClassifier(), {"C": COSTS, "sigma": sigmas}
        peer = SVC(), {"C": COSTS, "gamma": [0.5 / sigma**2 for sigma in sigmas]}
    else:
        ours = peer = BoxKernelClassifier(), {"margin": MARGINS, "sigma": sigmas}
    return KernelSearchCV(*ours, cv=FOLDS), GridSearchCV(*peer, cv=FOLDS, n_jobs=-1)


def compare(machine: str, name: str) -> Row:
    X, y = real_set(name)
    ours, peer = searches(machine, X)
    for search in (ours, peer):  # loads the compiled code, and starts the peer's workers
        corner = {key: values[:2] for key, values in search.param_grid.items()}
        clone(search).set_params(param_grid=corner, cv=2, refit=False).fit(X, y)
    seconds, _ = timed(lambda: ours.fit(X, y), repeats=1)
    peer_seconds, _ = timed(lambda: peer.fit(X, y), repeats=1)
    scores, peer_scores = (search.cv_results_["mean_test_score"] for search in (ours, peer))
    return {
        "table": "search",
        "machine": machine,
        "set": name,
        "GridSearchCV of": type(peer.estimator).__name__,
        "KernelSearchCV s": seconds,
        "GridSearchCV s": peer_seconds,
        "times faster": peer_seconds / seconds,
        "largest difference in accuracy, points": float(100 * np.abs(scores - peer_scores).max()),
    }


def run() -> list[Row]:
    return [compare(machine, name) for machine in ("SVM", "box") for name in SETS]
