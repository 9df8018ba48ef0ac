"""From the options to a machine, and from some rows to a fitted model."""

import re
import warnings
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline

import boxkernel
from boxkernel.cli.options import DEFAULT_MACHINE, MACHINES, PARAMETERS, flag, in_option_words
from boxkernel.cli.summary import settings_text
from boxkernel.runtime.wording import listed, quoted
from boxkernel.selection.folds import make_folds
from boxkernel.selection.grid import default_grid
from boxkernel.tabular.dataset import Dataset
from boxkernel.tabular.preparation import Preparation
from boxkernel.tabular.spelling import Vocabulary
from boxkernel.tabular.strings import StringMetric
from boxkernel.tabular.table_model import TableModel
from boxkernel.tabular.target import Target

TUNING_FOLDS = 5


@dataclass(frozen=True)
class Recipe:
    """How to make a model of any of a data set's rows. `search` is None unless it is tuned."""

    name: str
    pipeline: Pipeline
    search: dict[str, Any] | None
    seed: int

    def fit(self, data: Dataset, rows: np.ndarray, *, verbose: bool = False) -> TableModel:
        X, y = data.features(rows, rows), data.answers(rows)
        try:
            pipeline, tuned = self._fit(X, y, data.target.classify, int(verbose))
        except ValueError as error:
            raise ValueError(in_option_words(str(error))) from error
        return TableModel(
            schema=data.schema, target=data.target, pipeline=pipeline, n_rows=len(rows), tuned=tuned
        )

    def _fit(self, X: Any, y: Any, classify: bool, verbose: int) -> tuple[Pipeline, dict[str, Any]]:
        pipeline = clone(self.pipeline)
        if self.search is None:
            pipeline.set_params(machine__verbose=verbose).fit(X, y)
            return pipeline.set_params(machine__verbose=0), {}
        folds = make_folds(y, TUNING_FOLDS, classify=classify, seed=self.seed)
        search = boxkernel.KernelSearchCV(pipeline, cv=folds, verbose=verbose, **self.search)
        best = search.fit(X, y).best_params_
        return search.best_estimator_, {n.removeprefix("machine__"): v for n, v in best.items()}


def task_of(data: Dataset) -> str:
    return "classify" if data.target.classify else "regress"


def given_parameters(args: Namespace) -> dict[str, Any]:
    return {name: value for name in PARAMETERS if (value := getattr(args, name)) is not None}


def options_text(args: Namespace) -> str:
    """The options that shaped a score, so that a report can stand alone."""
    chosen = {**given_parameters(args), "scale": args.scale, "scoring": args.scoring}
    chosen |= {name: ",".join(getattr(args, name)) for name in ("drop", "keep", "categorical")}
    return settings_text({name: value for name, value in chosen.items() if value not in (None, "")})


def new_machine(name: str, data: Dataset) -> Any:
    task = task_of(data)
    if task not in MACHINES[name]:
        able = ", ".join(other for other, tasks in MACHINES.items() if task in tasks)
        raise ValueError(
            f"{name} does not {task}, which the target {quoted(data.target.name)} calls for. "
            f"Choose from {able}, or change --task."
        )
    return getattr(boxkernel, MACHINES[name][task])()


def chosen_recipe(args: Namespace, data: Dataset) -> Recipe:
    """The one machine of `fit` and `evaluate`, which must take every option that is given."""
    name = args.model or DEFAULT_MACHINE[task_of(data)]
    machine = new_machine(name, data)
    if lacking := [flag(p) for p in given_parameters(args) if p not in machine.get_params()]:
        own = ", ".join(flag(p) for p in PARAMETERS if p in machine.get_params())
        raise ValueError(f"--model {name} has no {' or '.join(lacking)}. Its options are {own}.")
    return make_recipe(name, args, data)


def make_recipe(name: str, args: Namespace, data: Dataset) -> Recipe:
    """A machine with those of the options that it takes."""
    if not args.tune and (args.scoring is not None or args.n_jobs is not None):
        raise ValueError("--scoring and --n-jobs apply only with --tune.")
    machine, schema = new_machine(name, data), data.schema
    given = given_parameters(args)
    settings = {"random_state": args.random_state, **given}
    if not data.target.classify:
        settings.setdefault("fit_intercept", True)  # a file's target is seldom centred
    if isinstance(args.class_weight, dict) and data.target.classify:
        settings["class_weight"] = _by_class(args.class_weight, data.target)
    if schema.form == "text":
        settings["metric"] = boxkernel.BatchMetric(StringMetric(args.metric))
    if schema.form != "features" and "kernel" not in machine.get_params():
        raise ValueError(f"{name} needs columns of features.")
    machine.set_params(**{p: value for p, value in settings.items() if p in machine.get_params()})
    steps = [("machine", machine)]
    if schema.form == "features":
        scale, categorical = args.scale or "standard", tuple(schema.categorical)
        steps.insert(0, ("preparation", Preparation(scale=scale, categorical=categorical)))
    pipeline, search = Pipeline(steps), None
    if args.tune:
        _check_scoring(args.scoring, data, machine)
        free = {p: values for p, values in default_grid(machine).items() if p not in given}
        grid = {f"machine__{p}": values for p, values in free.items()}
        search = {"param_grid": grid, "scoring": args.scoring, "n_jobs": args.n_jobs}
    return Recipe(name, pipeline, search, args.random_state)


def _check_scoring(name: str | None, data: Dataset, machine: Any) -> None:
    """Try the score on a constant guess, since scikit-learn's own refusals speak of Python."""
    if name is None:
        return
    y, classify = data.answers(np.arange(len(data.y))), data.target.classify
    X, guess = np.zeros((len(y), 1)), DummyClassifier() if classify else DummyRegressor()
    try:
        with warnings.catch_warnings(action="ignore"):
            get_scorer(name)(guess.fit(X, y), X, y)
    except (ValueError, AttributeError):
        usual = "r2, neg_mean_absolute_error"
        if classify:
            usual = "accuracy, balanced_accuracy, f1_macro" + ", roc_auc" * (len(data.labels) == 2)
        raise ValueError(
            f"--scoring {name} is not a score for the target {quoted(data.target.name)}. "
            f"Choose from {usual}, or the other names of scikit-learn's that suit it."
        ) from None
    if re.search("log_loss|brier|roc_auc_ov", name) and not hasattr(machine, "predict_proba"):
        raise ValueError(f"--scoring {name} needs --probability.")


def _by_class(weights: dict[str, float], target: Target) -> dict[Any, float]:
    places = {label: Vocabulary(target.labels).find(label) for label in weights}
    if unknown := [label for label, place in places.items() if place is None]:
        raise ValueError(
            f"--class-weight names {listed(unknown)}, but the classes are {listed(target.labels)}."
        )
    return {target.classes.tolist()[places[label]]: weight for label, weight in weights.items()}
