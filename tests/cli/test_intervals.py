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
    run(f"fit t.csv --model {model} -o m")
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
    assert covered["--drop"] < 0.6 and 0.82 < covered["--group"] < 0.97
