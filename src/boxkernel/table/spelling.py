"""Labels and categories, which people and programs spell in more than one way."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property

import numpy as np

from boxkernel.runtime.wording import quoted
from boxkernel.table.notes import note
from boxkernel.table.numbers import is_plain_number
from boxkernel.table.table import Table, fold

# A time has as many decimals as the unit in which it was stored.
_IDLE_DECIMALS = re.compile(r"(?:(:\d\d)\.0+|(:\d\d\.\d*[1-9])0+)(?!\d)")

# pandas writes 3 as 3.0 in a column with a missing cell, and so as 3,0 under a decimal comma.
_WHOLE_WITH_COMMA = re.compile(r"-?[0-9]+,0")
#: The ways to write a truth value, in canonical form.
TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0"), False)


def canonical(text: str) -> str:
    """What is left of a text without case, spacing or a full stop; of a number, its value."""
    if _WHOLE_WITH_COMMA.fullmatch(text):
        text = text.removesuffix(",0")
    if len(text) < 100 and is_plain_number(text) and abs(number := Decimal(text)) < 1e99:
        return str(int(number)) if number == int(number) else repr(float(text))
    return fold(_IDLE_DECIMALS.sub(r"\1\2", text)).removesuffix(".") or text


def truth(text: str) -> bool | None:
    return TRUTHS.get(canonical(text))


def are_truth_values(texts: list[str]) -> bool:
    """Single letters do not show it, since F, N, T and Y may well be four codes."""
    return all(
        truth(text) is not None and not (len(text) == 1 and text.isalpha()) for text in texts
    )


class Vocabulary:
    """Finds a text's place among known ones: as it is spelt, or else by its canonical form."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.known = list(known)
        self.exact = {text: place for place, text in enumerate(self.known)}

    def __contains__(self, text: object) -> bool:
        return text in self.exact

    @cached_property
    def _loose(self) -> dict[str, int]:
        """Of texts with one canonical form, the first in sorted order stands for it."""
        return {canonical(text): self.exact[text] for text in sorted(self.known, reverse=True)}

    def add(self, text: str) -> int:
        place = self.exact[text] = len(self.known)
        self._loose.setdefault(canonical(text), place)
        self.known.append(text)
        return place

    def find(self, text: str) -> int | None:
        return self.exact[text] if text in self.exact else self._loose.get(canonical(text))

    def match(self, text: str) -> int | None:
        """As `find`. If the known texts are truth values, any spelling of those is found too."""
        place = self.find(text)
        return self._truths.get(truth(text)) if place is None and self._truths else place

    @cached_property
    def _truths(self) -> dict[bool | None, int]:
        places = {truth(text): place for place, text in enumerate(self.known[:3])}
        is_pair = len(self.known) == 2 and set(places) == {False, True}
        return places if is_pair or (len(self.known) == 1 and are_truth_values(self.known)) else {}


def distinct_values(table: Table, name: str) -> list[str]:
    """A column's values, each in its commonest spelling.

    Short codes that differ in case stay apart if each recurs, as the genotypes AA and Aa do. So
    do all declared categories.
    """
    texts, codes = table.levels(name)
    if name in table.nominal:
        return sorted(texts)
    counts = Counter(dict(zip(texts, np.bincount(codes[codes >= 0]).tolist(), strict=True)))
    vocabulary, merged = Vocabulary(), []
    are_truths = are_truth_values(texts)
    for text, count in counts.most_common():
        place = vocabulary.find(text)
        if are_truths:
            place = next(
                (k for k, t in enumerate(vocabulary.known) if truth(t) == truth(text)), None
            )
        if place is None or (len(text) <= 2 and text.isalpha() and count >= 3 and not are_truths):
            vocabulary.add(text)
        else:
            merged.append(f"{quoted(text)} as {quoted(vocabulary.known[place])}")
    if merged and len(vocabulary.known) <= len(table) / 2:
        more = ", and others alike" if len(merged) > 3 else ""
        note(f"In the column {quoted(name)}, read {', '.join(merged[:3])}{more}.")
    return sorted(vocabulary.known)
