"""What-if curves, as figures for JSON and as tables to read."""

from typing import Any

import numpy as np
import pandas as pd

from boxkernel.cli.console import Section
from boxkernel.cli.scores import amount
from boxkernel.runtime.wording import quoted

_MOST_AMOUNTS, _MOST_CLASSES = 7, 8  # lines and columns on the terminal


def is_ordered(curve: pd.DataFrame) -> bool:
    """Whether its values are amounts or dates, and not categories."""
    return curve.index.dtype.kind in "iufmM"


def curve_figures(curve: pd.DataFrame) -> dict[str, Any]:
    return {"column": curve.index.name, "values": _values(curve), **curve.to_dict("list")}


def curve_section(curve: pd.DataFrame) -> Section:
    name, remarks = str(curve.index.name), []
    if is_ordered(curve) and len(curve) > _MOST_AMOUNTS:
        curve = curve.iloc[np.linspace(0, len(curve) - 1, _MOST_AMOUNTS).round().astype(int)]
    if curve.shape[1] > _MOST_CLASSES:
        remarks.append("These are the classes that change most. --json gives all.")
        curve = most_changed(curve, _MOST_CLASSES)
    rows = [
        [cell_text(value), *map(amount, answers)]
        for value, answers in zip(_values(curve), curve.to_numpy(), strict=True)
    ]
    header = [name, *(f"mean {output_name(output)}" for output in curve.columns)]
    return Section(f"If every row had the same {quoted(name)}", rows, header, remarks)


def cell_text(value: str | float) -> str:
    """A number of four digits may be a year, so it gets no separator."""
    if isinstance(value, str):
        return value
    return f"{value:z.6g}" if abs(value) < 10_000 else amount(value)


def most_changed(curve: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most that many of its outputs, in their order."""
    return curve.iloc[:, np.sort(np.argsort(-np.ptp(curve.to_numpy(), axis=0))[:most])]


def output_name(output: str) -> str:
    """probability_yes as "probability of yes"."""
    return output.replace("_", " of ", 1)


def _values(curve: pd.DataFrame) -> list[Any]:
    """Numbers stay numbers, and all else is text."""
    index = curve.index
    if isinstance(index, pd.TimedeltaIndex):
        return list((pd.Timestamp(0) + index).strftime("%H:%M:%S"))
    return index.tolist() if index.dtype.kind in "iuf" else index.astype(str).tolist()
