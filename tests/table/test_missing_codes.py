"""Numbers such as -9999 that stand for a missing value."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import boxkernel
from boxkernel import TableEncoder, TableWarning
from boxkernel.table.missing_codes import missing_codes

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
SHARES = np.random.default_rng(0).random(200)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (SHARES, [-9999]),
        (SHARES, [-9999, -999, 9999]),
        (SHARES, [999.9]),
        (SHARES, [-1e30]),
        (SHARES - 0.5, [-99.9]),
        (SHARES * 1e5, [-999]),
        (np.arange(100), [999]),
        (np.arange(30) % 2, [99]),
    ],
)
def test_a_repeated_value_far_from_the_rest_is_a_code(values, codes):
    assert missing_codes(np.r_[values, np.repeat(codes, 5), np.nan]) == tuple(codes)


@pytest.mark.parametrize(
    ("values", "common"),
    [
        (SHARES + 5000, [0] * 50),
        (SHARES * 9000, [9999] * 50),
        (SHARES * 41_000, [99_999] * 50),
        (SHARES * 500, [999] * 50),
        (SHARES, [-9999]),
        ([0] * 9, [999] * 9),
        ([0, 1, 2] * 9, [1000] * 9),
        (SHARES, [-1] * 9),
    ],
)
def test_a_true_value_or_a_cap_is_no_code(values, common):
    assert missing_codes(np.r_[values, common].astype(float)) == ()


def coded(code):
    X = np.random.default_rng(1).random((100, 2))
    X[::12, 0] = code
    return X


@pytest.mark.parametrize(
    "form", [np.array, sparse.csr_matrix, pd.DataFrame, lambda X: pd.DataFrame(X).astype(str)]
)
def test_a_code_is_a_missing_cell_in_training_and_in_any_later_row(form):
    with pytest.warns(TableWarning) as caught:
        encoder = TableEncoder().fit(form(coded(-9999)))
    assert "Read -9999 as missing in 'x0'" in str(caught[0].message)
    oracle = TableEncoder().fit(form(coded(np.nan)))
    for rows in (slice(1), slice(None)):
        found = encoder.transform(form(coded(-9999)[rows]))
        expected = oracle.transform(form(coded(np.nan)[rows]))
        assert_allclose(sparse.csr_matrix(found).toarray(), sparse.csr_matrix(expected).toarray())


def test_keep_reads_the_numbers_as_they_are():
    assert TableEncoder(keep=[0], scale="none").fit_transform(coded(-9999))[0, 0] == -9999


@pytest.mark.parametrize("names", [None, ["a", "b"]])
def test_a_code_holds_in_a_saved_model_and_in_onnx(tmp_path, names):
    runtime = pytest.importorskip("onnxruntime")
    X = pd.DataFrame(coded(999.9), columns=names)
    boxkernel.save(TableEncoder().fit(X if names else X.to_numpy()), tmp_path / "m")
    encoder = boxkernel.load(tmp_path / "m")
    expected = TableEncoder().fit_transform(coded(np.nan))
    assert_allclose(encoder.transform(X.astype(np.float32)), expected, atol=1e-5)
    session = runtime.InferenceSession(boxkernel.to_onnx(encoder).SerializeToString())
    feed = {name: X[name].to_numpy() for name in names} if names else {"X": X.to_numpy()}
    assert_allclose(session.run(None, feed)[0], expected)


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize(
    "name", ["AutoKernelRegressor", "KernelRidgeRegressor", "AdaptiveRidgeRegressor"]
)
def test_a_code_in_the_target_is_named(name):
    y = np.where(np.arange(200) % 10, SHARES, -9999)
    with pytest.warns(TableWarning, match="The target is -9999 in 20 rows"):
        getattr(boxkernel, name)().fit(SHARES[:, None], y)
