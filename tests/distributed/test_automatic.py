"""The automatic models on a real cluster of processes, against the same models in this process."""

import os
import pickle

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

import boxkernel as bk
from boxkernel.auto.box import cluster
from boxkernel.cli import main
from boxkernel.distributed.cluster import ClusterBlocks

dd = pytest.importorskip("dask.dataframe")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")]


def customers(rows, seed=0):
    """Noisy labels, which a low rank serves. Three rows are of a class of their own."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"age": random.normal(size=rows), "spend": random.normal(size=rows)})
    X["region"] = random.choice(["north", "south", "west"], rows)
    X["shop"] = [f"shop {k}" for k in random.integers(200, size=rows)]
    logit = X.age * np.where(X.region == "north", 2, -1) + X["shop"].str.endswith("7") * 2
    y = np.where(random.logistic(size=rows) < logit, "stays", "leaves")
    return X, pd.Series(np.where(np.arange(rows) % (rows // 3) == 5, "sues", y))


def districts(rows, seed=0):
    """A fine map, which needs blocks."""
    X = pd.DataFrame(np.random.default_rng(seed).random((rows, 2)), columns=["east", "north"])
    parties = np.random.default_rng(2).integers(3, size=(24, 24))
    return X, pd.Series(parties[(24 * X.east).astype(int), (24 * X.north).astype(int)])


def spread(X, y, parts=5):
    table = dd.from_pandas(X.assign(answer=y), npartitions=parts)
    return table.drop(columns="answer"), table["answer"]


def shops(count=60, seed=0):
    """Rows in order of time, so that each series is in every partition."""
    random, months = np.random.default_rng(seed), pd.date_range("2020-01", periods=42, freq="MS")
    index = pd.MultiIndex.from_product([months, range(count)], names=["month", "number"])
    rows = index.to_frame(index=False)
    rows["offer"] = 1.0 * (random.random(len(rows)) < 0.3)
    season = 1 + 0.3 * np.sin(rows.month.dt.month * np.pi / 6)
    y = (
        10.0
        * (1 + rows.number)
        * season
        * (1 + 0.5 * rows.offer)
        * random.normal(1, 0.02, len(rows))
    )
    rows["shop"] = "Shop " + rows.number.astype(str)
    rows.loc[:count, "shop"] = rows["shop"].str.upper()
    rows, past = rows.drop(columns="number"), rows.month < months[36]
    return rows[past], y[past], rows[~past], y[~past]


@pytest.fixture
def small_sample(planned):
    planned(sampled=6000, shard=6000, steps=20)


def kill_a_worker_at(monkeypatch, client, owner, name):
    """Returns the list that will hold the dead worker's process id."""
    killed, original = [], getattr(owner, name)

    def kill_and_call(*arguments, **options):
        if not killed:
            held = client.has_what()
            killed.append(client.run(os.getpid)[max(held, key=lambda worker: len(held[worker]))])
            psutil.Process(killed[0]).kill()
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, kill_and_call)
    return killed


@pytest.mark.usefixtures("few_steps")
def test_every_automatic_model_predicts_lazily():
    X, y = customers(300)
    rows = dd.from_pandas(X, npartitions=3)
    rows, X = (
        rows.map_partitions(lambda part: part.loc[100:]),
        X[100:],
    )  # the first partition is empty
    for kind in (bk.AutoBoxClassifier, bk.AutoKernelClassifier):
        model = kind().fit(X, y[100:])
        assert_array_equal(model.predict(rows).compute(), model.predict(X))
        for name in ("predict_proba", "predict_log_proba", "decision_function"):
            assert_allclose(getattr(model, name)(rows).compute(), getattr(model, name)(X))
    for targets in (X.age * X.spend, np.c_[X.age**2, X.spend**2]):
        model = bk.AutoKernelRegressor().fit(X, targets)
        assert_allclose(model.predict(rows).compute(), model.predict(X))
        assert_allclose(model.predict_interval(rows).compute(), model.predict_interval(X))
        assert_allclose(model.predict(rows, True)[1].compute(), model.predict(X, True)[1])


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize(
    "options", [[], ["--threshold", "0.3"], ["--model", "svm", "--probability"]]
)
def test_a_model_of_the_command_line_predicts_lazily(tmp_path, options):
    X, y = customers(300)
    X.assign(y=y == "stays").to_csv(data := tmp_path / "data.csv", index=False)
    assert main(["fit", str(data), "-o", str(tmp_path / "m"), *options]) == 0
    model, rows = bk.load(tmp_path / "m"), dd.from_pandas(X, npartitions=3)
    assert_array_equal(model.predict(rows).compute(), model.predict(X))
    for name in ("predict_proba", "decision_function"):
        assert_allclose(getattr(model, name)(rows).compute(), getattr(model, name)(X))


