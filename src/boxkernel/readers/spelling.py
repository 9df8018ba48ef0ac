"""Labels and categories, which people and programs spell in more than one way."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from decimal import Decimal
from functools import cached_property

import numpy as np

from boxkernel.readers.cells import Cells
from boxkernel.readers.notes import note
from boxkernel.readers.numerals import PLAIN
from boxkernel.readers.table import fold
from boxkernel.runtime.wording import quoted

# A time has as many decimals as the unit in which it was stored, and a day may have its midnight.
_IDLE_TIME = re.compile(r"(?:(?<=-\d\d) 00:00:00(?:\.0+)?$|(:\d\d)\.0+|(:\d\d\.\d*[1-9])0+)(?!\d)")
# pandas writes 3 as 3.0 in a column with a missing cell, and so as 3,0 under a decimal comma.
_WHOLE_WITH_COMMA = re.compile(r"-?[0-9]+,0")
# So it does at the ends of an interval.
_INTERVAL = re.compile(r"[(\[][-\d.inf]+, [-\d.inf]+[)\]]")
#: The ways to write a truth value, in canonical form.
TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0"), False)
_SLIP = 5  # A spelling that one row has is a slip, beside one that this many have.


def canonical(text: str) -> str:
    """What is left of a text without case, spacing or a full stop; of a number, its value."""
    if _WHOLE_WITH_COMMA.fullmatch(text):
        text = text.removesuffix(",0")
    if text.endswith(("]", ")")) and _INTERVAL.fullmatch(text):
        return re.sub(r"\.0\b", "", text)
    if len(text) < 100 and PLAIN.fullmatch(text) and abs(number := Decimal(text)) < 1e99:
        return str(int(number)) if number == int(number) else repr(float(text))
    return fold(_IDLE_TIME.sub(r"\1\2", text)).removesuffix(".") or text


def truth(text: str) -> bool | None:
    return TRUTHS.get(canonical(text))


def are_truth_values(texts: list[str]) -> bool:
    """Single letters do not show it, since F, N, T and Y may well be four codes."""
    return all(
        truth(text) is not None and not (len(text) == 1 and text.isalpha()) for text in texts
    )


def is_one_word(spellings: Iterable[str]) -> bool:
    """Whether texts of one canonical form differ only as the capitals of a word commonly do.

    So Yes, yes and YES are one word. AaBb and aabb are not, and nor are CM7 and Cm7.
    """
    return all(
        text in (text.lower(), text.upper(), text.title(), text.capitalize())
        and (re.search(r"[^\W\d_]{3}", text) or canonical(text) in ("no", "ok"))
        for text in spellings
    )


def _essence(text: str) -> str:
    """A text without what never tells two values apart. Case may, and so may the 0 of 3.10."""
    if re.fullmatch(r"-?\d+", key := canonical(text)):
        return key
    return " ".join(unicodedata.normalize("NFKC", text).split()).removesuffix(".")


class Vocabulary:
    """Finds a text's place among known ones: as it is spelt, or else by its canonical form."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.known = list(known)
        self.exact = {text: place for place, text in enumerate(self.known)}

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


def merged_spellings(
    cells: Cells, known: Container[str] = (), *, merges_words: bool, is_declared: bool = False
) -> dict[str, str]:
    """For each text of a column, the commonest spelling of the same value.

    A feature can count under two spellings at once. A label cannot, so it `merges_words`.
    """
    texts, codes = cells.levels(known)
    if cells.is_category or is_declared:
        return {text: text for text in texts}
    counts = Counter(dict(zip(texts, np.bincount(codes[codes >= 0]).tolist(), strict=True)))
    are_truths, groups = are_truth_values(texts), defaultdict(list)
    for text, _ in counts.most_common():
        groups[truth(text) if are_truths else canonical(text)].append(text)
    found, may_merge = {}, merges_words and len(groups) > 1
    for usual, *others in groups.values():
        found[usual] = usual
        is_one = others and (are_truths or (may_merge and is_one_word([usual, *others])))
        firsts = {_essence(usual): usual} if others else {}
        for text in others:
            is_slip = counts[text] == 1 and counts[usual] >= _SLIP
            found[text] = usual if is_one or is_slip else firsts.setdefault(_essence(text), text)
    merged = [
        f"{quoted(text)} as {quoted(usual)}" for text, usual in found.items() if text != usual
    ]
    if merged and len(groups) <= len(cells) / 2:
        more = ", and others alike" if len(merged) > 3 else ""
        note(f"In the column {quoted(cells.name)}, read {', '.join(merged[:3])}{more}.")
    return found
