"""The last step of a model as a graph: from prepared rows to its answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from boxkernel.auto.estimators import AutoKernelMachine
from boxkernel.estimators.access import classes_of, weights_of
from boxkernel.estimators.adaptive_ridge import AdaptiveRidgeRegressor
from boxkernel.estimators.base import Machine
from boxkernel.export.blend import blend_scores
from boxkernel.export.coding import class_scores, probabilities, softmax
from boxkernel.export.graph import Tensor
from boxkernel.export.kernels import check_kernel, expansion
from boxkernel.model.coding import FirstAmongEquals, OneAgainstOne


@dataclass(frozen=True)
class Answers:
    """Matrices by the name of their output. With `labels`, a prediction is a place among them."""

    tensors: dict[str, Tensor]
    #: The columns of each, or None for an output that is to be a vector.
    widths: dict[str, int | None]
    labels: np.ndarray | None = None


def answers(machine: Any, X: Tensor) -> Answers:
    """What the machine's `predict`, `decision_function` and `predict_proba` give."""
    methods = (getattr(type(machine), name, answers) for name in ("predict", "decision_function"))
    is_ours = all(method.__module__.startswith("boxkernel.") for method in methods)
    if is_ours and isinstance(machine, AdaptiveRidgeRegressor):
        return _values(X @ machine.coef_[:, None] + machine.intercept_)
    if is_ours and isinstance(machine, AutoKernelMachine):
        return _automatic(machine, blend_scores(machine.blend_, X))
    if not is_ours or not isinstance(machine, Machine):
        raise ValueError(
            f"This model cannot be exported: {type(machine).__name__} does not predict as one of "
            "boxkernel's machines. skl2onnx converts scikit-learn's own."
        )
    check_kernel(machine.kernel_)
    scores = expansion(X, machine.kernel_, machine.support_vectors_, *weights_of(machine))
    if is_classifier(machine):
        return _classes(machine, scores)
    if hasattr(machine, "offset_"):  # a region, with 1 inside it
        tensors = {"prediction": scores > 0, "scores": scores}
        return Answers(tensors, dict.fromkeys(tensors), np.array([-1, 1]))
    several = getattr(machine, "target_ndim_", 1) > 1
    return _values(scores, len(machine.intercept_) if several else None)


def _values(predictions: Tensor, targets: int | None = None) -> Answers:
    return Answers({"prediction": predictions}, {"prediction": targets})


def _automatic(machine: Any, scores: Tensor) -> Answers:
    if not is_classifier(machine):
        return _values(scores)
    logits, count = scores + machine.class_shift_, len(machine.classes_)
    tensors = {
        "prediction": logits.argmax(),
        "scores": logits.columns([1]) - logits.columns([0]) if count == 2 else logits,
        "probabilities": softmax(scores, machine.class_count_ > 0),
    }
    return Answers(tensors, _widths(count), machine.classes_)


def _widths(classes: int) -> dict[str, int | None]:
    return {
        "prediction": None,
        "scores": None if classes == 2 else classes,
        "probabilities": classes,
    }


def _classes(machine: Any, scores: Tensor) -> Answers:
    coding = classes_of(machine)
    ranking, count = class_scores(coding, scores), len(coding.labels)
    tensors = {"prediction": ranking.argmax(), "scores": ranking}
    widths = _widths(count)
    if count == 2:
        tensors["scores"] = scores
    elif getattr(machine, "decision_function_shape", None) == "ovo":
        tensors["scores"], widths["scores"] = -scores, coding.machines
    elif isinstance(coding, FirstAmongEquals):  # whose scores show what its votes ignore
        tensors["scores"] = class_scores(OneAgainstOne(coding.labels, coding.counts), scores)
    if hasattr(machine, "predict_proba"):
        tensors["probabilities"] = probabilities(coding, scores, ranking)
    return Answers(tensors, widths, coding.labels)
