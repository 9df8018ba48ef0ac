"""scikit-learn's contract, with no check excused, and one clear message for each bad input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import is_regressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from boxkernel import BoxKernelClassifier, SupportVectorClassifier
from boxkernel.estimators.parameters import RULES
from tests.machines import AUTOMATIC, MACHINES, each_machine, problem, scores

VARIANTS = [BoxKernelClassifier(probability=True), SupportVectorClassifier(probability=True)]
IMPOSSIBLE = {
    "kernel": "gausian",
    "sigma": 0,
    "degree": 1.5,
    "coef0": np.nan,
    "metric": "nearness",
    "spectrum": "shift",
    "margin": -1,
    "C": 0,
    "nu": 1.5,
    "epsilon": -0.1,
    "alpha": np.inf,
    "loss": "hinge",
    "delta": 0,
    "fit_intercept": "yes",
    "tol": -1e-3,
    "max_iter": 0,
    "max_time": "1m",
    "class_weight": {0: -1},
    "probability": 2,
    "warm_start": None,
    "verbose": -1,
    "random_state": 0.5,
    "memory_limit": "plenty",
    "rank": 0,
    "categorical": 0.5,
    "drop": 0.5,
    "keep": 0.5,
    "text": 0.5,
    "time": 0.5,
    "monotonic_cst": {0: 2},
    "exposure": 0.5,
    "bounds": (1, 0),
}


@parametrize_with_checks([machine() for machine in MACHINES] + VARIANTS)
@pytest.mark.slow
def test_scikit_learn(estimator, check):
    check(estimator)


@each_machine()
def test_each_impossible_parameter_is_named(machine):
    assert set(machine().get_params()) <= set(RULES)
    for name in machine().get_params():
        with pytest.raises(ValueError, match=f"^{name} must be"):
            machine(**{name: IMPOSSIBLE[name]}).fit(*problem(machine))


@each_machine()
def test_parameters_are_keyword_only(machine):
    with pytest.raises(TypeError):
        machine(1.0)


@each_machine()
def test_bad_data_is_named_and_leaves_the_model_as_it_was(machine):
    X, y = problem(machine)
    model, ones = machine().fit(X, y), np.ones(len(y))
    before = scores(model, X)
    bad_cells = [
        ((np.where(X > 2, np.nan, X), y), "X contains NaN"),
        ((np.where(X > 2, np.inf, X), y), "X contains infinity"),
        ((X * 1e200, y), "too large|overflow"),
    ]
    if machine in AUTOMATIC:  # which take missing cells, and numbers of any size
        bad_cells = [((np.where(X > 2, np.inf, X), y), "'inf' is not a finite number")]
    for arguments, cause in [
        *bad_cells,
        ((X, np.where(y > 1, np.nan, y)), "y contains NaN"),
        ((X[:0], y[:0]), "0 sample"),
        ((X[:, :0], y), "0 feature"),
        ((X, y[1:]), "inconsistent numbers"),
        ((X, "price"), r"not its name: X\['price'\]"),
        ((X, y, -ones), "Negative values in sample_weight"),
        ((X, y, 0 * ones), "sample_weight is zero"),
        ((X, y, ones[1:]), "sample_weight must have shape"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit(*arguments)
    assert_array_equal(scores(model, X), before)


@pytest.mark.parametrize("machine", [m for m in MACHINES + AUTOMATIC if is_regressor(m())])
def test_words_as_amounts_are_named(machine):
    X, y = problem(machine)
    with pytest.raises(ValueError, match="y holds 'high', not a number"):
        machine().fit(X, [*y[1:], "high"])


@pytest.mark.parametrize(
    ("cell", "cause"), [("red", "not numbers in 'b'"), (np.nan, "contains NaN in 'b'")]
)
def test_a_raw_frame_is_sent_to_the_encoder(cell, cause):
    X = pd.DataFrame({"a": [1, 2, 3, 4], "b": [cell] * 4})
    with pytest.raises(ValueError, match=f"{cause}. Put a TableEncoder"):
        BoxKernelClassifier().fit(X, [0, 1, 0, 1])


@each_machine(classifiers=True)
def test_a_single_class_is_refused(machine):
    with pytest.raises(ValueError, match="only one class"):
        machine().fit(problem(machine)[0], ["a"] * 60)


@pytest.mark.parametrize(
    ("dtype", "labels"),
    [("Int64", [2**53, 2**53 + 1]), ("boolean", [False, True]), ("string", ["a", "b"])],
)
def test_nullable_labels_keep_their_kind_and_a_missing_one_is_named(dtype, labels):
    X, y = problem(BoxKernelClassifier, classes=2)
    given = pd.Series([labels[code] for code in y], dtype=dtype)
    found = BoxKernelClassifier().fit(X, given).classes_.tolist()
    assert (found, type(found[0])) == (labels, type(labels[0]))
    with pytest.raises(ValueError, match="needs a label"):
        BoxKernelClassifier().fit(X, given.mask(given.index == 3))
