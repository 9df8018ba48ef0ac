import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import boxkernel as bk
from boxkernel import svm, to_onnx
from boxkernel.export import graph
from boxkernel.kernels.kernel import NAMES
from tests.data import ROOT, real_set
from tests.export.runtime import answers, assert_same
from tests.machines import each_machine

WINE, CANCER, DIABETES = (
    (scale(X), y)
    for X, y in (load(return_X_y=True) for load in (load_wine, load_breast_cancer, load_diabetes))
)
DIGITS = [part[:600] for part in load_digits(return_X_y=True)]


def assert_exported(model, X, y, **options):
    """On the training rows, which are at no distance from a centre, and on as many others."""
    assert_same(model.fit(X[::2], y[::2], **options), X)


@each_machine()
def test_every_machine_gives_the_same_answers(machine):
    model = machine(**{"probability": True} if hasattr(machine(), "probability") else {})
    for X, y in (WINE, CANCER) if is_classifier(model) else (DIABETES,):
        assert_exported(model, X, y)


@pytest.mark.parametrize("kernel", sorted(set(NAMES) - {"precomputed"}))
def test_every_kernel_gives_the_same_scores(kernel):
    model = bk.SupportVectorClassifier(kernel=kernel, coef0=-0.5, degree=3)
    assert_exported(model, *WINE)
    assert_exported(model, sparse.csr_matrix(DIGITS[0] / 16), DIGITS[1])


@each_machine("rank")
def test_a_low_rank_model_gives_the_same_answers(machine):
    assert_exported(machine(rank=40), *(WINE if is_classifier(machine()) else DIABETES))


@each_machine("class_weight")
@pytest.mark.slow
def test_weighted_and_absent_classes_have_the_same_probabilities(machine):
    X, y = DIGITS[0][DIGITS[1] < 5], DIGITS[1][DIGITS[1] < 5]
    model = machine(class_weight={0: 3.0, 1: 0.0, 4: 0.5})
    model.set_params(**{"probability": True} if hasattr(model, "probability") else {})
    assert_exported(model, X, y, sample_weight=(y[::2] != 3).astype(float))


