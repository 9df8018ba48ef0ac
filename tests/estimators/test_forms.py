"""The same data gives the same scores in every form, and extreme forms give no silent error."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone, is_classifier
from sklearn.metrics.pairwise import cosine_distances, laplacian_kernel

from boxkernel import (
    AdaptiveRidgeRegressor,
    BatchMetric,
    BoxKernelClassifier,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    KernelSearchCV,
    SupportVectorClassifier,
    SupportVectorRegressor,
)
from boxkernel.gram.streamed import StreamedGram
from boxkernel.kernels import RADIAL
from boxkernel.kernels.products import WIDE
from tests.machines import each_machine, problem, scores
from tests.oracles import blobs, kernel_of, plain_kernel


def padded(X, width=WIDE + 1):
    return sparse.hstack([X, sparse.csr_array((len(X), width - X.shape[1]))], format="csr")


def with_dates(X):
    return np.column_stack([X, 20240101 + (np.sin(37 * X[:, 0]) > 0)])


def tight(machine, **parameters):
    """Solved so closely that two routes to the optimum agree."""
    model = machine(**parameters)
    return model.set_params(tol=min(model.tol, 1e-8))


STORAGES = {
    "sparse": sparse.csr_array,
    "by columns": sparse.csc_matrix,
    "frame": pd.DataFrame,
    "list": np.ndarray.tolist,
    "Fortran": np.asfortranarray,
}
#: These leave a radial kernel as it is, under sigma="scale".
MOVES = {
    "padded": lambda X: padded(X, 40),
    "padded widely": padded,
    "shifted": lambda X: X + 1e6,
    "shifted and padded widely": lambda X: padded(X + 1e6),
    "small": lambda X: X * 1e-120,
    "large": lambda X: X * 1e120,
    "columns reversed": lambda X: X[:, ::-1],
}


@each_machine(automatic=False)
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_the_same_data_gives_the_same_scores_in_every_form(machine, seed, monkeypatch):
    random, model = np.random.default_rng(seed), tight(machine)
    X, y = problem(machine, random.integers(30, 70), 2 + seed, seed=seed)
    X, new = np.round(with_dates(X) * 2**16) / 2**16, with_dates(blobs(9, seed=7)[0].round())
    weights, forms = random.integers(0, 4, len(y)), STORAGES
    if hasattr(model, "kernel"):
        model, forms = model.set_params(kernel=str(random.choice(RADIAL[::3]))), STORAGES | MOVES
    expected = scores(clone(model).fit(X, y, weights), new)

    def check(name, form=np.asarray, rows=slice(None), weights=weights):
        found = scores(clone(model).fit(form(X[rows]), y[rows], weights), form(new))
        assert_allclose(found, expected, atol=2e-5, err_msg=name)

    for name, form in forms.items():
        check(name, form)
    order = random.permutation(len(y))
    check("shuffled", rows=order, weights=weights[order])
    check("repeated", rows=np.arange(len(y)).repeat(weights), weights=None)
    monkeypatch.setattr(StreamedGram, "for_reuse", lambda gram: gram)
    check("streamed")


@each_machine("rank")
@pytest.mark.slow
def test_empty_columns_change_nothing_at_low_rank(machine):
    X, y = problem(machine, 200)
    X, model = with_dates(X), machine(rank=30)
    expected = scores(model.fit(X, y), X)
    assert_allclose(scores(model.fit(padded(X), y), padded(X)), expected, atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, padded, lambda X: padded(X, 40)])
@pytest.mark.parametrize("kernel", RADIAL)
def test_clusters_far_apart_keep_their_digits(kernel, form):
    X, y = blobs(60)
    X[::3, 0] += 20240101  # too few rows for the median to follow
    model = KernelRidgeRegressor(kernel=kernel, sigma=1.0, spectrum="clip")
    plain = KernelRidgeRegressor(kernel="precomputed", spectrum="clip")
    K = plain_kernel(kernel, X, X)
    assert_allclose(model.fit(form(X), y).predict(form(X)), plain.fit(K, y).predict(K), atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, padded, lambda X: padded(X, 40)])
def test_the_exponential_kernel_parts_rows_that_nearly_coincide(form):
    first, _ = blobs(30)
    X, y = np.vstack([first, first + 1e-7]), np.arange(60) // 30
    model = SupportVectorClassifier(kernel="exponential", C=1e7).fit(form(X), y)
    K = kernel_of(model, X, X)
    plain = SupportVectorClassifier(kernel="precomputed", C=1e7).fit(K, y)
    assert_allclose(model.decision_function(form(X)), plain.decision_function(K), atol=5e-3)
    assert model.score(form(X), y) == 1


def test_the_pairs_that_a_search_keeps_are_as_exact():
    first, _ = blobs(20, features=300)
    X, y = np.vstack([first, first + 1e-8]), np.arange(40) // 20
    model, everyone = KernelRidgeClassifier(kernel="exponential", alpha=1e-12), np.arange(40)
    search = KernelSearchCV(model, {"sigma": [10.0, 20.0]}, cv=[(everyone, everyone)]).fit(X, y)
    assert_array_equal(search.cv_results_["mean_test_score"], 1)


@each_machine("kernel")
@pytest.mark.parametrize("factor", [1e-155, 1e-200])
def test_features_whose_squares_underflow_are_refused(machine, factor):
    X, y = problem(machine)
    cases = [({}, X), ({}, padded(X)), ({"sigma": factor}, X), ({"metric": "cosine"}, X)]
    cases += [({"metric": "precomputed"}, cdist(X, X)), ({"kernel": "precomputed"}, X @ X.T)]
    cases += [({"rank": 9}, X)] * hasattr(machine(), "rank")
    for parameters, rows in cases:
        with pytest.raises(ValueError, match="underflows"):
            machine(**parameters).fit(rows * factor, y)
    with pytest.raises(ValueError, match="underflows"):
        machine(metric="seuclidean").fit(X * [1, factor, 1], y)
    with pytest.raises(ValueError, match="underflows"):
        machine(metric=BatchMetric(lambda a, b: factor * cdist(a, b))).fit(X, y)


def test_the_adaptive_ridge_refuses_them_too():
    X, y = problem(AdaptiveRidgeRegressor)
    with pytest.raises(ValueError, match="underflows"):
        AdaptiveRidgeRegressor().fit(X * 1e-155, y)


def test_tiny_targets_scale_the_answer_of_a_streamed_ridge():
    X, y = problem(KernelRidgeRegressor, 600)
    model = KernelRidgeRegressor(memory_limit="2MB")
    expected = model.fit(X, y).predict(X)
    assert model.n_iter_[0] > 1
    assert_allclose(model.fit(X, y * 1e-200).predict(X) * 1e200, expected, atol=1e-5)


CODES = blobs()[1]
LABELS = {
    "category of integers": pd.Series(CODES * 5, dtype="category"),
    "category of booleans": pd.Categorical(CODES > 0),
    "category of text": pd.Series(np.array(["no", "yes"])[CODES], dtype="category"),
    "cut": pd.cut(CODES, 2, labels=[3, 7]),
    "sparse": pd.Series(CODES, dtype="Sparse[int]"),
    "nullable": pd.Series(CODES, dtype="Int64"),
    "Arrow in pandas": pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(CODES).dictionary_encode())
    ),
    "Arrow": pa.array(CODES).dictionary_encode(),
    "Arrow text in chunks": pa.chunked_array([pa.array(CODES.astype(str)).dictionary_encode()]),
    "tuple": tuple(CODES.tolist()),
}


@each_machine()
@pytest.mark.slow
def test_any_container_of_labels_gives_the_same_model(machine):
    X, model = blobs()[0], machine()
    for name, y in LABELS.items():
        plain = np.array(y.to_pylist() if hasattr(y, "to_pylist") else list(y))
        if is_classifier(model) or plain.dtype.kind != "U":
            expected = clone(model).fit(X, plain).predict(X)
            assert_array_equal(model.fit(X, y).predict(X), expected, err_msg=name)
            assert plain.dtype.kind == "U" or model.predict(X).dtype == expected.dtype, name
            assert model.score(X, y) == model.score(X, plain), name


@pytest.mark.parametrize("name", LABELS)
def test_a_search_takes_any_container_of_labels(name):
    search = KernelSearchCV(KernelRidgeClassifier(), {"alpha": [1.0, 0.1]}, cv=2)
    expected = clone(search).fit(blobs()[0], CODES).best_score_
    assert search.fit(blobs()[0], LABELS[name]).best_score_ == expected


def test_the_intervals_of_a_cut_become_text():
    X, y = blobs()[0], pd.cut(CODES, [-1, 0, 1])
    model = BoxKernelClassifier().fit(X, y)
    assert model.classes_.tolist() == ["(-1, 0]", "(0, 1]"]
    assert model.score(X, y) == BoxKernelClassifier().fit(X, CODES).score(X, CODES)


@pytest.mark.parametrize("y", [pd.Categorical([0, 1, None] * 20), pa.array([0, 1, None] * 20)])
def test_a_missing_category_is_refused(y):
    with pytest.raises(ValueError, match=r"NaN|missing"):
        BoxKernelClassifier().fit(blobs()[0], y)


@each_machine("metric")
def test_an_empty_row_is_at_a_cosine_distance_of_one(machine):
    X, y = problem(machine, features=6)
    X[17], new = 0.0, np.vstack([np.zeros(6), X[:3]])
    given = {"sigma": 0.5} | ({"spectrum": "clip"} if hasattr(machine(), "spectrum") else {})
    model = tight(machine, metric="cosine", **given).fit(sparse.csr_array(X), y)
    distances = cosine_distances(X, X.copy())
    plain = tight(machine, metric="precomputed", **given).fit(distances, y)
    assert_allclose(scores(model, new), scores(plain, cosine_distances(new, X)), atol=1e-4)


@pytest.mark.parametrize(
    ("metric", "blank", "apart", "together"),
    [
        ("correlation", 0.1, 1, 1),
        ("jensenshannon", 0, np.sqrt(np.log(2)), np.sqrt(np.log(2))),
        ("braycurtis", 0, 1, 0),
        ("dice", 0, 1, 0),
        ("sokalsneath", 0, 1, 0),
    ],
)
def test_other_metrics_that_divide_by_zero_on_a_blank_row(metric, blank, apart, together):
    X = np.vstack([np.full((2, 3), blank), np.eye(3), 1 - np.eye(3)])
    model = BoxKernelClassifier(kernel="exponential", sigma=1.0, metric=metric)
    found = -np.log(model.fit(X, np.arange(8) % 2).kernel_(X[:1], X[1:]))[0]
    assert_allclose(found, [together, *[apart] * 6], atol=1e-12)


def cityblock(a, b):
    return float(np.abs(a - b).sum())


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
@pytest.mark.slow
def test_a_callable_metric_works_under_any_back_end(backend):
    X, y = blobs(30)
    expected = BoxKernelClassifier(metric="cityblock").fit(X, y).decision_function(X)
    with parallel_config(backend=backend, n_jobs=2):
        model = BoxKernelClassifier(metric=cityblock).fit(X, y)
        search = KernelSearchCV(model, {"margin": [0.5]}, cv=2).fit(X, y)
    assert_allclose(model.decision_function(X), expected, atol=1e-6)
    assert_allclose(search.decision_function(X), expected, atol=1e-6)


@each_machine("sigma")
def test_gamma_is_refused_with_its_equivalent(machine):
    with pytest.raises(TypeError, match=r"'gamma'.*sigma.*1 / sqrt\(2 \* gamma\)"):
        machine(gamma=0.1)
    with pytest.raises(ValueError, match=r"'gamma'.*sigma"):
        machine().set_params(gamma=0.1)


def test_other_foreign_names_are_refused_with_their_equivalent():
    with pytest.raises(TypeError, match="Use margin"):
        BoxKernelClassifier(C=1)
    with pytest.raises(TypeError, match="Use memory_limit"):
        SupportVectorRegressor(cache_size=200)
    with pytest.raises(TypeError, match="unexpected keyword argument 'gamma'"):
        AdaptiveRidgeRegressor(gamma=1)


def test_the_advice_for_the_laplacian_kernel_gives_that_kernel():
    X, y = blobs()
    advice = 'kernel="exponential" with metric="cityblock", where sigma is 1 / gamma'
    with pytest.raises(ValueError, match=advice):
        BoxKernelClassifier(kernel="laplacian").fit(X, y)
    model = BoxKernelClassifier(kernel="exponential", metric="cityblock", sigma=1 / 0.3).fit(X, y)
    assert_allclose(model.kernel_(X, X), laplacian_kernel(X, gamma=0.3))


@pytest.mark.parametrize("f", [np.dot, lambda a, b: np.exp(-np.sum((a - b) ** 2))])
def test_a_kernel_of_two_single_rows_is_refused_with_the_way_to_wrap_it(f):
    X, y = blobs()
    with pytest.raises(ValueError, match=r"two single rows.*\[\[f\(a, b\) for b in B\] for a in A"):
        BoxKernelClassifier(kernel=f).fit(X, y)
    model = BoxKernelClassifier(kernel=lambda A, B: [[f(a, b) for b in B] for a in A])
    assert model.fit(X, y).gap_ <= 1e-6
