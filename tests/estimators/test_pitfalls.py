"""Data on which kernel libraries are known to fail, put to every estimator that it applies to."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

from boxkernel import KernelRidgeRegressor
from tests.machines import AUTOMATIC, each_machine, problem, scores
from tests.oracles import plain_kernel


def assert_sound(model, X):
    """Finite. It is optimal too, since a ConvergenceWarning fails any test."""
    assert np.isfinite(scores(model, X)).all()
    assert type(model) in AUTOMATIC or np.isfinite(model.gap_).all()


def gaussian(A, B):
    return plain_kernel("gaussian", A, B, 2.0)


@each_machine("kernel")
@pytest.mark.parametrize("kernel", ["polynomial", "linear"])
def test_unscaled_features_end_in_a_model_and_any_warning_advises_scaling(machine, kernel):
    X, y = problem(machine, classes=2)
    X, y = (np.array([[1, 99999], [2, 99999]]), y[:2]) if kernel == "polynomial" else (X * 1e4, y)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = machine(kernel=kernel).fit(X, y)
    assert np.isfinite(scores(model, X)).all()
    assert RuntimeWarning not in [warning.category for warning in caught]
    advice = [str(warning.message) for warning in caught if warning.category is ConvergenceWarning]
    assert all("gap" in text and "Scale the features" in text for text in advice)
    assert advice or model.gap_.max() <= 10 * max(model.tol, 1e-7)


DEGENERATE = {
    "equal rows, equal labels": lambda X, y: (np.vstack([X, X]), np.r_[y, y]),
    "equal rows, opposite labels": lambda X, y: (np.vstack([X, X]), np.r_[y, 1 - y]),
    "nearly equal rows, equal labels": lambda X, y: (np.vstack([X, X + 1e-10]), np.r_[y, y]),
    "nearly equal rows, opposite labels": lambda X, y: (np.vstack([X, X + 1e-10]), np.r_[y, 1 - y]),
    "constant columns": lambda X, y: (np.c_[X, np.zeros(len(X)), np.full(len(X), 7.0)], y),
    "all rows equal": lambda X, y: (np.ones_like(X), y),
}


@each_machine()
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_rows_give_a_sound_model(machine, case):
    X, y = DEGENERATE[case](*problem(machine, classes=2))
    assert_sound(machine().fit(X, y), X)


@each_machine("sigma")
@pytest.mark.parametrize("sigma", [1e-200, 1e-9, 1e9, 1e200])
def test_extreme_widths_give_a_sound_model(machine, sigma):
    X, y = problem(machine)
    assert_sound(machine(sigma=sigma).fit(X, y), X)


@each_machine("kernel")
def test_a_shift_of_the_features_changes_nothing(machine):
    X, y = problem(machine)
    X = np.round(X * 1024) / 1024  # so that the shift itself loses no digit
    tight = {"tol": min(machine().tol, 1e-8)}
    near, far = machine(**tight).fit(X, y), machine(**tight).fit(X + 1e8, y)
    assert_allclose(scores(far, X + 1e8), scores(near, X), atol=1e-4)


@each_machine(automatic=False)
def test_whole_weights_are_repeated_rows_in_any_order(machine):
    X, y = problem(machine)
    random = np.random.default_rng(0)
    weights = random.integers(0, 4, len(y))
    copies = random.permutation(np.repeat(np.arange(len(y)), weights))
    weighted, repeated = machine().fit(X, y, weights), machine().fit(X[copies], y[copies])
    assert_allclose(scores(weighted, X), scores(repeated, X), atol=1e-9)


@each_machine("kernel")
@pytest.mark.parametrize("precomputed", [False, True])
def test_rows_of_zero_weight_are_absent_but_keep_their_numbers(machine, precomputed):
    X, y = problem(machine)
    kept = np.arange(len(y)) % 4 > 0
    settings, whole, queries, part = {}, X, X, X[kept]
    if precomputed:
        settings, whole = {"kernel": "precomputed"}, gaussian(X, X)
        queries, part = whole[:, kept], whole[np.ix_(kept, kept)]
    zeroed, dropped = (
        machine(**settings).fit(whole, y, kept),
        machine(**settings).fit(part, y[kept]),
    )
    assert_allclose(scores(zeroed, whole), scores(dropped, queries), atol=1e-9)
    assert_array_equal(zeroed.support_, np.flatnonzero(kept)[dropped.support_])


@each_machine(classifiers=True)
@pytest.mark.parametrize(("classes", "absent"), [(2, 0), (2, 1), (3, 0), (4, 2)])
def test_a_class_of_zero_weight_stays_and_is_never_predicted(machine, classes, absent):
    X, y = problem(machine, classes=classes)
    model, queries = machine().fit(X, y, y != absent), np.vstack([X, 100 * X])
    assert_array_equal(model.classes_, range(classes))
    assert absent not in model.predict(queries)
    assert model.decision_function(X).shape == ((60,) if classes == 2 else (60, classes))


@each_machine("class_weight", automatic=False)
def test_class_weights_take_effect_as_sample_weights_do(machine):
    X, y = problem(machine, 120, 2, apart=0.5)
    heavy, plain = machine(class_weight={1: 4}).fit(X, y), machine().fit(X, y)
    assert heavy.predict(X).sum() > plain.predict(X).sum()
    assert_allclose(scores(heavy, X), scores(machine().fit(X, y, 1 + 3 * y), X), atol=1e-9)
    rare = (y == 0) | (np.arange(120) < 60)
    balanced = machine(class_weight="balanced").fit(X[rare], y[rare])
    spelt_out = machine(class_weight={0: 0.75, 1: 1.5}).fit(X[rare], y[rare])
    assert_allclose(scores(balanced, X), scores(spelt_out, X), atol=1e-9)


@each_machine(classifiers=True)
@pytest.mark.parametrize(
    ("rows", "classes", "sigma"),
    [(2, 2, 1), (3, 3, 1), (4, 3, 1), (6, 2, 1), (12, 4, 1), (60, 3, 1e7), (60, 5, 1)],
)
@pytest.mark.slow
def test_probabilities_are_sane_and_agree_with_predictions(machine, rows, classes, sigma):
    X, y = problem(machine, rows, classes)
    switch = {"probability": True} if "probability" in machine().get_params() else {}
    width = {} if machine in AUTOMATIC else {"sigma": sigma}
    model = machine(**width, **switch).fit(X, y)
    queries = np.vstack([X, 3 * np.random.default_rng(0).normal(size=(200, 3)), 1e3 * X])
    chances = model.predict_proba(queries)
    assert np.all(chances >= 0)
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(chances.argmax(axis=1), model.predict(queries))
    assert_array_equal(model.predict(queries), machine(**width).fit(X, y).predict(queries))


@each_machine(classifiers=True)
def test_predict_is_the_argmax_with_many_classes(machine):
    X, y = problem(machine, 150, 6, apart=0.5)
    model, queries = machine().fit(X, y), np.random.default_rng(0).normal(size=(3000, 3))
    assert_array_equal(model.predict(queries), model.decision_function(queries).argmax(axis=1))


@each_machine("kernel")
def test_distances_passed_as_a_kernel_draw_a_warning(machine):
    X, y = problem(machine)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        machine(kernel="precomputed").fit(cdist(X, X), y)
    assert any('metric="precomputed"' in str(warning.message) for warning in caught)


@each_machine("kernel")
def test_a_precomputed_matrix_is_sliced_on_both_axes_and_its_shape_is_checked(machine):
    X, y = problem(machine)
    K, model = gaussian(X, X), machine(kernel="precomputed")
    expected = cross_val_score(machine(kernel=gaussian), X, y, cv=3)
    assert_allclose(cross_val_score(model, K, y, cv=3), expected, atol=0.02)
    with pytest.raises(ValueError, match=r"shape \(60, 60\)"):
        model.fit(K[:, :50], y)
    with pytest.raises(ValueError, match=r"shape \(5, 60\)"):
        model.fit(K, y).predict(K[:5, :50])


@each_machine("kernel")
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_a_faulty_kernel_is_blamed(machine, value):
    with pytest.raises(ValueError, match="kernel") as refusal:
        machine(kernel=lambda A, B: np.full((len(A), len(B)), value)).fit(*problem(machine))
    assert "Input X" not in str(refusal.value)


@each_machine("kernel")
def test_prediction_evaluates_a_kernel_on_the_support_vectors_only(machine):
    pairs = []

    def counted(A, B):
        pairs.append(len(A) * len(B))
        return gaussian(A, B)

    X, y = problem(machine)
    model = machine(kernel=counted).fit(X, y)
    pairs.clear()
    model.predict(X[:7])
    assert sum(pairs) == 7 * len(model.support_)


def long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def read_only_map(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@each_machine()
@pytest.mark.filterwarnings("ignore:X.*feature names")
@pytest.mark.parametrize("features", [3, 40])
@pytest.mark.slow
def test_every_container_gives_one_answer_and_is_left_untouched(machine, features, tmp_path):
    X, y = problem(machine, features=features)
    X = np.maximum(X - features / 30, 0).astype(np.float32).astype(float)  # 40 are mostly zeros
    plain = machine().fit(X.copy(), y)
    for given in [
        X.astype(np.float32),
        np.asfortranarray(X),
        read_only_map(X, tmp_path),
        pd.DataFrame(X).add_prefix("x"),
        X.tolist(),
        long_indices(X),
        sparse.csc_matrix(X),
    ]:
        assert_allclose(scores(machine().fit(given, y), X), scores(plain, X), atol=1e-7)
        assert_allclose(scores(plain, given), scores(plain, X), atol=1e-7)
        assert_array_equal(given.toarray() if sparse.issparse(given) else given, X)


@each_machine("kernel")
def test_a_fit_that_cannot_fit_in_memory_is_refused_before_it_starts(machine):
    X, y = problem(machine, 50_000, 5000 if is_classifier(machine()) else 2)
    with pytest.raises(ValueError, match=r"needs .* of memory") as refusal:
        machine(memory_limit="1GB" if is_classifier(machine()) else "5MB").fit(X, y)
    assert isinstance(refusal.value, MemoryError)


@each_machine("C", "warm_start", classifiers=True)
def test_more_rows_than_32_bit_sizes_allow(machine):
    X, y = problem(machine, 47_000, 2, apart=20)
    assert machine().fit(X, y).score(X, y) > 0.999


@each_machine("fit_intercept", "kernel")
def test_an_intercept_is_not_penalised(machine):
    X, y = problem(KernelRidgeRegressor)
    far = np.full((1, 3), 1e3)
    if is_classifier(machine()):
        model = machine(fit_intercept=True, alpha=1e6).fit(X, np.arange(60) < 45)
        assert model.decision_function(far) == pytest.approx(0.5, abs=1e-3)
    else:
        model = machine(fit_intercept=True).fit(X, 1000 + y)
        assert model.predict(far) == pytest.approx(1001, abs=2)


@each_machine("kernel")
@pytest.mark.parametrize("features", [40, 5000])
def test_one_sparse_row_scores_as_it_does_among_others(machine, features):
    X = sparse.random(60, features, density=3 / features, format="csr", random_state=0)
    model = machine().fit(X, problem(machine)[1])
    for row in (X[:1], X[:1] * 0):
        before = row.copy()
        assert_allclose(scores(model, row)[0], scores(model, sparse.vstack([row, X]))[0], atol=1e-9)
        assert (row != before).nnz == 0
        assert row.indices.dtype == before.indices.dtype
