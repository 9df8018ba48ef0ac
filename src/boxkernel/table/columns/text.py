"""A column of free text or of dirty categories, such as reviews, job titles or product names."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from boxkernel.runtime.arrays import Floats
from boxkernel.table.columns.base import Column, Feature, Values
from boxkernel.table.columns.category import UNSEEN
from boxkernel.table.doubts import Doubts
from boxkernel.table.identifiers import names_an_identifier
from boxkernel.table.spelling import canonical
from boxkernel.table.table import Table
from boxkernel.table.words import Texts, words_of

_SAMPLE = 1000  # distinct cells
#: Up to this many values that all recur, a column is as well served by plain categories.
_FEW_PHRASES = 128
_FEW_VALUES = 20
# Thai, Lao, Burmese and Khmer join their words, so a model reads only their runs of letters.
_JOINED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{10}"
_LETTERS = re.compile(r"[^\d_]{3,}")


@dataclass(frozen=True)
class Text(Column):
    """A value is the cell's place among the `Texts` of its table, whose words a model reads.

    A whole cell that recurs, such as a job title, is also a category.
    """

    #: The cells that recurred in training, in canonical form. Free text has none.
    phrases: list[str]

    @classmethod
    def recognise(cls, table: Table, name: str) -> Self | None:
        """Text is made of words, and has too many different cells for categories."""
        texts, codes = table.levels(name)
        counts, sample = np.bincount(codes[codes >= 0]), texts[:: 1 + len(texts) // _SAMPLE]
        if not texts or names_an_identifier(name) or _are_numbered(sample):
            return None
        words = [words_of(text) for text in sample]
        is_prose = np.mean([len(cell) for cell in words]) > 1.5 and _mostly(
            sample, r"\s|[^\0-\u2e7f]"
        )
        is_spelt = np.mean([_LETTERS.fullmatch(text) is not None for text in sample]) > 0.9
        # By Good and Turing, this share of new rows will hold a value that training has not seen.
        novel = np.sum(counts == 1) / counts.sum()
        is_open = novel > (0.02 if len(texts) > _FEW_VALUES else 0.75) and len(texts) >= 5
        if _mostly(sample, _JOINED) and is_open:
            return cls.of(table, name)
        if is_prose and (is_open or len(texts) > _FEW_PHRASES):
            return cls.of(table, name) if novel < 1 or _shares_words(words) else None
        return cls.of(table, name) if is_spelt and is_open and novel < 1 else None

    @classmethod
    def of(cls, table: Table, name: str) -> Self:
        """The column as text, whatever its cells look like."""
        texts, codes = table.levels(name)
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))
        if counts[counts > 1].sum() < 0.2 * counts.sum():
            return cls([])
        totals: Counter[str] = Counter()
        for text, count in zip(texts, counts.tolist(), strict=True):
            totals[canonical(text)] += count
        return cls(sorted(phrase for phrase, count in totals.items() if count > 1))

    def flaw(self, table: Table, name: str) -> str:
        return ""

    def parse(self, table: Table, name: str, doubts: Doubts) -> Values:
        texts, codes = table.levels(name)
        order = np.argsort(strings := np.array(texts, dtype=object))  # whatever the rows' order
        return Values(np.r_[np.argsort(order), np.nan][codes], Texts(strings[order]))

    @property
    def features(self) -> list[Feature]:
        phrase = [Feature("", self.phrases)] if self.phrases else []
        return [Feature("_length", role="minor"), *phrase]

    def expand(self, values: Values) -> Floats:
        assert values.texts is not None
        strings, rows = values.texts.used(values.numbers)
        found = [np.log1p([len(text) for text in strings])]
        if self.phrases:
            found.append(np.array([self._places.get(canonical(text), UNSEEN) for text in strings]))
        return np.vstack([np.column_stack(found), np.full(len(found), np.nan)])[rows]

    def values_of(self, first: Floats) -> Floats:
        return np.full(len(first), np.nan)

    def shown(self, value: float, texts: Texts | None = None) -> str:
        assert texts is not None
        return texts.strings[int(value)]

    def relearnt(self, table: Table, name: str) -> Self:
        return self.of(table, name)

    def __str__(self) -> str:
        return "text"

    @cached_property
    def _places(self) -> dict[str, int]:
        return {phrase: place for place, phrase in enumerate(self.phrases)}


def _mostly(texts: list[str], pattern: str) -> bool:
    return sum(re.search(pattern, text) is not None for text in texts) > len(texts) / 3


def _are_numbered(texts: list[str]) -> bool:
    """Whether the cells differ in one number alone, as the codes Shop 7 and Shop 12 do."""
    return len({re.sub(r"\d+", "", text.casefold(), count=1) for text in texts}) == 1


def _shares_words(cells: list[list[str]]) -> bool:
    """Whether some cells have words in common that others lack. "Customer 123" has none."""
    counts = Counter(word for cell in cells for word in set(cell) if not word.isdigit())
    return any(1 < count < len(cells) for count in counts.values())
