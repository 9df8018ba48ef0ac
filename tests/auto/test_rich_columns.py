"""Dates, free text and codes in the automatic models and the encoder."""

import pickle
import tracemalloc
import uuid
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import boxkernel as bk
from boxkernel.auto import effects
from tests.tables import BAD, GOOD, orders, reviews, sales

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
quick = pytest.mark.usefixtures("few_steps")


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def noisy(truth, seed=0, spread=0.3):
    return truth + np.random.default_rng(seed).normal(0, spread, len(truth))


def box():
    return make_pipeline(bk.TableEncoder(), bk.BoxKernelClassifier())


SCRIPTS = {
    "latin": {},
    "cyrillic": {
        "good": ["отлично"],
        "bad": ["ужасно"],
        "filler": ["это", "был", "товар", "для", "меня", "и"],
    },
    "chinese": {
        "good": ["很棒"],
        "bad": ["糟糕"],
        "filler": list("这个东西我们今天买了"),
        "space": "",
    },
    "thai": {
        "good": ["ดีมาก"],
        "bad": ["แย่สุด"],
        "filler": ["สิน", "ค้า", "วัน", "นี้", "ฉัน", "ซื้อ"],
        "space": "",
    },
    "hindi": {
        "good": ["बढ़िया"],
        "bad": ["खराब"],
        "filler": ["यह", "सामान", "आज", "मुझे", "मिला", "था"],
    },
}


@quick
@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("kind", [bk.AutoKernelClassifier, box])
def test_a_table_of_text_alone_in_any_script(kind, script):
    model = kind().fit(*reviews(200, **SCRIPTS[script]))
    assert model.score(*reviews(100, seed=1, **SCRIPTS[script])) > 0.95


@quick
def test_typos_count_as_nearly_the_word():
    model = bk.AutoKernelClassifier().fit(*reviews(300))
    misspelt = reviews(100, 1, good=["supperb", "lovly"], bad=["awfull", "brokn"])
    assert model.score(*misspelt) > 0.9


@quick
def test_dirty_single_words_are_text_and_named_columns_are_too():
    random = np.random.default_rng(0)
    jobs = np.array(["engineer", "teacher", "plumber"])[kinds := random.integers(3, size=400)]
    typed = [
        job[:k] + c + job[k:]
        for job, k, c in zip(
            jobs, random.integers(7, size=400), random.choice(list("abcdefgh"), 400), strict=True
        )
    ]
    X = pd.DataFrame({"job": typed})
    assert bk.AutoKernelClassifier().fit(X[:300], kinds[:300]).score(X[300:], kinds[300:]) > 0.95
    parts = pd.DataFrame({"part": [f"{job[:4]}{k}" for k, job in enumerate(jobs)]})
    with pytest.raises(ValueError, match="no column left"):
        bk.AutoKernelClassifier().fit(parts, kinds)
    model = bk.AutoKernelClassifier(text=["part"]).fit(parts[:300], kinds[:300])
    assert model.score(parts[300:], kinds[300:]) > 0.95


@quick
@pytest.mark.parametrize("kind", [bk.AutoKernelClassifier, box])
def test_identifiers_that_say_nothing_do_not_hurt(kind):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(900, 2)), columns=["a", "b"])
    y, first = X.a * X.b > 0, ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"]
    more = X.assign(
        key=[str(uuid.UUID(bytes=random.bytes(16))) for _ in range(900)],
        label=[f"Customer {k}" for k in range(900)],
        name=[f"{random.choice(first)} {''.join(random.choice(list('aeiklmnost'), 7))}" for _ in y],
    )
    plain, rich = (kind().fit(t[:400], y[:400]).score(t[400:], y[400:]) for t in (X, more))
    assert rich > plain - 0.015


@pytest.mark.slow
def test_dates_and_codes_are_learnt_and_credited_to_their_columns():
    (X, truth), (new, expected) = orders(3000), orders(500, seed=1)
    model = bk.AutoKernelRegressor().fit(X.assign(noise=noisy(0 * truth, 5)), noisy(truth))
    assert rmse(model.predict(new.assign(noise=0.0)), expected) < 0.25
    assert model.feature_importances_[:3].min() > 0.15 > 0.01 > model.feature_importances_[3]


@quick
def test_rare_and_unseen_levels_shrink_towards_the_mean():
    random = np.random.default_rng(0)
    shop = np.r_[np.arange(200).repeat(4), [200] * 39, 201, 201]
    y = (
        np.r_[random.normal(size=200)[shop[:800]], [2.5] * 41]
        + np.r_[random.normal(size=839), 0, 0]
    )
    X = pd.DataFrame({"shop_id": shop, "x": random.normal(size=841)})
    often, twice, never = (
        bk.AutoKernelRegressor().fit(X, y).predict({"shop_id": [200, 201, 999], "x": [0] * 3})
    )
    assert often > twice > never and twice < 2
    assert never == pytest.approx(y.mean(), abs=0.35)


