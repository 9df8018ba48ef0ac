"""`explain`, and what it returns."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boxkernel.explanation.curves import has_curve, what_if
from boxkernel.explanation.effects import (
    MOST_COLUMNS,
    Effects,
    check_columns,
    effects_by_target,
    effects_of,
)
from boxkernel.explanation.precedents import precedents_of
from boxkernel.explanation.subject import Subject
from boxkernel.explanation.words import word_effects
from boxkernel.fitting.inputs import check_weights
from boxkernel.fitting.wrappers import model_of
from boxkernel.model.coding import Classes, Coding, Contest, NoTarget
from boxkernel.runtime.arrays import Indices
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import redirected, warn
from boxkernel.runtime.wording import counted, listed, quoted
from boxkernel.table.schema import TypedTable
from boxkernel.workflow.dataset import Answered
from boxkernel.workflow.importance import column_importance, usual_scoring
from boxkernel.workflow.scorers import (
    checked_scorer,
    needs_probabilities,
    scorer_for,
)
from boxkernel.workflow.target import Target

# Importance takes five predictions for each cell of its sample, so a wide table gives fewer rows.
_LEAST_ROWS, _MOST_ROWS, _MOST_CELLS = 300, 2000, 40_000
_MOST_CURVE_ROWS = 500


@dataclass(frozen=True, eq=False)
class Reasons:
    """Why one row got its prediction. `score` is broken down twice, and both sums are exact.

    Attributes
    ----------
    prediction : a class or a number
    rival : a class or None
        The class that came nearest to the predicted one.
    event : a class or None
        Of two classes, the one that `score` is about: the rare one, or else the second. For a
        one-class machine it is -1, the outliers.
    score : float
        The prediction of a regression. Of two classes, the event's lead over the other, so that a
        positive effect always speaks for the event. Of more, the prediction's lead over its rival.
    columns : DataFrame
        For each column its `value` and its `effect`, the largest first. The effects are sampled
        Shapley values, and add up to ``score - baseline``.
    baseline : float
        The mean score of the `background`, which says in words what the row is set against.
    training_rows : DataFrame
        For each training row in the model its `similarity` and its `contribution`, the largest
        first. They add up to ``score - remainder``. The index is the row's number in the training
        X, from 0, or for a command-line model its line in the training file.
    remainder : float
        The rest of the score, such as the intercept, a linear part, grids or the calibration.
    words : DataFrame
        For each word of the row's free text its `column` and its `effect`, the largest first. The
        effect is how far the score falls when the word is taken out.
    precedents : DataFrame
        Of an automatic model: some training rows, each with its `label`, its `similarity` and its
        own cells, apart from free text. An exact `AutoBoxClassifier` gives the ten that speak most
        for the prediction, then the ten that speak most for its rival, and their `contribution`.
        Other automatic models give the ten most similar rows that they keep.
    """

    prediction: Any
    rival: Any
    event: Any
    score: float
    columns: pd.DataFrame
    baseline: float
    background: str
    training_rows: pd.DataFrame
    remainder: float
    words: pd.DataFrame
    precedents: pd.DataFrame


class Explanation:
    """What `explain` returns. Each part is worked out when it is first asked for."""

    def __init__(
        self,
        subject: Subject,
        y: Any,
        sample_weight: Any,
        scoring: str | None,
        seed: int,
        index: pd.Index | None = None,
    ) -> None:
        self._index = index
        self._subject, self._seed, count = subject, seed, subject.matrix.shape[0]
        self._weights = None if sample_weight is None else check_weights(sample_weight, count)
        self._y = None if y is None else _checked_answers(y, subject)
        self._given_scoring = scoring
        #: The name of the score that `importance` is in.
        self.scoring = scoring or self._usual_scoring()
        self._scorer = self.scoring if scoring is None else self._chosen_scorer(scoring)

    def __repr__(self) -> str:
        return f"<Explanation of {counted(self._subject.matrix.shape[0], 'row')}>"

    def target(self, which: str | int) -> "Explanation":
        """The Explanation of one of an automatic regressor's targets, by its name or position."""
        models = self._subject.model.targets
        names = list(models)
        if not isinstance(which, str):
            k = _position(which, len(names) or 1, "The model has", "target")
        elif which in names:
            k = names.index(which)
        else:
            known = listed(list(map(str, names))) if names else "only one"
            raise ValueError(f"The model has no target {quoted(which)}. It has {known}.")
        if not models:
            return self
        y, weights = None if self._y is None else self._y[:, k], self._weights
        if y is not None and (lacks := pd.isna(y)).any():
            y, weights = np.where(lacks, 0, y), ~lacks * (1.0 if weights is None else weights)
        subject = replace(self._subject, model=models[names[k]])
        return Explanation(subject, y, weights, self._given_scoring, self._seed, self._index)

    @cached_property
    def importance(self) -> pd.DataFrame:
        """By column, the most important first: the mean `loss` in `scoring` over five shuffles of
        that column, and its `std`. Of many rows, a sample of at most 2,000 is used.

        Each of an automatic regressor's several targets has a loss in its own unit, and `loss` is
        then the mean of the column's shares in those."""
        if self._subject.model.targets:
            return self._importance_by_target()
        subject, losses = self._subject, np.empty((0, 1))
        if names := _within_limit(subject.names, len(subject.names), "ranked"):
            rows = self._sample()
            matrix, weights = subject.matrix[rows], self._weights
            with _quietly():
                y = (
                    subject.model.coding.predict(subject.scores(matrix))
                    if self._y is None
                    else self._y[rows]
                )
            losses = column_importance(
                subject.model,
                matrix,
                subject.rows_of,
                y,
                scoring=self._scorer,
                sample_weight=None if weights is None else weights[rows],
                seed=self._seed,
            )
        table = {"loss": losses.mean(axis=1), "std": losses.std(axis=1)}
        frame = pd.DataFrame(table, pd.Index(names, name="column"))
        return frame.sort_values("loss", ascending=False, kind="stable")

    def _importance_by_target(self) -> pd.DataFrame:
        suffixes = self._subject.model.suffixes
        tables = [self.target(k).importance for k in range(len(suffixes))]
        shares = [table / (table["loss"].clip(lower=0).sum() or 1.0) for table in tables]
        parts = (table.add_suffix(own) for table, own in zip(tables, suffixes, strict=True))
        frame = pd.concat([sum(shares) / len(shares), *parts], axis=1)
        return frame.sort_values("loss", ascending=False, kind="stable")

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Rows by columns: the effects that `row` gives, for all the rows of X at once.

        With several targets, the columns have two levels: the target, and then the column."""
        names = pd.Index(self._subject.names, name="column")
        frames = {
            target: pd.DataFrame(found.values, self._index, names)
            for target, found in self._effects.items()
        }
        return _side_by_side(frames)

    @cached_property
    def baselines(self) -> pd.Series | pd.DataFrame:
        """For each row, its score less the sum of its `effects`. Several targets give a frame."""
        found = self._effects.items()
        return _side_by_side({t: pd.Series(own.baselines, self._index) for t, own in found})

    @cached_property
    def _effects(self) -> dict[Any, Effects]:
        subject = self._subject
        check_columns(subject.names)
        if subject.matrix.shape[1] > MOST_COLUMNS:
            raise ValueError(
                f"X has {len(subject.names):,} columns, and `effects` takes at most "
                f"{MOST_COLUMNS:,}. If the rows are sparse, ask for each with `row`."
            )
        return effects_by_target(subject, subject.matrix, self._seed)

    def row(self, number: int, *, target: Any = 0) -> Reasons:
        """The reasons for the row at that position in X. `target` picks one of several targets."""
        subject, model = self._subject, self._subject.model
        if model.targets:
            return self.target(target).row(number)
        number = _position(number, subject.matrix.shape[0], "X has", "row")
        targets = 1 if isinstance(model.coding, Classes) else model.coding.machines
        with _quietly():
            encoded = model.encoder.transform(subject.rows_of(subject.matrix[[number]]))
            (scores,) = model.scorer.scores(encoded)
        target = _position(target, targets, "The model has", "target")
        contest = model.coding.contest(scores, target)
        numbers, similarities, contributions = terms = model.scorer.terms(
            encoded, contest.direction
        )
        lines = model.lines
        index = (
            pd.Index(numbers, name="row")
            if lines is None
            else pd.Index(lines[numbers], name="line")
        )
        carried = pd.DataFrame({"similarity": similarities, "contribution": contributions}, index)
        score = float(scores @ contest.direction + contest.constant)
        remainder = score - float(contributions.sum())
        return Reasons(
            contest.prediction,
            contest.rival,
            _event(model.coding),
            score,
            *self._row_effects(number, target, score),
            _largest_first(carried, "contribution"),
            remainder if abs(remainder) > 1e-12 * np.abs(contributions).sum() else 0.0,
            self._words(number, contest),
            precedents_of(model, terms, contest, index),
        )

    def curve(self, column: str | int) -> pd.DataFrame:
        """The mean answer if the column, given by name or position, had each of up to 20 values.

        The answer is the prediction, or the event's probability, or its score if the model gives
        no probabilities. More than two classes get a column each. The mean is over at most 500
        rows of X, so for a single row this is that row's own curve.
        """
        names = self._subject.names
        if not isinstance(column, str):
            column = names[_position(column, len(names), "X has", "column")]
        if column not in names:
            raise ValueError(f"The model uses no column {quoted(column)}. It uses {listed(names)}.")
        count, weights = self._subject.matrix.shape[0], self._weights
        rows = np.arange(count) if weights is None else np.flatnonzero(weights)
        rows = np.random.default_rng(self._seed).permutation(rows)[:_MOST_CURVE_ROWS]
        with _quietly():
            return what_if(self._subject, column, rows, None if weights is None else weights[rows])

    def _words(self, number: int, contest: Contest) -> pd.DataFrame:
        row = self._subject.rows_of(self._subject.matrix[[number]])
        with _quietly():
            effects = word_effects(
                lambda rows: self._subject.model.scores(rows) @ contest.direction,
                row if isinstance(row, TypedTable) else None,
            )
        return _largest_first(effects, "effect")

    def _row_effects(
        self, number: int, target: int, score: float
    ) -> tuple[pd.DataFrame, float, str]:
        subject, effects, baseline, what = self._subject, np.empty(0), score, "the row itself"
        row = subject.matrix[[number]]
        steps = row.nnz if sparse.issparse(row) else len(subject.names)
        if names := _within_limit(subject.names, steps, "credited"):
            (effects,), (baseline,) = effects_of(subject, row, target, self._seed)
            what = subject.background_name
        index = pd.Index(names, name="column")
        values = pd.Series(subject.cells(number) if names else [], index, dtype=object)
        frame = pd.DataFrame({"value": values, "effect": effects})
        return _largest_first(frame, "effect"), float(baseline), what

    def _usual_scoring(self) -> str:
        coding, y = self._subject.model.coding, self._y
        if not isinstance(coding, Classes | NoTarget):
            return usual_scoring(np.empty(0), classify=False)
        if y is None or not isinstance(coding, Classes) or len(np.unique(y)) < 2:
            return "accuracy"
        return usual_scoring(np.r_[y, coding.labels], classify=True)

    def _chosen_scorer(self, name: str) -> Any:
        """The named score, checked and aimed at the class that matters, as in `evaluate`."""
        model, y = self._subject.model, self._y
        coding = model.coding
        if isinstance(coding, NoTarget):
            return scorer_for(name)
        if needs_probabilities(name) and not model.has_probabilities:
            needs = " needs a classifier that was fitted with ", Setting("probability", True), "."
            raise ValueError(Message(Setting("scoring", name), *needs))
        classes = coding.labels if isinstance(coding, Classes) else np.empty(0)
        if len(classes):
            y = pd.Index(classes).get_indexer(classes if y is None else np.r_[classes, y])
        target = Target(model.training.get("target", "y"), model.labels)
        data = Answered(target=target, y=np.arange(3.0) if y is None else y, labels=model.labels)
        place = coding.event if isinstance(coding, Classes) and len(classes) == 2 else None
        checked_scorer(name, data, place)
        return scorer_for(name, None if place is None else classes[place])

    def _sample(self) -> Indices:
        """The rows that importance is measured on. Each class keeps its share, and has a row."""
        count = self._subject.matrix.shape[0]
        by_class = self._y is not None and bool(self._subject.model.labels)
        order = np.random.default_rng(self._seed).permutation(count)
        groups = pd.Series(0, order).groupby(np.asarray(self._y)[order] if by_class else 0 * order)
        shares = groups.cumcount() / groups.transform("size")
        return np.sort(
            order[np.argsort(shares.to_numpy(), kind="stable")[: sample_size(self._subject)]]
        )


def explain(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    background: Any = None,
    scoring: str | None = None,
    sample_weight: Any = None,
    random_state: int = 0,
) -> Explanation:
    """Which of the columns of X matter to a fitted model, and the reasons for each row.

    Parameters
    ----------
    model : a machine, an automatic estimator, a search, a Pipeline or a command-line model
    X : rows as the model's `predict` takes them
        Rows that training did not see give the more honest ranking.
    y : array or None, default=None
        The true answers. Without them, columns are ranked by how they change the predictions.
    background : rows like X, or None, default=None
        The rows that a row's effects are measured from. None is a sample of the training rows
        that the model keeps, so a row has the same reasons in any X.
    scoring : str or None, default=None
        A scikit-learn scorer's name. None is the RMSE, the AUC of two classes, or the accuracy.
    sample_weight : array or None, default=None
        How much each row counts in that score.
    random_state : int, default=0
        The seed of the shuffles.

    Returns
    -------
    Explanation
        `importance` is scikit-learn's permutation importance, in `scoring`, as a data frame.
        ``row(i)`` gives the Reasons for row i: its `columns`, `precedents` and `training_rows`.
        `effects` gives the columns' effects for all the rows, as a data frame.
        ``curve(column)`` gives the mean answer at each of that column's values.

    Examples
    --------
    >>> from boxkernel import KernelRidgeRegressor
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> explanation = explain(KernelRidgeRegressor().fit(X, 3 * X[:, 2] + X[:, 0]), X)
    >>> explanation.importance.index.tolist()
    ['x2', 'x0', 'x1']
    >>> explanation.row(0).columns.index[0]
    'x2'
    """
    fitted = model_of(model, "explained")
    if any(hasattr(part, "fit_resample") for part in model.get_params().values()):
        warn("The model resamples its rows, so training rows go by their place in that sample.")
    subject = Subject.of(fitted, X, background)
    index = X.index if isinstance(X, pd.DataFrame) else None
    return Explanation(subject, y, sample_weight, scoring, random_state, index)


def sample_size(subject: Subject) -> int:
    """How many of its rows importance is measured on."""
    rows, columns = subject.matrix.shape[0], max(len(subject.names), 1)
    return min(rows, _MOST_ROWS, max(_MOST_CELLS // columns, _LEAST_ROWS))


def leading_curves(
    subject: Subject, losses: pd.Series, most: int, *, seed: int = 0
) -> list[pd.DataFrame]:
    """The curves of the columns whose shuffling loses most, among those that have one."""
    leading = losses[losses > max(losses.max() / 50, 0)].sort_values(ascending=False, kind="stable")
    names = islice((name for name in leading.index if has_curve(subject, name)), most)
    return list(map(Explanation(subject, None, None, None, seed).curve, names))


def _event(coding: Coding) -> Any:
    if isinstance(coding, Classes) and len(coding.labels) == 2:
        return coding.labels[coding.event]
    return -1 if isinstance(coding, NoTarget) else None


def _checked_answers(y: Any, subject: Subject) -> np.ndarray:
    y, model, count = np.asarray(y), subject.model, subject.matrix.shape[0]
    if y.shape[:1] != (count,):
        raise ValueError(f"y needs an answer for each of {counted(count, 'row')}, not {y.shape}.")
    if model.targets and y.shape[1:] != (len(model.targets),):
        raise ValueError(
            f"y needs a column for each of {len(model.targets)} targets, not {y.shape}."
        )
    if pd.isna(y).any() and not model.targets:
        raise ValueError("y has missing answers. Leave those rows out, or give no y.")
    if not isinstance(model.coding, Classes):
        return y
    places = pd.Index(model.coding.labels.tolist()).get_indexer(pd.Index(y.ravel().tolist()))
    if len(unknown := pd.unique(y.ravel()[places < 0])):
        raise ValueError(
            f"The answers hold {listed(list(map(str, unknown)), 5)}, but the model's classes are "
            f"{listed(model.labels)}."
        )
    return model.coding.labels[places]


def _position(given: int, count: int, owner: str, noun: str) -> int:
    if not -count <= operator.index(given) < count:
        raise IndexError(f"{owner} {counted(count, noun)}, so there is no {noun} {given}.")
    return given % count


def _within_limit(names: list[str], count: int, verb: str) -> list[str]:
    if names and count > MOST_COLUMNS:
        warn(f"The {count:,} columns are not {verb}, as the limit for that is {MOST_COLUMNS:,}.")
        return []
    return names


def _side_by_side(by_target: dict[Any, Any]) -> Any:
    first, *others = by_target.values()
    return pd.concat(by_target, axis=1, names=["target"]) if others else first


def _largest_first(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    return frame.sort_values(name, key=abs, ascending=False, kind="stable")


@contextmanager
def _quietly() -> Iterator[None]:
    """Drop warnings. The caller's rows have had theirs, and all other rows are made up here."""
    with redirected(lambda warning: None):
        yield
