import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from boxkernel import (
    AutoBoxClassifier,
    AutoKernelClassifier,
    BoxKernelClassifier,
    KernelRidgeClassifier,
    KernelSearchCV,
    SupportVectorClassifier,
    load,
    save,
)
from boxkernel.fitting.calibration import fit_temperature
from boxkernel.model.coding import probabilities
from tests.data import real_set
from tests.machines import each_machine
from tests.oracles import blobs, peak_of


def test_the_temperature_that_drew_the_labels_is_found():
    random = np.random.default_rng(0)
    scores = random.normal(size=(20_000, 3))
    codes = random.multinomial(1, softmax(scores / 0.4, axis=1)).argmax(axis=1)
    found = fit_temperature(scores, codes, np.ones(len(codes)), np.ones(3, dtype=bool))
    assert found == pytest.approx(0.4, rel=0.03)


def test_scores_that_differ_in_the_last_digit_keep_their_order():
    scores = np.array([[1e-20, 2e-20, 0.0]])
    assert probabilities(scores, 1.0, np.ones(3, dtype=bool)).argmax() == 1


def test_a_model_that_only_memorises_is_not_confident():
    X, _ = blobs(300)
    y = np.random.default_rng(1).integers(2, size=300)
    model = SupportVectorClassifier(C=1000, sigma=0.2, probability=True).fit(X, y)
    assert model.score(X, y) > 0.98
    assert model.predict_proba(X).max(axis=1).mean() < 0.6


def test_probabilities_are_absent_unless_asked_for():
    assert not hasattr(BoxKernelClassifier(), "predict_proba")
    model = BoxKernelClassifier(probability=True).fit(*blobs())
    X = blobs(seed=1)[0]
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    again = BoxKernelClassifier(probability=True).fit(*blobs())
    assert_array_equal(again.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("machine", [BoxKernelClassifier, SupportVectorClassifier])
@pytest.mark.slow
def test_held_out_log_loss_is_level_with_a_calibrated_svc(machine):
    ratios = []
    for name in ("banana", "phoneme", "spambase", "satimage", "magic"):
        X, y = real_set(name, 3000)
        ours, peer = (
            log_loss(y[1000:], model.fit(X[:1000], y[:1000]).predict_proba(X[1000:]))
            for model in (machine(probability=True), CalibratedClassifierCV(SVC(), ensemble=False))
        )
        ratios.append(ours / peer)
    assert np.mean(ratios) <= 1.05


def test_an_svm_of_three_classes_is_unsure_only_near_a_boundary():
    X, y = make_blobs(900, centers=[[0, 0], [2, 0], [12, 0]], random_state=0)
    model = SupportVectorClassifier(probability=True).fit(X, y)
    near, far = model.predict_proba([[1, 0], [-2, 0]])
    assert_allclose(near[:2], 0.5, atol=0.12)
    assert far[0] > 0.97


@pytest.mark.slow
def test_calibration_keeps_to_the_memory_limit():
    X = np.random.default_rng(0).normal(size=(1000, 300))
    model = SupportVectorClassifier(probability=True).fit(X[:400], X[:400, 0] > 0)
    assert peak_of(lambda: model.set_params(memory_limit=13e6).fit(X, X[:, 0] > 0)) <= 13e6


def rare_events(rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    return X, (random.random(rows) < expit(X[:, 0] - 2.85)).astype(int)


@each_machine("class_weight")
@pytest.mark.slow
def test_class_weights_move_predictions_and_not_probabilities(machine, tmp_path):
    (X, y), (new, truth) = rare_events(500, 0), rare_events(3000, 1)
    own = machine().get_params()
    for more in [{}] + [{"rank": 40}] * ("rank" in own):
        more |= {"probability": True} if "probability" in own else {}
        model = machine(class_weight="balanced", **more).fit(X, y)
        chances = model.predict_proba(new)[:, 1]
        assert chances.mean() == pytest.approx(y.mean(), abs=0.025)
        assert log_loss(truth, chances) < 1.15 * log_loss(truth, np.full(len(new), y.mean()))
        assert model.predict(new).mean() > 2 * (chances > 0.5).mean()
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(new)[:, 1], chances)


def patients():
    """Each is measured five times, and has a label that nothing foretells."""
    random = np.random.default_rng(0)
    groups = np.arange(40).repeat(5)
    X = random.normal(size=(40, 8))[groups] + random.normal(0, 0.01, (200, 8))
    return X, groups % 2, groups


@pytest.mark.parametrize(
    "model",
    [BoxKernelClassifier(), SupportVectorClassifier(C=100), KernelRidgeClassifier(rank=60)],
    ids=str,
)
def test_given_folds_keep_repeated_measurements_from_inflating_probabilities(model):
    X, y, groups = patients()
    model = clone(model).set_params(probability=True, sigma=1.0)
    folds = list(GroupKFold(4).split(X, y, groups))
    random = clone(model).fit(X, y)
    assert model.fit(X, y, folds=iter(folds)).temperature_ > 3 * random.temperature_
    assert_array_equal(model.predict(X), random.predict(X))
    masks = [[np.isin(np.arange(200), side) for side in fold] for fold in folds]
    assert clone(model).fit(X, y, folds=masks).temperature_ == model.temperature_


def test_a_search_cuts_the_given_folds_down_to_each_of_its_own():
    X, y, groups = patients()
    pipeline = Pipeline(
        [("scale", StandardScaler()), ("box", BoxKernelClassifier(probability=True))]
    )
    inner, (train, test) = GroupKFold(4).split(X, y, groups), np.split(np.arange(200), [150])
    search = KernelSearchCV(pipeline, {}, cv=[(test, train)], scoring="neg_log_loss")
    search.fit(X, y, box__folds=(inner := list(inner)))
    cut = [[side[side >= 150] - 150 for side in fold] for fold in inner]
    alone = clone(pipeline).fit(X[test], y[test], box__folds=cut)
    assert search.best_score_ == pytest.approx(-log_loss(y[train], alone.predict_proba(X[train])))
    assert_allclose(search.predict_proba(X), pipeline.fit(X, y, box__folds=inner).predict_proba(X))


@pytest.mark.parametrize(
    ("folds", "cause"),
    [
        (5, "pairs of"),
        (GroupKFold(), "could not split.*groups"),
        ([0, 1] * 30, "pairs of"),
        ([([0, 1], [60])], "pairs of"),
        ([([0, 1], [-1])], "pairs of"),
        ([([0.5], [1])], "pairs of"),
        ([([0, 1], [1, 2])], "both"),
        ([([0, 1], [])], "no fold"),
    ],
)
@pytest.mark.parametrize(
    "model", [BoxKernelClassifier(probability=True), AutoKernelClassifier(), AutoBoxClassifier()]
)
def test_bad_folds_are_named(model, folds, cause):
    with pytest.raises(ValueError, match=f"folds .*{cause}"):
        model.fit(*blobs(), folds=folds)


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize(
    "model", [BoxKernelClassifier(probability=True), AutoKernelClassifier(), AutoBoxClassifier()]
)
def test_a_splitter_stands_for_its_folds(model):
    (X, y), splitter = blobs(), KFold(3, shuffle=True, random_state=0)
    listed = model.fit(X, y, folds=list(splitter.split(X))).predict_proba(X)
    assert_array_equal(model.fit(X, y, folds=splitter).predict_proba(X), listed)
    assert not np.array_equal(model.fit(X, y).predict_proba(X), listed)
