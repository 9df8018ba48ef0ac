"""The Codings of `model.coding` as graphs: from the machines' scores to the model's answers."""

from dataclasses import dataclass

import numpy as np

from boxkernel.export.graph import Tensor, where
from boxkernel.model.coding import (
    Classes,
    Coding,
    FirstAmongEquals,
    Logits,
    LogOdds,
    NoTarget,
    OneAgainstOne,
    Regression,
    Transformed,
)


@dataclass(frozen=True)
class Answers:
    """Matrices by the name of their output. With `labels`, a prediction is a place among them."""

    tensors: dict[str, Tensor]
    #: The columns of each, or None for an output that is to be a vector.
    widths: dict[str, int | None]
    labels: np.ndarray | None = None


def answers(coding: Coding, scores: Tensor) -> Answers:
    """What `predict`, `decision_function` and `predict_proba` give, or else `transform`."""
    if isinstance(coding, Classes):
        return _of_classes(coding, scores)
    if isinstance(coding, NoTarget):
        tensors = {"prediction": scores > 0, "scores": scores}
        return Answers(tensors, dict.fromkeys(tensors), np.array([-1, 1]))
    assert isinstance(coding, Regression)
    name = "transformed" if isinstance(coding, Transformed) else "prediction"
    return Answers({name: scores}, {name: coding.count if coding.ndim > 1 else None})


def _of_classes(coding: Classes, scores: Tensor) -> Answers:
    ranking, count = class_scores(coding, scores), len(coding.labels)
    decision, width = _decision(coding, scores, ranking)
    tensors = {"prediction": ranking.argmax(), "scores": decision}
    if coding.temperature is not None:
        tensors["probabilities"] = probabilities(coding, scores, ranking)
    if coding.threshold is not None:
        if coding.threshold_on_score:
            values = decision * coding.event_sign
        else:
            values = tensors["probabilities"].columns([coding.event])
        tensors["prediction"] = where(values >= coding.threshold, coding.event, 1 - coding.event)
    widths = {"prediction": None, "scores": width, "probabilities": count}
    return Answers(tensors, widths, coding.labels)


def _decision(coding: Classes, scores: Tensor, ranking: Tensor) -> tuple[Tensor, int | None]:
    """`Classes.decision`, and its width."""
    if len(coding.labels) == 2:
        return ranking.columns([1]) - ranking.columns([0]), None
    if isinstance(coding, OneAgainstOne) and coding.by_pairs:
        return -scores, coding.machines
    if isinstance(coding, FirstAmongEquals):
        ranking = class_scores(coding.with_ties_broken(), scores)
    return ranking, len(coding.labels)


def class_scores(coding: Classes, scores: Tensor) -> Tensor:
    """A column for each class, whose first maximum is the prediction."""
    if isinstance(coding, Logits):
        return scores + coding.shifts
    if isinstance(coding, FirstAmongEquals):
        scores = where(scores.equals(0), 1e-300, scores)
    if len(coding.labels) == 2:
        return scores * [-0.5, 0.5]
    if isinstance(coding, OneAgainstOne):
        scores = _votes(coding, scores)
    if coding.present.all():
        return scores
    lowest = 2 * scores.reduce("Min").at_most(0) - 1
    return where(scores.graph.constant(coding.present), scores, lowest)


def probabilities(coding: Classes, scores: Tensor, ranking: Tensor) -> Tensor:
    """`ranking` holds the `class_scores`."""
    logits, several = ranking, len(coding.labels) > 2
    if isinstance(coding, Logits):
        logits = scores
    elif several and isinstance(coding, LogOdds):
        logits = ranking.at_most(0) - ((-abs(ranking)).then("Exp") + 1).then("Log")
    elif several and isinstance(coding, OneAgainstOne) and coding.present.sum() > 1:
        logits = _worst_results(coding, scores, ranking)
    offsets = 0.0 if coding.offsets is None else coding.offsets
    return softmax(logits / coding.temperature + offsets, coding.present)


def softmax(logits: Tensor, present: np.ndarray) -> Tensor:
    """Over the classes that are present."""
    return (logits + np.where(present, 0, -np.inf)).then("Softmax", axis=1)


def _contests(classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class and each of its rivals: the rival, their machine, and the class's sign."""
    machines = np.zeros((classes, classes), dtype=int)
    machines[np.triu_indices(classes, 1)] = np.arange(classes * (classes - 1) // 2)
    each, rivals = (part.reshape(classes, -1) for part in np.nonzero(~np.eye(classes, dtype=bool)))
    return rivals, (machines + machines.T)[each, rivals], np.sign(each - rivals)


def _votes(coding: OneAgainstOne, scores: Tensor) -> Tensor:
    _, machines, signs = _contests(len(coding.labels))

    def signed_sums(values: Tensor) -> Tensor:
        return (values.columns(machines) * signs).reduce("Sum", keep=False)

    votes = signed_sums((scores > 0).cast()) + np.sum(signs < 0, axis=1)
    if isinstance(coding, FirstAmongEquals):
        return votes
    sums = signed_sums(scores)
    return votes + sums / (3 * (abs(sums) + 1))


def _worst_results(coding: OneAgainstOne, scores: Tensor, ranking: Tensor) -> Tensor:
    """Each class's worst result against another, dealt out again in the order of the votes."""
    (rivals, machines, signs), present = _contests(len(coding.labels)), coding.present
    results = scores.columns(machines) * signs + np.where(present[rivals], 0, np.inf)
    worst = results.reduce("Min", keep=False).columns(np.flatnonzero(present))
    values, _ = scores.graph.several(2, "TopK", worst, [present.sum()])
    _, order = scores.graph.several(2, "TopK", ranking, [present.sum()])
    return ranking.then("ScatterElements", order, values, axis=1)
