"""Edit distances by name, so that a model of strings is saved whole. RapidFuzz computes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from rapidfuzz import distance, process

STRING_METRICS: dict[str, Any] = {
    "levenshtein": distance.Levenshtein.distance,
    "damerau-levenshtein": distance.DamerauLevenshtein.distance,
    "indel": distance.Indel.distance,
    "jaro-winkler": distance.JaroWinkler.distance,
}


@dataclass(frozen=True)
class StringMetric:
    """A function on two batches of strings, for `BatchMetric`."""

    name: str

    def __call__(self, a: Sequence[str], b: Sequence[str]) -> np.ndarray:
        return process.cdist(a, b, scorer=STRING_METRICS[self.name], dtype=np.float64)
