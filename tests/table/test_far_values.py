"""A number that recurs far from the others may stand for a missing value, or be real."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.pipeline import make_pipeline

import boxkernel
from boxkernel import TableEncoder, TableWarning
from boxkernel.diagnosis.far_values import far_values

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
def test_a_repeated_value_far_from_the_rest_is_found(values, codes):
    assert far_values(np.r_[values, np.repeat(codes, 5), np.nan])[0] == codes


@pytest.mark.parametrize(
    ("values", "common"),
    [
        (SHARES + 5000, [0] * 50),
        (SHARES * 9000, [9999] * 50),
        (SHARES * 41_000, [99_999] * 50),
        (SHARES * 500, [999] * 50),
        (SHARES, [-9999]),
        ([0] * 9, [999] * 9),
        (SHARES, [-1] * 9),
    ],
)
def test_a_zero_a_cap_or_a_lone_value_is_not_far(values, common):
    assert far_values(np.r_[values, common].astype(float)) == ([], ())


def coded(code):
    X = np.random.default_rng(1).random((100, 2))
    X[::12, 0] = code
    return X


@pytest.mark.parametrize(
    "form", [np.array, sparse.csr_matrix, pd.DataFrame, lambda X: pd.DataFrame(X).astype(str)]
)
def test_a_far_value_keeps_its_value_and_leaves_the_others_their_scale(form):
    X = coded(-9999)
    encoder, is_far = TableEncoder(scale="none").fit(form(X)), X[:, 0] == -9999
    found = sparse.csr_matrix(encoder.transform(form(X))).toarray()
    found = dict(zip(encoder.get_feature_names_out(), found.T, strict=True))
    assert_allclose(found["x0"], X[:, 0])
    assert_allclose(found["x0_usual"], np.where(is_far, X[~is_far, 0].min(), X[:, 0]))
    assert_allclose(found["x0_-9999"], is_far)


def ridge():
    return make_pipeline(TableEncoder(), boxkernel.KernelRidgeRegressor(fit_intercept=True))


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "least"), [(boxkernel.AutoKernelRegressor, 0.99), (ridge, 0.9)])
@pytest.mark.parametrize("truth", ["real nines", "a code for missing"])
def test_a_model_learns_what_a_far_value_means(kind, least, truth):
    random = np.random.default_rng(0)
    months = random.integers(1, 13, 900)
    if truth == "real nines":
        price = random.choice([5, 9, 19, 99, 999], 900)
        y = price * months
    else:
        price = np.where(random.random(900) < 0.15, -9999, random.random(900))
        y = np.where(price < 0, 0, np.sin(6 * price)) + months / 12
    X = pd.DataFrame({"price": price, "months": months})
    assert kind().fit(X[:600], y[:600]).score(X[600:], y[600:]) > least


def test_keep_reads_the_numbers_as_they_are():
    assert (
        TableEncoder(keep=[0], scale="none").fit_transform(coded(-9999))[0].tolist()
        == coded(-9999)[0].tolist()
    )


@pytest.mark.parametrize("names", [None, ["a", "b"]])
def test_a_far_value_holds_in_a_saved_model_and_in_onnx(tmp_path, names):
    runtime = pytest.importorskip("onnxruntime")
    X = pd.DataFrame(coded(999.9), columns=names)
    boxkernel.save(TableEncoder().fit(X if names else X.to_numpy()), tmp_path / "m")
    encoder = boxkernel.load(tmp_path / "m")
    expected = TableEncoder().fit_transform(coded(999.9))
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
