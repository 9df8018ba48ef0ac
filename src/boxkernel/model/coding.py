"""Codings: which machines a target calls for, and how their scores are read back.

A machine is one two-class problem or one regression. Scores are always rows by machines.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, softmax

from boxkernel.runtime.arrays import Floats, Indices, Mask
from boxkernel.runtime.compiler import compiled


class Task(NamedTuple):
    """Machines that are fitted on the same rows: all of them, if `rows` is None."""

    rows: Indices | None
    #: Machines by those rows.
    targets: Floats
    #: The labels that a pair's machine tells apart.
    labels: tuple[object, ...] = ()


class Contest(NamedTuple):
    """The one number that explains a row's answer: ``scores @ direction + constant``.

    Of two classes, that is the event's lead over the other. Of more, it is the predicted class's
    lead over the nearest `rival`.
    """

    prediction: Any
    rival: Any
    direction: Floats
    constant: float = 0.0


class Coding(ABC):
    """Most codings fit every machine on all the rows."""

    #: Whether targets are -1 and +1, so that a machine with only one of them is a constant.
    signs: ClassVar[bool] = False

    @property
    @abstractmethod
    def machines(self) -> int:
        """How many there are."""

    @property
    def per_row(self) -> int:
        """How many machines a row takes part in."""
        return self.machines

    @abstractmethod
    def targets(self, y: NDArray) -> Floats:
        """What each machine is to score on some rows: machines by rows."""

    @abstractmethod
    def predict(self, scores: Floats) -> NDArray:
        """The answer for each row."""

    @abstractmethod
    def contest(self, scores: Floats, target: int) -> Contest:
        """What to explain of one row's scores. `target` picks one of several targets."""

    def tasks(self, y: NDArray) -> Iterator[Task]:
        """The problems to solve, in the order of the machines."""
        yield Task(None, self.targets(y))


@dataclass(frozen=True)
class NoTarget(Coding):
    """One machine that describes the rows themselves. It is positive inside their region."""

    @property
    def machines(self) -> int:
        return 1

    def targets(self, y: NDArray) -> Floats:
        return np.zeros((1, len(y)))

    def predict(self, scores: Floats) -> NDArray[np.intp]:
        """1 for a row inside the region, and -1 for an outlier."""
        return np.where(scores[:, 0] > 0, 1, -1).astype(np.intp)

    def contest(self, scores: Floats, target: int) -> Contest:
        (side,) = self.predict(scores[None])
        return Contest(side, -side, np.array([-1.0]))  # an outlier is the event


@dataclass(frozen=True)
class Regression(Coding):
    """A machine for each of `count` targets. Predictions have `ndim` dimensions, as y had."""

    count: int
    ndim: int

    @property
    def machines(self) -> int:
        return self.count

    def targets(self, y: NDArray) -> Floats:
        return np.atleast_2d(y.T).copy()

    def predict(self, scores: Floats) -> Floats:
        """The scores, in the shape of y."""
        return scores[:, 0] if self.ndim == 1 else scores

    def contest(self, scores: Floats, target: int) -> Contest:
        return Contest(scores[target], None, np.eye(self.count)[target])


@dataclass(frozen=True)
class Transformed(Regression):
    """A transformer answers with `count` columns."""

    ndim: int = 2


