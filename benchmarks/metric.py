"""The box machine and the SVM on a learnt metric: among noise, and as members of the blend."""

import time
import warnings

import numpy as np
from scipy.special import softmax
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import boxkernel
from benchmarks.harness import Row, geometric_mean, real_set, timed
from benchmarks.suite import Table
from boxkernel import BoxKernelClassifier, MetricLearner
from boxkernel.fitting.wrappers import model_of

NOISY = ("banana", "phoneme", "spambase", "satimage", "magic")
BLENDED = ("churn", "credit", "hpc", "magic", "phoneme", "spambase")
CANDIDATES = {"box machine": BoxKernelClassifier, "SVM": boxkernel.SupportVectorClassifier}


def among_noise(name: str) -> dict[str, float]:
    X, y = real_set(name, 1500)
    noisy = np.c_[X, np.random.default_rng(0).normal(size=(len(y), 30))]
    learnt = make_pipeline(MetricLearner(), BoxKernelClassifier())
    trials = {
        "clean, %": (BoxKernelClassifier(), X),
        "with noise, %": (BoxKernelClassifier(), noisy),
        "with noise and MetricLearner, %": (learnt, noisy),
    }
    return {key: 100 * cross_val_score(*trial, y, cv=5).mean() for key, trial in trials.items()}


def as_members(name: str) -> dict[str, float]:
    """Brier scores over the blend's, for a tuned machine on the metric of its heaviest member."""
    table = Table.read(name)
    (X, y, _), (train,) = table, table.splits()
    seconds, model = timed(lambda: boxkernel.AutoKernelClassifier().fit(X[train], y[train]), 2)
    blend, logs = model.blend_, model.predict_log_proba(X[~train])
    term = max(blend.kernels, key=lambda pair: pair[0].weight)[1].terms[0]
    Z = term.embed(blend.features(model_of(model).encoder.transform(X)))

    def brier(logits: np.ndarray) -> float:
        return ((softmax(logits, axis=1) - (y[~train, None] == model.classes_)) ** 2).sum(1).mean()

    found = {}
    for key, machine in CANDIDATES.items():
        began = time.perf_counter()
        search = boxkernel.KernelSearchCV(machine(kernel="cauchy"), cv=3).fit(Z[train], y[train])
        tuned = machine(**search.best_estimator_.get_params() | {"probability": True})
        own = tuned.fit(Z[train], y[train]).predict_log_proba(Z[~train])
        found[f"{key} alone"] = brier(own) / brier(logs)
        found[f"{key} as one more member"] = brier(0.8 * logs + 0.2 * own) / brier(logs)
        found[f"{key}, time"] = (time.perf_counter() - began) / seconds
    return found


def run() -> list[Row]:
    warnings.simplefilter("ignore", UserWarning)  # of rare levels, and of a grid's edge
    noise, members = [among_noise(name) for name in NOISY], [as_members(name) for name in BLENDED]
    noise.append({key: np.mean([row[key] for row in noise]) for key in noise[0]})
    return [
        *(
            {"table": "metric-noise", "set": name} | row
            for name, row in zip([*NOISY, "mean"], noise, strict=True)
        ),
        {"table": "metric-members"}
        | {key: f"{geometric_mean([row[key] for row in members]):.3f}" for key in members[0]},
    ]
