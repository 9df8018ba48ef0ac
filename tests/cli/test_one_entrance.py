"""A file gives the command line the model that its frame gives Python."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import boxkernel
from tests.data import data_path

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")


def assert_same_probabilities(run, frame):
    frame.to_csv("table.csv", index=False)
    run("fit table.csv --target label --model auto -o m")
    found = run("predict m table.csv --proba").columns
    X, y = frame.drop(columns="label"), frame["label"]
    model = boxkernel.AutoKernelClassifier().fit(X, y)
    by_class = [found[f"probability_{label}"] for label in model.classes_]
    assert_allclose(np.array(by_class, dtype=float).T, model.predict_proba(X), rtol=0, atol=1e-6)


@pytest.mark.usefixtures("few_steps")
def test_categories_of_few_and_of_many_levels(run):
    random = np.random.default_rng(0)
    shop, day, size = (
        random.integers(150, size=600),
        random.integers(13, size=600),
        random.random(600),
    )
    label = np.where(np.sin(shop) + day / 6 + size > 1.5, "high", "low")
    columns = {"shop": [f"s{k}" for k in shop], "day": [f"d{k}" for k in day], "size": size}
    assert_same_probabilities(run, pd.DataFrame(columns | {"label": label}))


@pytest.mark.slow
def test_the_loans(run):
    frame = pd.read_csv(data_path("field/loans.csv.gz"), nrows=800).drop(columns="test")
    target = frame.pop("target")
    assert_same_probabilities(run, frame.assign(label=np.where(target > 12, "dear", "cheap")))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["attrition", "churn", "credit", "german", "hpc", "splice"])
def test_the_suites_tables_with_categories(run, name):
    assert_same_probabilities(run, pd.read_csv(data_path(f"suite/{name}.csv.gz"), nrows=500))