@dataclass(frozen=True)
class Classes(Coding):
    """y holds places in `labels`. Two classes need one machine, positive for the second.

    Probabilities are softmax(logits / temperature + offsets).
    """

    labels: NDArray
    #: The weight of each class. One of no weight is never predicted.
    counts: Floats
    #: None if the scores have not been calibrated, so that there are no probabilities.
    temperature: float | None = None
    #: These take any class weights back out of the probabilities.
    offsets: Floats | None = None
    #: If it is set, the event is predicted from this probability up.
    threshold: float | None = None
    #: The place of the class that was named as the event, if one was.
    named_event: int | None = None
    #: Whether the threshold is on the event's score, and not on its probability.
    threshold_on_score: bool = False
    signs = True

    @property
    def event(self) -> int:
        """Of two classes, the place of the one that a threshold and the reasons are about."""
        return usual_event(self.counts) if self.named_event is None else self.named_event

    @property
    def event_sign(self) -> float:
        """The factor that turns the one score of two classes into the event's score."""
        return 2.0 * self.event - 1

    @property
    def present(self) -> Mask:
        """The classes that may be predicted."""
        return self.counts > 0

    def targets(self, y: NDArray) -> Floats:
        classes = np.arange(len(self.labels) == 2, len(self.labels))
        return np.where(y == classes[:, None], 1.0, -1.0)

    def class_scores(self, scores: Floats) -> Floats:
        """A column for each class."""
        if len(self.labels) == 2:
            return scores * np.array([-0.5, 0.5])
        scores = self.combine(scores)
        if self.present.all():
            return scores
        return np.where(self.present, scores, 2 * np.minimum(scores.min(1, keepdims=True), 0) - 1)

    def combine(self, scores: Floats) -> Floats:
        """A column for each of more than two classes, before absent classes are ruled out."""
        return scores

    def decision(self, scores: Floats) -> Floats:
        """As `class_scores`, but for two classes their one score."""
        return scores[:, 0] if len(self.labels) == 2 else self.class_scores(scores)

    def predict(self, scores: Floats) -> NDArray:
        """The label with the highest score, unless there is a threshold."""
        return self.labels[self.winners(scores)]

    def winners(self, scores: Floats) -> Indices:
        """The place of each row's prediction among the labels."""
        if self.threshold is None:
            return self.class_scores(scores).argmax(axis=1)
        if self.threshold_on_score:
            return at_threshold(self.event_sign * self.decision(scores), self.threshold, self.event)
        return at_threshold(self.probabilities(scores)[:, self.event], self.threshold, self.event)

    def contest(self, scores: Floats, target: int) -> Contest:
        (winner,) = self.winners(scores[None])
        if len(scores) == 1:
            rival, direction = 1 - winner, np.array([self.event_sign])
        else:
            rival, direction = self.nearest_rival(scores, winner)
        return Contest(self.labels[winner], self.labels[rival], direction)

    def nearest_rival(self, scores: Floats, winner: int) -> tuple[int, Floats]:
        """For one row: the class that came nearest, and the direction from it to the winner."""
        others = np.delete(np.arange(len(scores)), winner)
        rival = others[np.where(self.present, scores, -np.inf)[others].argmax()]
        return rival, np.eye(len(scores))[winner] - np.eye(len(scores))[rival]

    def logits(self, scores: Floats) -> Floats:
        """What the temperature divides. They are in the order of the classes' scores."""
        return self.class_scores(scores)

    def probabilities(self, scores: Floats) -> Floats:
        """Rows that sum to 1. Without offsets, the likeliest class is that of `predict`."""
        logits, temperature = self.logits(scores), self.temperature or 1.0
        if self.offsets is not None:
            logits = logits + temperature * self.offsets
        return probabilities(logits, temperature, self.present)


def rare_class(sizes: NDArray) -> int | None:
    """The place of the smallest class, if it has under half of an even share."""
    present = np.flatnonzero(sizes)
    least = present[sizes[present].argmin()]
    return int(least) if sizes[least] < 0.5 * sizes.sum() / len(present) else None


def usual_event(sizes: NDArray) -> int:
    """Of two classes, the place of the one to be caught: the rare one, or else the second."""
    rare = rare_class(sizes)
    return 1 if rare is None else rare


def at_threshold(values: Floats, threshold: float, event: int) -> Indices:
    """Each row's place among two classes: the event's, if its value reaches the threshold."""
    return np.where(values >= threshold, event, 1 - event).astype(np.intp)


def probabilities(logits: Floats, temperature: float, present: Mask) -> Floats:
    """Rows that sum to 1, and whose first maximum is that of the logits."""
    logits = np.where(present, logits, -np.inf)
    # NumPy is slow to sum short rows, unless the columns lie together in memory.
    found = np.ascontiguousarray(softmax(np.divide(logits, temperature, order="F"), axis=1))
    # Logits that differ only in their last digits can round to equal probabilities.
    tied = np.flatnonzero(found.argmax(axis=1) != logits.argmax(axis=1))
    found[tied, logits[tied].argmax(axis=1)] = np.nextafter(found[tied].max(axis=1), 1.0)
    return found


class OneAgainstAll(Classes):
    """A machine for each class."""

    @property
    def machines(self) -> int:
        return 1 if len(self.labels) == 2 else len(self.labels)


class LogOdds(OneAgainstAll):
    """Each machine scores the log odds of its class, so probabilities need no calibration."""

    def logits(self, scores: Floats) -> Floats:
        scores = self.class_scores(scores)
        if len(self.labels) == 2:
            return scores
        logs = log_expit(scores)
        # Large scores all have a probability of 1, so the winner has to be marked.
        logs[np.arange(len(logs)), scores.argmax(1)] = np.nextafter(logs.max(1), np.inf)
        return logs


