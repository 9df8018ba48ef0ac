"""Zones, periods, dates in digits and doubtful years, each beside the input that resembles it."""

import datetime as dt
import locale
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet

from boxkernel import AutoKernelRegressor, TableEncoder, load, save, to_onnx
from tests.forms import as_bytes, workbook
from tests.table.test_dates import DAYS, fitted, seconds, values

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
ZONES = ["Europe/Berlin", "Europe/London", "America/Santiago", "Africa/Cairo", "Asia/Kathmandu"]


def hours(encoder, cells):
    return encoder.schema_.read({"when": cells}).features()[:, 1]


def in_onnx(model, **inputs):
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(to_onnx(model).SerializeToString())
    return session.run(None, {k: np.asarray(v, float) for k, v in inputs.items()})[0]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("year", [1985, 2024, 2050])
def test_a_declared_zone_holds_in_seasons_that_training_did_not_see(zone, year, tmp_path):
    zone = ZoneInfo(zone)  # an old pandas would take pytz, whose summer time ends in 2037
    save(fitted(pd.date_range(f"{year}-02-01", periods=300, freq="h", tz=zone)), tmp_path / "m")
    encoder, later = (
        load(tmp_path / "m"),
        pd.date_range(f"{year}", periods=900, freq="19h", tz=zone),
    )
    for cells in (later, later.tz_convert("UTC"), later.astype(str)):
        assert_allclose(hours(encoder, cells), later.hour + later.minute / 60)
    expected = encoder.transform({"when": later})
    assert_allclose(in_onnx(encoder, when=seconds(later.tz_convert("UTC"))), expected, atol=1e-6)


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("month", [1, 6])
def test_text_with_one_offset_keeps_its_local_hours_after_the_clocks_change(zone, month):
    first = pd.date_range(f"2024-{month}-01", periods=300, freq="h", tz=zone)
    encoder = fitted(first.astype(str))
    later = pd.date_range("2024-07-01", periods=300, freq="19h", tz=zone)
    assert_allclose(hours(encoder, later.astype(str)), later.hour + later.minute / 60)
    assert_allclose(hours(encoder, first.tz_convert("Asia/Tokyo")), first.hour + first.minute / 60)


@pytest.mark.parametrize("form", [str, pd.Timestamp])
def test_rows_from_several_places_keep_their_own_hours(form):
    local = pd.date_range("2024-01-01", periods=80, freq="7h")
    offsets = np.resize(["+01:00", "-05:00", "+09:00", "+05:30"], 80)
    cells = [form(f"{time}{offset}") for time, offset in zip(local, offsets, strict=True)]
    assert_array_equal(hours(fitted(cells), cells), local.hour)


@pytest.mark.parametrize("step", ["Y", "Q", "M", "W", "D", "h"])
def test_periods_are_read_as_pandas_writes_them(dataset, step):
    periods = pd.period_range("2018-01-01", periods=30, freq=step)
    frame = pd.DataFrame({"when": periods, "y": list("ab") * 15})
    expected = periods.year if step == "Y" else seconds(periods.start_time)
    assert_array_equal(values(fitted(periods), periods), expected)
    assert values(fitted(periods), periods[:1]) == expected[0]
    for content in (frame.to_csv(index=False), as_bytes(frame.to_parquet)):
        assert_array_equal(dataset(content).X.matrix[:, 0], expected)


def test_intervals_are_the_levels_that_pandas_writes(table):
    bands = pd.cut(np.arange(1, 60), [0, 18, 40, 65])
    frame = pd.DataFrame({"when": bands, "x": 1.5})
    for cells in (bands, bands.astype(object), pd.IntervalIndex(bands)):
        schema = fitted(cells).schema_
        assert schema.categories == {"when": ["(0, 18]", "(18, 40]", "(40, 65]"]}
        assert_array_equal(schema.parse(table(frame.to_csv())).matrix[:, 0], bands.codes)


def test_a_date_above_a_datetime_loses_no_time():
    cells = pd.Series([dt.date(2024, 1, 1), dt.datetime(2024, 1, 2, 9, 30), None], dtype=object)
    assert_array_equal(values(fitted(cells), cells) - 1_704_067_200, [0, 120_600, np.nan])


def test_the_widest_integers_of_polars():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"n": polars.Series([3, 2**100, None, 5], dtype=polars.Int128)})
    assert_allclose(
        TableEncoder().fit(frame).schema_.read(frame).matrix.T, [[3, 2.0**100, np.nan, 5]]
    )


STEPS = {"%Y%m%d": "D", "%Y%m": "MS", "%G%V": "W-MON", "%Y%m%d%H": "5h", "%Y%m%d%H%M": "77min"}


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("form", [*STEPS, "serial"])
def test_digits_under_any_name_are_dates_if_they_are_the_time(form):
    times = pd.date_range("2018-01-01", periods=70, freq=STEPS.get(form, "D"))
    numbers = (
        (times - pd.Timestamp("1899-12-30")).days if form == "serial" else times.strftime(form)
    )
    X = pd.DataFrame({"ds": numbers.astype("int64")})
    model = AutoKernelRegressor(time="ds").fit(X[:60], np.sin(np.arange(60)))
    for given in (X, X.astype(str), {"ds": times}):
        assert_array_equal(model.schema_.read(given).matrix[:, 0], seconds(times))
    assert_allclose(in_onnx(model, ds=X.ds), model.predict(X), atol=1e-6)