@quick
def test_many_sparse_columns_all_count():
    random = np.random.default_rng(0)
    X = sparse.random(2500, 2500, 0.002, format="csr", random_state=0, data_rvs=np.ones)
    y = X @ random.normal(size=2500)
    model = bk.AutoKernelRegressor().fit(X[:2200], y[:2200])
    assert len(model.blend_.features.numbers) == 2  # the effect, and the sum of mean targets
    assert model.score(X[2200:], y[2200:]) > 0.55
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.slow
def test_a_forecast_has_the_trend_the_week_the_season_and_the_holiday():
    X, y, truth = sales(1500)
    forecast = bk.AutoKernelRegressor(time="date").fit(X[:1400], y[:1400]).predict(X[1400:])
    assert rmse(forecast, truth[1400:]) < 1.5
    christmas = np.flatnonzero(X.date[1400:] == "2023-12-25")
    assert forecast[christmas] == pytest.approx(truth[1400:][christmas], abs=12)


@quick
def test_a_time_of_numbers_is_a_feature_although_it_numbers_the_rows():
    X = pd.DataFrame({"index": np.arange(120), "x": noisy(np.zeros(120))})
    model = bk.AutoKernelRegressor(time="index").fit(X[:100], noisy(X["index"][:100] / 10))
    assert model.predict(X[100:105]).mean() == pytest.approx(10.2, abs=1)


@pytest.mark.parametrize(
    ("options", "cell", "message"),
    [
        ({"time": "day"}, "2020-01-01", r"no column 'day' \(time\)"),
        ({"time": "date"}, None, "row 0, .* missing, but time needs one"),
        ({"time": "date"}, "soon", "'soon' is not read as a time"),
        ({"time": "date", "drop": ["date"]}, "2020-01-01", "time must name one column"),
        ({"time": "date", "text": ["date"]}, "2020-01-01", "asks to read differently"),
    ],
)
def test_an_unusable_time_is_named(options, cell, message):
    X, y, _ = sales(40)
    with pytest.raises(ValueError, match=message):
        bk.AutoKernelRegressor(**options).fit(
            pd.DataFrame({"date": [cell, *X.date.astype(str)[1:]]}), y
        )


def everything(rows, seed=0):
    (X, truth), (texts, liked) = orders(rows, seed, shops=150), reviews(rows, seed)
    return X.assign(review=texts.review), truth + 3 * (liked == "liked")


@pytest.fixture
def always_kept(monkeypatch):
    """Keep every effect, under fixed priors, so that a target could only come in directly."""
    monkeypatch.setattr(effects, "_EVIDENCE", -np.inf)
    monkeypatch.setattr(effects, "_outputs", lambda data: data.targets - 0.0)
    monkeypatch.setattr(
        effects.SparseRidge, "penalties", lambda ridge, *_: np.ones(len(ridge.blocks))
    )


@quick
@pytest.mark.usefixtures("always_kept")
@pytest.mark.parametrize("by", ["row", "group", "period"])
def test_no_target_of_a_row_its_group_or_its_period_reaches_its_features(by):
    (X, y), groups = everything(600), np.arange(600) // 6
    changed = {"row": X.index == 7, "group": groups == 3, "period": X.when > X.when.quantile(0.93)}[
        by
    ]

    def features(target):
        model = bk.AutoKernelRegressor(time="when" if by == "period" else None)
        model.fit(X, target, groups=groups if by == "group" else None)
        return model.blend_.rows[np.argsort(model.support_)]

    before, after = features(y), features(y + 5 * changed)
    assert_array_equal(after[changed], before[changed])
    assert not np.allclose(after[~changed], before[~changed])


@quick
@pytest.mark.parametrize("by", ["row", "group", "period"])
def test_shuffled_labels_give_probabilities_near_a_half(by):
    (X, _), new, groups = everything(800), everything(400, 1)[0], np.arange(800) // 4
    y = np.random.default_rng(5).random(800) < 0.5
    if by == "group":  # a group shares its code and its label
        X, y = X.assign(shop=[f"S{k}" for k in groups]), y[groups]
    model = bk.AutoKernelClassifier(time="when" if by == "period" else None)
    model.fit(X, y, groups=groups if by == "group" else None)
    assert np.abs(model.predict_proba(new)[:, 1] - 0.5).mean() < 0.08


