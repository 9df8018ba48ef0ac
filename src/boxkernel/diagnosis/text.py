"""Whether a column of words is free text, or categories."""

import re
from collections import Counter

import numpy as np

from boxkernel.diagnosis.identifiers import names_an_identifier
from boxkernel.readers.cells import Cells
from boxkernel.readers.spelling import canonical
from boxkernel.table.columns.text import Text
from boxkernel.table.texts import words_of

_SAMPLE = 1000  # distinct cells
#: Up to this many values that all recur, a column is as well served by plain categories.
_FEW_PHRASES = 128
_FEW_VALUES = 20
# Thai, Lao, Burmese and Khmer join their words, so a model reads only their runs of letters.
_JOINED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{10}"
_LETTERS = re.compile(r"[^\d_]{3,}")


def likely_text(cells: Cells) -> Text | None:
    """Text is made of words, and has too many different cells for categories."""
    texts, codes = cells.levels()
    counts, sample = np.bincount(codes[codes >= 0]), texts[:: 1 + len(texts) // _SAMPLE]
    if not texts or names_an_identifier(cells.name) or _are_numbered(sample):
        return None
    words = [words_of(text) for text in sample]
    is_prose = np.mean([len(cell) for cell in words]) > 1.5 and _mostly(sample, r"\s|[^\0-\u2e7f]")
    is_spelt = np.mean([_LETTERS.fullmatch(text) is not None for text in sample]) > 0.9
    # By Good and Turing, this share of new rows will hold a value that training has not seen.
    novel = np.sum(counts == 1) / counts.sum()
    is_open = novel > (0.02 if len(texts) > _FEW_VALUES else 0.75) and len(texts) >= 5
    if _mostly(sample, _JOINED) and is_open:
        return text_column(cells)
    # Sentences that each occur only a few times are notes, and no set of categories.
    are_notes = np.mean([len(cell) for cell in words]) > 4 and np.median(counts) <= 3
    if is_prose and (is_open or len(texts) > (_FEW_VALUES if are_notes else _FEW_PHRASES)):
        return text_column(cells) if novel < 1 or _shares_words(words) else None
    return text_column(cells) if is_spelt and is_open and novel < 1 else None


def text_column(cells: Cells) -> Text:
    """The column as text, whatever its cells look like."""
    texts, codes = cells.levels()
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    if counts[counts > 1].sum() < 0.2 * counts.sum():
        return Text([])
    totals: Counter[str] = Counter()
    for text, count in zip(texts, counts.tolist(), strict=True):
        totals[canonical(text)] += count
    return Text(sorted(phrase for phrase, count in totals.items() if count > 1))


def _mostly(texts: list[str], pattern: str) -> bool:
    return sum(re.search(pattern, text) is not None for text in texts) > len(texts) / 3


def _are_numbered(texts: list[str]) -> bool:
    """Whether the cells differ in one number alone, as the codes Shop 7 and Shop 12 do."""
    return len({re.sub(r"\d+", "", text.casefold(), count=1) for text in texts}) == 1


def _shares_words(cells: list[list[str]]) -> bool:
    """Whether some cells have words in common that others lack. "Customer 123" has none."""
    counts = Counter(word for cell in cells for word in set(cell) if not word.isdigit())
    return any(1 < count < len(cells) for count in counts.values())
