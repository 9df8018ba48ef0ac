"""`evaluate` on regular series. The scores are worked out again here, from their definitions."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import mean_pinball_loss

from tests.cli.series import SHOPS, shops

pytestmark = pytest.mark.usefixtures("few_steps")

LEVELS = [k / 10 for k in range(1, 10)]
OLD_WAY = "--target sales --time month"


def naive_rows(past, later):
    """The later rows with their scale, and the deciles of the seasonal naive forecast."""
    found = []
    for shop, rows in later.groupby("shop"):
        y = past.sales[past.shop == shop].to_numpy()
        lag = 12 if len(y) > 12 else 1
        errors, steps = y[lag:] - y[:-lag], np.arange(len(rows))
        mean, std = y[-lag:][steps % lag], np.sqrt(np.mean(errors**2) * (1 + steps // lag))
        deciles = {f"naive_{level}": norm.ppf(level, mean, std) for level in LEVELS}
        found.append(rows.assign(scale=np.abs(errors).mean(), **deciles))
    return pd.concat(found).reset_index(drop=True)


def model_rows(run, past, later, options):
    """The same, with the deciles of a model that has seen only the past."""
    past.to_csv("past.csv", index=False)
    (rows := naive_rows(past, later))[["shop", "month"]].to_csv("later.csv", index=False)
    run(f"fit past.csv {options} -o m")
    answers = run("predict m later.csv --quantiles", ",".join(map(str, LEVELS))).out
    return rows.join(pd.read_csv(io.StringIO(answers)))


def scores(rows, prefix):
    y, deciles = rows.sales, {level: rows[f"{prefix}_{level}"] for level in LEVELS}
    pinball = np.mean([mean_pinball_loss(y, own, alpha=level) for level, own in deciles.items()])
    mase = ((y - deciles[0.5]).abs() / rows.scale).mean()
    return [mase, 2 * pinball / y.abs().mean(), y.between(deciles[0.1], deciles[0.9]).mean()]


def reported(figures, prefix=""):
    return pytest.approx([figures[prefix + key] for key in ("mase", "wql", "coverage")], rel=1e-6)


def splits(table, periods):
    return [(table[table.month < a], table[table.month.between(a, b)]) for a, b in periods]


def test_the_scores_are_those_of_models_that_saw_only_earlier_rows(run):
    (table := shops()).to_csv("t.csv", index=False)
    options = f"{SHOPS} --horizon 6"
    answer = run(f"evaluate t.csv {options} --json").json
    periods, found = answer["periods"], answer["forecast"]
    assert [first for first, _ in periods] == ["2022-07-01", "2023-01-01", "2023-07-01"]
    rows = pd.concat([model_rows(run, *split, options) for split in splits(table, periods)])
    assert len(rows) == answer["n_test_rows"] == 3 * 3 * 6
    assert scores(rows, "quantile") == reported(found)
    assert scores(rows, "naive") == reported(found, "naive_")
    by_shop = {shop: scores(own, "quantile")[0] for shop, own in rows.groupby("shop")}
    worst = {row["series"]: row["mase"] for row in found["worst_series"]}
    assert worst == pytest.approx(by_shop)
    assert list(worst) == sorted(by_shop, key=by_shop.get, reverse=True)


def test_a_test_file_is_scored_without_its_new_series(run, refused):
    table, options = shops(), f"{SHOPS} --horizon 6"
    ((past, later),) = splits(table, [("2022-10-01", "2024")])
    rows = model_rows(run, past, later, options)
    pd.concat([later, later[:2].assign(shop="new")]).to_csv("test.csv", index=False)
    found = run(f"evaluate past.csv {options} --test test.csv --report r.html --json").json
    assert scores(rows, "quantile") == reported(found["forecast"])
    assert scores(rows, "naive") == reported(found["forecast"], "naive_")
    assert "leave out 2 tested rows" in Path("r.html").read_text("utf-8")
    assert "only later times" in refused(f"evaluate test.csv {options} --test past.csv")


def test_with_time_alone_the_simple_rule_looks_as_far_ahead_as_the_model(run):
    (table := shops()).to_csv("t.csv", index=False)
    answer = run(f"evaluate t.csv {OLD_WAY} --model ridge --cv 2 --json").json
    rows = pd.concat([naive_rows(*split) for split in splits(table, answer["periods"])])
    assert len(rows) == 2 * 3 * 16  # so each fold tests more than a year
    assert scores(rows, "naive") == reported(answer["forecast"], "naive_")


@pytest.mark.parametrize("command", ["evaluate --model ridge", "compare --models ridge --no-tune"])
def test_the_report_does_not_flatter_a_model_that_last_year_beats(run, command):
    sizes = dict(zip("abcdefghij", np.geomspace(10, 1e5, 10), strict=True))
    shops(sizes, 24, 0.01).to_csv("t.csv", index=False)
    run(f"{command} t.csv {OLD_WAY} --cv 2 --report r.html")
    page = Path("r.html").read_text("utf-8")
    assert '<div class="verdict doubtful"><p>The simple rule wins' in page
    assert "seasonal naive: " in page
    assert "variation explained" not in page.lower()


def test_the_terminal_says_who_wins(run):
    shops().to_csv("t.csv", index=False)
    lost = run(f"evaluate t.csv {OLD_WAY} --model ridge").out
    assert "The simple rule wins: the model does no better than repeating the last 12" in lost
    assert "R²" not in lost
    growing = shops().assign(sales=lambda t: t.sales * 1.03 ** (t.index % 48))
    growing.to_csv("t.csv", index=False)
    won = run(f"evaluate t.csv {SHOPS} --horizon 3 --cv 1 --report r.html").out
    assert "The forecaster beats the simple rule" in won
    page = Path("r.html").read_text("utf-8")
    assert page.count("<strong>History and forecast: ") == 3
    assert "constant guess" not in page.lower()


def test_series_that_repeat_exactly_have_no_mase(run):
    shops(noise=0).to_csv("t.csv", index=False)
    found = run(f"evaluate t.csv {SHOPS} --horizon 3 --cv 1 --report r.html --json").json
    assert (found["forecast"]["mase"], found["forecast"]["beats_naive"]) == (None, False)
    assert "There is no MASE" in Path("r.html").read_text("utf-8")


def test_a_gap_does_not_leave_the_simple_rule_without_an_answer(run):
    table = shops({"a": 100}, noise=0)
    table.loc[35, "sales"], table.loc[0, "sales"] = np.nan, 101  # the last December before the test
    table.to_csv("t.csv", index=False)
    found = run(f"evaluate t.csv {OLD_WAY} --horizon 12 --cv 1 --json").json["forecast"]
    assert found["naive_mase"] == 0


@pytest.mark.parametrize(("months", "cv", "origins"), [(26, "", 2), (14, "", 1), (26, "--cv 3", 3)])
def test_there_are_as_many_origins_as_the_data_allow(run, months, cv, origins):
    shops(months=months).to_csv("t.csv", index=False)
    assert run(f"evaluate t.csv {SHOPS} --horizon 6 {cv} --json").json["folds"] == origins


def test_too_many_origins_or_too_long_a_horizon_are_refused(refused):
    shops(months=26).to_csv("t.csv", index=False)
    assert "Give --cv 3." in refused(f"evaluate t.csv {SHOPS} --horizon 6 --cv 4")
    assert "fits is --horizon 22." in refused(f"evaluate t.csv {SHOPS} --horizon 24")
    assert "from 2" in refused(f"evaluate t.csv {OLD_WAY} --cv 1")


def test_events_are_not_scored_as_series(run):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(0, 99, (90, 3)), columns=["at", "x", "y"])
    table.to_csv("t.csv", index=False)
    assert run("evaluate t.csv --time at --model ridge --json").json["forecast"] is None


def test_one_origin_gives_no_warnings(run):
    shops().to_csv("t.csv", index=False)
    assert run(f"evaluate t.csv {SHOPS} --horizon 2 --cv 1 --json").json["notes"] == []
