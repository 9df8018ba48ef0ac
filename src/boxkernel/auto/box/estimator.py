"""The automatic box classifier: learn a metric, choose the settings, and fit one box machine."""

import math
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from boxkernel.auto.box.machine import KERNEL, Embedded, Solved, by_class
from boxkernel.auto.box.metric import joint_mixing
from boxkernel.auto.box.search import Search, Trial
from boxkernel.auto.estimators import AutoClassifier
from boxkernel.auto.training import Sample, Trained, train, warn_of_time
from boxkernel.ensemble.blend import Blend, Part
from boxkernel.ensemble.plan import Plan
from boxkernel.estimators.declaration import estimator
from boxkernel.fitting.fitted import Facts, Model
from boxkernel.gp.covariance import Term
from boxkernel.gp.expansion import BlockExpansion
from boxkernel.runtime.arrays import bytes_of
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.progress import progress_bar
from boxkernel.runtime.warning import warn

_TOL = 1e-6
_SEARCHED = 32_000  # rows, on which the Blend is solved and the settings are chosen
_MOST_DIMENSIONS = 64
#: How much longer than a trial the last fit takes, for each row.
_CERTIFYING = 3


@estimator
class AutoBoxClassifier(AutoClassifier):
    """Classify the rows of a raw table by one certified box machine, with nothing to tune.

    It takes the same tables as `AutoKernelClassifier`, and learns its metric in the same way. It
    then chooses a width and a margin, fits the box machine, and calibrates its probabilities. The
    fit is exact while that is cheap, and of low rank beyond. The model keeps only some of the
    training rows, so it is small and quick to serve.

    Attributes
    ----------
    classes_ : ndarray
    sigma_, margin_ : float
        The chosen settings. The rows have a variance of 1 in the learnt metric.
    rank_ : int or None
        The number of landmarks, or None for an exact fit.
    support_, dual_coef_ : the rows of X that the model keeps, and their coefficients
    gap_ : array with an entry for each machine
        The relative duality gap: a proof of how near the optimum the fit is.
    feature_importances_ : ndarray
        A share for each column of X, in order. They sum to 1.
    columns_, left_out_ : dict of str to str
        How each column was read, and the reason for each that is not used.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where X has named columns.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = AutoBoxClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.95, bool(model.gap_.max() <= 1e-6)
    (True, True)
    """

    def _learn(self, sample: Sample, plan: Plan, random: np.random.Generator) -> None:
        trained = train(sample, replace(plan.within(0.5), most=_SEARCHED, with_trees=range(0)))
        plan, ensemble = replace(trained.task.plan, clock=plan.clock), trained.ensemble
        with progress_bar("fitting the box machine", 2, show=plan.verbose) as bar:
            data, count = _embedded(trained, random), len(ensemble.blend.numbers)
            search = Search(data, count, ensemble.held, ensemble.expected, plan.within(0.6))
            search = search.narrowed()
            data, trial = search.data, search.best()
            bar.update()
            solved = _certified(data, trial, plan.clock)
            bar.update()
        _warn_if_short(solved, search, plan.clock)
        self._keep_machine(trained, data, solved, trial, random)

    def __model__(self) -> Model:
        def facts() -> Facts:
            size, gap = len(self.support_), self.gap_.max()
            return Facts(size, sigma=self.sigma_, margin=self.margin_, rank=self.rank_, gap=gap)

        return replace(super().__model__(), facts=facts)

    def _has_voters(self) -> bool:
        return self.rank_ is None

    def _keep_machine(
        self,
        trained: Trained,
        data: Embedded,
        solved: Solved,
        trial: Trial,
        random: np.random.Generator,
    ) -> None:
        """The machine is kept as a Blend of one part, which can be saved and exported."""
        machine, cases = solved.machine, data.distinct.cases
        # A constant machine keeps no row, and a Blend needs one.
        kept = solved.support if len(solved.support) else np.zeros(1, dtype=np.intp)
        coef = machine.dual_coef_.T if len(solved.support) else 0 * machine.intercept_[None]
        width = len(data.mixing)
        term = Term(
            KERNEL, 1.0, np.arange(width), np.ones(width), data.mixing / solved.choice.sigma
        )
        expansion = BlockExpansion.plain(term, by_class(coef), by_class(machine.intercept_[None]))
        rows, parts = data.rows[cases.rows[kept]], (Part("box", expansion, trial.link),)
        blend = Blend(data.features, rows, cases.numbers[kept], parts, trial.offsets)
        self._keep(trained, blend, kept, random)
        self.sigma_, self.margin_, self.gap_ = *solved.choice[:2], machine.gap_
        self.rank_, self.dual_coef_ = machine.rank and len(kept), coef.T


def _embedded(trained: Trained, random: np.random.Generator) -> Embedded:
    blend, task = trained.ensemble.blend, trained.task
    plan, rows = task.plan, task.basis.rows
    room = plan.budget.allowed - bytes_of(rows)
    sample = blend.features(blend.rows[: min(plan.condensed, plan.exact)])
    # The points of all the cases may take a quarter of the memory.
    most = int(np.clip(room // (32 * len(task.distinct.cases.rows)), 2, _MOST_DIMENSIONS))
    mixing = joint_mixing(blend, sample, most, random)
    return Embedded(task.distinct, blend.features, rows, mixing, room, plan.seed)


def _certified(data: Embedded, trial: Trial, clock: Clock) -> Solved:
    """The trial's choice, fitted to all rows. Short of time, it takes fewer, or keeps the trial."""
    rough, count = trial.solved, data.rows.shape[0]
    if clock.is_limited:
        trials = clock.left / (_CERTIFYING * trial.seconds)
        growth = trials if rough.choice.rank else math.sqrt(trials)
        count = min(count, int(len(rough.rows) * growth))
        if count < len(rough.rows):
            return rough
    solved = data.solve(rough.choice, np.arange(count), _TOL, clock)
    return solved if solved.gap <= max(rough.gap, _TOL) or not clock.is_limited else rough


def _warn_if_short(solved: Solved, search: Search, clock: Clock) -> None:
    used, count = len(solved.rows), len(search.data.distinct.index)
    left = (
        f"The box machine has {used:,} of {count:,} rows, and a relative gap of {solved.gap:.3g}."
    )
    if clock.is_limited and (used < count or search.is_cut_short or solved.gap > _TOL):
        warn_of_time(left)
    elif not solved.gap <= _TOL:
        warn(f"The fit did not converge. {left}", ConvergenceWarning)
