"""A positive definite H, swept on a set F of its variables (Goodnight 1979). With N for the rest,

    T_FF = -inv(H_FF),    T_FN = inv(H_FF) H_FN,    T_NN = H_NN - H_NF inv(H_FF) H_FN.

Sweeping m variables costs about m^3 operations. When only a few have joined since the last step,
their rows are added to the old tableau instead, which serves as the inverse of H_FF. A product with
an inverse loses digits, so it is refined once, and its residual tells when the tableau is worn out.
"""

import math

import numpy as np

from boxkernel.kernels.measure import gather, mirror
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices, Mask, even_spans, spans
from boxkernel.runtime.cores import in_parallel

_BLOCK = 48  # variables swept at once
_WORN = 1e-4  # a relative residual
_FEW = 0.9  # new variables for each member of F, up to which adding rows is the cheaper way
_SMALL = 60  # members of F, below which it never is


class Tableau:
    """The lower triangle of T, with a last row for the gradient of F.

    Row i is the variable order[i], and `swept` marks those in F.
    """

    def __init__(self) -> None:
        self.matrix, self.damping = np.empty((0, 0)), 0.0
        self.order, self.swept = np.empty(0, dtype=np.intp), np.empty(0, dtype=bool)

    @property
    def lasts(self) -> bool:
        """Whether F is large enough for it to be extended, and so must be kept up to date."""
        return int(np.count_nonzero(self.swept)) > _SMALL

    def keep(self, kept: Indices) -> None:
        """Follow a renumbering, in which variable kept[i] becomes i and the others go (-1)."""
        if len(self.order):
            numbers = np.full(len(self.order), -1)
            numbers[kept] = np.arange(len(kept))
            self.order = numbers[self.order]

    def prepare(self, hessian: Floats, gradient: Floats, inside: Mask, damping: float) -> bool:
        """Sweep H plus `damping` times its diagonal. False if that is too near singular."""
        free, new = np.count_nonzero(self.swept), len(inside) - np.count_nonzero(self.order >= 0)
        sound = damping == self.damping and (self.order[self.swept] >= 0).all()
        if sound and new < _FEW * (free - _SMALL) and self._extend(hessian, gradient):
            return True
        self.matrix, self.order = np.empty((0, 0)), np.argsort(~inside, kind="stable")
        self.swept, self.damping = inside[self.order], damping
        self._start(hessian, gradient, 0)
        if self._sweep():
            return True
        self.swept[:] = False
        return False

    def _start(self, hessian: Floats, gradient: Floats, known: int) -> None:
        """A new matrix, whose rows from `known` on are those of H and the gradient."""
        size = len(self.order) + 1
        self.matrix = matrix = np.empty((size, size))
        gather(hessian, self.order[known:], self.order, matrix[known:])
        matrix[:, -1] = 0.0
        matrix[-1, :-1] = np.where(self.swept, gradient[self.order], 0.0)
        diagonal = matrix.reshape(-1)[:: size + 1][known:]
        diagonal += self.damping * diagonal + 1e-150

    def _sweep(self) -> bool:
        matrix = self.matrix
        for part in spans(int(self.swept.sum()), _BLOCK):
            factor = matrix[part, part].copy()
            if not blas.cholesky(factor):
                return False
            blas.invert_triangle(factor)
            columns = np.concatenate([matrix[part, : part.start].T, matrix[part.start :, part]])
            blas.multiply_by_triangle(columns, factor, transpose=True)
            blas.add_to_triangle(matrix, columns, columns.T, -1.0)
            blas.multiply_by_triangle(columns, factor)
            blas.square_triangle(factor)
            columns[part] = -factor
            matrix[part, : part.start] = columns[: part.start].T
            matrix[part.start :, part] = columns[part.start :]
        return True

    def _extend(self, hessian: Floats, gradient: Floats) -> bool:
        old, free = self.matrix, int(self.swept.sum())
        rows = np.r_[np.flatnonzero(self.swept), np.flatnonzero(~self.swept & (self.order >= 0))]
        known = len(rows)
        self.order = np.r_[self.order[rows], known : len(hessian)]
        self.swept = np.arange(len(hessian)) < free
        self._start(hessian, gradient, known)
        mirror(old, 0)
        gather(old, rows, rows, self.matrix)
        del old
        top = np.empty((free, len(hessian)))
        gather(hessian, self.order[:free], self.order, top)
        top[np.diag_indices(free)] *= 1 + self.damping
        tableau, new = self.matrix[:free, :known], self.matrix[known:]
        sizes, residuals = np.abs(new[:, :free]).max(axis=1), np.empty((len(new), free))

        def solve(part: slice) -> None:
            block = new[part]
            x = -block[:, :free] @ tableau[:, :free]
            blas.add_product(block[:, :-1], x, top, -1.0)
            residuals[part], block[:, :free] = block[:, :free], x
            blas.add_product(block[:, :known], residuals[part], tableau, -1.0)

        in_parallel(solve, even_spans(len(new), 128) if len(new) > 32 else [slice(None)])
        blas.add_product(new[:, known:], residuals, new[:, :free].T, -1.0)
        errors = np.abs(residuals).max(axis=1) / (sizes + 1e-300)
        # The gradient is rough, and so has a larger residual than a column of H.
        return bool(errors[:-1].max(initial=0) <= _WORN and errors[-1] <= math.sqrt(_WORN))
