"""The automatic estimators, as a user meets them."""

import pickle
import signal
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

import boxkernel
from boxkernel import AutoKernelClassifier, AutoKernelRegressor, TableWarning
from boxkernel.ensemble import process
from boxkernel.runtime.memory import MemoryLimitError
from tests.machines import AUTOMATIC, RELATIVE_WEIGHTS

blends = pytest.mark.parametrize("kind", [AutoKernelClassifier, AutoKernelRegressor])
each = pytest.mark.parametrize("kind", AUTOMATIC)
quick = pytest.mark.usefixtures("few_steps")


def problem(kind, rows=80, columns=3, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * random.normal(size=rows)
    return X, y if kind is AutoKernelRegressor else y > 0


def answers(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def houses(rows, seed):
    random = np.random.default_rng(seed)
    area, town = random.lognormal(4, 0.5, rows), random.choice(["hill", "port", "vale"], rows)
    age = np.where(random.random(rows) < 0.2, np.nan, random.uniform(0, 80, rows))
    truth = 10 * np.log(area) + 5 * (town == "port") - 4 * np.isnan(age)
    columns = {"id": np.arange(rows), "area": area, "town": town, "age": age}
    return pd.DataFrame(columns | {"noise": random.normal(size=rows)}), truth


@each
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.slow
def test_scikit_learns_checks_pass(kind, planned):
    planned(steps=2)  # they fit over a hundred models
    check_estimator(kind(), expected_failed_checks=RELATIVE_WEIGHTS)


@pytest.mark.slow
def test_a_raw_table_is_learnt_explained_and_saved(tmp_path):
    (X, truth), (new, expected) = houses(250, 0), houses(200, 1)
    with pytest.warns(TableWarning, match="'id'"):
        model = AutoKernelRegressor().fit(X, truth + np.random.default_rng(2).normal(0, 0.5, 250))
    assert np.std(model.predict(new) - expected) < 0.35
    shares = dict(zip(X.columns, model.feature_importances_, strict=True))
    assert shares["area"] > shares["town"] > shares["age"] > 0.01 > shares["noise"]
    assert shares["id"] == 0
    assert sum(model.members_.values()) == pytest.approx(1)
    boxkernel.save(model, tmp_path / "model")
    for copy in boxkernel.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_interval(new), model.predict_interval(new))
    polars = pytest.importorskip("polars")
    assert_array_equal(model.predict(polars.from_pandas(new.iloc[:, ::-1])), model.predict(new))


@pytest.mark.slow
def test_probabilities_are_near_the_true_ones_among_noise():
    random = np.random.default_rng(0)
    X = random.normal(size=(2400, 10))
    chances = expit(3 * X[:, 0] * X[:, 1])
    model = AutoKernelClassifier().fit(X[:800], (random.random(2400) < chances)[:800])
    assert (
        np.abs(model.predict_proba(X[800:])[:, 1] - chances[800:]).mean() < 0.12
    )  # a constant: 0.25
    assert model.feature_importances_[:2].min() > 5 * model.feature_importances_[2:].max()


@pytest.mark.slow
def test_intervals_cover_and_widen_with_the_noise():
    random = np.random.default_rng(0)
    X = random.uniform(size=(3400, 2))
    y = 3 * X[:, 0] + (0.1 + X[:, 1]) * random.normal(size=3400)
    model = AutoKernelRegressor().fit(X[:400], y[:400])
    lower, upper = model.predict_interval(X[400:]).T
    inside, noisy = (lower <= y[400:]) & (y[400:] <= upper), X[400:, 1] > 0.5
    assert_allclose([inside[noisy].mean(), inside[~noisy].mean()], 0.9, atol=0.05)
    assert (upper - lower)[noisy].mean() > 2 * (upper - lower)[~noisy].mean()
    with pytest.raises(ValueError, match="coverage must be between"):
        model.predict_interval(X, 90)


@each
@quick
@pytest.mark.slow
def test_the_form_of_the_rows_does_not_change_the_model(kind):
    X, y = problem(kind)
    X[::7, 2], counts = np.nan, np.arange(80) % 3
    expected = answers(kind().fit(X, y, counts), X)
    rows = np.random.default_rng(1).permutation(np.flatnonzero(counts))
    assert_array_equal(answers(kind().fit(X[rows], y[rows], counts[rows]), X), expected)
    assert_array_equal(answers(kind().fit(sparse.csr_array(X), y, counts), X), expected)
    padded = sparse.hstack([sparse.csr_array(X), sparse.csr_array((80, 5000))], format="csr")
    assert_allclose(answers(kind().fit(padded, y, counts), padded), expected)
    assert_allclose(answers(kind().fit(X + 1e8, y, counts), X + 1e8), expected, atol=1e-3)
    with threadpool_limits(1):
        assert_array_equal(answers(kind().fit(X, y, counts), X), expected)
    with ThreadPoolExecutor(2) as pool:
        for model in pool.map(lambda _: kind().fit(X, y, counts), range(2)):
            assert_array_equal(answers(model, X), expected)


@quick
def test_weights_decide_between_rows_that_disagree():
    X = np.linspace(0, 1, 60)[:, None]
    odd = np.arange(60) % 2
    model = AutoKernelRegressor().fit(X, 1.0 * odd, np.where(odd, 4.0, 1.0))
    assert model.predict(X).mean() == pytest.approx(0.8, abs=0.05)


@quick
def test_class_weights_move_predictions_and_a_class_of_no_weight_is_never_predicted():
    X, score = problem(AutoKernelRegressor, 120)
    y = np.digitize(score + np.random.default_rng(1).normal(size=120), [-0.7, 0.7])
    plain, tilted = (AutoKernelClassifier(class_weight=w).fit(X, y) for w in (None, {1: 10}))
    assert_array_equal(plain.predict_proba(X), tilted.predict_proba(X))
    assert_array_equal(tilted.predict(X), (plain.predict_proba(X) * [1, 10, 1]).argmax(axis=1))
    without = AutoKernelClassifier().fit(X, y, y != 1)
    assert list(without.classes_) == [0, 1, 2]
    assert not without.predict_proba(X)[:, 1].any() and 1 not in without.predict(X)


@pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
@pytest.mark.parametrize(
    ("rows", "columns", "labels"),
    [(5, 2, [0, 0, 1, 1, 1]), (2, 1, [0, 1]), (21, 2, [0] * 10 + [1] * 10 + [2]), (60, 500, None)],
)
@pytest.mark.slow
def test_awkward_shapes_give_sound_probabilities(rows, columns, labels):
    y = np.arange(rows) % 2 if labels is None else np.array(labels)
    X = np.random.default_rng(0).normal(size=(rows, columns))
    X[:, :10] += 5 * y[:, None]
    model = AutoKernelClassifier().fit(X, y)
    chances = model.predict_proba(X)
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(chances.argmax(axis=1), model.predict(X))
    assert model.score(X, y) > 0.9


@quick
def test_nothing_to_learn_gives_the_constant():
    X = np.random.default_rng(0).normal(size=(30, 2))
    assert_allclose(AutoKernelRegressor().fit(X, np.full(30, 0.1)).predict_interval(X), 0.1)
    assert_allclose(AutoKernelRegressor().fit(0 * X, X[:, 0]).predict(X), X[:, 0].mean())
    chances = AutoKernelClassifier().fit(0 * X, np.arange(30) < 10).predict_proba(X)
    assert_allclose(chances[:, 1], 1 / 3, atol=0.02)
    with pytest.raises(ValueError, match="only one class"):
        AutoKernelClassifier().fit(X, np.zeros(30))


@pytest.mark.parametrize("flips", [0.0, 0.2])
def test_a_table_of_repeated_rows_gives_each_rows_frequency(flips):
    random = np.random.default_rng(0)
    X = random.integers(2, size=(2000, 2))
    odd = X[:, 0] != X[:, 1]
    y = odd ^ (random.random(2000) < flips)
    chances = AutoKernelClassifier().fit(X, y).predict_proba(X)[:, 1]
    assert_allclose(chances, np.where(odd, 1 - flips, flips), atol=0.05)
    widths = np.diff(
        AutoKernelRegressor().fit(X, odd + random.normal(size=2000)).predict_interval(X)
    )
    assert_allclose(widths, 2 * 1.645, rtol=0.15)


@quick
def test_a_category_of_thousands_of_levels_is_learnt_without_leaking():
    random = np.random.default_rng(0)
    effects, levels = random.normal(size=5000), np.r_[:200].repeat(5)
    X = pd.DataFrame({"shop": pd.Categorical(levels, range(5000)), "x": random.normal(size=1000)})
    y, train = effects[levels] + random.normal(0, 0.3, 1000), np.arange(1000) % 5 > 0
    model = AutoKernelRegressor().fit(X[train], y[train])
    assert model.score(X[~train], y[~train]) > 0.8
    lower, upper = model.predict_interval(X[~train]).T
    assert 0.85 < np.mean((lower <= y[~train]) & (y[~train] <= upper)) < 0.98


def visits(seed):
    random = np.random.default_rng(seed)
    own, who = random.normal(size=(40, 5)), np.arange(40).repeat(5)
    level = own[:, 0] + random.normal(0, 0.8, 40)
    return own[who] + random.normal(0, 0.1, (200, 5)), level[who], who


@pytest.mark.slow
def test_groups_keep_probabilities_and_intervals_honest_on_new_groups():
    X, y, who = visits(0)
    new, truth, _ = map(np.concatenate, zip(*map(visits, range(1, 9)), strict=True))
    chances = AutoKernelClassifier().fit(X, y > 0, groups=who).predict_proba(new)
    assert log_loss(truth > 0, chances) < 0.62

    def covered(**options):
        lower, upper = AutoKernelRegressor().fit(X, y, **options).predict_interval(new).T
        return np.mean((lower <= truth) & (truth <= upper))

    folds = [(np.flatnonzero(who % 4 != k), np.flatnonzero(who % 4 == k)) for k in range(4)]
    assert min(covered(groups=who), covered(folds=folds)) > 0.8 > 0.75 > covered()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": np.zeros(80)}, "one group"),
        ({"groups": np.arange(5)}, "must have shape"),
        ({"groups": [None, *"ab" * 39, "a"]}, "missing in row 0"),
        ({"folds": [([0], [80])]}, "folds must list"),
        ({"folds": [(range(40), range(40))]}, "both the training side and the test side"),
    ],
)
def test_unusable_groups_and_folds_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        AutoKernelRegressor().fit(*problem(AutoKernelRegressor), **options)


