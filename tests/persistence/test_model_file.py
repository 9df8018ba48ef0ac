import hashlib
import io
import json
import pickle
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.svm import SVC

import boxkernel
from boxkernel import BoxKernelClassifier, load, save
from boxkernel.persistence import archive
from tests.persistence import format_2_columns
from tests.persistence.make_stored_models import (
    ESTIMATORS,
    LABELS,
    NEW,
    STORED,
    VALUES,
    X,
    answers,
    python_models,
)

# The rows to predict have a gap and a new category on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model"
    save(BoxKernelClassifier().fit(X, LABELS), path)
    return path


def members_of(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def rewrite(path, members, *, checksum=True):
    """Write a file by the rules in docs/reference/model-file.md."""
    if checksum:
        content = b"".join(value for name, value in members.items() if name != "sha256")
        members = members | {"sha256": hashlib.sha256(content).hexdigest()}
    with zipfile.ZipFile(path, "w") as file:
        for name, value in members.items():
            file.writestr(name, value)


def edit(path, old, new, **options):
    members = members_of(path)
    assert old.encode() in members["boxkernel.json"]
    members["boxkernel.json"] = members["boxkernel.json"].replace(old.encode(), new.encode())
    rewrite(path, members, **options)


@pytest.mark.slow
def test_every_kind_of_model_comes_back_the_same(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    for name, model in python_models():
        save(model, first)
        loaded = load(first)
        assert type(loaded) is type(model)
        assert repr(loaded.get_params()) == repr(model.get_params())
        assert answers(name, loaded) == answers(name, model), name
        save(loaded, second)
        assert first.read_bytes() == second.read_bytes(), name


OPTIONS = [
    {"probability": True},
    {"rank": 6, "probability": True},
    {"rank": 6, "kernel": "sigmoid"},
    {"kernel": "sigmoid", "spectrum": "flip"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0},
    {"metric": "mahalanobis"},
    {"loss": "huber"},
    {"fit_intercept": True, "memory_limit": "1GB"},
]


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.slow
def test_no_option_leaves_state_behind(path, name):
    kind = getattr(boxkernel, name)
    for options in OPTIONS:
        if options.keys() <= kind().get_params().keys():
            model = kind(**options).fit(X, LABELS if name.endswith("Classifier") else VALUES)
            save(model, path)
            loaded = load(path)
            assert answers(name, loaded) == answers(name, model), options
            assert fitted_names(loaded) == fitted_names(model), options


def fitted_names(model):
    return [name for name in dir(model) if re.fullmatch("[a-z].*_", name) and hasattr(model, name)]


def test_the_list_of_kinds_is_complete():
    public = {name for name in boxkernel.__all__ if name.endswith(("Classifier", "Regressor"))}
    assert set(ESTIMATORS) == public


@pytest.mark.parametrize("folder", sorted(STORED.glob("*")), ids=lambda folder: folder.name)
def test_the_files_of_each_release_still_predict(folder):
    for name, expected in json.loads((folder / "answers.json").read_text()).items():
        for method, values in answers(name, load(folder / f"{name}.model")).items():
            if (folder.name, name) == ("0.3.0", "orders-threshold"):
                # Its last three rows lie far past an idle date's range, where 0.3.0 was at fault.
                np.testing.assert_allclose(values[:3], expected[method][:3], 1e-7, 1e-9)
            elif isinstance(values[0], str):
                assert values == expected[method], name
            elif (
                name in ("AutoKernelForecaster", "orders-forecast", "shops")
                and folder.name >= "0.4"
            ):
                # A forecast is served in float32, and each processor rounds its sums its own way.
                np.testing.assert_allclose(values, expected[method], 1e-5, 1e-6, err_msg=name)
            else:
                np.testing.assert_allclose(values, expected[method], 1e-7, 1e-9, err_msg=name)


@pytest.mark.parametrize("name", ["command-line-cells", "command-line-errors", "regressor-cells"])
def test_larger_files_of_format_1_keep_their_answers_when_saved_again(name, path):
    """0.2.0 wrote these, with cells, level means, and categories that it read twice."""
    folder = STORED.with_name("format_1")
    rows, model = pd.read_csv(folder / "rows.csv"), load(folder / f"{name}.model")
    save(model, path)
    for method, expected in json.loads((folder / "answers.json").read_text())[name].items():
        for copy in (model, load(path)):
            if isinstance(expected[0], str):
                assert getattr(copy, method)(rows).tolist() == expected
            else:
                np.testing.assert_allclose(getattr(copy, method)(rows), expected, 1e-9)


@pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
def test_columns_of_format_2_are_read_as_they_were(path):
    folder = STORED.with_name("format_2")
    save(model := load(folder / "columns.model"), path)
    expected = json.loads((folder / "answers.json").read_text())
    for copy in (model, load(path)):
        np.testing.assert_allclose(copy.transform(format_2_columns.NEW), expected, atol=1e-6)


def test_what_is_worked_out_on_demand_is_saved(path):
    ridge = boxkernel.KernelRidgeRegressor().fit(X, VALUES)
    rvm = boxkernel.RelevanceVectorRegressor(sigma=5.0).fit(X, VALUES + np.cos(np.arange(24)))
    save(ridge, path)
    assert np.array_equal(load(path).loo_residuals_, ridge.loo_residuals_)
    save(rvm, path)
    assert np.array_equal(
        load(path).predict(NEW, return_std=True), rvm.predict(NEW, return_std=True)
    )


def test_a_loaded_model_keeps_its_names_and_weights_and_can_be_refitted(path):
    frame, y = pd.DataFrame(X, columns=list("abc")), np.where(VALUES > 0.5, 7, -1)
    model = BoxKernelClassifier(class_weight={7: 2.5}, warm_start=True).fit(frame, y)
    save(model, path)
    loaded = load(path)
    assert (list(loaded.feature_names_in_), loaded.class_weight) == (list("abc"), {7: 2.5})
    scores = loaded.fit(frame, y).decision_function(frame)
    assert np.allclose(scores, model.decision_function(frame), atol=1e-3)


def length_gap(a, b):
    return abs(len(a) - len(b))


@pytest.mark.parametrize(
    ("role", "function", "items"),
    [
        ("kernel", lambda a, b: np.exp(-cdist(a, b)), X),
        ("metric", length_gap, ["x" * n for n in range(24)]),
        ("metric", length_gap, [np.arange(n + 1.0) for n in range(24)]),
        ("metric", length_gap, [{(k, "edge") for k in range(n)} for n in range(24)]),
        ("metric", boxkernel.BatchMetric(cdist), X),
    ],
)
def test_a_callable_is_given_again(path, role, function, items):
    model = BoxKernelClassifier(**{role: function}).fit(items, LABELS)
    save(model, path)
    with pytest.raises(ValueError, match=rf"callable {role}, .*load\(path, {role}=\.\.\.\)"):
        load(path)
    loaded = load(path, **{role: function})
    assert loaded.get_params()[role] is function
    assert np.array_equal(loaded.decision_function(items), model.decision_function(items))


def test_a_callable_that_the_model_has_no_use_for_is_refused(path):
    with pytest.raises(ValueError, match="not fitted with a callable metric"):
        load(path, metric=length_gap)


def test_a_search_is_saved_without_its_scorer(path):
    scorer = make_scorer(accuracy_score)
    search = boxkernel.KernelSearchCV(BoxKernelClassifier(), {"margin": [0.1, 1]}, scoring=scorer)
    save(search.fit(X, LABELS), path)
    loaded = load(path)
    pd.testing.assert_frame_equal(
        pd.DataFrame(loaded.cv_results_), pd.DataFrame(search.cv_results_)
    )
    assert np.array_equal(loaded.predict(NEW), search.predict(NEW))
    with pytest.raises(ValueError, match="was not saved with the model"):
        loaded.score(X, LABELS)


def test_what_cannot_be_saved_leaves_the_old_file(path):
    old = path.read_bytes()
    with pytest.raises(NotFittedError):
        save(BoxKernelClassifier(), path)
    with pytest.raises(ValueError, match=r"cannot hold a sklearn.*SVC"):
        save(SVC().fit(X, LABELS), path)
    with pytest.raises(ValueError, match="model and then a path"):
        save(path, BoxKernelClassifier())
    assert path.read_bytes() == old


def test_truncated_and_foreign_files(path):
    whole, npz = path.read_bytes(), io.BytesIO()
    np.savez(npz, X)
    cases = [(whole[:size], "is truncated") for size in (3, 40, len(whole) // 2, len(whole) - 1)]
    cases += [(b"", "is empty"), (b"a,b\n1,2\n", "not a boxkernel model file")]
    cases += [(npz.getvalue(), "not a boxkernel model file"), (pickle.dumps([]), "a pickle")]
    for content, message in cases:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            load(path)


@pytest.mark.parametrize(
    ("old", "new", "checksum", "message"),
    [
        ('"format": 3', '"format": 4', False, "newer version of boxkernel.*Upgrade"),
        ('"margin": 0.5', '"margin": 0.6', False, "checksum does not match"),
        ('"BoxKernelClassifier"', '"os.system"', True, "unknown class 'os.system'"),
        ('"BoxKernelClassifier"', '"save"', True, "unknown class 'save'"),
        ('"n_features_in_": 3', '"n_features_in_": 4', True, "do not agree"),
        ('"classes_"', '"__class__"', True, "not a fitted attribute"),
    ],
)
def test_an_altered_file(path, old, new, checksum, message):
    edit(path, old, new, checksum=checksum)
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_newer_release_opens_unless_it_uses_something_new(path):
    edit(path, f'"{boxkernel.__version__}"', '"99.0"')
    assert load(path).margin == 0.5
    edit(path, '"margin"', '"novelty"')
    with pytest.raises(ValueError, match=r"newer version of boxkernel \(99.0"):
        load(path)


@pytest.mark.parametrize(
    ("descr", "shape", "message"),
    [("|O", (1,), "only numbers and text"), ("<f8", (10**12,), "size")],
)
def test_an_array_is_checked_before_it_is_read(path, descr, shape, message):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": descr, "fortran_order": False, "shape": shape}
    )
    rewrite(path, members_of(path) | {"arrays/0.npy": header.getvalue() + bytes(8)})
    with pytest.raises(ValueError, match=message):
        load(path)


def test_the_limit_on_unpacked_size(path, monkeypatch):
    model = load(path)
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    for attempt in (lambda: load(path), lambda: save(model, path)):
        with pytest.raises(ValueError, match="bytes when unpacked; the limit is 1,000"):
            attempt()


@pytest.mark.slow
def test_a_changed_byte_is_refused_or_changes_nothing(path):
    whole, expected, rng = path.read_bytes(), answers("", load(path)), np.random.default_rng(0)
    for at, value in zip(
        rng.integers(len(whole), size=500), rng.integers(256, size=500), strict=True
    ):
        path.write_bytes(whole[:at] + bytes([value]) + whole[at + 1 :])
        try:
            model = load(path)
        except ValueError as error:
            assert str(error).startswith(str(path))
        else:
            assert answers("", model) == expected


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.parametrize("name", ["table", "sparse", "search"])
@pytest.mark.slow
def test_a_changed_manifest_with_a_true_checksum_loads_or_is_refused(path, name):
    members, rng = members_of(max(STORED.iterdir()) / f"{name}.model"), np.random.default_rng(0)
    values = [None, -1, 10**30, "x", [], {}]
    values += [{"array": 0}, {"array": 99}, {"csr": []}, {"set": [[]]}]
    for _ in range(150):
        manifest = json.loads(members["boxkernel.json"])
        node, key = (found := list(places(manifest)))[rng.integers(len(found))]
        node[key] = values[rng.integers(len(values))]
        rewrite(path, members | {"boxkernel.json": json.dumps(manifest).encode()})
        try:
            assert isinstance(load(path), BaseEstimator)
        except ValueError as error:
            assert str(error).startswith(str(path))