@quick
def test_the_model_depends_on_no_order_batch_or_thread_and_is_saved(tmp_path):
    (X, y), (new, _) = everything(500), everything(30, 1)
    new.loc[0] = None
    model = bk.AutoKernelRegressor().fit(X, y)
    expected, order = model.predict(new), np.random.default_rng(0).permutation(500)
    with threadpool_limits(1):
        assert_array_equal(
            bk.AutoKernelRegressor().fit(X.iloc[order], y[order]).predict(new), expected
        )
    assert_allclose([model.predict(row)[0] for row in new.to_dict("records")], expected, rtol=1e-9)
    bk.save(model, tmp_path / "m")
    for copy in (bk.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(new), expected)
    with zipfile.ZipFile(tmp_path / "m") as file:
        assert not any(b"superb" in file.read(name) for name in file.namelist())


@quick
def test_weights_decide_what_a_word_means():
    X, y = reviews(400)
    flipped = np.arange(400) % 2 == 1
    y = np.where(flipped == (y == "liked"), "disliked", "liked")
    for weights, expected in ((np.where(flipped, 0.05, 1), 1), (np.where(flipped, 1, 0.05), 0)):
        model = bk.AutoKernelClassifier().fit(X, y, weights)
        assert model.score(*reviews(100, 1)) == pytest.approx(expected, abs=0.1)


@quick
@pytest.mark.parametrize(
    "kind", [bk.AutoKernelClassifier, bk.AutoKernelRegressor, bk.AutoBoxClassifier]
)
def test_time_may_run_out_while_text_is_read_beside_every_other_kind_of_column(kind):
    def table(rows, seed):
        (text, y), others = reviews(rows, seed), orders(rows, seed)[0]
        colour = np.resize(["red", "blue", None], rows)
        return text.join(others).assign(colour=colour), (y == "liked").astype(int)

    with pytest.warns(ConvergenceWarning, match="max_time.* of 1,500 rows"):
        model = kind(max_time=1e-9).fit(*table(1500, 0))
    assert model.score(*table(200, 1)) > 0.8


@pytest.mark.slow
@quick
def test_limits_on_time_and_memory_hold_with_text():
    (X, y), new = reviews(8000), reviews(200, 1)
    with pytest.warns(ConvergenceWarning, match="max_time.* of 8,000 rows"):
        assert bk.AutoKernelClassifier(max_time=1e-9).fit(X, y).score(*new) > 0.9
    tracemalloc.start()
    with warnings.catch_warnings(action="error"):
        model = bk.AutoKernelClassifier(memory_limit="60MB").fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6 and len(model.support_) == len(X.drop_duplicates())
    assert model.score(*new) > 0.95


@quick
@pytest.mark.parametrize("kind", [bk.AutoKernelClassifier, box])
def test_reasons_name_the_column_and_the_word(kind):
    (X, _), (new, _) = everything(400), everything(40, 1)
    model = kind().fit(X, reviews(400)[1])
    found = bk.explain(model, new, reviews(40, 1)[1])
    assert found.importance.index[0] == "review"
    reasons = found.row(0)
    assert reasons.columns.loc["review", "value"] == new.review[0]
    assert reasons.columns.loc["when", "value"] == str(new.when[0])
    assert reasons.words.index[0] in GOOD + BAD and reasons.words["column"].iloc[0] == "review"
    assert set(reasons.words.index) == set(new.review[0].split())


def test_the_encoder_names_what_a_date_and_a_text_give():
    X, y = everything(300)
    encoded = bk.TableEncoder(drop=["shop"]).set_output(transform="pandas").fit_transform(X, y)
    assert {"when", "when_hour_sin", "when_weekday_Sunday", "size", "review_0"} <= set(encoded)
    assert_array_equal(encoded["when_weekday_Sunday"], X.when.dt.day_of_week == 6)


@quick
def test_many_categorical_columns_need_no_indicator_for_every_level():
    random = np.random.default_rng(0)
    codes = random.integers(100, size=(1500, 100))
    X, y = pd.DataFrame(codes).astype("category"), random.normal(size=100)[codes[:, 50]]
    model = bk.AutoKernelRegressor(memory_limit="500MB").fit(X[:1200], y[:1200])
    assert model.score(X[1200:], y[1200:]) > 0.8


def test_a_long_forecast_keeps_the_members_that_another_large_table_drops(
    few_steps, small_blocks, monkeypatch, planned
):
    planned(with_trees=range(400))
    monkeypatch.setattr("boxkernel.ensemble.recruiting._NEGLIGIBLE", -1.0)
    X = pd.DataFrame({"year": 1900 + 100 * np.random.default_rng(0).random(120)})
    y = np.sin(X["year"] / 5)
    counts = [len(bk.AutoKernelRegressor(time=time).fit(X, y).members_) for time in ("year", None)]
    assert counts[0] == 5 > counts[1]
