"""The Codings of `model.coding` as graphs: from the machines' scores to classes and chances."""

import numpy as np

from boxkernel.export.graph import Tensor, where
from boxkernel.model.coding import Classes, FirstAmongEquals, LogOdds, OneAgainstOne


def class_scores(coding: Classes, scores: Tensor) -> Tensor:
    """A column for each class, whose first maximum is the prediction."""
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
    if several and isinstance(coding, LogOdds):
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
    own, rivals = (part.reshape(classes, -1) for part in np.nonzero(~np.eye(classes, dtype=bool)))
    return rivals, (machines + machines.T)[own, rivals], np.sign(own - rivals)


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
