import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline

import boxkernel
from boxkernel import BoxKernelClassifier, load, save
from boxkernel.persistence.records import RECORDS
from tests.persistence.make_stored_models import LABELS, NEW, STORED, X
from tests.persistence.test_model_file import edit, members_of

LISTED = [name for name, own in RECORDS.items() if own.fields is not None]
SCALERS = [name for name, own in RECORDS.items() if own.home.startswith("sklearn.preprocessing")]


@pytest.mark.parametrize("name", LISTED)
def test_a_record_lists_all_that_its_class_is_made_of(name):
    record = RECORDS[name]
    parameters = inspect.signature(record.kind).parameters.keys()
    assert record.fields.keys() <= parameters
    assert record.is_foreign or parameters <= record.fields.keys()


def test_every_public_estimator_has_a_record():
    for kind in (getattr(boxkernel, name) for name in boxkernel.__all__):
        if isinstance(kind, type) and issubclass(kind, BaseEstimator):
            assert any(record.describes(kind) for record in RECORDS.values()), kind


@pytest.mark.parametrize("name", SCALERS)
def test_a_scaler_keeps_its_output_and_needs_no_particular_release(tmp_path, name):
    path, frame = tmp_path / "model", pd.DataFrame(X, columns=list("abc"))
    model = make_pipeline(getattr(preprocessing, name)(), BoxKernelClassifier())
    save(model.set_output(transform="pandas").fit(frame, LABELS), path)
    new = pd.DataFrame(NEW, columns=list("abc"))
    pd.testing.assert_frame_equal(load(path)[0].transform(new), model[0].transform(new))
    assert name != "MaxAbsScaler" or b"clip" not in members_of(path)["boxkernel.json"]

    edit(path, '"copy": true', '"copy": true, "novelty": false')
    edit(path, '"format": 3', '"format": 1')  # which also held the options that were off
    assert np.array_equal(load(path).decision_function(new), model.decision_function(new))
    edit(path, '"novelty": false', '"novelty": true')
    with pytest.raises(ValueError, match=f"'novelty' of {name}.*Upgrade scikit-learn"):
        load(path)


@pytest.mark.parametrize("part", ["medians", "widths", "of_levels"])
def test_arrays_that_compiled_code_would_read_past_are_refused(part, tmp_path):
    model = boxkernel.load(STORED / "0.3.0" / "orders-blend.model")
    owner = model.novelty_ if part == "of_levels" else model.blend_.features
    object.__setattr__(owner, part, getattr(owner, part)[:0])
    boxkernel.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match=r"damaged model file.*do not agree"):
        boxkernel.load(tmp_path / "model")
