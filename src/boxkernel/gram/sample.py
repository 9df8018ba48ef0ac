"""The sample of rows from which landmarks are chosen, drawn from rows in blocks.

Each row gets a random key that depends only on its values, its target and the seed, and the sample
holds the least keys of each class. So it is the same however the rows are ordered, repeated or cut
into blocks, and a fit on a cluster finds the landmarks of a local one.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from boxkernel.gram.blocks import Blocks
from boxkernel.kernels.duplicates import row_hashes
from boxkernel.kernels.products import centred, dense, is_wide, medians
from boxkernel.runtime.arrays import Floats, Indices, Mask, Rows, bytes_of, spans
from boxkernel.runtime.cores import checkpoint

Keys = NDArray[np.uint64]
_FACTORS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))  # SplitMix64's


@dataclass(frozen=True)
class Block:
    """The training rows X[index]. `numbers` are their places among all the caller's rows."""

    X: Rows
    index: Indices
    numbers: Indices
    targets: NDArray
    weights: Floats
    keys: Keys

    def __sizeof__(self) -> int:
        """A cluster weighs this before it moves a block."""
        return bytes_of(self.X) + 40 * len(self.index)


def mix(bits: Keys) -> Keys:
    """A one-to-one map whose results look random."""
    for factor in _FACTORS:
        bits = (bits ^ (bits >> np.uint64(30))) * factor
    return bits ^ (bits >> np.uint64(31))


def keys_of(X: Rows | None, index: Indices, targets: NDArray, seed: int) -> Keys:
    """A random key for each row of X[index]. Items without features are keyed by their number."""
    rows = index.astype(np.uint64) if X is None else row_hashes(X, index)
    labels = row_hashes(targets[:, None] if targets.ndim == 1 else targets, np.arange(len(index)))
    return mix(mix(rows + np.uint64(seed)) + labels)


def among(keys: Keys, wanted: Keys) -> Mask:
    """np.isin for few and sorted `wanted`. Keys are random, so their low bits rule out most."""
    low = np.uint64(2 ** (4 + len(wanted).bit_length()) - 1)
    seen = np.zeros(int(low) + 1, dtype=bool)
    seen[(wanted & low).view(np.int64)] = True
    found = seen[(keys & low).view(np.int64)]
    likely = keys[found]
    found[found] = wanted[np.searchsorted(wanted[:-1], likely)] == likely
    return found


def draw(blocks: Blocks, size: int, totals: Floats | None, *, whole: bool) -> tuple[Block, int]:
    """At most `size` distinct rows in random order, and about how many there are in all.

    `totals` are the weights of the classes. Rare classes get more than their share of the sample,
    and the weights of its rows make up for that. `whole` leaves the rows in X, uncopied.
    """
    least = partial(_least_keys, size, None if totals is None else np.sqrt(totals))
    keys, _ = blocks.reduce(_block_keys, least, totals is not None, combine=least)
    sample = blocks.reduce(_take, keys, whole, combine=partial(_merge, whole))
    classes = _classes(sample, totals is not None)
    totals = np.array(blocks.reduce(_weight)) if totals is None else totals
    stands_for = totals[classes] / np.bincount(classes, sample.weights)[classes]
    return replace(sample, weights=sample.weights * stands_for), round(stands_for.sum())


def _weight(block: Block) -> tuple[float]:
    return (block.weights.sum(),)


def _classes(block: Block, by_class: bool) -> Indices:
    return block.targets if by_class else np.zeros(len(block.keys), dtype=np.intp)


def _block_keys(block: Block, least: partial, by_class: bool) -> tuple[Keys, Indices]:
    return least((block.keys, _classes(block, by_class)))


def _least_keys(
    size: int, shares: Floats | None, *parts: tuple[Keys, Indices]
) -> tuple[Keys, Indices]:
    keys, first = np.unique(np.concatenate([keys for keys, _ in parts]), return_index=True)
    classes = np.concatenate([classes for _, classes in parts])[first]
    order = np.argsort(classes, kind="stable")
    keys, classes = keys[order], classes[order]
    places = np.arange(len(keys)) - np.searchsorted(classes, classes)
    kept = np.argsort(places if shares is None else places / shares[classes], kind="stable")[:size]
    return keys[kept], classes[kept]


def _take(block: Block, keys: Keys, whole: bool) -> Block:
    return _arrange(block, np.flatnonzero(among(block.keys, np.sort(keys))), block.weights, whole)


def _arrange(block: Block, which: Indices, weights: Floats, whole: bool) -> Block:
    """Some rows, shuffled by a second key. The first key would put common classes first."""
    which = which[np.argsort(mix(block.keys[which]))]
    index = block.index[which]
    X, index = (block.X, index) if whole else (block.X[index], np.arange(len(index)))
    return Block(
        X, index, block.numbers[which], block.targets[which], weights[which], block.keys[which]
    )


def _merge(whole: bool, first: Block, second: Block) -> Block:
    def join(name: str) -> NDArray:
        return np.concatenate([getattr(first, name), getattr(second, name)])

    if whole:
        X, index = first.X, join("index")
    else:
        stored_sparsely = sparse.issparse(first.X) or sparse.issparse(second.X)
        X = sparse.vstack([first.X, second.X], format="csr") if stored_sparsely else join("X")
        index = np.arange(X.shape[0])
    both = Block(X, index, join("numbers"), join("targets"), join("weights"), join("keys"))
    _, which, groups = np.unique(both.keys, return_index=True, return_inverse=True)
    return _arrange(both, which, np.bincount(groups, both.weights).astype(float)[groups], whole)


def total_variance(blocks: Blocks, sample: Block) -> float:
    """The sum of the columns' weighted variances, taken about the medians lest they cancel."""
    weight, first, second = blocks.reduce(_moments, medians(sample.X, sample.index))
    with np.errstate(over="ignore", invalid="ignore"):
        return float(second / weight - np.sum((first / weight) ** 2))


def _moments(block: Block, origin: Floats) -> tuple[float, Floats, float]:
    first, second, wide = np.zeros(block.X.shape[1]), 0.0, is_wide(block.X)
    for part in spans(len(block.index), 4096 if wide else 1 + 2**15 // len(origin)):
        checkpoint()
        rows, weights = block.X[block.index[part]], block.weights[part]
        rows = centred(rows, origin) if wide else dense(rows) - origin
        with np.errstate(over="ignore", invalid="ignore"):
            first += weights @ rows
            second += (weights @ (rows * rows)).sum()
    return block.weights.sum(), first, second