@pytest.mark.parametrize("name", ["paid_to_date", "PaidToDate", "spent_on", "valued_at"])
def test_amounts_are_no_dates_whatever_their_name(name):
    encoder = fitted(np.random.default_rng(0).integers(10_000, 60_000, 50), name)
    assert values(encoder, [70_000], name) == 70_000


def test_days_of_a_spreadsheet_go_on_past_their_range_in_python_and_onnx():
    encoder = fitted(np.arange(45_000, 45_500, 7), "date")
    later = [45_100.5, 70_000, 0]
    assert_allclose(in_onnx(encoder, date=later), encoder.transform({"date": later}), atol=1e-6)


@pytest.mark.parametrize(
    ("form", "step"),
    [
        *[("%G-W%V", "W-MON"), ("%GW%V", "W-MON"), ("%G-W%V-%u", "3D"), ("%YM%m", "MS")],
        *[("%Y %b", "MS"), ("%Y-%B", "MS"), ("%Y年%m月", "MS"), ("%b %y", "QS")],
    ],
)
def test_weeks_and_months(form, step):
    times = pd.date_range("2018-01-01", periods=60, freq=step)
    cells = times.strftime(form).str.replace("年0", "年")
    assert_array_equal(values(fitted(cells), cells), seconds(times))


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("columns", [{}, {"price": np.cos(np.arange(90))}])
def test_the_time_may_be_the_frames_index(columns):
    X, y = pd.DataFrame(columns, index=DAYS.rename("day")), np.sin(np.arange(90) / 9)
    found, expected = (AutoKernelRegressor(time="day").fit(t, y) for t in (X, X.assign(day=DAYS)))
    for rows in (X, X[:1]):
        assert_array_equal(found.predict(rows), expected.predict(rows.reset_index()))


@pytest.mark.parametrize("days", [20, 365])
def test_a_day_with_no_year_is_refused(days):
    cells = pd.date_range("2024-11-07", periods=days).strftime("%b %d")
    with pytest.raises(ValueError, match="whether 'Nov 07' has a day or a year after its month"):
        fitted(cells)
    with pytest.raises(ValueError, match="'Nov 07' is not a date"):
        values(fitted(DAYS), cells[:1])


@pytest.mark.parametrize(
    "days",
    [
        [*pd.date_range("2025-01-13", periods=40, freq="5D"), "2050-12-31"],
        ["2000-01-13", "1958-06-15", "1971-03-20", "1964-02-29", "2000-02-29"],
        ["1958-06-15", "1955-06-16", "1961-06-17"],
        ["2026-01-15", "2041-01-15", "2055-01-15", "2030-03-15"],
        pd.date_range("2015-01-01", periods=60, freq="MS"),
        pd.date_range("2015-01-01", periods=20, freq="QE"),
    ],
    ids=["one far date", "the year 00", "birthdays", "maturities", "month starts", "quarter ends"],
)
def test_years_of_two_digits(days):
    days = pd.DatetimeIndex(days)
    cells = days.strftime("%d/%m/%y")
    assert_array_equal(values(fitted(cells), cells), seconds(days))


@pytest.mark.parametrize("form", ["int96", "zone", "text with a zone", "workbook"])
def test_a_date_that_means_none_is_missing(dataset, form):
    never = 0 if form == "workbook" else dt.datetime(9999, 12, 31)
    when = [*DAYS[:29].to_pydatetime(), never]
    if form == "workbook":
        content = workbook(pd.DataFrame({"when": when, "y": list("ab") * 15}))
    else:
        kind = pa.timestamp("us", "America/New_York" if "zone" in form else None)
        rows = pa.table({"when": pa.array(when, kind), "y": list("ab") * 15})
        options = {
            "use_deprecated_int96_timestamps": form == "int96",
            "store_schema": form == "zone",
        }
        content = as_bytes(lambda file: parquet.write_table(rows, file, **options))
    if form == "text with a zone":
        content = "when,y\n" + "".join(f"{t}+00:00,{'ab'[k % 2]}\n" for k, t in enumerate(when))
    assert_array_equal(dataset(content).X.matrix[:, 0], [*seconds(DAYS[:29]), np.nan])


def test_birthdays_of_the_very_old_lie_in_the_past():
    days = pd.date_range("1925-06-15", "1959-01-01", freq="400D")
    cells = days.strftime("%d/%m/%y")
    assert_array_equal(values(fitted(cells, "dob"), cells, "dob"), seconds(days))


def test_a_mistyped_year_is_refused():
    with pytest.raises(ValueError, match="'0224-03-05' is not a date"):
        fitted([*DAYS.astype(str), "0224-03-05"])


def test_months_have_english_names_in_any_locale():
    cells, before = DAYS.strftime("%d %b %Y"), locale.setlocale(locale.LC_TIME)
    try:
        locale.setlocale(locale.LC_TIME, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("The German locale is not installed.")
    try:
        assert_array_equal(values(fitted(cells), cells), seconds(DAYS))
    finally:
        locale.setlocale(locale.LC_TIME, before)
