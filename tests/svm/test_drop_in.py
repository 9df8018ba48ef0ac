"""boxkernel.svm against sklearn.svm, and where it differs on purpose."""

import inspect
import warnings

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import boxkernel
from boxkernel import KernelSearchCV, svm
from boxkernel.kernels.products import dense
from tests.data import real_set
from tests.oracles import blobs, peak_of, plain_kernel

KINDS = [getattr(svm, name) for name in svm.__all__]
each_kind = pytest.mark.parametrize("kind", KINDS, ids=svm.__all__)
each_classifier = pytest.mark.parametrize("kind", [svm.SVC, svm.NuSVC], ids=["SVC", "NuSVC"])


def problem(kind, rows=120, classes=4):
    X, y = blobs(rows, classes)
    return X, y + np.sin(X[:, 0]) if is_regressor(kind()) else y


def scores(model, X):
    return model.predict(X) if is_regressor(model) else model.decision_function(X)


def both(kind, X, y, weights=None, **params):
    peer = getattr(sklearn.svm, kind.__name__)
    return [
        k(tol=1e-8, max_iter=10**6, **params).fit(X, y, sample_weight=weights) for k in (kind, peer)
    ]


# A fixed gamma, since "scale" ignores sample_weight, as it does in scikit-learn.
@parametrize_with_checks(
    [svm.NuSVC(gamma=0.3, nu=0.3), *(kind(gamma=0.3) for kind in KINDS if kind is not svm.NuSVC)],
    expected_failed_checks=lambda model: (
        {"check_class_weight_classifiers": "class weights of 1e7 to 1 leave no feasible nu"}
        if isinstance(model, svm.NuSVC)
        else {}
    ),
)
@pytest.mark.slow
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@each_kind
def test_the_parameters_and_their_defaults_are_scikit_learns(kind):
    assert kind().get_params() == getattr(sklearn.svm, kind.__name__)().get_params()
    assert all(f"\n{name} : " in kind.__doc__ for name in inspect.signature(kind).parameters)
    assert sum(base.__module__.startswith("boxkernel") for base in kind.__mro__[1:]) <= 3


@each_kind
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("classes", [2, 4, 10])
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.slow
def test_every_fitted_attribute_has_the_same_kind_and_value(kind, form, kernel, classes):
    X, y = problem(kind, classes=classes)
    X = X + (kind is svm.NuSVC) * 2 * np.c_[np.cos(y), np.sin(y), y / 3]  # nu needs a margin
    X, weights = form(X + 3 * (kind is svm.OneClassSVM)), np.linspace(0.9, 1.1, len(y))
    shape = {"decision_function_shape": "ovo"} if is_classifier(kind()) else {}
    shape |= {"nu": 0.8} if kind is svm.NuSVC else {}
    ours, peer = both(kind, X, y, weights, kernel=kernel, **shape)
    size = max(np.abs(scores(peer, X)).max(), 1)
    assert_allclose(scores(ours, X), scores(peer, X), atol=1e-4 * size)
    for name in (n for n in dir(peer) if n.endswith("_") and not n.startswith("_")):
        found, expected = getattr(ours, name), getattr(peer, name)
        assert type(found) is type(expected), name
        assert getattr(found, "dtype", None) == getattr(expected, "dtype", None), name
        assert np.shape(found) == np.shape(expected), name
        # LIBSVM keeps kernel values in single precision, which moves ill-determined coefficients.
        if name != "n_iter_" and (name != "dual_coef_" or kernel == "rbf"):
            close = {"atol": 1e-3 * size, "rtol": 5e-3, "err_msg": name}
            assert_allclose(dense(found), dense(expected), **close)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("kind", "name", "params"),
    [
        (svm.SVC, "satimage", {"decision_function_shape": "ovo", "class_weight": "balanced"}),
        (svm.SVC, "phoneme", {"gamma": "auto"}),
        (svm.NuSVC, "satimage", {"decision_function_shape": "ovo", "nu": 0.3}),
        (svm.SVR, "concrete", {}),
        (svm.NuSVR, "california_housing", {}),
        (svm.OneClassSVM, "magic", {"nu": 0.1}),
    ],
)
@pytest.mark.slow
def test_scores_match_on_real_sets(kind, name, params, weighted):
    X, y = real_set(name, 1500)
    y = y / y.std() if is_regressor(kind()) else y
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if weighted else None
    ours, peer = both(kind, X, y, weights, **params)
    assert_allclose(scores(ours, X), scores(peer, X), atol=1e-4, rtol=0)
    assert ours.gap_.max() < 1e-6


