"""One number as people type it: decimal commas, thousands marks, currency signs and units."""

import math
import re
from collections.abc import Iterable
from fractions import Fraction

#: The units of time, in seconds.
SECONDS = {unit: Fraction(1, 1000**k) for k, unit in enumerate(("s", "ms", "us", "ns"))}
SECONDS |= {"min": Fraction(60), "h": Fraction(3600)}
#: The unit of numbers that are shortened, as 1.2k is.
ONES = "ones"
#: Units that may share a column, with their sizes.
FAMILIES: tuple[dict[str, Fraction] | dict[str, int], ...] = (
    SECONDS,
    {"mg": 1, "g": 10**3, "kg": 10**6},
    {"mm": 1, "cm": 10, "m": 10**3, "km": 10**6},
    {"ml": 1, "cl": 10, "l": 10**3, "L": 10**3},
    {"kB": 1, "KB": 1, "MB": 10**3, "GB": 10**6, "TB": 10**9},
    {ONES: 1, "k": 10**3, "K": 10**3, "m": 10**6, "M": 10**6, "B": 10**9, "bn": 10**9},
)
_EXPONENT = r"(?:[eE][+-]?\d{1,4})?"
_GROUPED = r"[1-9]\d{0,2}(?:[%s]\d{3})+"
_LAKHS = r"[1-9]\d?(?:,\d\d)+,\d{3}"
_WITH_POINT = re.compile(
    rf"[+-]?(?:(?:\d+|{_GROUPED % ','}|{_GROUPED % ' '}|{_LAKHS})(?:\.\d*)?|\.\d+){_EXPONENT}"
)
_WITH_COMMA = re.compile(
    rf"[+-]?(?:(?:\d+|{_GROUPED % '.'}|{_GROUPED % ' '})(?:,\d+)?|,\d+){_EXPONENT}"
)
PLAIN = re.compile(rf"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}")
CURRENCY_SIGNS = "$€£¥₹₩₽₺₪₱₫₦฿"
_SIGNS = str.maketrans("−\u2013'\u2019\xa0\u2009\u202f", "--     ", CURRENCY_SIGNS) | {
    wide: wide - 0xFEE0
    for wide in range(0xFF01, 0xFF5F)  # full-width digits and signs
}
_ACCOUNTANTS_MINUS = re.compile(r"\((.+)\)|(.+)-")
#: As pandas and Python print a duration, 2 days 03:00:00, or as a stopwatch does, 40:18.
DURATION = re.compile(r"(?:(-?\d+) days?,? ?\+?)?(?:(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?))?")
# Other letters before a number more often make it a code, such as LOT 12.
_CURRENCY = (
    "USD|EUR|GBP|CHF|JPY|CNY|RMB|CAD|AUD|NZD|HKD|SGD|TWD|KRW|INR|PKR|IDR|MYR|THB|PHP|VND|SEK|NOK|"
    "DKK|ISK|PLN|CZK|HUF|RON|BGN|UAH|RUB|TRY|ILS|AED|SAR|EGP|ZAR|NGN|KES|BRL|MXN|ARS|CLP|COP|"
    r"[A-Z]{1,2}\$|Rs\.?|Rp|[kK]r\.?|S?Fr\.|[A-Z]{3}(?= \d[\d,.']*[.,]\d\d$)"
)
_UNIT = re.compile(rf"[-(]?({_CURRENCY})\s?-?\d.*|.*\d\s?([^\W\d_][^\s\d]{{0,11}}[23]?|°[CF]?)")


def readings(text: str, unit: str = "") -> tuple[float, float]:
    """The value of a cell under a decimal point and under a decimal comma; NaN where it has none.

    The two differ only for cells such as 1,234 and 1.234.
    """
    if len(text) > 400:
        return math.nan, math.nan
    if unit in SECONDS and text and (parts := DURATION.fullmatch(text)):
        days, hours, minutes, seconds = map(float, parts.groups("0"))
        value = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) / SECONDS[unit]
        return value, value
    if text.startswith('="'):  # how exports keep a spreadsheet from rewriting a number
        text = text[2:].removesuffix('"')
    factor = 1.0
    if unit and (own := unit_in(text)) and (factor := size_in(own, unit)):
        text = "".join(text.rsplit(own, 1))
    text = re.sub(r"^([-(]) +", r"\1", text) if unit else text
    text = text.translate(_SIGNS).strip().removesuffix(".-").removesuffix(",-")  # no cents
    if negative := _ACCOUNTANTS_MINUS.fullmatch(text):
        text, factor = (negative[1] or negative[2]).strip(), -factor
    if text.endswith("%"):
        text, factor = text[:-1].strip(), factor / 100
    point = comma = math.nan
    if _WITH_POINT.fullmatch(text):
        point = float(text.replace(",", "").replace(" ", ""))
    if _WITH_COMMA.fullmatch(text):
        comma = float(text.replace(".", "").replace(" ", "").replace(",", "."))
    return point * factor, comma * factor


def unit_in(text: str) -> str:
    """The currency before a cell's number, or the unit after it, or ""."""
    return (match[1] or match[2]) if (match := _UNIT.fullmatch(text[:60])) else ""


def size_in(own: str, unit: str) -> float:
    """How many of `unit` make one of `own`. It is 0 if the two measure different things."""
    sizes = (f[own] / f[unit] for f in FAMILIES if own in f and unit in f)
    return 1.0 if own == unit else float(next(sizes, 0))


def is_number(text: str, unit: str = "") -> bool:
    return not all(map(math.isnan, readings(text, unit)))


def point_lead(pairs: Iterable[tuple[float, float]]) -> int:
    """How many more cells can be read only with a decimal point than only with a decimal comma."""
    return sum(math.isnan(comma) - math.isnan(point) for point, comma in pairs)
