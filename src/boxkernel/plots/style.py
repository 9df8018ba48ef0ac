"""What the displays share: axes, colours, and text that is drawn as it is written."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgba_array
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

#: Without these, Matplotlib would read a user's `$x$` as mathematics, or fail on `$\x$`.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
INK = "#222222"
# Okabe and Ito's palette, which readers with any colour vision tell apart.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c8c8c", "#c9bc1f")
_LONGEST = 40
_UNDRAWABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def axes_or_new(ax: Axes | None) -> Axes:
    """The given axes, or new ones. Only new ones need pyplot to be imported."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def colours(count: int) -> np.ndarray:
    """One RGBA row for each class."""
    if count <= len(_PALETTE):
        return to_rgba_array(list(_PALETTE[:count]))  # two in a tuple pass for a colour and alpha
    return colormaps["turbo"](np.linspace(0.03, 0.97, count))


def drawable(text: str) -> str:
    """Text with the characters spelt out that no font has, and that SVG forbids."""
    return _UNDRAWABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def short(value: Any) -> str:
    """A class or a parameter's value, on one line that leaves room for the picture."""
    text = f"{value:.4g}" if isinstance(value, float) else getattr(value, "__name__", str(value))
    text = drawable(" ".join(text.split()))
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def in_dates(axis: Axis) -> None:
    axis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
    axis.set_major_formatter(ConciseDateFormatter(locator))


def add_legend(ax: Axes | Figure, entries: Sequence[tuple[Artist, str]], **options: Any) -> None:
    """Matplotlib may drop a label that starts with an underscore, so labels are set afterwards."""
    handles = [handle for handle, _ in entries]
    legend = ax.legend(handles, ["label"] * len(entries), fontsize="small", **options)
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **PLAIN)
