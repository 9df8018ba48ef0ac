"""Dates, in every spelling, against pandas' own calendar."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from boxkernel import TableEncoder, TableWarning, to_onnx
from tests.forms import workbook

TIMES = pd.date_range("2021-11-03 07:15", periods=90, freq="197h")
DAYS = TIMES.normalize()


def seconds(times):
    return np.asarray((times - pd.Timestamp(0, tz=times.tz)) / pd.Timedelta(seconds=1))


def fitted(cells, name="when"):
    return TableEncoder().fit(pd.DataFrame({name: cells}))


def values(encoder, cells, name="when"):
    return encoder.schema_.read(pd.DataFrame({name: cells})).matrix[:, 0]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y"),
        *("%d-%m-%Y", "%m/%d/%y", "%y-%m-%d", "%d-%b-%y", "%d %b %Y", "%d%b%Y", "%B %d, %Y"),
        *("%A, %d %B %Y", "%b. %dth %Y", "%Y年%m月%d日", "%Y. %m. %d."),
    ],
)
def test_days_in_the_usual_spellings(form):
    cells = [day.strftime(form) for day in DAYS]
    assert_array_equal(values(fitted(cells), cells), seconds(DAYS))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M:%S"),
        *("%m/%d/%Y %I:%M %p", "%b %d, %Y at %I:%M%p", "%a, %d %b %Y %H:%M:%S GMT"),
        *("%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S +0000 %Y", "%d/%b/%Y:%H:%M:%S +0000"),
        *("%Y%m%dT%H%M%S", "%d%b%Y:%H:%M:%S", "%d/%m/%Y %Hh%M", "%d.%m.%Y %H:%M Uhr"),
        *("%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)", "%Y-%m-%d %H:%M IST"),
        *("%Y-%m-%d %H:%M:%S +0000 UTC", "%Y-%m-%dT%H:%M+00:00[Europe/London]"),
    ],
)
def test_times_in_the_usual_spellings(form):
    assert_array_equal(values(fitted(TIMES.strftime(form)), TIMES.strftime(form)), seconds(TIMES))


@pytest.mark.parametrize(
    "cells",
    [
        DAYS.strftime("%Y%m%d").astype(int),
        (DAYS - pd.Timestamp("1899-12-30")).days,
        seconds(DAYS).astype(int),
        1000 * seconds(DAYS).astype(int),
    ],
    ids=["digits", "spreadsheet", "seconds", "milliseconds"],
)
def test_numbers_are_dates_only_under_the_name_of_one(cells):
    encoder = fitted(cells, "sale_date")
    for given in (cells, DAYS):
        assert_array_equal(values(encoder, given, "sale_date"), seconds(DAYS))
    assert_array_equal(values(fitted(cells, "SoldDate"), DAYS, "SoldDate"), seconds(DAYS))
    assert list(fitted(cells, "amount").get_feature_names_out()) == ["amount"]


@pytest.mark.parametrize("form", ["%Y-%m", "%m/%Y", "%b %Y", "%b-%y", "%d/%m/%Y", "%m/%d/%Y"])
def test_months(form):
    months = pd.date_range("2019-01-01", periods=30, freq="MS")
    encoder = fitted(months.strftime(form))
    assert_array_equal(values(encoder, months.strftime(form)), seconds(months))
    assert list(encoder.get_feature_names_out()) == ["when", "when_season_sin", "when_season_cos"]


def test_quarters():
    quarters = pd.period_range("2019Q1", periods=12, freq="Q")
    cells = quarters.astype(str)
    assert_array_equal(values(fitted(cells), cells), seconds(quarters.to_timestamp()))


def test_typed_dates_in_frames_and_files_are_the_same(dataset, tmp_path):
    polars = pytest.importorskip("polars")
    frame = pd.DataFrame({"when": TIMES.append(DAYS), "y": ["a", "b"] * 90})
    frame.to_parquet(tmp_path / "t.parquet")
    expected = TableEncoder(drop=["y"]).fit(frame).schema_
    assert (
        TableEncoder(drop=["y"]).fit(polars.from_pandas(frame)).schema_.columns == expected.columns
    )
    for content in (
        frame.to_csv(index=False),
        workbook(frame),
        (tmp_path / "t.parquet").read_bytes(),
    ):
        data = dataset(content)
        assert data.schema.columns == expected.columns
        assert_array_equal(data.X.matrix[:, 0], seconds(TIMES.append(DAYS)))


def test_the_features_are_those_of_the_calendar():
    times = pd.date_range("1965-01-01", "2060-01-01", periods=2001).round("s")
    schema = fitted(times).schema_
    found = schema.read(pd.DataFrame({"when": times})).features()
    found = dict(zip(schema.columns["when"].parts, found.T, strict=True))
    assert_array_equal(found["weekday"], times.day_of_week)
    assert_array_equal(found["day"], times.day)
    assert_array_equal(found["hour_of_week"], times.day_of_week * 24 + times.hour)
    assert_array_equal(found["anniversary"], (times.month - 1) * 31 + times.day - 1)
    assert_allclose(found["hour"], times.hour + times.minute / 60 + times.second / 3600)
    assert_allclose(found["season_cos"], np.cos(2 * np.pi * times.day_of_year / 365), atol=0.05)
    for holidays in (["2021-11-25", "2023-11-23", "2024-11-28"], ["2021-05-31", "2020-05-25"]):
        codes = schema.read({"when": holidays}).features()[:, -1]
        assert len(set(codes)) == 1


def test_one_moment_has_one_value_in_any_zone_and_keeps_its_local_hour():
    local = pd.date_range("2024-01-01 08:00", periods=40, freq="25h", tz="Asia/Tokyo")
    encoder = fitted(local)
    for cells in (local, local.tz_convert("America/Lima").astype(str), local.tz_localize(None)):
        assert_array_equal(values(encoder, cells), seconds(local))
    assert_array_equal(encoder.schema_.read({"when": local}).features()[:, 1], local.hour)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
def test_the_local_hour_and_weekday_hold_through_summer_time(zone):
    local = pd.date_range("2022-01-01", periods=500, freq="D", tz=zone)
    local = local.append((local.tz_localize(None) + pd.Timedelta(hours=23)).tz_localize(zone))
    encoder = fitted(local)
    from_text = fitted(local.strftime("%Y-%m-%d %H:%M %Z"))
    assert_array_equal(from_text.transform({"when": local}), encoder.transform({"when": local}))
    for cells in (local, local.tz_convert("UTC"), local.tz_localize(None)):
        rows = encoder.schema_.read({"when": cells})
        assert_array_equal(rows.matrix[:, 0], seconds(local.tz_convert("UTC")))
        assert_array_equal(rows.features()[:, [1, 4]].T, [local.hour, local.day_of_week])
    assert rows.cells(200) == [f"{local[200]:%Y-%m-%d}"]
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(to_onnx(encoder).SerializeToString())
    found = session.run(None, {"when": rows.matrix[:, 0]})[0]
    assert_allclose(found, encoder.transform({"when": local}), atol=1e-6)


def test_birthdays_with_years_of_two_digits_lie_in_the_past():
    days = pd.date_range("1938-01-20", "2006-01-01", freq="401D")
    cells = days.strftime("%d/%m/%y")
    encoder = fitted(cells)
    assert_array_equal(values(encoder, cells), seconds(days))
    assert values(encoder, cells[:1]) == seconds(days)[0]


@pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
@pytest.mark.parametrize("cell", ["0000-00-00", "9999-12-31 23:59:59", "0001-01-01", "NaT"])
def test_a_databases_mark_for_no_date_is_missing(cell):
    cells = [*DAYS.strftime("%Y-%m-%d"), cell]
    assert_array_equal(values(fitted(cells), cells), [*seconds(DAYS), np.nan])


def test_whole_hours_and_the_end_of_a_day():
    cells = ["2024-01-31 9 AM", "2024-01-31 12pm", "2024-01-31 24:00"]
    assert (values(fitted(cells), cells) - 1_706_659_200).tolist() == [32_400, 43_200, 86_400]


def test_clock_times_wrap_around_midnight():
    encoder = fitted([f"{hour}:30" for hour in range(24)])
    cells = ["11:59 PM", "00:01:00", dt.time(12).isoformat()]
    assert_array_equal(values(encoder, cells), [86_340, 60, 43_200])
    late, early, noon = encoder.transform({"when": cells})[:, 1:]
    assert np.abs(late - early).max() < 0.02 < 2 < np.abs(late - noon).max()


def test_prediction_keeps_to_the_order_that_training_settled():
    for form, expected in (("%d/%m/%Y", "2024-02-01"), ("%m/%d/%Y", "2024-01-02")):
        encoder, moment = fitted(DAYS.strftime(form)), seconds(pd.DatetimeIndex([expected]))[0]
        assert values(encoder, ["01/02/2024", expected]).tolist() == [moment, moment]
    with pytest.raises(
        ValueError, match=r"row 1, .*'13/02/2024' is not a date with the month first"
    ):
        values(encoder, ["01/02/2024", "13/02/2024"])


def test_a_column_that_does_not_show_its_order_is_refused():
    with pytest.raises(ValueError, match=r"whether '03/04/2024' has its day or its month first"):
        fitted(["01/01/2024", "03/04/2024", "11/12/2024"] * 5)


@pytest.mark.parametrize("word", ["soon", "2024-02-30", "31/31/2024", "7"])
def test_a_stray_word_is_named_with_its_line(dataset, word):
    cells = [*DAYS.strftime("%Y-%m-%d")[:39], word]
    text = pd.DataFrame({"when": cells, "y": ["a", "b"] * 20}).to_csv(index=False)
    with pytest.raises(
        ValueError, match=f"line 41, column 'when': '{word}' is not a date.*missing"
    ):
        dataset(text)
    assert np.isnan(dataset(text, layout={"missing": (word,)}).X.matrix[-1, 0])


def test_a_missing_date_is_filled_in():
    encoder = fitted(TIMES)
    with pytest.warns(TableWarning, match="1 missing cell"):
        assert np.isfinite(encoder.transform({"when": [None, TIMES[0]]})).all()


@pytest.mark.parametrize(
    "cells",
    [
        [f"{year}-{year % 100 + 1:02}" for year in range(2000, 2015)],
        [f"1.{minor}.{patch}" for minor in range(1, 6) for patch in (1, 10, 11)],
        ["Jan", "Feb", "Mar", "May", "June"],
        ["10-19", "20-29", "30-39"],
    ],
    ids=["seasons", "versions", "months", "ranges"],
)
def test_look_alikes_stay_categories(cells):
    assert fitted(cells * 4).categories_ == {"when": sorted(cells)}
