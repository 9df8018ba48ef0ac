"""A column's features are written once, in arithmetic that both NumPy and ONNX can do."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boxkernel.readers.zones import Zone
from boxkernel.runtime.arrays import Floats


class Operations(NamedTuple):
    """What the features need beyond + − × / and %. Each passes NaN on."""

    sin: Callable[[Any], Any]
    clip: Callable[[Any, float, float], Any]
    #: table[places]
    take: Callable[[Floats, Any], Any]
    #: mapping.get(value, default) for each value
    find: Callable[[dict[float, int], Any, float], Any]
    #: A zone's offset at each moment.
    offset: Callable[[Zone, Any], Any]


def _take(table: Floats, places: Floats) -> Floats:
    return table[np.where(np.isnan(places), 0, places).astype(np.intp)] + 0 * places


def _find(mapping: dict[float, int], values: Floats, default: float) -> Floats:
    codes, distinct = pd.factorize(values)
    return np.array([*(mapping.get(x, default) for x in distinct.tolist()), np.nan])[codes]


NUMPY = Operations(np.sin, np.clip, _take, _find, Zone.offset_at)