@pytest.mark.slow
@blends
def test_over_4000_rows_are_solved_in_blocks_that_share_their_landmarks(kind, tmp_path):
    (X, y), (new, truth) = problem(kind, 4500), problem(kind, 500, seed=1)
    model = kind().fit(X, y)
    assert model.score(new, truth) > 0.95
    for fit in (fit for _, fit in model.blend_.kernels):
        blocks = 9 if is_classifier(model) else 6
        assert (len(fit.offsets), len(fit.landmarks), len(fit.centres)) == (blocks, 256, 4500)
    boxkernel.save(model, tmp_path / "model")
    assert_array_equal(answers(boxkernel.load(tmp_path / "model"), new), answers(model, new))
    assert_allclose(answers(model, new[:1]), answers(model, new)[:1], rtol=1e-9)


@each
@quick
@pytest.mark.slow
def test_a_memory_limit_is_kept_by_blocks_or_refused(kind):
    (X, y), new = problem(kind, 1500), problem(kind, 300, seed=1)
    kind().fit(X[:20], y[:20]).predict(X)  # loads what is compiled
    tracemalloc.start()
    model = kind(memory_limit="16MB").fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6
    if kind is not boxkernel.AutoBoxClassifier:
        assert len(model.blend_.kernels[0][1].cuts.levels) > 1
    assert model.score(*new) > 0.93
    with pytest.raises(MemoryLimitError, match="memory_limit"):
        kind(memory_limit="100kB").fit(X, y)


