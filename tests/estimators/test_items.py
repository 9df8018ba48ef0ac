"""X as strings, series, graphs and records, against the matrix that the user would compute."""

import pickle
import runpy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from dtaidistance import dtw
from numpy.testing import assert_allclose
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from boxkernel import (
    BatchMetric,
    BoxKernelClassifier,
    KernelRidgeRegressor,
    KernelSearchCV,
    load,
    save,
)
from tests.data import ROOT

RANDOM = np.random.default_rng(0)
Y = np.arange(30) % 2
SIZES = RANDOM.integers(4, 10, 30)
WORDS = ["".join(RANDOM.choice(list("abcé" if k % 2 else "cdef"), n)) for k, n in enumerate(SIZES)]
SERIES = [RANDOM.normal(k % 2, size=n) for k, n in enumerate(SIZES)]
GRAPHS = [{v: {int(RANDOM.integers(4))} for v in range(n)} for n in SIZES]
WARP = partial(dtw.distance_fast, use_pruning=False)
RECORDS = pd.DataFrame({"word": WORDS, "size": SIZES})


def edges_apart(a, b):
    first, second = ({(v, w) for v in graph for w in graph[v]} for graph in (a, b))
    return len(first ^ second)


def records_apart(a, b):
    return Levenshtein.distance(a[0], b[0]) + abs(a[1] - b[1])


def frobenius(a, b):
    return np.linalg.norm(a - b)


def edits(a, b):
    return process.cdist(a, b, scorer=Levenshtein.distance)


def shuffled_index(items):
    return pd.Series(items, index=range(100, 70, -1))


CASES = {
    "strings": (Levenshtein.distance, WORDS, list),
    "a tuple of strings": (Levenshtein.distance, WORDS, tuple),
    "an array of strings": (Levenshtein.distance, WORDS, np.array),
    "a Series of strings": (Levenshtein.distance, WORDS, shuffled_index),
    "bytes": (Levenshtein.distance, [word.encode() for word in WORDS], list),
    "tuples of tokens": (Levenshtein.distance, [tuple(word) for word in WORDS], list),
    "tuples of one length": (Levenshtein.distance, [tuple(word[:4]) for word in WORDS], list),
    "strings in batches": (BatchMetric(edits), WORDS, list),
    "ragged series": (WARP, SERIES, list),
    "a Series of series": (WARP, SERIES, shuffled_index),
    "graphs": (edges_apart, GRAPHS, list),
    "images": (frobenius, list(RANDOM.normal(size=(30, 2, 3))), np.array),
    "records": (records_apart, RECORDS.values.tolist(), pd.DataFrame),
}


@pytest.mark.parametrize(("metric", "items", "form"), CASES.values(), ids=CASES)
def test_items_give_the_model_of_their_matrix(metric, items, form):
    matrix = np.array([[metric(a, b) for b in items] for a in items])
    model = BoxKernelClassifier(metric=metric, tol=1e-10)
    oracle = BoxKernelClassifier(metric="precomputed", tol=1e-10)
    held_out = [
        cross_val_predict(machine, X, Y, cv=3, method="decision_function")
        for machine, X in [(model, form(items)), (oracle, matrix)]
    ]
    assert_allclose(*held_out, atol=1e-4)
    restored = pickle.loads(pickle.dumps(model.fit(form(items), Y)))
    expected = oracle.fit(matrix, Y).decision_function(matrix)
    assert_allclose(restored.decision_function(form(items)), expected, atol=1e-4)
    assert_allclose(model.decision_function(items[:1]), expected[:1], atol=1e-4)


