"""The automatic box classifier: its certificate, its choices, its probabilities and its limits."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import boxkernel
from boxkernel import AutoBoxClassifier, AutoKernelClassifier, BoxKernelClassifier
from boxkernel.auto.box import machine
from boxkernel.gp.blocks import divide, with_borders
from tests.export.runtime import assert_same


def noisy(rows, seed=0, offset=0.0):
    """Two of eight columns matter. It also gives the true probabilities."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 8))
    p = expit(2 * X[:, 0] + 2 * np.sin(2 * X[:, 1]) + offset)
    return X, (random.random(rows) < p).astype(int), p


def checkerboard(rows, seed=0):
    X = np.random.default_rng(seed).uniform(0, 6, (rows, 2))
    return X, np.floor(X).sum(axis=1).astype(int) % 2


def embedded(model, X):
    """Rows in the learnt metric, in units of sigma."""
    blend = model.blend_
    (term,) = blend.kernels[0][1].terms
    return term.embed(blend.features(model.__model__().encoder.transform(X)))


@pytest.mark.parametrize("classes", [2, 3])
def test_it_ends_in_the_optimum_of_the_papers_problem(classes):
    X, y, _ = noisy(150)
    y = y + (X[:, 2] > 1) * (classes - 1 - y)
    model = AutoBoxClassifier().fit(X, y)
    Z = embedded(model, X)
    K = np.exp(-cdist(Z, Z))
    assert model.rank_ is None
    assert_allclose((Z * model.sigma_).var(axis=0).sum(), 1, rtol=1e-3)
    for label, coef, gap in zip(
        range(classes == 2, classes), model.dual_coef_, model.gap_, strict=True
    ):
        t = np.where(y == label, 1.0, -1.0)
        best = lsq_linear(K * t, t, (0, 1 / model.margin_), "bvls", tol=1e-14).cost
        objective = np.sum((K[:, model.support_] @ coef - t) ** 2) / 2
        assert -1e-9 <= (objective - best) / objective <= gap + 1e-9 <= 1.01e-6
        votes = t[model.support_] * coef
        assert votes.min() >= 0
        assert votes.max() <= (1 + 1e-12) / model.margin_


def test_equal_rows_with_opposite_labels_each_vote_for_their_own():
    X, y, _ = noisy(400)
    X = X[:, :2].round()
    model = AutoBoxClassifier().fit(X, y)
    assert_array_equal(np.sign(model.dual_coef_[0]), 2 * y[model.support_] - 1)
    rates = pd.Series(y).groupby([X[:, 0], X[:, 1]]).transform("mean")
    assert abs(model.predict_proba(X)[:, 1] - rates).mean() < 0.06


def test_it_beats_the_plain_machine_among_idle_columns_and_keeps_few_rows():
    (X, y, _), (new, answers, p) = noisy(600), noisy(3000, 1)
    model, plain = (
        AutoBoxClassifier().fit(X, y),
        BoxKernelClassifier(probability=True).fit(scale(X), y),
    )
    own, other = (abs(m.predict_proba(new)[:, 1] - p).mean() for m in (model, plain))
    assert own < 0.6 * other
    assert log_loss(answers, model.predict_proba(new)) < 1.1 * log_loss(answers, p)
    assert len(model.support_) < 0.6 * len(y)
    assert model.feature_importances_[:2].sum() > 0.9


@pytest.mark.slow
def test_a_large_noisy_table_gets_a_low_rank_and_true_rates_of_a_rare_class():
    (X, y, _), (new, _, p) = noisy(6000, offset=-4), noisy(6000, 1, offset=-4)
    model = AutoBoxClassifier().fit(X, y)
    assert model.rank_ == len(model.support_) <= 400
    assert model.gap_.max() <= 1e-6
    found = model.predict_proba(new)[:, 1]
    for part in np.array_split(np.argsort(found), 10):
        assert abs(found[part].mean() - p[part].mean()) < 0.07
    assert abs(found.mean() - p.mean()) < 0.01


@pytest.fixture
def in_blocks(planned):
    planned(exact=600, large=450, box_block=250, box_rank=25)


