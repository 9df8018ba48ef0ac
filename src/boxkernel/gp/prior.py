"""The parameters of a Covariance, and their prior.

The log of a feature's weight is a sum: a level common to all, a deviation for its column, and for
a ramp two more deviations, one shared by its column's ramps and one for itself. So columns borrow
strength from each other, and many parameters do little harm on few rows. Each parameter is in units
of its prior spread, which lets one step size serve them all.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from boxkernel.gp.covariance import Covariance, Term
from boxkernel.runtime.arrays import Floats, Indices, Mask

#: Beyond this many dimensions, a full map has more entries than the rows can support.
MOST_MIXED = 150
_RAMP_START, _RAMP_SPREAD = -1.5, 0.5
_BESIDE_WARP = -1.4
_LINEAR_START = -2.0
_VAGUE = 0.1  # the precision of a common level
_MOST_SHARED = (1.0, 3.0)  # logs, under least squares and under another likelihood
_LIMIT = 20.0  # of any log, either way

Ramps = Literal["none", "apart", "summed"]


class FeatureLayout(NamedTuple):
    """For each feature, the column it comes from and whether it is a ramp.

    A column's ramps come straight after the feature that holds its number.
    """

    columns: Indices
    ramps: Mask


class TermSpec(NamedTuple):
    """A term to learn. `start` and `amplitude` are logs; the first term's amplitude is held.

    Ramps that are "apart" are separate dimensions, so that distance counts the steps between
    two rows, much as a forest does. Those that are "summed" warp their column.
    """

    kernel: str
    ramps: Ramps = "none"
    #: The prior spread of the entries that mix dimensions.
    mixing: float = 0.0
    start: float = 0.0
    amplitude: float = 0.0


@dataclass(frozen=True)
class KernelSpec:
    """One way to learn a kernel."""

    name: str
    terms: tuple[TermSpec, ...]
    linear: bool = True
    #: Whether the targets come through their likelihood, and are not fitted by least squares.
    propagates: bool = False
    #: Whether a skewed target is fitted on a log or root scale.
    warped: bool = False
    #: The prior spread of a column's log weight, and how much heavier than normal its tails are.
    spread: float = 1.0
    tails: float = 0.25
    #: On labels the evidence would otherwise gain without end from regions of one class.
    least_noise: float = 1e-6
    rate: float = 0.4


class Prior:
    """Maps a vector of parameters to a Covariance, and a gradient back.

    A feature with a sign, in which the fit must be monotone, counts only in the linear part.
    """

    def __init__(
        self, spec: KernelSpec, design: FeatureLayout, signs: Floats | None = None
    ) -> None:
        self.spec, self.design = spec, design
        self._is_free = np.ones(len(design.ramps), dtype=bool) if signs is None else signs == 0
        self._places: dict[Hashable, slice] = {}
        self._starts: list[Floats] = []
        self._blocks: list[sparse.sparray] = []
        self._precisions: list[Floats] = []
        self._dimensions: list[Indices | None] = []
        self._firsts: dict[Hashable, Indices] = {}
        self.inputs = [self._add_term(k, term) for k, term in enumerate(spec.terms)]
        any_ramps = any(term.ramps != "none" for term in spec.terms)
        self.linear_inputs = np.flatnonzero(
            (~design.ramps | any_ramps) & spec.linear | ~self._is_free
        )
        self._signs = None if signs is None or not signs.any() else signs[self.linear_inputs]
        self._add_weights("linear", self.linear_inputs, _LINEAR_START)
        # These two come last, for `limit`. The first is the log of shared / noise.
        self._add_number("shared", 0.0, _VAGUE)
        self._add_number("noise", -1.0 if spec.propagates else -2.0, 0.01)
        self._start, self._precision = map(np.concatenate, (self._starts, self._precisions))
        self._forward = sparse.block_diag(self._blocks, format="csr")
        self._backward = self._forward.T.tocsr()
        self.size = len(self._precision)

    def covariance(self, parameters: Floats) -> Covariance:
        """The kernel that the parameters stand for."""
        values = self._start + self._forward @ parameters
        positive = np.exp(values.clip(-_LIMIT, _LIMIT))

        def number(key: Hashable) -> float:
            return float(positive[self._places[key]][0]) if key in self._places else 1.0

        terms = []
        for k, (term, dimensions) in enumerate(zip(self.spec.terms, self._dimensions, strict=True)):
            mixing = None
            if dimensions is not None:
                mixing = np.eye(dimensions[-1] + 1)
                if place := self._places.get(("mixing", k)):
                    mixing += values[place].reshape(mixing.shape)
                mixing = mixing[dimensions]
            scales = np.sqrt(positive[self._places["weights", k]]) * self._is_free[self.inputs[k]]
            terms.append(
                Term(term.kernel, number(("amplitude", k)), self.inputs[k], scales, mixing)
            )
        linear = np.sqrt(positive[self._places["linear"]])
        noise = number("noise")
        shared = noise * number("shared")
        return Covariance(tuple(terms), self.linear_inputs, linear, noise, shared, self._signs)

    def learns(self, key: Hashable) -> bool:
        """Whether a part of the Covariance has parameters."""
        return key in self._places

    def pull_back(self, gradients: dict[Hashable, Floats | float]) -> Floats:
        """The gradient in the parameters, from those in each mixing and in the logs of the rest."""
        flat = np.zeros(len(self._start))
        for key, gradient in gradients.items():
            if key in self._firsts:  # the ramps of a warp share a row of the mixing
                gradient = np.add.reduceat(gradient, self._firsts[key]).ravel()
            flat[self._places[key]] = gradient
        return self._backward @ flat

    def penalty_gradient(self, parameters: Floats) -> Floats:
        """The gradient of minus the log prior. Student's t shrinks large parameters less."""
        tails = self.spec.tails * (self._precision == 1)
        return self._precision * parameters / (1 + tails * parameters**2)

    def limit(self, parameters: Floats) -> None:
        """Bound the noise from below, and the ratio of group variance to noise from above.

        If a group's rows share one target, the group variance would otherwise explain everything.
        """
        parameters[-2] = min(parameters[-2], _MOST_SHARED[self.spec.propagates])
        parameters[-1] = max(parameters[-1], np.log(self.spec.least_noise) - self._start[-1])

    def _add_term(self, k: int, term: TermSpec) -> Indices:
        columns, ramps = self.design
        inputs = np.flatnonzero(~ramps | (term.ramps != "none"))
        summed = ramps[inputs] & (term.ramps == "summed")
        warped = np.isin(columns[inputs], columns[inputs][summed]) & ~summed
        self._add_weights(("weights", k), inputs, term.start + _BESIDE_WARP * warped)
        if k:
            self._add_number(("amplitude", k), term.amplitude, _VAGUE)
        dimensions = np.cumsum(~summed) - 1
        entries = int(dimensions[-1] + 1) ** 2
        if mixes := term.mixing > 0 and entries <= MOST_MIXED**2:
            block = term.mixing * sparse.eye_array(entries)
            self._add(("mixing", k), np.zeros(entries), block, np.ones(entries))
            self._firsts["mixing", k] = np.flatnonzero(~summed)
        self._dimensions.append(dimensions if mixes or summed.any() else None)
        return inputs

    def _add_weights(self, key: Hashable, inputs: Indices, start: Floats | float) -> None:
        names, columns = np.unique(self.design.columns[inputs], return_inverse=True)
        ramps = 1.0 * self.design.ramps[inputs]
        count = len(names)
        spread = self.spec.spread
        rows, ones = np.arange(len(inputs)), np.ones(len(inputs))
        places = [0 * rows, 0 * rows + 1, 2 + columns, 2 + count + columns, 2 + 2 * count + rows]
        spreads = [ones, ramps, spread * ones, spread * ramps, _RAMP_SPREAD * ramps]
        precisions = np.r_[_VAGUE, _VAGUE, np.ones(2 * count + len(rows))]
        block = sparse.coo_array(
            (np.concatenate(spreads), (np.tile(rows, 5), np.concatenate(places))),
            shape=(len(rows), len(precisions)),
        )
        self._add(key, start - np.log(max(count, 1)) + _RAMP_START * ramps, block, precisions)

    def _add_number(self, key: Hashable, start: float, precision: float) -> None:
        self._add(key, np.array([start]), sparse.eye_array(1), np.array([precision]))

    def _add(self, key: Hashable, start: Floats, block: sparse.sparray, precisions: Floats) -> None:
        first = sum(map(len, self._starts))
        self._places[key] = slice(first, first + len(start))
        self._starts.append(start)
        self._blocks.append(block)
        self._precisions.append(precisions)