@pytest.mark.parametrize(("metric", "items", "form"), CASES.values(), ids=CASES)
@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.slow
def test_a_search_takes_items(metric, items, form, piped):
    model = KernelRidgeRegressor(metric=metric)
    if piped:  # a step in front makes the search measure each fold apart
        model = make_pipeline(FunctionTransformer(), model)
    grid = {"kernelridgeregressor__alpha" if piped else "alpha": [0.1, 1.0]}
    ours, theirs = (
        search(model, grid, cv=2).fit(form(items), Y) for search in (KernelSearchCV, GridSearchCV)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_allclose(ours.predict(form(items)), theirs.predict(form(items)))


@pytest.mark.parametrize("case", ["an array of strings", "strings in batches", "ragged series"])
def test_a_model_of_items_is_loaded_with_its_metric(case, tmp_path):
    metric, items, form = CASES[case]
    model = BoxKernelClassifier(metric=metric).fit(form(items), Y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model", metric=metric)
    assert_allclose(loaded.decision_function(items), model.decision_function(items))


def test_a_callable_kernel_takes_lists_of_items():
    def shared_letters(a, b):
        assert isinstance(a, list) and isinstance(b, list)
        return [[len(set(x) & set(z)) for z in b] for x in a]

    K = np.array(shared_letters(WORDS, WORDS))
    model = KernelRidgeRegressor(kernel=shared_letters).fit(WORDS, Y)
    assert_allclose(model.predict(WORDS), K @ np.linalg.solve(K + np.eye(30), Y), atol=1e-10)


@pytest.mark.parametrize("form", [list, tuple, pd.Series])
@pytest.mark.parametrize("lengths", [(4, 4), (3, 3), (3, 4)])
def test_series_of_one_length_in_training_may_have_others_later(form, lengths):
    train = [series[:4].tolist() for series in SERIES]
    new = [series[-n:] for series, n in zip(SERIES, lengths, strict=False)]
    model = KernelRidgeRegressor(metric=WARP).fit(train, Y)
    oracle = KernelRidgeRegressor(metric=WARP).fit(pd.Series(map(np.array, train)), Y)
    assert_allclose(model.predict(form([x.tolist() for x in new])), oracle.predict(new))


def test_a_model_of_feature_rows_refuses_a_bare_row():
    rows = RANDOM.normal(size=(30, 3))
    model = BoxKernelClassifier(metric=frobenius).fit(rows, Y)
    for bare in (rows[0], rows[0].tolist()):
        with pytest.raises(ValueError, match="Expected 2D array"):
            model.predict(bare)
    with pytest.raises(ValueError, match="expecting 3 features"):
        model.predict(rows[:, :1])


def test_a_frame_of_flags_and_numbers_is_a_table():
    frame = pd.DataFrame({"size": SIZES / 2, "flag": Y == 1})
    model = KernelRidgeRegressor(kernel=lambda a, b: a @ b.T).fit(frame, Y)
    oracle = KernelRidgeRegressor(kernel="linear").fit(frame, Y)
    assert_allclose(model.predict(frame), oracle.predict(frame))


def test_records_must_keep_the_order_of_their_columns():
    model = BoxKernelClassifier(metric=records_apart).fit(RECORDS, Y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(RECORDS[["size", "word"]])


@pytest.mark.parametrize("X", ["word", set(WORDS), iter(WORDS), {0: "a"}, np.array("a"), None, []])
def test_what_is_no_sequence_of_items_is_refused(X):
    model = BoxKernelClassifier(metric=Levenshtein.distance).fit(WORDS, Y)
    with pytest.raises(ValueError, match=r"one item for each row|no rows"):
        model.predict(X)
    with pytest.raises(ValueError, match=r"one item for each row|no rows"):
        model.fit(X, Y)


@pytest.mark.parametrize(
    ("metric", "X", "message"),
    [
        ("euclidean", WORDS, "holds strings.*give metric="),
        ("hamming", pd.Series(WORDS), "holds strings.*give metric="),
        ("euclidean", SERIES, "holds rows of unequal length.*give metric="),
        ("precomputed", np.ones(30 * 29 // 2), "squareform"),
        ("euclidean", SIZES, "Reshape your data"),
    ],
)
def test_what_is_no_table_gets_advice_that_fits(metric, X, message):
    with pytest.raises(ValueError, match=message):
        BoxKernelClassifier(metric=metric).fit(X, Y)


@pytest.mark.parametrize("name", ["time_series", "strings"])
@pytest.mark.slow
def test_the_examples_run_and_learn(name, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    accuracies = [float(line.split()[-1][:-1]) for line in lines if "accuracy" in line]
    assert len(accuracies) >= 2 and min(accuracies) > 80