@pytest.mark.slow
def test_each_block_of_a_fine_pattern_is_the_optimum_of_the_papers_problem(in_blocks, monkeypatch):
    fit, machines = machine.Embedded.fit, []
    monkeypatch.setattr(
        machine.Embedded, "fit", lambda *a: machines.append((a[0], fit(*a))) or machines[-1][1]
    )
    X, y = checkerboard(2000)
    model = AutoBoxClassifier().fit(X, y)
    assert (model.rank_, model.n_blocks_) == (None, 8)
    assert model.score(*checkerboard(2000, 1)) > 0.88
    ((data, found),), expansion = machines, model.blend_.kernels[0][1]
    for k, block in enumerate(found.blocks[:3]):
        rows = data.distinct.index[block.rows]
        centres, coef = expansion.block(k)
        Z, t = embedded(model, X[rows]), 2.0 * y[rows] - 1
        assert np.isin(
            np.flatnonzero(expansion.cuts.blocks_of(embedded(model, X)) == k), rows
        ).all()
        K = np.exp(-cdist(Z, Z))
        best = lsq_linear(K * t, t, (0, 1 / model.margin_), "bvls", tol=1e-14).cost
        kept = embedded(model, X[model.support_[centres]])
        objective = np.sum((np.exp(-cdist(Z, kept)) @ coef[:, 1] - t) ** 2) / 2
        assert (objective - best) / objective <= model.gap_[0] + 1e-9 <= 1.01e-6
    assert_array_equal(np.sign(model.dual_coef_[0]), 2 * y[model.support_] - 1)


