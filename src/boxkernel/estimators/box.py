"""The least square kernel machine with box constraints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from boxkernel.estimators.base import Starts
from boxkernel.estimators.classifier import CalibratedClassifier
from boxkernel.estimators.low_rank import LowRankMachine
from boxkernel.gram import Gram
from boxkernel.gram.low_rank import LowRankGram
from boxkernel.runtime.arrays import Floats
from boxkernel.solvers.barrier.interior_point import solve_low_rank_box
from boxkernel.solvers.least_squares import working_set
from boxkernel.solvers.least_squares.box import solve_box
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.machines import solve_each
from boxkernel.solvers.solution import Solution, Stop


@dataclass(kw_only=True, repr=False, eq=False)
class BoxKernelClassifier(LowRankMachine, CalibratedClassifier):
    """Basak's least square kernel machine with box constraints.

    It fits labels t of -1 and +1 by least squares, with each coefficient held between 0 and
    ``t * weight / margin``. The model is sparse and has no intercept, and the problem is convex
    for any similarity, definite, symmetric or neither. Several classes go one-against-all.

    Parameters
    ----------
    margin : float, default=0.5
        Above 0. A larger margin is a smaller box: a smoother fit with more support vectors.
    kernel : str or callable, default="cauchy"
    tol : float, default=1e-6
        The relative duality gap to reach. A fit that stops short of it warns.
    max_iter : int, default=1000
        The most rounds of the working-set method, or interior-point steps, for each machine.
    rank : int or None, default=None
        None is exact. A number fits an approximation of the kernel on that many landmarks, in
        time linear in the number of rows. See docs/large-data.md.

    docs/parameters.md describes the parameters and attributes that all machines share.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = BoxKernelClassifier().fit(*load_iris(return_X_y=True))
    >>> bool(model.gap_.max() <= 1e-6)
    True
    """

    margin: float = 0.5
    kernel: str | Callable[..., Any] = "cauchy"
    class_weight: dict[Any, float] | str | None = None
    warm_start: bool = False

    _path = ("margin", (4.0, 2.0, 1.0, 0.5, 0.25, 0.1))

    def _least_memory(self, rows: int) -> int:
        return working_set.least_memory(rows)

    def _solve_low_rank(
        self, gram: LowRankGram, machines: Sequence[int], stop: Stop
    ) -> list[Solution]:
        return [solve_low_rank_box(gram, k, self.margin, stop) for k in machines]

    def _solve_machines(
        self, gram: Gram, targets: Floats, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        return solve_each(
            Design(gram, weights),
            lambda design, k: solve_box(design, targets[k], self.margin, stop, starts[k]),
            targets,
        )
