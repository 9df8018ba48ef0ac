"""A positive definite H, swept on a set F of its variables (Goodnight 1979). With N for the rest,

    T_FF = -inv(H_FF),    T_FN = inv(H_FF) H_FN,    T_NN = H_NN - H_NF inv(H_FF) H_FN.

Sweeping m variables costs about m^3 operations. When only a few have joined since the last step,
their rows are added to the old tableau instead, which serves as the inverse of H_FF. A product with
an inverse loses digits in proportion to what it multiplies. So the large part of the new rows,
which all variables share, is first eliminated with a few members of F. A probe tells when the
tableau is worn out.
"""

import numpy as np

from boxkernel.kernels.measure import mirror
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices, Mask, even_spans, spans
from boxkernel.runtime.cores import in_parallel
from boxkernel.solvers.pivoting.triangle import Triangle, read_rows, times, write_rows

_BLOCK = 48  # variables swept at once, or more in a large tableau
_WORN = 0.1  # an error in the probe
_FEW = 0.9  # new variables for each member of F, up to which adding rows is the cheaper way
_SMALL = 60  # members of F, below which it never is


class Tableau(Triangle):
    """T, with a last row for the gradient of F. `swept` marks the variables in F."""

    def __init__(self, most: int = 0) -> None:
        super().__init__(most + 1)
        self.swept, self.damping = np.empty(0, dtype=bool), 0.0

    @property
    def lasts(self) -> bool:
        """Whether F is large enough for it to be extended, and so must be kept up to date."""
        return int(np.count_nonzero(self.swept)) > _SMALL

    def keep(self, kept: Indices) -> None:
        """Keep only these variables. If that drops a member of F, the tableau is emptied."""
        sound = self.lasts and self.swept[kept].sum() == self.swept.sum()
        super().keep(kept := kept if sound else kept[:0])
        self.swept = self.swept[kept]

    def prepare(self, hessian: Floats, gradient: Floats, inside: Mask, damping: float) -> bool:
        """Sweep H plus `damping` times its diagonal. False if that is too near singular."""
        free, new = np.count_nonzero(self.swept), len(inside) - len(self.swept)
        sound = damping == self.damping and new < _FEW * (free - _SMALL)
        if sound and self._extend(hessian, gradient):
            return True
        self.swept, self.damping = inside.copy(), damping
        self._start(hessian, 0)
        self.matrix[-1, :-1] = gradient * self.swept
        if self._sweep():
            return True
        self.swept[:] = False
        return False

    def _start(self, hessian: Floats, known: int) -> None:
        """Make the rows from `known` on those of H."""
        self.size = known
        new = self.grow(len(hessian) + 1)
        new[:-1, :-1], new[-1], new[:, -1] = hessian[known:], 0.0, 0.0
        diagonal = np.einsum("ii->i", new[:, known:])
        diagonal += self.damping * diagonal + 1e-150

    def _sweep(self) -> bool:
        free = np.flatnonzero(self.swept)
        for part in (free[span] for span in spans(len(free), max(_BLOCK, self.size // 10))):
            read_rows(self.store, part, rows := np.empty((len(part), self.size)))
            if not blas.cholesky(factor := rows.take(part, axis=1)):
                return False
            blas.invert_triangle(factor)
            blas.premultiply_by_triangle(rows, factor)
            blas.add_to_triangle(self.matrix, rows.T, rows, -1.0)
            blas.premultiply_by_triangle(rows, factor, transpose=True)
            blas.square_triangle(factor)
            mirror(factor, 0)
            rows[:, part] = -factor
            write_rows(self.store, part, rows)
        return True

    def _extend(self, hessian: Floats, gradient: Floats) -> bool:
        known, free = len(self.swept), np.flatnonzero(self.swept)
        self.swept = np.r_[self.swept, np.zeros(len(hessian) - known, dtype=bool)]
        self._start(hessian, known)
        old, new = self.matrix[:known, :known], self.matrix[known:-1, :-1]
        few = free[np.arange(_BLOCK) * len(free) // _BLOCK]
        read_rows(hessian, few, top := np.empty((_BLOCK, len(hessian))))
        top[np.arange(_BLOCK), few] *= 1 + self.damping
        if not blas.cholesky(factor := top.take(few, axis=1)):
            return False
        guess, residuals = new.take(few, axis=1), np.empty((len(new), known))
        blas.divide_by_triangle(guess, factor, transpose=True)
        blas.divide_by_triangle(guess, factor)
        inside = self.swept[:known].astype(float)

        def solve(part: slice) -> None:
            blas.add_product(new[part], guess[part], top, -1.0)
            block = new[part, :known]
            np.multiply(block, inside, out=residuals[part])
            block -= residuals[part]
            block[:, few] = guess[part]
            blas.add_product_with_symmetric(block, residuals[part], old, -1.0)

        in_parallel(solve, even_spans(len(new), 512) if len(new) > 16 else spans(len(new), 16))
        blas.add_to_triangle(new[:, known:], residuals, new[:, :known].T, -1.0)
        return self._finish(hessian, gradient)

    @np.errstate(all="ignore")
    def _finish(self, hessian: Floats, gradient: Floats) -> bool:
        """Fill the gradient's row, and try T on a probe that weighs all variables alike."""
        tableau, swept = self.matrix[:-1, :-1], self.swept
        added = self.damping * hessian.diagonal()

        def refine(vector: Floats) -> tuple[Floats, Floats]:
            """T @ vector, and what one step of iterative refinement adds to it."""
            product = times(tableau, vector)
            step = np.where(swept, -product, vector)
            error = times(hessian, step) + added * step - np.where(swept, vector, product)
            return product, error * ~swept - times(tableau, error * swept)

        scales = np.sqrt(np.abs(tableau.diagonal()))
        probe = np.sin(np.arange(len(scales)) ** 2) / scales
        row, (_, error) = in_parallel(refine, [gradient * swept, probe])
        self.matrix[-1, :-1] = -row[0] - row[1]
        return bool(np.abs(error / scales).max() <= _WORN)
