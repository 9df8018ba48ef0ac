"""Numbers as people type them: decimal commas, thousands marks, currency signs and units."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction

MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
#: The units of time, in seconds.
SECONDS = {unit: Fraction(1, 1000**k) for k, unit in enumerate(("s", "ms", "us", "ns"))}
SECONDS |= {"min": Fraction(60), "h": Fraction(3600)}

_EXPONENT = r"(?:[eE][+-]?\d{1,4})?"
_GROUPED = r"[1-9]\d{0,2}(?:[%s]\d{3})+"
_LAKHS = r"[1-9]\d?(?:,\d\d)+,\d{3}"
_WITH_POINT = re.compile(
    rf"[+-]?(?:(?:\d+|{_GROUPED % ','}|{_GROUPED % ' '}|{_LAKHS})(?:\.\d*)?|\.\d+){_EXPONENT}"
)
_WITH_COMMA = re.compile(
    rf"[+-]?(?:(?:\d+|{_GROUPED % '.'}|{_GROUPED % ' '})(?:,\d+)?|,\d+){_EXPONENT}"
)
_PLAIN = re.compile(rf"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}")
_SIGNS = str.maketrans("−\u2013'\u2019\xa0\u2009\u202f", "--     ", "$€£¥₹") | {
    wide: wide - 0xFEE0
    for wide in range(0xFF01, 0xFF5F)  # full-width digits and signs
}
_ACCOUNTANTS_MINUS = re.compile(r"\((.+)\)|(.+)-")
# A duration as pandas and Python print it: 2 days 03:00:00.
_DURATION = re.compile(r"(?:(-?\d+) days?,? ?\+?)?(?:(\d+):(\d\d):(\d\d(?:\.\d+)?))?")
_OVER_A_DAY = re.compile(r"-?\d+ days?.*:|(2[4-9]|[3-9]\d|\d{3,}):\d\d:")
_UNIT = re.compile(r".*\d ?([^\W\d_][^\s\d]{0,11}[23]?|°[CF]?)")


def is_plain_number(text: str) -> bool:
    return _PLAIN.fullmatch(text) is not None


def readings(text: str, unit: str = "") -> tuple[float, float]:
    """The value of a cell under a decimal point and under a decimal comma; NaN where it has none.

    The two differ only for cells such as 1,234 and 1.234.
    """
    if len(text) > 400:
        return math.nan, math.nan
    if unit in SECONDS and text and (parts := _DURATION.fullmatch(text)):
        days, hours, minutes, seconds = map(float, parts.groups("0"))
        value = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) / SECONDS[unit]
        return value, value
    if text.startswith('="'):  # how exports keep a spreadsheet from rewriting a number
        text = text[2:].removesuffix('"')
    text = text.removesuffix(unit).translate(_SIGNS).strip()
    factor = 1.0
    if negative := _ACCOUNTANTS_MINUS.fullmatch(text):
        text, factor = (negative[1] or negative[2]).strip(), -1.0
    if text.endswith("%"):
        text, factor = text[:-1].strip(), factor / 100
    point = comma = math.nan
    if _WITH_POINT.fullmatch(text):
        point = float(text.replace(",", "").replace(" ", ""))
    if _WITH_COMMA.fullmatch(text):
        comma = float(text.replace(".", "").replace(" ", "").replace(",", "."))
    return point * factor, comma * factor


def is_number(text: str) -> bool:
    return not all(map(math.isnan, readings(text)))


def point_lead(pairs: Iterable[tuple[float, float]]) -> int:
    """How many more cells can be read only with a decimal point than only with a decimal comma."""
    return sum(math.isnan(comma) - math.isnan(point) for point, comma in pairs)


def shown_mark(lead: float) -> str | None:
    """The decimal mark that a `point_lead` speaks for."""
    return None if lead == 0 else "." if lead > 0 else ","


def clear_text(value: object) -> str:
    """A stored value as text. The number 1.234 gains a 0, so that it cannot pass for 1234."""
    text = str(value)
    is_unclear = isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)
    return text + "0" if is_unclear else text


def shared_unit(texts: list[str]) -> str:
    """The unit, such as kg, that follows a number in nine tenths of these distinct cells."""
    if all(map(_DURATION.fullmatch, texts)) and any(map(_OVER_A_DAY.match, texts)):
        return "s"
    units = Counter(match[1] for text in texts if (match := _UNIT.fullmatch(text[:60])))
    if len(texts) < 3 or not units:
        return ""
    unit = units.most_common(1)[0][0]
    numbers = sum(is_number(text.removesuffix(unit)) for text in texts)
    return unit if numbers >= 0.9 * len(texts) and units[unit] > len(texts) / 2 else ""
