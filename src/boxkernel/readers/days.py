"""One date or clock time as people write it. A spelling fits exactly, or not at all.

Months have English names, whatever the locale.
"""

import math
import re
from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

from boxkernel.readers.zones import DAY, HOUR

#: What the numbers of a day stand for, by its shape. In a shape, Y is a number of four digits, n a
#: shorter one and b a month's name. The letters m, q and w stand for themselves, as in 2018M01.
_FIELDS = {"Ynn": "ymd", "nbY": "dmy", "bnY": "mdy", "Ybn": "ymd", "nbn": "dmy", "bnn": "mdy"}
_FIELDS |= {"Yn": "ym", "nY": "my", "bY": "my", "Yb": "ym", "Ymn": "ym", "YnnYnn": "ymd..."}
_FIELDS |= {"Yqn": "yq", "qnY": "qy", "nqY": "qy", "Ywn": "yw", "wnY": "wy", "Ywnn": "ywd"}
#: The shapes that can be read in more than one way, so that the whole column has to show which.
ORDERS = {
    "day first": {"nnY": "dmy", "nnn": "dmy"},
    "month first": {"nnY": "mdy", "nnn": "mdy"},
    "year first": {"nnn": "ymd"},
    "month and year": {"bn": "my"},
}
_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:k]: n for n, name in enumerate(_NAMES.split(), 1) for k in (3, 9)} | {"sept": 9}
_IDLE = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b|[-/.,年日년일]")
# The version 1.2.10, the measure 1234.5 and the code 2018-1 are no dates.
_NO_DAY = re.compile(
    r"(?!(\d{4}\. ?\d\d?\. ?\d\d?\.?|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d|\d{8}\.0)$)"
    r"[\d.]*\.[\d.]*|\d{4}\W\d"
)
_COMPACT = re.compile(r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:\.0)?$")
_COMPACT_TIME = re.compile(r"((?:19|20)\d{6})[T _](\d\d)(\d\d)(\d\d)?(Z?)")
#: Zones that are written by name, in hours east of UTC. CST is taken to be America's.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2}
_ZONES |= {"eest": 3, "msk": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "est": -5, "edt": -4}
_ZONES |= {"cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CELL = re.compile(
    r"(?P<day>.*?)"
    r"(?:(?:^|[ T,_]+| at | - |(?<=\d{4}):)(?P<hour>\d\d?)"
    r"(?:[:h](?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?|(?=\s?[ap]\.?m\b))"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>[a-z]{3,4}|Z)? ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?: \([a-z ]+\)|\[[\w/+-]+\]|(?<=\d{4}) [a-z]{3,5}| (?P<year>\d{4}))?)?",
    re.IGNORECASE,
)
_EPOCH = date(1970, 1, 1).toordinal()


class Day(NamedTuple):
    """The shape of a written day, and its numbers."""

    shape: str
    numbers: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str) -> "Day":
        shape, numbers = "", []
        if _NO_DAY.fullmatch(text):
            return cls("?")
        text = _IDLE.sub(" ", _COMPACT.sub(r"\1 \2 \3", text.lower()))
        for token in re.findall(r"[0-9]+[月월]?|[^0-9\s]+", text):
            if token in MONTHS or token[-1] in "月월":
                shape += "b"
                numbers.append(str(MONTHS.get(token, token[:-1])))
            elif token.isascii() and token.isdigit():
                shape += {1: "n", 2: "n", 4: "Y"}.get(len(token), "?")
                numbers.append(token)
            else:
                shape += token if token in ("m", "q", "w") else "?"
        return cls(shape, tuple(numbers))

    def fields(self, orders: Iterable[str]) -> dict[str, str]:
        layouts = (_FIELDS, *(ORDERS[order] for order in orders))
        letters = next((each[self.shape] for each in layouts if self.shape in each), "")
        return dict(zip(letters, self.numbers, strict=False))

    def midnight(self, orders: Iterable[str], last_year: int) -> float:
        """The seconds from 1970 to the day's start, or NaN if it is no day.

        A year of two digits is `last_year` at the latest.
        """
        fields = self.fields(orders)
        if len(fields.get("y", "")) < 2:
            return math.nan
        try:
            year, day = int(fields["y"]), int(fields.get("d", 1))
            if len(fields["y"]) == 2:
                year = last_year - (last_year - year) % 100
            if int(fields.get("w", 54)) <= 53:  # strftime has a week 0
                found = date.fromisocalendar(year, 1, day) + timedelta(weeks=int(fields["w"]) - 1)
            else:
                found = date(year, int(fields.get("m") or 3 * int(fields["q"]) - 2), day)
        except (KeyError, ValueError):
            return math.nan
        return (found.toordinal() - _EPOCH) * DAY


def split(text: str) -> tuple[str, float, float]:
    """A cell's day as text, its seconds since midnight, and its zone's offset.

    The day is "" where the cell has none, and "?" where it cannot be one. The others may be NaN.
    """
    if compact := _COMPACT_TIME.fullmatch(text):
        text = "{} {}:{}:{}{}".format(*compact.groups("00"))
    cell = _CELL.fullmatch(text) if len(text) <= 80 else None
    if cell is None or cell["hour"] is None:
        return text if cell else "?", math.nan, math.nan
    hour, minute = int(cell["hour"]), int(cell["minute"] or 0)
    if hour > (12 if cell["half"] else 23) and (hour, minute) != (24, 0):
        return "?", math.nan, math.nan
    if cell["half"]:
        hour = hour % 12 + (12 if cell["half"] in "pP" else 0)
    clock = HOUR * hour + 60 * minute + float((cell["second"] or "0").replace(",", "."))
    # A zone of an unknown name counts as none. Any other word after a time makes it no time.
    if cell["zone"] and not (cell["zone"].isupper() or cell["zone"].lower() in (*_ZONES, "uhr")):
        return "?", math.nan, math.nan
    offset = HOUR * _ZONES.get((cell["zone"] or "").lower(), math.nan)
    if cell["sign"]:
        offset = HOUR * int(cell["hours"]) + 60 * int(cell["minutes"] or 0)
        offset = -offset if cell["sign"] == "-" else offset
    return f"{cell['day']} {cell['year']}" if cell["year"] else cell["day"], clock, offset
