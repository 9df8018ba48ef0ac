"""Fitted models as ONNX graphs of standard operators, in doubles."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Any) -> "onnx.ModelProto":
    """A fitted model as an ONNX graph that gives the same answers, with no need of Python.

    Parameters
    ----------
    model : a machine, an automatic estimator, a search, a Pipeline or a command-line model
        Its kernel must be built in and its metric Euclidean. A ValueError names anything else.

    Returns
    -------
    onnx.ModelProto
        A model that was fitted on an array has one input `X` of doubles. One that encodes a table
        has a vector for each column that it uses, under that column's name: doubles with NaN for
        a missing cell, or strings with "" for one. A date is given as seconds from 1970.
        The outputs are `prediction`, and `scores` and
        `probabilities` if the model has `decision_function` and `predict_proba`.
    """
    if find_spec("onnx") is None:
        raise ImportError('Export needs the package onnx: pip install "boxkernel[onnx]".')
    from boxkernel.export.model import exported

    return exported(model)
