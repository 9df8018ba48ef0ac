"""A column of free text or of dirty categories, such as reviews, job titles or product names."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from boxkernel.readers.cells import Cells
from boxkernel.readers.spelling import canonical
from boxkernel.runtime.arrays import Floats
from boxkernel.table.columns.base import UNSEEN, Column, Feature
from boxkernel.table.identifiers import names_an_identifier
from boxkernel.table.texts import Texts, words_of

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
    def recognise(cls, cells: Cells) -> Self | None:
        """Text is made of words, and has too many different cells for categories."""
        texts, codes = cells.levels()
        counts, sample = np.bincount(codes[codes >= 0]), texts[:: 1 + len(texts) // _SAMPLE]
        if not texts or names_an_identifier(cells.name) or _are_numbered(sample):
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
            return cls.of(cells)
        if is_prose and (is_open or len(texts) > _FEW_PHRASES):
            return cls.of(cells) if novel < 1 or _shares_words(words) else None
        return cls.of(cells) if is_spelt and is_open and novel < 1 else None

    @classmethod
    def of(cls, cells: Cells) -> Self:
        """The column as text, whatever its cells look like."""
        texts, codes = cells.levels()
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))
        if counts[counts > 1].sum() < 0.2 * counts.sum():
            return cls([])
        totals: Counter[str] = Counter()
        for text, count in zip(texts, counts.tolist(), strict=True):
            totals[canonical(text)] += count
        return cls(sorted(phrase for phrase, count in totals.items() if count > 1))

    def parse(self, cells: Cells) -> Floats:
        """The places are those of the sorted texts, and so do not depend on the rows' order."""
        texts, codes = cells.levels()
        return np.r_[np.argsort(np.argsort(np.array(texts, dtype=object))), np.nan][codes]

    def texts(self, cells: Cells) -> Texts:
        return Texts(np.array(sorted(cells.levels()[0]), dtype=object))

    @property
    def expands(self) -> bool:
        return True

    @property
    def features(self) -> list[Feature]:
        phrase = [Feature("", self.phrases)] if self.phrases else []
        return [Feature("_length", role="minor"), *phrase]

    def expand(
        self, values: Floats, texts: Texts | None = None, ops: object = None
    ) -> list[Floats]:
        assert texts is not None
        strings, rows = texts.used(values)
        found = [np.log1p([len(text) for text in strings])]
        if self.phrases:
            found.append(np.array([self._places.get(canonical(text), UNSEEN) for text in strings]))
        return [np.r_[feature, np.nan][rows] for feature in found]

    def values_of(self, first: Floats) -> Floats:
        return np.full(len(first), np.nan)

    def shown(self, value: float, texts: Texts | None = None) -> str:
        assert texts is not None
        return texts.strings[int(value)]

    def relearnt(self, cells: Cells) -> Self:
        return self.of(cells)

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
