"""The cells of a column of text, and their words."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxkernel.runtime.arrays import Floats, Indices

#: A run of these counts as a word, so that C++ and C# differ, and so do A+ and A-.
SYMBOLS = "#$%&*+-<=>@^|~"
_MOST_LETTERS = 20_000  # of a cell; the rest is not read
# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_PUNCTUATION = "\\s!-/:-@\\[-`{-\xa9\xab-\xbf\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f"
_WORD = f"[{_UNSPACED}!?]|[^{_UNSPACED}{_PUNCTUATION}]+(?:['\u2019][a-z]+)?"


def words_of(text: str, symbols: str = "") -> list[str]:
    return _pattern(symbols).findall(unicodedata.normalize("NFKC", text[:_MOST_LETTERS]).casefold())


@cache
def _pattern(symbols: str) -> re.Pattern[str]:
    """A hyphen within a word only parts it."""
    return re.compile(rf"{_WORD}|(?!\b-\b)[{re.escape(symbols)}]+" if symbols else _WORD)


@dataclass(frozen=True, eq=False)
class Texts:
    """The distinct cells of a column of text in one table."""

    strings: NDArray
    #: What each map of text has worked out for all the strings, while they are few enough to keep.
    known: dict[Any, Floats] = field(default_factory=dict)

    def used(self, values: Floats) -> tuple[NDArray, Indices]:
        """The strings that some values refer to, and each value's place there: -1 if missing."""
        places, rows = np.unique(np.nan_to_num(values, nan=-1).astype(np.intp), return_inverse=True)
        return self.strings[places[places >= 0]], rows - np.sum(places < 0)
