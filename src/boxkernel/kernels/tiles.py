"""Kernel matrices in tiles: small enough to stay in the cache, and spread over the cores."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from boxkernel.kernels.formulas import add_gaussians
from boxkernel.kernels.kernel import Kernel
from boxkernel.kernels.measure import Measure, Points
from boxkernel.kernels.products import Products
from boxkernel.runtime.arrays import Floats, spans
from boxkernel.runtime.cores import checkpoint, in_parallel

#: The entries in a tile: 1 MB.
TILE = 2**17
# Partial sums are kept for fixed shares of the work, so that rounding is the same on any machine.
_SHARES = 16


@dataclass(frozen=True)
class Tiler:
    """Evaluates a kernel on points that its measure has prepared."""

    kernel: Kernel
    measure: Measure
    #: The entries in a tile, fewer under a tight memory limit.
    entries: int = TILE

    def fill(self, a: Points, b: Points, out: Floats) -> Floats:
        """One tile, k(a[i], b[j]), into the contiguous `out`."""
        self.measure.fill(a, b, out)
        return self.kernel.finish(out)

    def tile(self, a: Points, b: Points) -> Floats:
        """One tile, in a new array."""
        return self.fill(a, b, np.empty((len(a), len(b))))

    def block(self, a: Points, b: Points, out: Floats | None = None) -> Floats:
        """A block of any size, in strips of whole rows."""
        block = np.empty((len(a), len(b))) if out is None else out
        height = self.height(len(b))
        self.each(lambda part: self.fill(a[part], b, block[part]), len(a), height)
        return block

    def height(self, width: int) -> int:
        """The rows in a strip. Each strip reads all its columns, so deep ones need more rows."""
        return max(self.entries // max(width, 1), min(2 * self.measure.depth, 128), 8)

    def matmul(self, a: Points, b: Points, coef: Floats) -> Floats:
        """block(a, b) @ coef, with one tile in memory for each thread."""
        out = np.empty((len(a), *coef.shape[1:]))

        def strip(part: slice) -> None:
            out[part] = self.strip_matmul(a[part], b, coef)

        self.each(strip, len(a), max(self.entries // min(max(len(b), 1), 512), 16))
        return out

    def strip_matmul(self, a: Points, b: Points, coef: Floats) -> Floats:
        """The same for few rows `a`, in this thread."""
        total = np.zeros((len(a), *coef.shape[1:]))
        for part in spans(len(b), max(self.entries // max(len(a), 1), 1)):
            checkpoint()
            self._add_tile(total, a, b[part], coef[part])
        return total

    def _add_tile(self, total: Floats, a: Points, b: Points, coef: Floats) -> None:
        kernel, measure = self.kernel, self.measure
        one_gaussian = kernel.name == "gaussian" and total.size == len(a)
        if one_gaussian and isinstance(measure, Products) and not measure.careful:
            measure.multiply(a, b, products := np.empty((len(a), len(b))))
            norms = measure.norms(a), measure.norms(b)
            add_gaussians(total.ravel(), products, *norms, kernel.gamma, coef.ravel())
        else:
            total += self.tile(a, b) @ coef

    def _squares(self, a: Points) -> list[tuple[slice, Points]]:
        """Pieces of `a`, any two of which make a tile."""
        return [(part, a[part]) for part in spans(len(a), math.isqrt(self.entries) // 16 * 16)]

    def symmetric_block(self, a: Points) -> Floats:
        """block(a, a) for a symmetric kernel, from the tiles of one triangle."""
        pieces, block = self._squares(a), np.empty((len(a), len(a)))

        def band(which: slice) -> None:
            part, rows = pieces[which.start]
            for other, columns in pieces[which.start :]:
                checkpoint()
                block[part, other] = tile = self.tile(rows, columns)
                if other != part:
                    block[other, part] = tile.T

        self.each(band, len(pieces), 1)
        return block

    def symmetric_matmul(self, a: Points, coef: Floats) -> Floats:
        """block(a, a) @ coef for a symmetric kernel, using each tile for its mirror image too."""
        pieces = self._squares(a)
        shares = np.zeros((min(len(pieces), _SHARES), *coef.shape))

        def add_share(which: slice) -> None:
            total = shares[which.start]
            for i in range(which.start, len(pieces), len(shares)):
                part, rows = pieces[i]
                for other, columns in pieces[i:]:
                    checkpoint()
                    tile = self.tile(rows, columns)
                    total[part] += tile @ coef[other]
                    if other != part:
                        total[other] += tile.T @ coef[part]

        self.each(add_share, len(shares), 1)
        return shares.sum(axis=0)

    def each(self, work: Callable[[slice], object], length: int, most: int) -> None:
        """Call `work` on even spans of range(length) that are at most `most` long."""
        count = -(-length // most) or 1
        parts = spans(length, -(-length // count) or 1)
        if self.measure.thread_safe:
            in_parallel(work, parts)
        else:
            for part in parts:
                work(part)