def test_a_low_rank_is_certified_on_all_the_rows(client, small_sample, monkeypatch, tmp_path):
    (X, y), (new, truth) = customers(30_000), customers(5000, 1)
    model = bk.AutoBoxClassifier(random_state=0).fit(*spread(X, y))
    assert model.rank_ and model.gap_.max() <= 1e-6
    assert_array_equal(model.class_count_, y.value_counts().sort_index())
    assert_array_equal(model.classes_[model.support_targets_], y[model.support_])
    assert_allclose(model.blend_.rows[:, 0], X.age[model.support_])
    local = bk.AutoBoxClassifier(random_state=0).fit(X, y)
    own, other = (log_loss(truth, each.predict_proba(new)) for each in (model, local))
    assert own < 1.02 * other
    bk.save(model, tmp_path / "m")
    assert_array_equal(bk.load(tmp_path / "m").predict_proba(new), model.predict_proba(new))

    killed = kill_a_worker_at(monkeypatch, client, cluster, "_as_array")
    again = bk.AutoBoxClassifier(random_state=0).fit(*spread(X, y))
    assert killed and killed[0] not in client.run(os.getpid).values()
    assert_allclose(again.predict_proba(new), model.predict_proba(new), atol=1e-5)


def test_fine_detail_is_solved_in_blocks_on_the_workers(client, small_sample, monkeypatch):
    (X, y), (new, truth) = districts(20_000), districts(5000, 1)
    killed = kill_a_worker_at(monkeypatch, client, ClusterBlocks, "regrouped")
    model = bk.AutoBoxClassifier(random_state=0).fit(*spread(X, y))
    assert killed and model.rank_ is None and model.gap_.max() <= 1e-6
    assert_array_equal(model.classes_[model.support_targets_], y[model.support_])
    assert_allclose(model.blend_.rows, X.iloc[model.support_])
    sampled, local = (bk.AutoBoxClassifier(random_state=0).fit(X[:n], y[:n]) for n in (6000, None))
    accuracy = model.score(new, truth)
    assert accuracy > sampled.score(new, truth) + 0.02
    assert accuracy > local.score(new, truth) - 0.015


def test_a_model_too_large_for_the_client_takes_fewer_rows_and_says_so(
    client, small_sample, monkeypatch
):
    monkeypatch.setattr(cluster, "_COPIES", 1000)
    with pytest.warns(ConvergenceWarning, match="within memory_limit.* of 20,000 rows"):
        model = bk.AutoBoxClassifier(memory_limit="500MB").fit(*spread(*districts(20_000)))
    assert model.score(*districts(2000, 1)) > 0.7


def test_a_bad_cell_is_named_by_its_row_in_the_whole_table(client, small_sample):
    X, y = customers(9000)
    with pytest.raises(ValueError, match="Every row needs a label"):
        bk.AutoBoxClassifier().fit(*spread(X, y.mask(y.index == 7001)))
    X.loc[7001, "age"] = np.inf
    with pytest.raises(ValueError, match="row 7001"):
        bk.AutoBoxClassifier().fit(*spread(X, y))


def test_the_blend_names_the_way_on():
    X, y = spread(*customers(30_000))
    for limit in ("100kB", "3MB"):
        with pytest.raises(MemoryError, match=r"memory_limit.*AutoBoxClassifier.*sample"):
            bk.AutoKernelClassifier(memory_limit=limit).fit(X, y)


def test_each_series_is_forecast_on_its_worker(client, planned, monkeypatch, tmp_path):
    planned(sampled=700, shard=500, steps=10)
    X, y, future, truth = shops()
    killed = kill_a_worker_at(monkeypatch, client, ClusterBlocks, "regrouped")
    model = bk.AutoKernelForecaster(time="month", series="shop", horizon=6).fit(*spread(X, y))
    assert killed and len(model._cache.models.items) >= 2
    found = model.forecast(future=future)
    assert set(found["shop"]) == set(future["shop"]) and len(found) == len(future)
    predicted = future.merge(found)["prediction"].to_numpy()
    assert np.mean(np.abs(predicted / truth - 1)) < 0.04
    assert_allclose(model.predict(dd.from_pandas(future, npartitions=2)).compute(), predicted)
    bk.save(model, tmp_path / "m")
    for alone in (bk.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(alone.forecast(future=future), found)
    later = future.assign(month=future.month + pd.DateOffset(months=6))
    assert model.update(future, truth).forecast(future=later)["month"].min() == later.month.min()