@quick
def test_max_time_keeps_a_model_and_changes_none_that_ends_in_time(capsys):
    X, y = problem(AutoKernelRegressor, 600)
    with pytest.warns(ConvergenceWarning, match="max_time.* with 0 of 5 members on 500 of 600"):
        assert AutoKernelRegressor(max_time=1e-9).fit(X, y).score(X, y) > 0.9
    timed = AutoKernelRegressor(max_time=1e6, verbose=1).fit(X, y)
    assert "24/24" in capsys.readouterr().err
    assert_array_equal(timed.predict(X), AutoKernelRegressor().fit(X, y).predict(X))


def test_ctrl_c_ends_the_fit_and_leaves_the_last_model(monkeypatch):
    X, y = problem(AutoKernelRegressor, 30)
    model, learn, steps = AutoKernelRegressor().fit(X, y), process.learn, []
    before = model.predict(X)

    def interrupted(prior, likelihood, features, schedule, random):
        def proceed():
            steps.append(None)
            if len(steps) == 3:
                signal.raise_signal(signal.SIGINT)
            time.sleep(0.01)
            return True

        return learn(prior, likelihood, features, schedule._replace(proceed=proceed), random)

    monkeypatch.setattr(process, "learn", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, -y)
    assert len(steps) < 50
    assert_array_equal(model.predict(X), before)
