"""A model from the command line, as Python sees it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import dump_svmlight_file, load_iris, load_svmlight_file
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import boxkernel
from boxkernel.cli import main
from tests.forms import plants

TRAIN, NEW = plants(80), plants(30, seed=1)


@pytest.fixture
def fitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def fit(data, options=""):
        if isinstance(data, pd.DataFrame):
            data.to_csv("train.csv", index=False)
            data = "train.csv"
        assert main(f"fit {data} {options} -o m".split()) == 0
        return boxkernel.load("m")

    return fit


def test_a_clone_refits_to_what_the_command_line_gives(fitted):
    other = plants(60, seed=2).replace({"soil": {"clay": "peat"}})
    options = "--target kind --drop seeds --model svm -C 3 --scale range"
    model, expected = fitted(TRAIN, options), fitted(other, options)
    before, copy = model.decision_function(NEW), clone(model)
    with pytest.raises(NotFittedError):
        copy.predict(NEW)
    copy.fit(other, other.kind)  # with the target and the dropped column still in it
    assert_allclose(copy.decision_function(other), expected.decision_function(other))
    assert_array_equal(model.decision_function(NEW), before)
    boxkernel.save(copy, "again")
    assert_array_equal(boxkernel.load("again").predict(other), expected.predict(other))


def test_scikit_learns_tools_take_it(fitted):
    model, X = fitted(TRAIN, "--target kind --model box"), TRAIN.drop(columns="kind")
    same = make_pipeline(boxkernel.TableEncoder(), boxkernel.BoxKernelClassifier())
    ours, theirs = (cross_val_score(m, X, TRAIN.kind, scoring="roc_auc") for m in (model, same))
    assert is_classifier(model) and not hasattr(model, "predict_proba")
    assert_allclose(ours, theirs)
    drops = permutation_importance(model, NEW, NEW.kind, random_state=0).importances_mean
    assert NEW.columns[drops.argmax()] == "height" and drops[-1] == 0


def test_it_predicts_from_dicts_and_warns_of_guesses(fitted):
    model, rows = fitted(TRAIN, "--target kind"), NEW.to_dict("records")
    assert_array_equal(model.predict(rows), model.predict(NEW))
    assert_array_equal(model.predict(rows[0]), model.predict(NEW[:1]))
    with pytest.warns(boxkernel.TableWarning, match="did not see: 1 in 'soil'"):
        model.predict(rows[0] | {"soil": "C"})
    with pytest.warns(boxkernel.TableWarning, match="1 missing cell: 1 in 'height'"):
        model.predict(rows[0] | {"height": None})


def test_a_threshold_is_never_applied_to_scores_that_are_not_probabilities(fitted):
    model = fitted(TRAIN, "--target kind --model svm").set_params(threshold=0.3)
    with pytest.raises(ValueError, match="needs a machine that was fitted with probability=True"):
        model.predict(NEW)


@pytest.mark.parametrize("from_zero", [False, True])
def test_another_index_base_is_refused(fitted, capsys, from_zero):
    X, y = load_iris(return_X_y=True)
    dump_svmlight_file(X, y, "same", zero_based=from_zero)
    dump_svmlight_file(X, y, "other", zero_based=not from_zero)
    model = fitted("same")
    for name in ("same", "other"):
        status, printed = main(["predict", "m", name, "--quiet"]), capsys.readouterr()
        assert (status == 2) == ("index base" in printed.err) == (name == "other")
        assert bool(printed.out) == (name == "same")
        assert model.score(*load_svmlight_file(name)) > 0.95


def test_the_matrix_of_libsvms_precomputed_form(fitted):
    X, y = load_iris(return_X_y=True)
    K = np.exp(-((X[:, None] - X) ** 2).sum(2))
    dump_svmlight_file(np.c_[np.arange(150) + 1, K], y, "pairs", zero_based=True)
    assert Path("pairs").read_text().startswith("0 0:1 1:1 ")
    model = fitted("pairs", "--kernel precomputed --model svm")
    expected = boxkernel.SupportVectorClassifier(kernel="precomputed").fit(K, y).predict(K)
    read = load_svmlight_file("pairs")[0]
    for rows in (read, read.toarray(), read[:, 1:], K):
        assert_array_equal(model.predict(rows), expected)
    assert_array_equal(clone(model).fit(K, y).predict(K), expected)