@pytest.mark.filterwarnings("ignore:.*probability")
@pytest.mark.parametrize(
    "model",
    [
        bk.SupportVectorClassifier(probability=True, C=30.0),
        svm.SVC(probability=True, C=30.0),
        svm.SVC(probability=True, C=30.0, break_ties=True),
        svm.NuSVC(decision_function_shape="ovo"),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_tied_votes_are_settled_alike(model):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(900, 4)), random.integers(9, size=900)
    assert_same(model.fit(X[:300], y[:300]), X)
    if getattr(model, "decision_function_shape", "ovr") == "ovr":
        votes = np.sort(model.decision_function(X).round())
        assert np.sum(votes[:, -1] == votes[:, -2]) > 20


@pytest.mark.parametrize("name", svm.__all__)
def test_the_drop_in_classes_give_the_same_answers(name):
    model = getattr(svm, name)()
    for X, y in (WINE, CANCER) if is_classifier(model) else (DIABETES,):
        assert_same(model.fit(sparse.csr_matrix(X[::2]), y[::2]), X)
        assert_same(model.set_params(kernel="poly").fit(X[::2], y[::2]), X)


@pytest.mark.parametrize("labels", [["no", "sí"], [False, True], [-1.0, 2.0], np.uint8([3, 7])])
def test_labels_keep_their_kind(labels):
    assert_exported(bk.KernelRidgeClassifier(), CANCER[0], np.array(labels)[CANCER[1]])


@pytest.mark.parametrize("targets", [1, 3])
def test_columns_of_targets_keep_their_shape(targets):
    X, y = DIABETES
    assert_exported(bk.KernelRidgeRegressor(), X, y[:, None] * np.arange(1, targets + 1))


@pytest.mark.parametrize("kernel", ["gaussian", "exponential"])
def test_distances_do_not_cancel_far_from_the_origin_or_between_far_clusters(kernel):
    X, y = DIABETES
    model = bk.KernelRidgeRegressor(kernel=kernel, sigma=3.0)
    assert_exported(model, X + 1e7, y)
    for apart in (3e3, 1e6):
        assert_exported(model, X + apart * (y > 140)[:, None], 100 * y)
    nearly = X + 1e-7 * np.random.default_rng(0).normal(size=X.shape)
    assert_same(model.fit(X, 100 * y), nearly)


def test_rows_far_from_every_centre_get_the_same_label():
    X, y = WINE
    assert_same(bk.BoxKernelClassifier(sigma=1.0).fit(X, y), X * np.linspace(1, 15, 178)[:, None])


def test_no_constant_is_rounded_to_32_bits():
    X, y = DIABETES
    machine = bk.KernelRidgeRegressor(kernel="polynomial", coef0=0.7)
    assert_exported(make_pipeline(StandardScaler(), machine), X[:, 2:3] * 7.3, y * 1e3)


@pytest.mark.filterwarnings("ignore")
def test_a_model_without_support_vectors_gives_its_intercept():
    model = bk.SupportVectorRegressor(epsilon=1e3).fit(*DIABETES)
    assert not len(model.support_)
    assert_same(model, DIABETES[0])


def test_any_number_of_rows_goes_through_in_strips_and_a_gap_shows(monkeypatch):
    monkeypatch.setattr(graph, "_STRIP", 7 * 178)
    X, y = WINE
    model = bk.KernelRidgeClassifier().fit(X, y)
    exported = to_onnx(model)
    for rows in (1, 6, 7, 8, 15, 178):
        assert_same(model, X[:rows], exported)
    assert answers(exported, X[:0])["scores"].shape == (0, 3)
    scores = answers(exported, np.vstack([X[0] * np.nan, X[1]]))["scores"]
    assert np.isnan(scores).tolist() == [[True] * 3, [False] * 3]


@pytest.mark.parametrize(
    "step",
    [
        StandardScaler(with_mean=False),
        StandardScaler(with_std=False),
        preprocessing.MinMaxScaler((-1, 2), clip=True),
        preprocessing.MaxAbsScaler(),
        preprocessing.RobustScaler(),
        preprocessing.RobustScaler(with_centering=False),
        *(preprocessing.Normalizer(norm) for norm in ("l1", "l2", "max")),
        bk.MetricLearner(random_state=0),
        bk.MetricLearner(kind="full", random_state=0),
        bk.TableEncoder(drop=[1], scale="range"),
        "passthrough",
    ],
    ids=repr,
)
@pytest.mark.slow
def test_the_steps_of_a_pipeline_are_exported(step):
    X, y = load_wine(return_X_y=True)
    X[1] = 0
    assert_exported(make_pipeline(step, bk.KernelRidgeClassifier()), X, y)
    if step != "passthrough":
        assert_allclose(answers(to_onnx(step), X)["transformed"], step.transform(X), atol=1e-9)


@pytest.mark.filterwarnings("ignore")
def test_a_search_is_its_best_model_wherever_it_stands():
    inner = bk.KernelSearchCV(bk.KernelRidgeClassifier(), {"alpha": [0.1, 1]}, cv=2)
    assert_exported(make_pipeline(StandardScaler(), inner), *WINE)
    pipeline = make_pipeline(StandardScaler(), bk.KernelRidgeRegressor())
    grid = {"kernelridgeregressor__alpha": [0.1, 1]}
    assert_exported(bk.KernelSearchCV(pipeline, grid, cv=2), *DIABETES)


@pytest.mark.slow
def test_many_classes_of_a_public_table():
    X, y = real_set("letter", 1500)
    assert_exported(bk.SupportVectorClassifier(probability=True), X, y)


@pytest.mark.parametrize("name", ["low-rank", "pipeline", "probability", "search", "sparse"])
def test_files_of_the_first_release_are_exported(name):
    model = bk.load(ROOT / f"tests/persistence/stored/0.1.0/{name}.model")
    assert_same(model, np.random.default_rng(0).normal(size=(50, model.n_features_in_)))


class Doubled(bk.KernelRidgeRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (bk.KernelRidgeRegressor(metric="cityblock"), "its metric is 'cityblock'"),
        (bk.KernelRidgeRegressor(metric=lambda a, b: abs(a - b).sum()), "metric is a Python"),
        (bk.KernelRidgeRegressor(kernel=lambda a, b: a @ b.T), "kernel is a Python"),
        (bk.KernelRidgeRegressor(kernel="precomputed"), "takes a precomputed matrix"),
        (make_pipeline(PCA(2), bk.KernelRidgeRegressor()), "step PCA is none of .* skl2onnx"),
        (bk.KernelSearchCV(bk.KernelRidgeRegressor(), {"alpha": [1]}, refit=False), "refit=False"),
        (LogisticRegression(), "ends in a LogisticRegression, which is not one of"),
        (Doubled(), "Doubled does not predict as one of"),
    ],
)
def test_what_cannot_be_exported_says_why(model, reason):
    with pytest.raises(NotFittedError):
        to_onnx(model)
    with pytest.raises(ValueError, match=f"cannot be exported: .*{reason}"):
        to_onnx(model.fit(np.eye(12), np.arange(12) % 2))


def test_a_model_too_large_for_the_format_is_refused_before_it_is_made_dense():
    X = sparse.csr_matrix((np.ones(300), np.arange(300), np.arange(301)), (300, 2 * 10**6))
    with pytest.raises(ValueError, match=r"4\.8 GB .* holds 2 GB"):
        to_onnx(bk.KernelRidgeRegressor(sigma=1.0).fit(X, np.arange(1.0, 301)))
