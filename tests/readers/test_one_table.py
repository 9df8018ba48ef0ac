"""One table gives one model, whatever form it comes in."""

import datetime as dt
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from boxkernel import TableEncoder
from boxkernel.features.preparation import Preparation
from tests.forms import as_bytes, workbook
from tests.readers.test_reading import seeded
from tests.tables import reviews

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")


def random_table(seed, rows=60):
    """Columns of every kind in a random order, with a tenth of the cells missing."""
    random = np.random.default_rng(seed)
    times = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(10**6, size=rows), "min")
    columns = {
        "amount": random.normal(0, 5, rows).round(3),
        "count": random.integers(9, size=rows),
        "depth": np.where(random.random(rows) < 0.2, -9999, random.random(rows).round(4)),
        "soil": random.choice(["clay", "löss", "wet sand"], rows),
        "member": random.random(rows) < 0.5,
        "area": random.choice(["01234", "00501", "90210", "10001"], rows),
        "shop_id": random.integers(100, 115, rows),
        "day": times.date,
        "moment": times,
        "clock": times.time,
        "local": times.tz_localize("UTC").tz_convert(random.choice(["Europe/Rome", "Asia/Tokyo"])),
        "month": times.to_period(random.choice(["M", "Q", "W"])),
        "band": pd.cut(random.integers(1, 90, rows), [0, 18, 65, 99]),
        "region": random.choice(["NA", "EMEA", "APAC"], rows),
        "gene": random.choice(["AABB", "AaBb", "aabb"], rows),
        "wait": pd.to_timedelta(random.integers(80_000, size=rows), "s"),
        "review": reviews(rows, seed)[0].review,
    }
    frame = pd.DataFrame(
        {name: columns[name] for name in random.permutation(list(columns)).tolist()}
    )
    return frame.mask(random.random(frame.shape) < 0.1), random.choice(["a", "b"], rows)


def as_objects(frame):
    return frame.astype(object).where(frame.notna(), None)


FILES = {
    "csv": lambda frame: frame.to_csv(index=False),
    "decimal commas": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "workbook": lambda frame: workbook(as_objects(frame)),
    "parquet": lambda frame: as_bytes(frame.to_parquet),
}
WRITERS = {
    "csv": FILES["csv"],
    "decimal commas": FILES["decimal commas"],
    "tabs": lambda frame: frame.to_csv(index=False, sep="\t"),
    "xlsx": lambda frame: as_bytes(lambda file: frame.to_excel(file, index=False)),
    "parquet": FILES["parquet"],
}
FRAMES = {
    "dicts": lambda frame: frame.to_dict("records"),
    "objects": as_objects,
    "polars": lambda frame: pytest.importorskip("polars").from_pandas(frame),
    "lazy polars": lambda frame: pytest.importorskip("polars").from_pandas(frame).lazy(),
    "dask": lambda frame: pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2),
}


SLOW = {"dask"}  # to import


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "form", [pytest.param(f, marks=[pytest.mark.slow] if f in SLOW else []) for f in FILES | FRAMES]
)
def test_every_form_gives_the_same_features(dataset, table, form, seed):
    (frame, y), (later, _) = random_table(seed), random_table(seed + 10, 5)
    only_in_pandas = ["local", "month", "band"] if form not in ("dicts", "objects") else []
    frame, later = (rows.drop(columns=only_in_pandas) for rows in (frame, later))
    oracle = TableEncoder().fit(frame, y)
    assert not oracle.left_out_
    if form in FILES:
        X = dataset(FILES[form](frame.assign(y=y))).X
        schema, preparation = X.schema, Preparation().fit(X, y)
        crossed = oracle.transform(oracle.schema_.parse(table(FILES[form](later))))
    else:
        encoder = TableEncoder().fit(FRAMES[form](frame), y)
        schema, preparation = encoder.schema_, encoder.preparation_
        crossed = oracle.transform(FRAMES[form](later))
    assert schema.names == oracle.schema_.names
    expected = oracle.transform(later)
    assert_allclose(preparation.transform(schema.read(later)), expected, atol=1e-6)
    assert_allclose(crossed, expected, atol=1e-6)


@pytest.mark.slow
@settings(seeded, max_examples=25)
@given(st.integers(0, 2**31), st.integers(40, 200), st.sampled_from(sorted(WRITERS)))
def test_a_frame_and_the_files_that_pandas_writes_give_one_model(dataset, seed, rows, form):
    frame, y = random_table(seed, rows)
    # pandas cannot write these to the format, or writes them there as plain numbers.
    frame = frame.drop(columns={"xlsx": ["local", "wait"], "parquet": ["band"]}.get(form, []))
    data, encoder = dataset(WRITERS[form](frame.assign(y=y))), TableEncoder().fit(frame, y)
    assert data.schema.names == encoder.schema_.names
    found = Preparation().fit(data.X, y).transform(data.X)
    assert_allclose(found, encoder.transform(frame), atol=1e-6)


@pytest.mark.slow
def test_a_lazy_target_is_not_computed_apart_from_its_rows():
    lazy = FRAMES["dask"](pd.DataFrame({"x": [1.5, 2.5], "y": [0, 1]})).shuffle("x")
    with pytest.raises(ValueError, match=r"dask\.compute\(X, y\)"):
        TableEncoder().fit(lazy[["x"]], lazy["y"])


def test_parquet_keeps_a_frames_categories_and_leaves_out_its_index(dataset):
    frame = pd.DataFrame(
        {
            "area": pd.Categorical([90210, 10001] * 20),
            "ward": pd.Categorical(["11", "12", "13", "14"] * 10),
            "price": [Decimal("1.250"), Decimal("2.125")] * 20,
            "y": pd.Categorical(np.arange(40) * 7 % 200),
        },
        index=pd.Index(np.arange(40) / 3, name="case"),
    )
    data = dataset(as_bytes(frame.to_parquet))
    assert data.schema.categories == TableEncoder(drop="y").fit(frame).categories_
    assert (data.schema.names, len(data.labels)) == (["area", "ward", "price"], 40)
    assert data.X.values("price")[:2].tolist() == [1.25, 2.125]
    assert "case" in dataset(as_bytes(frame.to_parquet), keep=["case"]).schema.names


@pytest.mark.parametrize("dtype", [object, "category"])
def test_na_is_a_class_in_parquet_and_in_a_later_file(dataset, table, dtype):
    frame = pd.DataFrame(
        {"x": [1.5, 2, 3, 5], "y": pd.Series(["NA", "far", None, "NA"], dtype=dtype)}
    )
    data = dataset(as_bytes(frame.to_parquet))
    assert (data.labels, data.y.tolist()) == (["NA", "far"], [0, 1, 0])
    assert data.held_out(table(frame.to_csv(index=False))).y.tolist() == [0, 1, 0]


def test_a_workbooks_durations_and_merged_cells(dataset):
    book = openpyxl.Workbook()
    book.active["B1"] = "Waits by region"
    book.active.merge_cells("B1:D1")
    book.active.append([None, "region", "wait", "y"])
    for k, region in enumerate(["north", None, None, "south", None, None]):
        book.active.append([None, region, dt.timedelta(minutes=k), dt.timedelta(hours=k)])
    book.active.merge_cells("B3:B5")
    book.active.merge_cells("B6:B7")
    data = dataset(as_bytes(book.save))
    assert_array_equal(data.X.matrix.T, [[0, 0, 0, 1, 1, np.nan], 60 * np.arange(6)])
    assert_array_equal(data.y, 3600 * np.arange(6))