@dataclass(frozen=True, kw_only=True)
class Logits(Classes):
    """A calibrated logit for each class, even where there are only two."""

    #: The logs of the class weights. They move the predictions, and not the probabilities.
    shifts: Floats

    @property
    def machines(self) -> int:
        return len(self.labels)

    def class_scores(self, scores: Floats) -> Floats:
        return scores + self.shifts

    def decision(self, scores: Floats) -> Floats:
        shifted = self.class_scores(scores)
        return shifted[:, 1] - shifted[:, 0] if len(self.labels) == 2 else shifted

    def logits(self, scores: Floats) -> Floats:
        return scores

    def contest(self, scores: Floats, target: int) -> Contest:
        (winner,) = self.winners(scores[None])
        rival, direction = self.nearest_rival(scores + self.shifts, winner)
        if len(self.labels) == 2:
            direction = self.event_sign * np.array([-1.0, 1.0])
        return Contest(
            self.labels[winner], self.labels[rival], direction, float(self.shifts @ direction)
        )


@dataclass(frozen=True)
class OneAgainstOne(Classes):
    """A machine for each pair (0, 1), (0, 2), ..., (1, 2), ..., positive for its second class."""

    #: Whether `decision` gives each pair's score, with LIBSVM's sign.
    by_pairs: bool = False

    @property
    def machines(self) -> int:
        return math.comb(len(self.labels), 2)

    @property
    def per_row(self) -> int:
        return len(self.labels) - 1

    def tasks(self, y: NDArray) -> Iterator[Task]:
        members = [np.flatnonzero(y == code) for code in range(len(self.labels))]
        for (one, first), (other, second) in combinations(
            zip(self.labels, members, strict=True), 2
        ):
            targets = np.repeat([[-1.0, 1.0]], [len(first), len(second)], axis=1)
            yield Task(np.concatenate([first, second]), targets, (one, other))

    def decision(self, scores: Floats) -> Floats:
        return -scores if self.by_pairs and len(self.labels) > 2 else super().decision(scores)

    def nearest_rival(self, scores: Floats, winner: int) -> tuple[int, Floats]:
        first, second = np.triu_indices(len(self.labels), 1)
        signs, rivals = (second == winner) * 1.0 - (first == winner), first + second - winner
        pair = np.where(
            (signs != 0) & self.present[rivals % len(self.labels)], signs * scores, np.inf
        ).argmin()
        return rivals[pair], signs * (np.arange(len(scores)) == pair)

    def tally(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """For each row and class: its votes, its summed scores, and its worst result."""
        votes, sums, worst = _tally(np.ascontiguousarray(scores), self.present)
        return votes, sums, worst

    def combine(self, scores: Floats) -> Floats:
        """Each class's votes. As in SVC, its scores break ties with a fraction of a vote."""
        votes, sums, _ = self.tally(scores)
        return votes + sums / (3 * (np.abs(sums) + 1))

    def logits(self, scores: Floats) -> Floats:
        """Each class's worst result against another, since votes say nothing of how near it was."""
        ranking, present = self.class_scores(scores), self.present
        if len(present) == 2 or present.sum() < 2:
            return ranking
        # Where votes and results disagree on the order, the votes decide, as they do in predict.
        values = -np.sort(-self.tally(scores)[2][:, present], axis=1)
        values[:, 0] = np.maximum(values[:, 0], np.nextafter(values[:, 1], np.inf))
        order = np.argsort(-ranking, axis=1, kind="stable")[:, : values.shape[1]]
        logits = np.repeat(values[:, -1:] - 1, len(present), axis=1)
        np.put_along_axis(logits, order, values, axis=1)
        return logits


class FirstAmongEquals(OneAgainstOne):
    """LIBSVM's vote: a score of 0 is for a pair's second class, and the first class wins a tie."""

    def class_scores(self, scores: Floats) -> Floats:
        return super().class_scores(np.where(scores == 0, 1e-300, scores))

    def combine(self, scores: Floats) -> Floats:
        return self.tally(scores)[0]

    def decision(self, scores: Floats) -> Floats:
        return self.with_ties_broken().decision(scores)

    def with_ties_broken(self) -> OneAgainstOne:
        """The Coding whose scores also show what the votes ignore."""
        return OneAgainstOne(**vars(self))


@compiled
def _tally(scores: Floats, present: Mask) -> Floats:
    out = np.zeros((3, len(scores), len(present)))
    for i in range(len(scores)):
        votes, sums, worst, machine = out[0, i], out[1, i], out[2, i], 0
        for first in range(len(present)):
            worst[first] = np.inf
        for first in range(len(present)):
            for second in range(first + 1, len(present)):
                score = scores[i, machine]
                machine += 1
                votes[first] += score <= 0
                votes[second] += score > 0
                sums[first] -= score
                sums[second] += score
                if present[first] and present[second]:
                    worst[first] = min(worst[first], -score)
                    worst[second] = min(worst[second], score)
    return out
