"""From a machine and some rows of a data set to a fitted model, with any tuning inside."""

import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from boxkernel.features.preparation import Preparation
from boxkernel.features.scaling import usual_scale
from boxkernel.fitting.background import background_of
from boxkernel.fitting.folds import FOLDS, Fold, make_folds
from boxkernel.fitting.wrappers import model_of
from boxkernel.model.predictive import ranked_errors
from boxkernel.readers.notes import note
from boxkernel.readers.spelling import Vocabulary
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import redirected
from boxkernel.runtime.wording import listed
from boxkernel.selection.grid import default_grid
from boxkernel.selection.search import KernelSearchCV
from boxkernel.workflow.dataset import Dataset
from boxkernel.workflow.scorers import checked_scorer, event_of, needs_probabilities
from boxkernel.workflow.table_model import TableModel
from boxkernel.workflow.target import Target, check_threshold

# For the held-out errors of a machine that has no intervals of its own.
FEWEST_ROWS, MOST_ROWS, ENOUGH_ERRORS = 20, 5000, 300


@dataclass(frozen=True)
class Recipe:
    """How to make a model of any of a data set's rows. `search` is None unless it is tuned."""

    pipeline: Pipeline
    search: dict[str, Any] | None = None
    threshold: float | None = None
    seed: int = 0
    #: The place of the class to be caught, if there are two.
    event: int | None = None

    def fit(self, data: Dataset, rows: np.ndarray, *, verbose: bool = False) -> TableModel:
        table = replace(data.features(rows, rows), share=len(rows) / len(data.y))
        X, y = table.as_input(), data.answers(rows)
        data = _with_roles_that_vary(data, rows)
        pipeline, given, tuned = clone(self.pipeline), self._by_row(data, rows), {}
        if self.search:
            folds = inner_folds(data, rows, self.seed)
            search = KernelSearchCV(pipeline, cv=folds, verbose=verbose, **self.search)
            best, pipeline = search.fit(X, y, **given).best_params_, search.best_estimator_
            tuned = {name.removeprefix("machine__"): value for name, value in best.items()}
        elif verbose:
            pipeline.set_params(machine__verbose=1).fit(X, y, **given)
            pipeline.set_params(machine__verbose=0)
        else:
            pipeline.fit(X, y, **given)
        if prepares_itself(pipeline[-1]):  # which forgets the levels that it has no use for
            table = table.under(pipeline[-1].schema_)
        background = background_of(table, None if data.weights is None else data.weights[rows])
        if data.series is not None:  # a forecaster cannot answer its training rows
            background = pipeline[-1].background_
        if hasattr(pipeline[-1], "background_"):  # the TableModel has the one that is used
            pipeline[-1].background_ = None
        return TableModel(
            schema=table.schema,
            target=data.target,
            pipeline=pipeline,
            n_rows=len(rows),
            tuned=tuned,
            threshold=self.threshold,
            event=1 if self.event is None else self.event,
            background=background,
        )

    def _by_row(self, data: Dataset, rows: np.ndarray) -> dict[str, Any]:
        """The further arguments of a fit: the rows' weights, and how they may be held out."""
        machine, given = self.pipeline[-1], dict[str, Any]()
        takes_groups = has_fit_parameter(machine, "groups")
        if data.groups is not None and takes_groups:
            given["machine__groups"] = data.groups[rows]
        # An automatic model makes its own folds. They follow the time, if that is a column.
        makes_right_folds = (data.times is not None) == bool(data.schema.time)
        needs_folds = not makes_right_folds if takes_groups else has_structure(data)
        if needs_folds and _holds_out(machine):
            given["machine__folds"] = inner_folds(data, rows, self.seed)
        if data.weights is not None:
            given["sample_weight" if self.search else "machine__sample_weight"] = data.weights[rows]
        return given

    def fit_final(self, data: Dataset, *, verbose: bool = False) -> TableModel:
        """The model of every row, ready to be saved."""
        rows = np.arange(len(data.y))
        model = self.fit(data, rows, verbose=verbose)
        self.add_intervals(model, data, rows)
        return model

    def add_intervals(self, model: TableModel, data: Dataset, rows: np.ndarray) -> None:
        """Give a regression of these rows intervals from cross-validation, if it has none.

        It also gets them under groups or times, since a machine's own assume independent rows.
        """
        if data.target.classify or prepares_itself(model.machine):
            return
        if has_structure(data):
            folds = inner_folds(data, rows, self.seed)
            model.errors = _held_out_errors(model, data, [(rows[a], rows[b]) for a, b in folds])
        elif _wants_errors(model):
            # Nobody has asked for intervals yet, so these further fits must not trouble the user.
            with redirected(lambda warning: None, all_threads=True), suppress(ValueError):
                model.errors = _held_out_errors(model, data, _few_folds(data, rows, self.seed))


def _wants_errors(model: TableModel) -> bool:
    has_no_clock = getattr(model.machine, "max_time", None) is None
    return not model_of(model).uncertainty and model.n_rows >= FEWEST_ROWS and has_no_clock


def _few_folds(data: Dataset, rows: np.ndarray, seed: int) -> list[Fold]:
    """Just enough folds for intervals, on a bounded sample. A sample makes them a little wide."""
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:MOST_ROWS])
    folds = inner_folds(data, rows, seed)[: math.ceil(FOLDS * ENOUGH_ERRORS / len(rows))]
    return [(rows[train], rows[test]) for train, test in folds]


