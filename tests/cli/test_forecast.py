"""The command `forecast`, and a forecaster's model file in the other commands."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import boxkernel
from boxkernel.cli import picture
from tests.cli.series import SHOPS, shops

pytestmark = pytest.mark.usefixtures("few_steps")


@pytest.fixture
def table(run):
    shops().to_csv("shops.csv", index=False)
    return shops()


@pytest.fixture
def offers(run):
    """Offers double the sales. The last three months are planned, with an offer in the second."""
    frame = shops(months=51)
    is_planned = frame.month >= "2024-01"
    drawn = np.random.default_rng(1).random(len(frame)) < 0.3
    frame["offer"] = np.where(is_planned, frame.month == "2024-02-01", drawn).astype(int)
    frame["sales"] = (frame.sales * (1 + frame.offer)).mask(is_planned)
    frame.to_csv("offers.csv", index=False)
    frame[is_planned].drop(columns="sales").to_csv("planned.csv", index=False)
    return frame


@pytest.fixture
def figures(monkeypatch):
    """The figures that are drawn."""
    drawn, draw = [], picture.forecast_figure
    monkeypatch.setattr(picture, "forecast_figure", lambda *a: drawn.append(draw(*a)) or drawn[-1])
    return drawn


def frame_of(outcome):
    return pd.read_csv(io.StringIO(outcome.out))


def test_a_table_and_saved_models_give_the_frame_of_python(run, table):
    model = boxkernel.AutoKernelForecaster(time="month", series="shop", horizon=4, random_state=0)
    expected = model.fit(table[["shop", "month"]], table.sales).forecast()
    boxkernel.save(model, "python.model")
    run(f"fit shops.csv {SHOPS} --horizon 4 -o fitted.model")
    for data in (f"shops.csv {SHOPS} --horizon 4", "fitted.model", "python.model"):
        found = frame_of(run(f"forecast {data}"))
        assert list(found) == list(expected)
        assert found.shop.tolist() == expected.shop.tolist()
        assert found.month.tolist() == [f"2024-0{k}-01" for k in range(1, 5)] * 3
        assert_allclose(found.iloc[:, 2:], expected.iloc[:, 2:], rtol=1e-6)
    found = frame_of(run("forecast fitted.model --horizon 2 --quantiles 0.5"))
    assert (len(found), list(found)[2:]) == (6, ["prediction", "quantile_0.5"])


def test_small_whole_numbers_are_amounts_and_an_identifier_may_name_the_series(run):
    days = np.tile(np.arange(1, 21), 30)
    frame = pd.DataFrame({"shop_id": np.arange(30).repeat(20), "day": days, "y": days % 2})
    frame.to_csv("t.csv", index=False)
    outcome = run("forecast t.csv --time day --series shop_id --horizon 2")
    assert outcome.err == ""
    assert outcome.columns["day"] == ["21", "22"] * 30
    assert_allclose(frame_of(outcome).prediction, [1, 0] * 30, atol=0.2)


def test_names_are_made_safe_for_a_spreadsheet(run, table):
    table.replace({"shop": {"a": "=1+1"}}).rename(columns={"shop": "@shop"}).to_csv(
        "t.csv", index=False
    )
    run("forecast t.csv --target sales --time month --series @shop --horizon 1 -o out.csv")
    assert pd.read_csv("out.csv")["'@shop"].tolist() == ["'=1+1", "b", "c"]


def test_times_of_day_keep_their_offset(run):
    hours = pd.date_range("2024-01-01", periods=72, freq="h", tz="+02:00")
    pd.DataFrame({"at": hours, "y": hours.hour}).to_csv("t.csv", index=False)
    found = run("forecast t.csv --time at --horizon 2").columns["at"]
    assert found == ["2024-01-04 00:00:00+02:00", "2024-01-04 01:00:00+02:00"]


def test_later_rows_without_a_target_are_the_future_and_others_are_gaps(run, offers):
    offers.loc[[5, 20], "sales"] = np.nan
    offers.to_csv("offers.csv", index=False)
    offers.dropna().to_csv("past.csv", index=False)
    found = run(f"forecast offers.csv {SHOPS} --horizon 3")
    assert found.out == run(f"forecast past.csv {SHOPS} --horizon 3 --future planned.csv").out
    january, february, _ = frame_of(found).prediction.to_numpy().reshape(3, 3).T
    assert (february > 1.5 * january).all()


def test_a_missing_or_bad_future_is_refused_and_nothing_is_written(run, refused, offers):
    run(f"fit offers.csv {SHOPS} --horizon 3 -o m")
    Path("out.csv").write_text("kept")
    Path("bad.csv").write_text("shop,month,offer\na,2024-01-01,0\na,soon,1\n")
    assert "needs 'offer' for each time" in refused("forecast m -o out.csv")
    assert "shop 'a' at 2024-04-01" in refused("forecast m --future planned.csv --horizon 4")
    assert "bad.csv, line 3" in refused("forecast m --future bad.csv -o out.csv --plot p.png")
    assert "overwritten" in refused("forecast m --future planned.csv -o planned.csv")
    assert Path("out.csv").read_text() == "kept"
    assert not Path("p.png").exists()


@pytest.mark.parametrize(("ending", "start"), [("png", b"\x89PNG"), ("svg", b"<?"), ("PDF", b"%P")])
def test_the_picture_shows_the_history_and_the_forecast(run, table, figures, ending, start):
    table.sample(frac=1, random_state=0).to_csv("shops.csv", index=False)
    found = frame_of(run(f"forecast shops.csv {SHOPS} --horizon 3 --plot p.{ending}"))
    assert Path(f"p.{ending}").read_bytes().startswith(start)
    for axes, shop in zip(figures[0].axes, "abc", strict=True):
        actual, forecast = (line.get_ydata() for line in axes.lines)
        own = found[found.shop == shop]
        assert axes.get_title("left") == shop
        assert_allclose(actual[~np.isnan(actual)], table.sales[table.shop == shop])
        assert_allclose(forecast, own.prediction)
        band = axes.collections[0].get_paths()[0].vertices[:, 1]
        assert_allclose(np.unique(band), np.unique(own[["quantile_0.1", "quantile_0.9"]]))


def test_adjusted_values_are_not_drawn_as_history(run, offers, figures):
    run(f"fit offers.csv {SHOPS} --horizon 3 -o m")
    assert "no history" in run("forecast m --future planned.csv --plot p.png").err
    assert [len(axes.lines) for axes in figures[0].axes] == [1, 1, 1]


def test_only_a_dozen_series_are_drawn(run, figures):
    shops(dict.fromkeys("abcdefghijklm", 10), 12).to_csv("t.csv", index=False)
    assert "first 12 of 13" in run(f"forecast t.csv {SHOPS} --horizon 1 --plot p.svg").err
    assert len(figures[0].axes) == 12


def test_a_forecaster_is_inspected_and_predicts_its_own_forecast(run, refused, offers):
    run(f"fit offers.csv {SHOPS} --horizon 3 -o m")
    facts = {"step": "1 month", "series": ["shop"], "n_series": 3, "horizon": 3}
    assert run("inspect m --json").json["forecast"] == facts | {"known_ahead": ["offer"]}
    assert "known ahead 'offer'" in " ".join(run("inspect m").out.split())
    expected = frame_of(run("forecast m --future planned.csv --quantiles 0.1,0.9,0.5"))
    found = frame_of(run("predict m planned.csv --interval 0.8 --quantiles 0.5"))
    assert_allclose(found, expected.iloc[:, 2:], rtol=1e-9)
    assert "only later times" in refused("predict m offers.csv")


@pytest.mark.parametrize("columns", ["", "--drop offer"])
def test_a_forecaster_of_series_that_end_apart_is_explained(run, refused, offers, columns):
    is_late = (offers.month >= "2023-07") & (offers.shop == "a")
    offers.assign(sales=offers.sales.mask(is_late)).to_csv("t.csv", index=False)
    offers[is_late | offers.sales.isna()].drop(columns="sales").to_csv("next.csv", index=False)
    run(f"fit t.csv {SHOPS} {columns} -o m")
    found = run("explain m next.csv --rows 2 --json").json
    (row,) = found["rows"]
    assert found["importance"][0]["column"] == "shop"
    assert row["score"] == pytest.approx(frame_of(run("predict m next.csv")).prediction[1])
    assert "only later times" in refused("explain m t.csv")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"forecast shops.csv {SHOPS}", "Give --horizon"),
        (f"forecast shops.csv {SHOPS} --horizon 0", "whole number from 1"),
        (f"forecast shops.csv {SHOPS} --horizon 2 --plot p.jpg", ".png, .svg or .pdf"),
        (f"forecast shops.csv {SHOPS} --horizon 2 -o p.png", "would hold CSV"),
        (f"forecast shops.csv {SHOPS},month --horizon 2", "the target or the time"),
        (f"forecast shops.csv {SHOPS},shoe --horizon 2", "'shoe'"),
        (f"forecast shops.csv {SHOPS} --horizon 2 --drop shop", "also asked for"),
        ("forecast shops.csv --target sales --time month --horizon 2", "name in --series"),
        ("forecast shops.csv --target sales --horizon 2", "needs --time"),
        ("forecast absent.model", "absent.model"),
        ("fit shops.csv --target sales --series shop -o m", "needs --time"),
        (f"fit shops.csv {SHOPS} --model ridge --tune -o m", "no --tune or --model ridge"),
        (f"fit shops.csv {SHOPS} --sigma 2 --task classify -o m", "no --sigma or --task classify"),
        (f"evaluate shops.csv {SHOPS} --repeats 2 --group shop", "no --group or --repeats"),
    ],
)
def test_bad_options_are_refused(refused, table, line, words):
    assert words in refused(line)


def test_a_saved_model_must_be_a_forecaster_and_is_not_fitted_again(run, refused, table):
    run("fit shops.csv --target sales --time month --model ridge -o ridge")
    run(f"fit shops.csv {SHOPS} -o m")
    assert "ridge is not a forecaster" in refused("forecast ridge")
    assert "takes no --time or --max-time" in refused("forecast m --time month --max-time 3")
