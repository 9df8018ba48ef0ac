"""An automatic model's answers by each way in which it is served."""

import numpy as np
import onnxruntime
from numpy.testing import assert_allclose

import boxkernel


def answers_everywhere(model, rows, folder):
    """The prediction, or the second class's probability: from the model, its file and its ONNX."""
    boxkernel.save(model, folder / "served.model")
    is_classifier = hasattr(model, "predict_proba")
    found = [
        own.predict_proba(rows)[:, 1] if is_classifier else own.predict(rows)
        for own in (model, boxkernel.load(folder / "served.model"))
    ]
    session = onnxruntime.InferenceSession(boxkernel.to_onnx(model).SerializeToString())
    inputs = {port.name: _fed(rows[port.name]) for port in session.get_inputs()}
    (exported,) = session.run(["probabilities" if is_classifier else "prediction"], inputs)
    found.append(exported[:, 1] if is_classifier else exported)
    assert_allclose(found[1], found[0], rtol=1e-12)
    assert_allclose(found[2], found[0], rtol=1e-5, atol=1e-6)
    return found


def _fed(column):
    if column.dtype.kind == "M":
        return column.to_numpy("datetime64[s]").astype(np.int64).astype(float)
    return column.to_numpy(float if column.dtype.kind in "iuf" else object)
