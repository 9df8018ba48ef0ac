"""`predict` with an automatic model: it needs no scikit-learn, and gives reasons."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import boxkernel as bk
from boxkernel.readers import batches
from tests.persistence.make_stored_models import sales

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("few_steps")]
WITHOUT = (
    "import sys; sys.modules['sklearn'] = None; from boxkernel.cli import main; sys.exit(main())"
)


@pytest.fixture
def loans(run):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"=debt": random.random(200), "job": random.choice(["a", "b"], 200)})
    table["since"] = pd.date_range("2020-01-01", periods=200)[random.permutation(200)]
    table["cost"] = 10 * table["=debt"] + 3 * (table.job == "a") + random.random(200)
    table["late"] = np.where(table.cost > 10, "yes", "no")
    table.to_csv("loans.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        ("--target late --drop cost", "--proba --threshold 0.3"),
        ("--target late --drop cost --model auto", "--proba --reasons 2"),
        ("--target cost,=debt --drop late --bounds 0,20", "--interval 0.9"),
    ],
)
def test_an_automatic_model_predicts_without_scikit_learn(run, loans, fit, options):
    run(f"fit loans.csv {fit} -o m")
    command = [sys.executable, "-c", WITHOUT, "predict", "m", "loans.csv", *options.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found, model = pd.read_csv(io.StringIO(done.stdout)), bk.load("m")
    if "--proba" in options:
        assert_allclose(found.filter(like="probability"), model.predict_proba(loans), rtol=1e-9)
    else:
        assert_allclose(found.filter(like="upper"), model.predict_interval(loans)[..., 1])


def test_reasons_are_the_leading_effects_in_any_batch(run, loans, monkeypatch):
    run("fit loans.csv --target cost --drop late -o m")
    monkeypatch.setattr(batches, "BATCH_CELLS", 1)
    found = pd.read_csv(io.StringIO(run("predict m loans.csv --reasons 2").out))
    assert list(found) == ["prediction", "reason_1", "effect_1", "reason_2", "effect_2"]
    effects = bk.explain(bk.load("m"), loans).effects
    leading = effects.abs().idxmax(axis=1)
    assert found["reason_1"].tolist() == leading.replace("=debt", "'=debt").tolist()
    assert_allclose(found["effect_1"], [effects.at[k, name] for k, name in leading.items()])
    assert (found["effect_1"].abs() >= found["effect_2"].abs()).all()
    assert run("predict m loans.csv --reasons 9").out.count("reason_") == 3
    against = pd.read_csv(io.StringIO(run("predict m loans.csv --reasons 1 --positive").out))
    assert_allclose(against["effect_1"], effects.where(effects > 0).max(axis=1))
    assert against["reason_1"].isna().equals(against["effect_1"].isna())


def test_a_forecaster_of_the_command_line_works_in_python(run):
    rows = sales(0, 32)
    rows[:84].to_csv("sales.csv", index=False)
    run("fit sales.csv --target sales --time month --series shop --horizon 2 -o m")
    model, later, plan = bk.load("m"), rows[84:90].replace({"shop": {"c": "d"}}), rows[90:]
    assert_allclose(
        model.forecast(future=rows[84:])["prediction"].sum(), model.predict(rows[84:90]).sum()
    )
    model.update(later, later["sales"])
    with pytest.warns(UserWarning, match="leaves out 1 of the series.*shop 'c'"):
        found = model.forecast(future=(plan := plan.replace({"shop": {"c": "d"}})))
    assert_allclose(plan.merge(found)["prediction"], model.predict(plan))
    assert model.sample(plan, 5).shape == (6, 5)
