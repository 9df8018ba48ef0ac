"""The automatic box classifier: learn a metric, choose the settings, and fit one box machine."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from boxkernel.auto.box.choice import Chosen, choose
from boxkernel.auto.box.machine import TOL, Compact, Embedded, Machine
from boxkernel.auto.box.metric import joint_mixing
from boxkernel.auto.box.search import Search, Trial
from boxkernel.auto.estimators import AutoClassifier
from boxkernel.auto.training import Sample, Trained, train, warn_of_time
from boxkernel.distributed import on_cluster
from boxkernel.ensemble.blend import Blend, Part
from boxkernel.ensemble.plan import Plan
from boxkernel.estimators.declaration import estimator
from boxkernel.gp.covariance import Term
from boxkernel.gp.expansion import BlockExpansion
from boxkernel.runtime.arrays import bytes_of
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.progress import progress_bar
from boxkernel.runtime.warning import warn
from boxkernel.serving.automatic import ServedBox

_USABLE = 0.05  # the widest gap that is of use
_SEARCHED = 20_000  # rows, on which the Blend is solved and the settings are chosen
_MOST_DIMENSIONS = 64
_MOST_SMALL_CLASSES, _SMALL_CLASS = 250, 20  # classes, and rows


@estimator
class AutoBoxClassifier(AutoClassifier):
    """Classify the rows of a raw table by one certified box machine, with nothing to tune.

    It takes the same tables as `AutoKernelClassifier`, and learns its metric in the same way. It
    then chooses a width and a margin, fits the box machine, and calibrates its probabilities. A
    large table is divided into blocks of neighbours, each with an exact machine of its own. If a
    low rank does as well, as on a noisy table, it takes that. The model keeps only some of the
    training rows, so it is small and quick to serve.

    Attributes
    ----------
    classes_ : ndarray
    sigma_, margin_ : float
        The chosen settings. The rows have a variance of 1 in the learnt metric.
    rank_ : int or None
        The number of landmarks, or None for an exact fit.
    n_blocks_ : int
    support_, dual_coef_ : the rows of X that the model keeps, and their coefficients
    gap_ : array with an entry for each machine
        The relative duality gap in its worst block: a proof of how near the optimum the fit is.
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

    _serving = ServedBox

    def _learn(self, sample: Sample, plan: Plan, random: np.random.Generator) -> None:
        _check_classes(len(self.classes_), int(np.count_nonzero(sample.weights)))
        trained = train(sample, _teaching(plan))
        plan, ensemble = replace(trained.task.plan, clock=plan.clock), trained.ensemble
        with progress_bar("fitting the box machine", 2, show=plan.verbose) as bar:
            data, count = _embedded(trained, random), len(ensemble.blend.numbers)
            search = Search(data, count, ensemble.held, ensemble.expected, plan.within(0.6))
            chosen = choose(search, ensemble.blend)
            bar.update()
            if sample.whole is None:
                machine = _certified(chosen, plan)
                trial, count = (
                    chosen.search.recalibrated(chosen.trial, machine),
                    len(data.distinct.index),
                )
                compact = trial.data.compact(machine)
            else:
                trial, compact = sample.whole.certified(trained, chosen, plan)
                count = sample.whole.table.count
            bar.update()
        _warn_if_short(compact.machine, count, chosen.search.is_cut_short, plan.clock)
        self._keep_machine(trained, trial, compact, random)

    def _fit_on_cluster(
        self, given: Sequence[Any], plan: Plan, random: np.random.Generator
    ) -> bool:
        """A sample gives the columns, the metric and the settings."""
        from boxkernel.auto.box.cluster import RANK, Whole

        table = on_cluster(*given)
        if table is None or table.count <= (size := table.sample_size(plan.sampled, plan.budget)):
            return False
        whole, drawn = Whole.sampled(self, table, size, plan.seed)
        with drawn.naming_rows():
            sample = self._sample((drawn.X, drawn.y, drawn.weights, drawn.groups), None)
        self._targets(whole.classes, whole.totals)
        self._learn(sample._replace(whole=whole), replace(plan, box_rank=RANK), random)
        self._keep_background(sample.table.under(self.schema_), sample.weights)
        return True

    @property
    def n_blocks_(self) -> int:
        """The blocks of neighbouring rows, each of which has machines of its own."""
        return len(self.blend_.kernels[0][1].offsets)

    def _keep_machine(
        self, trained: Trained, trial: Trial, compact: Compact, random: np.random.Generator
    ) -> None:
        """The machine is kept as a Blend of one part, which can be saved and exported."""
        data, (sigma, margin, rank), machine = trial.data, trial.choice, compact.machine
        width, kept = len(data.mixing), compact.numbers
        expansion = BlockExpansion.of_blocks(
            Term(trial.choice.formula, 1.0, np.arange(width), np.ones(width), data.mixing / sigma),
            replace(machine.cuts, levels=machine.cuts.levels / sigma),
            [block.support for block in machine.blocks],
            [block.coef for block in machine.blocks],
            np.array([block.offsets for block in machine.blocks]),
        )
        parts = (Part("box", expansion, trial.link),)
        blend = Blend(data.features, compact.rows, kept, parts, trial.offsets)
        self._keep(trained, blend, compact.targets, random)
        self.sigma_, self.margin_, self.rank_ = sigma, margin, rank and len(kept)
        machines = slice(int(len(self.classes_) == 2), None)
        coef = np.zeros((len(kept), len(self.classes_)))
        np.add.at(coef, expansion.centres, expansion.coef)
        coef /= np.bincount(expansion.centres)[:, None]
        self.dual_coef_, self.gap_ = coef[:, machines].T, machine.gaps[machines]


