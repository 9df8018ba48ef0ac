"""One metric for the box machine, from the several of a Blend.

The members' embeddings are put side by side, each with a variance equal to its weight. Beside them
go the directions in which the Blend's logits change: the average outer product of their gradients
(Radhakrishnan and others 2024). The members have a linear part for a steady trend, which the box
machine lacks, and these directions stand in for it. Principal components make the whole small.
"""

from dataclasses import replace

import numpy as np

from boxkernel.ensemble.blend import Blend, Part
from boxkernel.ensemble.components import principal_axes
from boxkernel.gp.blocks import by_block
from boxkernel.gp.covariance import Term
from boxkernel.gp.expansion import BlockExpansion
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.cores import in_parallel

_PROBES = 512
_GRADIENT_SHARE = 1.0  # of the members' variance
_LOST = 1e-3  # the share of the variance that the principal components may leave out


def joint_mixing(blend: Blend, sample: Floats, most: int, random: np.random.Generator) -> Floats:
    """Features by at most `most` dimensions. It gives the `sample` of features a variance of 1."""
    blend = _without_trees(blend)
    terms = [fit.terms[0] for _, fit in blend.kernels]
    terms.append(_gradient_term(blend, sample, random))
    shares = [*(part.weight for part, _ in blend.kernels), _GRADIENT_SHARE]
    centred = (sample - sample.mean(axis=0)).astype(np.float32)
    parts = [term.embed(centred) for term in terms]
    factors = [np.sqrt(s / (_variance(z) or 1.0)) for s, z in zip(shares, parts, strict=True)]
    joint = np.hstack([z * float(factor) for z, factor in zip(parts, factors, strict=True)])
    axes = principal_axes(joint, _LOST, most)[0]
    mixing = np.zeros((sample.shape[1], len(axes)))
    ends = np.cumsum([z.shape[1] for z in parts])
    for term, factor, own in zip(terms, factors, np.split(axes, ends[:-1], axis=1), strict=True):
        mixing[term.inputs] += factor * (term.pull_back(own) * term.scales).T
    return mixing / np.sqrt(_variance(centred @ mixing) or 1.0)


def _without_trees(blend: Blend) -> Blend:
    """Trees have no metric. The kernels share their weight, even where the trees had it all."""
    weights = np.array([part.weight for part, _ in blend.kernels]) + 1e-12
    pairs = zip(blend.kernels, (weights / weights.sum()).tolist(), strict=True)
    return replace(blend, parts=tuple(replace(part, weight=w) for (part, _), w in pairs))


def _gradient_term(blend: Blend, sample: Floats, random: np.random.Generator) -> Term:
    """Each probe gets a random contrast of the classes, which costs no more than one class."""
    probes = sample[np.arange(_PROBES) % len(sample)]
    mixes = random.normal(size=(_PROBES, len(blend.intercept)))
    mixes -= mixes.mean(axis=1, keepdims=True)
    mixes /= np.linalg.norm(mixes, axis=1, keepdims=True)
    width = sample.shape[1]
    return Term("cauchy", 1.0, np.arange(width), np.ones(width), _gradient(blend, probes, mixes).T)


def _gradient(blend: Blend, probes: Floats, mixes: Floats) -> Floats:
    """Rows by features: at each of the `probes`, the gradient of its mix of the outputs."""

    def in_block(job: tuple[Part, BlockExpansion, int, Indices]) -> Floats:
        part, fit, block, rows = job
        slopes = part.slope(fit.scores(blend.basis, None, probes[rows]))
        return part.weight * fit.gradient(blend.basis, block, probes[rows], slopes * mixes[rows])

    jobs = [(*k, *job) for k in blend.kernels for job in by_block(k[1].blocks_of(probes))]
    total = np.zeros(probes.shape)
    for job, found in zip(jobs, in_parallel(in_block, jobs), strict=True):
        total[job[-1]] += found
    return total


def _variance(centred: Floats) -> float:
    return float(np.square(centred, dtype=float).sum() / len(centred))
