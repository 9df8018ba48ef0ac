"""`predict --interval`, on rows that the model has not seen."""

import numpy as np
import pytest

import boxkernel
from tests.cli.tables import sales, saved, visits


@pytest.mark.parametrize("model", ["ridge", "rvm", "auto", "svm", "lasso", "adaptive-ridge"])
@pytest.mark.slow
def test_intervals_hold_their_share_of_new_values(run, model):
    saved(sales(300))
    new = saved(sales(1000, seed=1).assign(y=lambda f: f.y - f.rate * (50 - 15)), "new.csv")
    run(f"fit t.csv --drop sold --model {model} -o m")
    columns = run("predict m new.csv --interval 0.8").columns
    assert list(columns) == ["prediction", "lower", "upper"]
    _, lower, upper = np.array(list(columns.values()), float)
    assert np.mean((lower <= new.y) & (new.y <= upper)) == pytest.approx(0.8, abs=0.07)
    assert np.c_[lower, upper] == pytest.approx(boxkernel.load("m").predict_interval(new, 0.8))


def test_intervals_by_group_hold_for_new_groups(run):
    train, new = (
        visits(100, seed=seed).assign(y=lambda f: f.a + np.sin(f.patient.str[1:].astype(int) * 9.0))
        for seed in (0, 1)
    )
    saved(train)
    covered = {}
    for how in ("--drop", "--group"):
        run(f"fit t.csv {how} patient --sigma 1 --alpha 0.1 -o m")
        lower, upper = boxkernel.load("m").predict_interval(new).T
        covered[how] = np.mean((lower <= new.y) & (new.y <= upper))
    assert covered["--drop"] < 0.7 and 0.82 < covered["--group"] < 0.97


def test_quantiles_come_from_the_same_distribution_as_intervals(run, refused):
    saved(sales())
    run("fit t.csv -o m")
    found = run("predict m t.csv --interval 0.8 --quantiles 0.9,0.5,0.1").columns
    assert list(found)[3:] == ["quantile_0.9", "quantile_0.5", "quantile_0.1"]
    assert (found["quantile_0.1"], found["quantile_0.9"]) == (found["lower"], found["upper"])
    assert "between 0 and 1" in refused("predict m t.csv --quantiles 0.5,1")
    run("fit t.csv --target y --model svm --max-time 60 -o timed")
    assert "gives no intervals" in refused("predict timed t.csv --quantiles 0.5")


@pytest.mark.parametrize("options", ["--model ridge", "--model svm", "--model ridge --time sold"])
@pytest.mark.slow
def test_evaluate_gives_the_coverage_of_the_saved_models_intervals(run, options):
    saved(sales())
    new = saved(sales(200, seed=1), "new.csv")
    run(f"fit t.csv {options} -o m")
    lower, upper = boxkernel.load("m").predict_interval(new).T
    below, above = np.mean(new.y < lower), np.mean(new.y > upper)
    expected = {"coverage": 1 - below - above, "below": below, "above": above}
    expected |= {"level": 0.9, "width": np.median(upper - lower)}
    line = f"evaluate t.csv --test new.csv {options}"
    assert run(line, "--json").json["intervals"] == pytest.approx(expected)
    assert f"{below:.1%} lie below, {above:.1%} above" in run(line).out


def test_cross_validation_gives_the_coverage_too(run):
    saved(sales(300))
    assert run("evaluate t.csv --json").json["intervals"]["coverage"] == pytest.approx(
        0.9, abs=0.05
    )
