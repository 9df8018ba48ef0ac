"""LIBSVM's layout of one-against-one coefficients, to and from a row for each pair of classes.

A support vector takes part in one pair with each other class. So LIBSVM keeps a row for each other
class, in their order, with the support vectors grouped by their own.
"""

import numpy as np
from scipy import sparse

from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Rows


def _pair_numbers(codes: Indices, classes: int) -> Indices:
    """For each entry of the layout, the pair of classes that it belongs to."""
    slots = np.arange(classes - 1)[:, None]
    others = slots + (slots >= codes)
    first, second = np.minimum(codes, others), np.maximum(codes, others)
    return first * (2 * classes - first - 1) // 2 + second - first - 1


def packed(by_pairs: Rows, codes: Indices, classes: int) -> Floats:
    """From a row for each pair to LIBSVM's layout. `codes` are the support vectors' classes."""
    pairs, columns = np.broadcast_arrays(_pair_numbers(codes, classes), np.arange(len(codes)))
    if not len(codes):
        return np.empty(pairs.shape)
    return dense(by_pairs[pairs.ravel(), columns.ravel()]).reshape(pairs.shape)


def unpacked(layout: Floats, counts: Indices) -> sparse.csr_array:
    """From LIBSVM's layout to a row for each pair. `counts` are each class's support vectors."""
    classes, (slots, columns) = len(counts), np.nonzero(layout)
    pairs = _pair_numbers(np.arange(classes).repeat(counts), classes)[slots, columns]
    shape = classes * (classes - 1) // 2, layout.shape[1]
    return sparse.csr_array((layout[slots, columns], (pairs, columns)), shape)