@each_classifier
@pytest.mark.parametrize("break_ties", [False, True])
def test_votes_and_their_ties_go_the_same_way(kind, break_ties):
    X, y = blobs(150, 6, apart=0.5)
    ours, peer = both(kind, X, y, break_ties=break_ties)
    queries = np.random.default_rng(0).normal(size=(1000, 3))
    assert_array_equal(ours.predict(queries), peer.predict(queries))
    assert_allclose(ours.decision_function(queries), peer.decision_function(queries), atol=1e-4)
    model = kind(tol=1e-8, break_ties=break_ties, probability=True).fit(X, y)
    assert_array_equal(model.predict_proba(queries).argmax(axis=1), peer.predict(queries))


def test_platts_parameters_give_the_probabilities_of_two_classes():
    X, y = blobs(200, apart=1)
    model = svm.SVC(probability=True, class_weight={0: 3}).fit(X, y)
    first = 1 / (1 + np.exp(-model.probA_ * model.decision_function(X) + model.probB_))
    assert_allclose(model.predict_proba(X)[:, 0], first)


@each_kind
def test_precomputed_and_callable_kernels_give_the_built_in_model(kind):
    X, y = problem(kind)

    def rbf(a, b):
        return plain_kernel("gaussian", a, b, 1.0)

    expected = scores(kind(gamma=0.5).fit(X, y), X[:9])
    assert_allclose(scores(kind(kernel=rbf).fit(X, y), X[:9]), expected, atol=1e-6)
    model = kind(kernel="precomputed").fit(rbf(X, X), y)
    assert_allclose(scores(model, rbf(X[:9], X)), expected, atol=1e-6)


@pytest.mark.parametrize("kind", [svm.NuSVR, svm.OneClassSVM])
def test_the_gap_bounds_the_distance_to_the_optimum(kind):
    X, y = problem(kind, 900)

    def dual(model):
        b, rows = model.dual_coef_[0], model.support_vectors_
        squared = b @ plain_kernel("gaussian", rows, rows, 1.0) @ b / 2
        return (y[model.support_] @ b if kind is svm.NuSVR else 0) - squared

    rough, best = kind(gamma=0.5, tol=0.05).fit(X, y), both(kind, X, y, gamma=0.5)[1]
    assert dual(rough) < dual(best)
    assert abs(1 - dual(rough) / dual(best)) <= rough.gap_[0] <= 0.05


@each_kind
def test_a_search_agrees_with_grid_search(kind):
    X, y = problem(kind)
    options = {"cv": 3}
    grid = {"gamma": ["scale", 0.1], "C": [0.3, 3]} if hasattr(kind(), "C") else {"nu": [0.2, 0.4]}
    if kind is svm.OneClassSVM:
        y, options["scoring"] = None, lambda model, X: model.score_samples(X).mean()
    ours, peer = (s(kind(), grid, **options).fit(X, y) for s in (KernelSearchCV, GridSearchCV))
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, peer)), atol=1e-5)


@pytest.mark.filterwarnings("ignore:The best point")
@pytest.mark.slow
def test_the_default_grid_runs_over_c_and_gamma():
    X, y = problem(svm.SVC)
    search = KernelSearchCV(svm.SVC(), cv=3).fit(1000 * X, y)
    assert sorted(search.best_params_) == ["C", "gamma"]
    assert search.best_score_ >= GridSearchCV(svm.SVC(), {}, cv=3).fit(X, y).best_score_


