import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from boxkernel import BoxKernelClassifier, SupportVectorClassifier
from boxkernel.fitting.probability import fit_temperature
from boxkernel.model.coding import probabilities
from tests.data import real_set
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


def test_calibration_keeps_to_the_memory_limit():
    X = np.random.default_rng(0).normal(size=(1000, 300))
    model = SupportVectorClassifier(probability=True).fit(X[:400], X[:400, 0] > 0)
    assert peak_of(lambda: model.set_params(memory_limit=13e6).fit(X, X[:, 0] > 0)) <= 13e6
