"""ONNX Runtime's answers, set against the model's own."""

import warnings

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from boxkernel import to_onnx

METHODS = {"prediction": "predict", "scores": "decision_function", "probabilities": "predict_proba"}


def session_of(exported):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def answers(exported, X):
    session = session_of(exported)
    if [port.name for port in session.get_inputs()] == ["X"]:
        feed = {"X": np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)}
    else:
        feed = {port.name: column(X[port.name], port.type) for port in session.get_inputs()}
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def column(cells, kind):
    if cells.dtype.kind == "M":
        return (cells - pd.Timestamp(0, tz=cells.dt.tz)).dt.total_seconds().to_numpy()
    if kind == "tensor(double)":
        return cells.to_numpy(float)
    return cells.astype(object).where(cells.notna(), "").map(str).to_numpy(object)


def assert_same(model, X, exported=None):
    """The same outputs, shapes and labels, and numbers within 1e-6."""
    found = answers(exported or to_onnx(model), X)
    assert set(found) == {name for name, method in METHODS.items() if hasattr(model, method)}
    for name, values in found.items():
        with warnings.catch_warnings(action="ignore"):  # of gaps and unseen categories
            expected = getattr(model, METHODS[name])(X)
        assert values.shape == expected.shape
        if expected.dtype.kind == "f":
            assert_allclose(values, expected, rtol=0, atol=1e-6, equal_nan=False)
        else:
            assert_array_equal(values, expected)
            assert (values.dtype == bool) == (expected.dtype == bool)