def test_class_weight_takes_effect_in_the_nu_machine():
    X, y = blobs(200, apart=0.5)
    heavy = svm.NuSVC(nu=0.45, class_weight={1: 3}).fit(X, y)
    assert_allclose(scores(heavy, X), scores(svm.NuSVC(nu=0.45).fit(X, y, 1 + 2 * y), X))
    assert heavy.predict(X).sum() > svm.NuSVC(nu=0.45).fit(X, y).predict(X).sum()


@each_kind
def test_zero_weights_keep_the_callers_row_numbers(kind):
    X, y = problem(kind)
    model = kind().fit(X, y, np.arange(len(y)) % 5 > 0)
    assert (model.support_ % 5 > 0).all()
    assert_array_equal(model.support_vectors_, X[model.support_])


@each_classifier
def test_a_class_of_zero_weight_stays_and_is_never_predicted(kind):
    X, y = problem(kind)
    model = kind(probability=True).fit(X, y, y != 0)
    assert (model.n_support_[0], model.dual_coef_.shape[0]) == (0, 3)
    assert 0 not in model.predict(np.vstack([X, 100 * X]))
    assert model.predict_proba(X)[:, 0].max() == 0


@each_kind
def test_a_shift_of_the_features_changes_nothing(kind):
    X, y = problem(kind)
    X = np.round(X * 1024) / 1024
    far = kind().fit(sparse.csr_matrix(X + 1e8), y)
    assert_allclose(scores(far, X + 1e8), scores(kind().fit(X, y), X), atol=1e-4)


@each_kind
@pytest.mark.parametrize("kernel", ["poly", "linear"])
def test_a_fit_on_which_libsvm_hangs_ends(kind, kernel):
    X, y = problem(kind, 60, 2)
    X, y = (np.array([[1, 99999], [2, 99999]]), y[:2]) if kernel == "poly" else (X * 1e4, y)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        # Rounding decides which fits stop short, so that warning is allowed and not demanded.
        warnings.filterwarnings("always", ".* rounding errors prevent", ConvergenceWarning)
        if (kind, kernel) == (svm.NuSVC, "linear"):
            warnings.filterwarnings("ignore", "The classes overlap by more than nu")
        model = kind(kernel=kernel, gamma=1).fit(X, y)
    assert np.isfinite(scores(model, X)).all()
    gap = model.gap_.max()
    assert gap <= 0.01 or any(f"relative gap of {gap:.3g} left" in str(w.message) for w in caught)


def test_a_tube_that_no_function_fits_is_refused():
    with pytest.raises(ValueError, match="passes within epsilon"):
        svm.SVR(C=np.inf, kernel="linear").fit([[0], [1], [2]], [0, 5, 0])


@pytest.mark.slow
def test_cache_size_bounds_the_memory():
    X, y = blobs(6000, apart=0.5)
    svm.SVC().fit(X[:700], y[:700])
    assert peak_of(lambda: svm.SVC(C=30, cache_size=20).fit(X, y)) < 30e6


@pytest.mark.parametrize(
    "kind", [boxkernel.SupportVectorClassifier, boxkernel.SupportVectorRegressor, svm.SVC]
)
def test_linear_weights_select_features(kind):
    X = np.random.default_rng(0).normal(size=(200, 6))
    y = np.digitize(X[:, 1] - X[:, 4], [-0.7, 0.7])
    for selector in (
        RFE(kind(kernel="linear"), n_features_to_select=2),
        SelectFromModel(kind(kernel="linear")),
    ):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [1, 4]
    model = kind(kernel="linear").fit(X, y > 0)
    assert_allclose(X @ model.coef_[0] + model.intercept_, scores(model, X), atol=1e-9)
    assert not hasattr(kind().fit(X, y), "coef_")
