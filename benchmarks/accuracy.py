"""Probabilities with the defaults, and the SVMs' agreement with LIBSVM."""

import numpy as np
import sklearn.svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.svm import SVC

import boxkernel
from benchmarks.harness import Row, real_set

SETS = ("banana", "phoneme", "spambase", "satimage", "magic")
CALIBRATED = {
    "box": boxkernel.BoxKernelClassifier,
    "SVM": boxkernel.SupportVectorClassifier,
    "ν-SVM": boxkernel.NuSupportVectorClassifier,
    "LS-SVM": boxkernel.LeastSquaresSVMClassifier,
    "RLSC": boxkernel.KernelRidgeClassifier,
    "LASSO": boxkernel.KernelLassoClassifier,
}


def log_losses(name: str) -> dict[str, float]:
    X, y = real_set(name, 4000)

    def held_out(model: SVC) -> float:
        return log_loss(y[2000:], model.fit(X[:2000], y[:2000]).predict_proba(X[2000:]))

    peer = held_out(CalibratedClassifierCV(SVC(), ensemble=False))
    ours = {key: held_out(machine(probability=True)) / peer for key, machine in CALIBRATED.items()}
    return {"calibrated SVC's log loss": peer} | ours


def with_mean(table: str, figures: list[dict[str, float]], digits: int) -> list[Row]:
    mean = {key: np.mean([row[key] for row in figures]) for key in figures[0]}
    return [
        {"table": table, "set": name} | {key: f"{value:.{digits}f}" for key, value in row.items()}
        for name, row in zip([*SETS, "mean"], [*figures, mean], strict=True)
    ]


def agreement(kind: str, name: str, **params: object) -> Row:
    X, y = real_set(name, 1500)
    y = y / y.std() if kind.endswith("SVR") else y
    row = {"table": "svm-agreement", "class": kind, "set": name}
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    for heading, given in {"unweighted": None, "weighted": weights}.items():
        models = [getattr(home, kind)(tol=1e-8, **params) for home in (boxkernel.svm, sklearn.svm)]
        method = "predict" if kind.endswith("SVR") else "decision_function"
        ours, theirs = (getattr(model.fit(X, y, given), method)(X) for model in models)
        row[heading] = f"{np.abs(ours - theirs).max():.0e}"
    return row


def run() -> list[Row]:
    return [
        *with_mean("log-loss", [log_losses(name) for name in SETS], 3),
        agreement("SVC", "satimage", decision_function_shape="ovo"),
        agreement("NuSVC", "satimage", decision_function_shape="ovo", nu=0.3),
        agreement("SVR", "concrete"),
        agreement("NuSVR", "california_housing"),
        agreement("OneClassSVM", "magic", nu=0.1),
    ]