def _held_out_errors(model: TableModel, data: Dataset, folds: list[Fold]) -> np.ndarray:
    residuals = np.full(len(data.y), np.nan)
    for train, test in folds:
        other = model_of(Recipe(model.pipeline).fit(data, train))
        residuals[test] = data.y[test] - other.answers(
            data.features(test, train), other.coding.predict
        )
    tested = ~np.isnan(residuals)
    return ranked_errors(residuals[tested], None if data.weights is None else data.weights[tested])


def make_recipe(
    machine: Any,
    data: Dataset,
    *,
    scale: str = "standard",
    tune: bool = False,
    held: Collection[str] = (),
    scoring: str | None = None,
    n_jobs: int | None = None,
    threshold: float | None = None,
    event: str | None = None,
    seed: int = 0,
) -> Recipe:
    """The machine behind the preparation that it needs. Tuning leaves the parameters `held`."""
    check_threshold(threshold, data.target)
    place = event_of(data, event)
    machine, schema = clone(machine), data.schema
    parameters = machine.get_params()
    if threshold is not None and "probability" in parameters:
        machine.set_params(probability=True)
    if isinstance(parameters.get("class_weight"), dict):
        machine.set_params(class_weight=by_class(parameters["class_weight"], data.target))
    if needs_probabilities(scoring) and not hasattr(machine, "predict_proba"):
        needs = Setting("scoring", scoring), " needs ", Setting("probability", True), "."
        raise ValueError(Message(*needs))
    steps, search = [("machine", machine)], None
    if schema.form == "features" and not prepares_itself(machine):
        steps.insert(0, ("preparation", Preparation(scale=scale)))
    if tune and not prepares_itself(machine):
        # A threshold is applied after the tuning, which should therefore rank the rows well.
        scoring = scoring or (None if threshold is None else "roc_auc")
        grid = {f"machine__{p}": v for p, v in default_grid(machine).items() if p not in held}
        scorer = None if scoring is None else checked_scorer(scoring, data, place)
        search = {"param_grid": grid, "scoring": scorer, "n_jobs": n_jobs}
    return Recipe(Pipeline(steps), search, threshold, seed, place)


def scale_for(data: Dataset) -> str:
    """The default scaling. Beside categories or text, numbers are always standardised."""
    is_plain = data.schema.form == "features" and not data.schema.categorical and not data.X.texts
    scale = usual_scale(data.X.matrix) if is_plain else "standard"
    if scale != "standard":
        how = "left unscaled" if scale == "none" else "scaled by their range"
        note(Message(f"The columns are mostly zeros, so they are {how} (", Setting("scale"), ")."))
    return scale


def prepares_itself(machine: Any) -> bool:
    """Whether it is an automatic estimator, which takes raw columns and has nothing to tune."""
    return "categorical" in machine.get_params()


def has_structure(data: Dataset) -> bool:
    return data.groups is not None or data.times is not None


def _with_roles_that_vary(data: Dataset, rows: np.ndarray) -> Dataset:
    """A fold may train on just one of the table's groups or times, and so cannot hold one out.

    Its model then holds out single rows. The fold's score stays honest, since it is of other rows.
    """

    def kept(role: np.ndarray | None) -> np.ndarray | None:
        return None if role is None or np.ptp(role[rows]) == 0 else role

    return replace(data, groups=kept(data.groups), times=kept(data.times))


def _holds_out(machine: Any) -> bool:
    """Whether a fit scores itself on folds of its rows, to calibrate or to choose."""
    return has_fit_parameter(machine, "folds") and getattr(machine, "probability", True)


def folds_of(data: Dataset, rows: np.ndarray, n_splits: int, seed: int) -> list[Fold]:
    """Folds of these rows, numbered among themselves. A row of no weight is never tested."""
    groups, times = (None if role is None else role[rows] for role in (data.groups, data.times))
    folds = make_folds(
        data.y[rows], n_splits, classify=data.target.classify, seed=seed, groups=groups, times=times
    )
    if data.weights is not None:
        folds = [(train, test[data.weights[rows[test]] > 0]) for train, test in folds]
    return [(train, test) for train, test in folds if len(test)]


def can_learn_from(data: Dataset, rows: np.ndarray) -> bool:
    rows = rows if data.weights is None else rows[data.weights[rows] > 0]
    return len(np.unique(data.y[rows])) > data.target.classify


def inner_folds(data: Dataset, rows: np.ndarray, seed: int) -> list[Fold]:
    """Folds for tuning and calibration. They follow the groups and times, as the outer folds do."""
    if not has_structure(data):
        return folds_of(data, rows, FOLDS, seed)
    folds = []
    if all(role is None or np.ptp(role[rows]) > 0 for role in (data.groups, data.times)):
        folds = folds_of(data, rows, FOLDS, seed)
    if usable := [fold for fold in folds if can_learn_from(data, rows[fold[0]])]:
        return usable
    kinds = ["groups"] * (data.groups is not None) + ["times"] * (data.times is not None)
    raise ValueError(
        "Tuning, probabilities and intervals need folds within the training rows, but "
        f"{len(rows):,} training rows have too few {' and '.join(kinds)} for that."
    )


def by_class(weights: dict[str, float], target: Target) -> dict[Any, float]:
    """Weights by label as typed, for the classes as the machine is given them."""
    places = {label: Vocabulary(target.labels).find(str(label)) for label in weights}
    if unknown := [str(label) for label, place in places.items() if place is None]:
        names = f" names {listed(unknown)}, but the classes are {listed(target.labels)}."
        raise ValueError(Message(Setting("class_weight"), names))
    return {target.classes.tolist()[places[label]]: weight for label, weight in weights.items()}
