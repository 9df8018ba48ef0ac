"""The rule that weighs the members, and the two ways in which the ensemble can be extended."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from boxkernel import AutoKernelRegressor, TableEncoder
from boxkernel.auto import training
from boxkernel.ensemble import plan
from boxkernel.ensemble.blend import Part
from boxkernel.ensemble.boosting import BoostedTrees
from boxkernel.ensemble.member import Fitted
from boxkernel.ensemble.stacking import Stack
from boxkernel.likelihoods import Gaussian, Likelihood, Poisson, Slopes, Softmax

ROWS = 20_000
NOISE = np.random.default_rng(0).normal(size=(4, ROWS))


def stack_of(errors, kinds, is_forecast=False):
    return Stack.of(np.array(errors)[..., None], np.ones(ROWS), kinds, is_forecast)


def test_weights_lie_half_way_between_the_precisions_and_the_prior():
    assert_allclose(stack_of([NOISE[0], 2 * NOISE[1]], "aa").weights, [0.9, 0.1], atol=0.01)


def test_each_kind_gets_an_even_share_of_the_prior():
    assert_allclose(stack_of(NOISE[:3], "aab").weights, [7 / 24, 7 / 24, 5 / 12], atol=0.02)
    assert_allclose(stack_of(NOISE[:3], "aab", is_forecast=True).weights, 1 / 3, atol=0.03)


def test_a_member_that_is_plainly_worse_fades():
    assert stack_of([NOISE[0], NOISE[0] + 3 * NOISE[1]], "ab").weights[1] < 0.01


def test_a_member_that_adds_nothing_goes_unless_it_is_the_last_of_its_kind():
    errors = [NOISE[0], NOISE[0] + 0.3 * NOISE[1], NOISE[2]]
    assert stack_of(errors, "aaa").useful().tolist() == [0, 2]
    assert len(stack_of(errors, "aaa").useful(price=10.0)) == 1
    assert stack_of(errors[:2], "ab").useful().tolist() == [0, 1]


def test_the_gain_is_that_of_averaging():
    assert stack_of(NOISE[:2], "aa").gain == pytest.approx(0.5, abs=0.01)
    assert stack_of(NOISE[[0, 0]], "aa").gain == pytest.approx(0)


class Counts(Likelihood):
    """A new kind of target, written as docs/architecture.md says."""

    def mean(self, scores):
        return np.exp(scores)

    def constant(self, mean):
        return np.log(mean)

    def loss(self, scores, targets):
        return (np.exp(scores) - targets * scores)[:, 0]

    def slopes(self, scores, targets):
        rates = np.exp(scores)
        return Slopes(targets - rates, rates[:, 0], rates[:, 0])


@pytest.mark.parametrize("likelihood", [Gaussian(), Softmax(2), Softmax(4), Poisson(), Counts()])
def test_the_slopes_are_the_derivatives_of_the_loss(likelihood):
    targets, basis = likelihood.encoded(np.array([1])), likelihood.basis
    free = NOISE[0, : len(basis)]

    def descent(at):
        return likelihood.slopes(at[None].copy(), targets).descent[0]

    gradient = approx_fprime(free, lambda at: likelihood.loss(at[None] @ basis, targets)[0], 1e-7)
    assert_allclose(descent(free), -gradient, atol=1e-5)
    hessian = -np.atleast_2d(approx_fprime(free, descent, 1e-7))
    _, (curvature,), (trace,) = likelihood.slopes(free[None].copy(), targets)
    assert trace == pytest.approx(np.trace(hessian), abs=1e-5)
    assert np.linalg.eigvalsh(hessian).max() - 1e-5 <= curvature <= trace
    mean = likelihood.mean(free[None] @ basis)
    assert_allclose(likelihood.mean(likelihood.constant(mean[0])[None]), mean, atol=5e-3)


def test_every_member_fits_under_a_new_likelihood():
    random = np.random.default_rng(0)
    X = random.normal(size=(1600, 3))
    logs = 0.7 * X[:, 0] + (X[:, 1] > 0)
    table = TableEncoder().fit(X).schema_.read(X)
    y = 1.0 * random.poisson(np.exp(logs[:800]))
    sample = training.Sample(table[:800], y, Counts(), np.ones(800), None, None)
    blend = training.train(sample, plan.USUAL).ensemble.blend
    assert len(blend.parts) == 4
    assert np.std(blend.scores(X[800:])[:, 0] - logs[800:]) < 0.25


@dataclass
class Line:
    """A new member and its function: least squares on the features, with held-out halves."""

    name = "line"
    coef: np.ndarray | None = None

    def suits(self, task):
        return True

    def prepared(self, task):
        return self

    def fit(self, task):
        f, y = task.basis.features_of(np.arange(task.count)), task.distinct.observations().targets
        f, odd = np.c_[f, np.ones(len(f))], np.arange(len(f)) % 2 == 1
        whole, of_odd, of_even = (np.linalg.lstsq(f[k], y[k])[0] for k in (odd | ~odd, odd, ~odd))
        held_out = np.where(odd[:, None], f @ of_even, f @ of_odd)[task.held.rows]
        return Fitted(Part(self.name, Line(whole)), held_out, task.count, True)

    def scores(self, basis, rows, features):
        return features @ self.coef[:-1] + self.coef[-1]

    def changes(self, basis, mix, random):
        return basis.features.origins, self.coef[:-1]


def test_a_new_member_needs_only_its_place_in_the_roster(monkeypatch, few_steps):
    usual = training.roster
    monkeypatch.setattr(training, "roster", lambda *given: [[usual(*given)[0][0], Line()]])
    X = NOISE[:2, :600].T
    model = AutoKernelRegressor().fit(X, X[:, 0] + 0.1 * NOISE[2, :600])
    assert model.members_["line"] > 0.2
    assert model.score(X, X[:, 0]) > 0.99


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize(("noise", "rounds"), [(0.0, 2), (9.0, 1)])
def test_a_large_table_gets_a_second_round_only_if_blending_pays(
    noise, rounds, planned, monkeypatch
):
    from boxkernel.ensemble import recruiting

    planned(large=500)
    fit, fitted = recruiting._fit_together, []
    monkeypatch.setattr(recruiting, "_fit_together", lambda t, m: fitted.append(m) or fit(t, m))
    X = NOISE[:3, :900].T
    AutoKernelRegressor().fit(X, np.sin(2 * X[:, 0]) * X[:, 1] + noise * NOISE[3, :900])
    assert len(fitted) == rounds
    assert isinstance(fitted[0][-1], BoostedTrees)


def test_a_fold_is_planned_as_its_whole_table_is():
    fold = plan.USUAL.for_fold(0.8)
    for rows in (4930, 3900):
        assert (0.8 * rows <= fold.exact) == (rows <= plan.USUAL.exact)