def _check_classes(classes: int, rows: int) -> None:
    """A block has a machine for each class in it, and small classes put hundreds in every block."""
    if classes > _MOST_SMALL_CLASSES and rows < _SMALL_CLASS * classes:
        raise ValueError(
            f"{classes:,} classes in {rows:,} rows would take the box machine very long. It takes "
            f"over {_MOST_SMALL_CLASSES} classes only if they have {_SMALL_CLASS} rows each on "
            "average. Use AutoKernelClassifier, which the command line calls the model auto."
        )


def _teaching(plan: Plan) -> Plan:
    """The members only give the metric and judge the trials, so none costs anything to serve.

    On a large table the trees join, as they can show detail that a low rank would miss.
    """
    trees = range(plan.exact + 1, plan.most)
    return replace(plan.within(0.5), most=_SEARCHED, with_trees=trees, price=0.0)


def _embedded(trained: Trained, random: np.random.Generator) -> Embedded:
    blend, task = trained.ensemble.blend, trained.task
    plan, rows = task.plan, task.basis.rows
    room = plan.budget.allowed - bytes_of(rows)
    sample = blend.features(blend.rows[: min(plan.condensed, plan.exact)])
    # The points of all the cases may take a quarter of the memory.
    most = int(np.clip(room // (32 * len(task.distinct.cases.rows)), 2, _MOST_DIMENSIONS))
    mixing = joint_mixing(blend, sample, most, random)
    return Embedded(task.distinct, blend.features, rows, mixing, room, plan.seed)


def _certified(chosen: Chosen, plan: Plan) -> Machine:
    """The choice, fitted to all the rows. Short of time, it takes fewer."""
    trial, division, clock = chosen.trial, chosen.search.division, plan.clock
    data, count = trial.data, chosen.rows_in_time(trial.data.rows.shape[0], plan)
    if division is None:
        division = data.whole(count if trial.choice.rank else min(count, plan.exact))
    elif count < len(division.homes):
        division = data.divided(count, min(plan.box_block, plan.exact // 2))
    machine = data.fit(trial.choice, division, TOL, Clock() if count <= plan.first else clock)
    if machine.gaps.max() <= _USABLE or not clock.is_limited:
        return machine
    return data.fit(trial.choice, data.whole(min(count, plan.first)), TOL, Clock())


def _warn_if_short(machine: Machine, count: int, is_cut_short: bool, clock: Clock) -> None:
    used, gap = machine.count, machine.gaps.max()
    left = f"The box machine has {used:,} of {count:,} rows, and a relative gap of {gap:.3g}."
    if clock.is_limited and (used < count or is_cut_short or gap > TOL):
        warn_of_time(left)
    elif not gap <= TOL:
        warn(f"The fit did not converge. {left}", ConvergenceWarning)
    elif used < count:
        cause = "A model of all the rows would not fit within ", Setting("memory_limit"), ". "
        warn(Message(*cause, left), ConvergenceWarning)