@pytest.mark.slow
@pytest.mark.parametrize("groups", [None, np.arange(2400) // 3])
def test_blocks_lack_most_classes_and_are_served_saved_and_explained(in_blocks, groups, tmp_path):
    random = np.random.default_rng(0)
    X = random.uniform(size=(3400, 2))
    y = np.where(X[:, 0] < 0.4, 0, 1 + 6 * (X[:, 0] * 10 // 1 - 4) + X[:, 1] * 6 // 1).astype(int)
    model, new = AutoBoxClassifier().fit(X[:2400], y[:2400], groups=groups), X[2400:]
    chances = model.predict_proba(new)
    assert model.n_blocks_ > 1
    assert model.score(new, y[2400:]) > 0.9
    assert 0 < chances[new[:, 0] < 0.3, 1:].sum(axis=1).max() < 0.05
    assert_allclose(model.predict_proba(new[:1]), chances[:1], atol=1e-12)
    boxkernel.save(model, tmp_path / "model")
    assert_array_equal(boxkernel.load(tmp_path / "model").predict_proba(new), chances)
    assert_same(model, new)
    with threadpool_limits(1):
        assert_array_equal(model.fit(X[:2400], y[:2400], groups=groups).predict_proba(new), chances)
    reasons = boxkernel.explain(model, new).row(int(np.argmin(chances.max(axis=1))))
    assert set(reasons.precedents["label"]) == {reasons.prediction, reasons.rival}


@pytest.mark.slow
def test_fine_detail_in_one_corner_of_a_plain_table_is_found():
    X = np.random.default_rng(0).uniform(size=(60_000, 2))
    y = (X.max(axis=1) < 0.2) & (np.floor(25 * X).sum(axis=1) % 2 == 1)
    model = AutoBoxClassifier(random_state=0).fit(X[:20_000], y[:20_000])
    corner = np.flatnonzero(X[20_000:].max(axis=1) < 0.2) + 20_000
    assert model.score(X[corner], y[corner]) > 0.88


def test_blocks_of_one_class_are_not_the_ones_that_are_tried(in_blocks, monkeypatch):
    solve, classes = machine.Embedded.solve, []

    def spy(data, choice, rows, tol, clock):
        if not choice.rank and tol > machine.TOL:
            classes.append(len(set(y[data.distinct.index[rows]])))
        return solve(data, choice, rows, tol, clock)

    monkeypatch.setattr(machine.Embedded, "solve", spy)
    X, y = checkerboard(4000)
    y *= X[:, 0] < 2
    assert AutoBoxClassifier().fit(X, y).n_blocks_ > 4
    assert set(classes) == {2}


def test_a_rule_that_the_trees_fit_exactly_still_gives_a_metric(in_blocks):
    X = np.random.default_rng(0).integers(10, size=(3000, 6))
    y = X[:, 0] > 4
    assert AutoBoxClassifier().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.99


@pytest.mark.parametrize("groups", [None, np.arange(3000) // 3])
def test_a_table_with_more_rows_than_are_searched_is_not_cut_short(in_blocks, groups, monkeypatch):
    monkeypatch.setattr("boxkernel.auto.box.estimator._SEARCHED", 1500)
    X, y = checkerboard(3000)
    with warnings.catch_warnings(action="error"):
        model = AutoBoxClassifier().fit(X, y, groups=groups)
    assert model.score(*checkerboard(2000, 1)) > 0.88


def test_a_blocks_borders_are_the_nearest_points_across_its_cuts():
    points = np.random.default_rng(0).uniform(size=(800, 1))
    cuts, own = divide(points, 8, np.random.default_rng(0))
    for rows, found in zip(own, with_borders(points, cuts, 0.5), strict=True):
        beyond = np.abs(points - points.clip(points[rows].min(), points[rows].max()))[:, 0]
        assert len(found) == 150
        assert np.isin(np.argsort(beyond)[:145], found).all()


def test_with_groups_it_is_calibrated_for_new_groups():
    groups, sure = np.arange(60).repeat(6), np.zeros(2)
    for random in map(np.random.default_rng, range(3)):
        X = random.normal(size=(60, 4))[groups] + 0.02 * random.normal(size=(360, 4))
        y, new = random.integers(2, size=60)[groups], random.normal(size=(300, 4))
        models = (AutoBoxClassifier().fit(X, y, groups=given) for given in (groups, None))
        sure += [abs(model.predict_proba(new)[:, 1] - 0.5).mean() for model in models]
    assert sure[0] < 0.6 * sure[1]


def test_on_pure_noise_it_is_no_surer_than_the_blend():
    random = np.random.default_rng(0)
    X, y, new = (
        random.normal(size=(150, 30)),
        random.integers(2, size=150),
        random.normal(size=(500, 30)),
    )
    own, blends = (
        -kind().fit(X, y).predict_log_proba(new).mean()
        for kind in (AutoBoxClassifier, AutoKernelClassifier)
    )
    assert own < 1.03 * blends


def test_a_time_limit_leaves_a_true_model_of_fewer_rows_and_says_so():
    X, y, _ = noisy(3000)
    with pytest.warns(ConvergenceWarning, match="max_time") as told:
        model = AutoBoxClassifier(max_time=1e-6).fit(X, y)
    assert "The box machine has 500 of 3,000 rows" in str(told[-1].message)
    assert model.score(*noisy(1000, 1)[:2]) > 0.7
    unhurried = (AutoBoxClassifier(max_time=t).fit(X[:200], y[:200]) for t in (None, 1e6))
    assert_array_equal(*(each.decision_function(X) for each in unhurried))


@pytest.mark.slow
def test_minor_dimensions_are_dropped_only_if_they_add_nothing(monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(2100, 8))
    y = np.linalg.norm(X[:, :3], axis=1) + random.normal(0, 0.7, 2100) > 1.5

    def dimensions(minor):
        monkeypatch.setattr("boxkernel.auto.box.machine._MINOR", minor)
        model = AutoBoxClassifier().fit(X, y)
        return model.blend_.kernels[0][1].terms[0].mixing.shape[1]

    # One dimension has a tenth of the variance. It cannot show a sphere, so then all are kept.
    assert 3 <= dimensions(0.02) < dimensions(0.9)


def test_a_thousand_classes_of_five_rows_are_refused_with_the_way_on():
    y = np.arange(1000).repeat(5)
    with pytest.raises(ValueError, match=r"1,000 classes in 5,000 rows.*AutoKernelClassifier"):
        AutoBoxClassifier().fit(np.random.default_rng(0).normal(size=(5000, 3)), y)
