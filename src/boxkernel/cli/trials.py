"""Training on some rows and predicting others: by cross-validation, or on a test file."""

import time
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np

from boxkernel.cli.console import Console
from boxkernel.cli.files import is_same_file, layout_of
from boxkernel.cli.summary import support_size
from boxkernel.cli.training import Recipe
from boxkernel.readers.reading import read_table
from boxkernel.runtime.wording import counted, listed
from boxkernel.selection.folds import Fold, make_folds
from boxkernel.tabular.dataset import Dataset

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Plan:
    """Each fold names rows of `train` and rows of `test`, which are one set but under --test."""

    train: Dataset
    test: Dataset
    folds: list[Fold]
    repeats: int = 1

    @property
    def has_test_file(self) -> bool:
        return self.test is not self.train

    @property
    def figures(self) -> dict[str, Any]:
        return {
            "data": self.train.source,
            "target": self.train.target.name,
            "task": "classify" if self.train.target.classify else "regress",
            "n_rows": len(self.train.y),
            "n_features": len(self.train.schema.names),
            "test": self.test.source if self.has_test_file else None,
            "n_test_rows": len(self.test.y),
            "folds": None if self.has_test_file else len(self.folds) // self.repeats,
            "repeats": self.repeats,
        }

    def __str__(self) -> str:
        size = f"{self.train.source} ({counted(len(self.train.y), 'row')})"
        if self.has_test_file:
            return f"{size}, tested on {self.test.source} ({counted(len(self.test.y), 'row')})"
        times = f"{self.repeats} times " if self.repeats > 1 else ""
        return f"{size}, {times}{len(self.folds) // self.repeats}-fold cross-validation"


@dataclass(frozen=True)
class Trial:
    """One fold's outcome. Classes are places in the test set's labels."""

    truth: np.ndarray
    predicted: np.ndarray
    baseline: float  # the training rows' commonest class, or their mean
    scores: np.ndarray | None  # for two classes: high where the second is likely
    chances: np.ndarray | None  # the probability given to the true class
    seconds: float
    support_vectors: int | None
    tuned: dict[str, Any]


def make_plan(args: Namespace, data: Dataset, console: Console) -> Plan:
    if args.test is None:
        n_folds, repeats, classify = (
            args.cv or DEFAULT_FOLDS,
            args.repeats or 1,
            data.target.classify,
        )
        seeds = range(args.random_state, args.random_state + repeats)
        folds = [f for s in seeds for f in make_folds(data.y, n_folds, classify=classify, seed=s)]
        sizes = zip(data.labels, np.bincount(data.y) if classify else (), strict=True)
        if small := [label for label, size in sizes if size < n_folds]:
            console.note(f"With fewer rows than folds, {listed(small)} can be scored only roughly.")
        return Plan(data, data, folds, repeats)
    if args.cv is not None or args.repeats is not None:
        raise ValueError("--cv and --repeats do not apply with --test.")
    if args.test == args.data == "-":
        raise ValueError("Standard input cannot be both DATA and --test.")
    if args.test == args.data or is_same_file(args.test, args.data):
        console.note("--test is the training data again, so the scores flatter.", urgent=True)
    test = data.held_out(read_table(args.test, layout_of(args, data.schema)))
    if new := test.labels[len(data.labels) :]:
        console.note(f"Training has no rows of {listed(new)}, so those test rows count as errors.")
    return Plan(data, test, [(np.arange(len(data.y)), np.arange(len(test.y)))])


def run_trial(recipe: Recipe, plan: Plan, fold: Fold, *, verbose: bool = False) -> Trial:
    train, test = fold
    target, known = plan.train.target, plan.train.y[train]
    if target.classify and np.ptp(known) == 0:
        raise ValueError(
            f"Outside one fold, every row is of the class {listed([target.labels[known[0]]])}. "
            "Cross-validation needs at least two rows in each of two classes."
        )
    start = time.perf_counter()
    model = recipe.fit(plan.train, train, verbose=verbose)
    seconds = time.perf_counter() - start
    X, truth, pipeline = plan.test.features(test, train), plan.test.y[test], model.pipeline
    predicted, scores, chances = pipeline.predict(X), None, None
    if target.classify:
        predicted = target.places(predicted)
        if len(plan.test.labels) == 2:
            scores = pipeline.decision_function(X)
        if hasattr(pipeline, "predict_proba"):
            is_true = target.places(model.classes_) == truth[:, None]
            chances = np.sum(pipeline.predict_proba(X) * is_true, axis=1)
    baseline = float(np.bincount(known).argmax() if target.classify else known.mean())
    size = support_size(model)
    return Trial(truth, predicted, baseline, scores, chances, seconds, size, model.tuned)
