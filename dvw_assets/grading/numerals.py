"""Numbers written out in digits, read exactly and without the parser."""

import re
from fractions import Fraction
from math import prod

DECIMAL = r"(?:\d+(?:\.\d+)?|\.\d+)"
_COUNTING = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
)
NUMBER_WORDS = dict(zip(_COUNTING.split(), [*range(20), *range(20, 100, 10)], strict=True))
_PLAIN = re.compile(
    rf"(?P<minus>-?)(?:(?P<top>{DECIMAL})(?:/(?P<bottom>\d+))?"
    r"|\\[dt]?frac\{(?P<over>-?\d+)\}\{(?P<under>\d+)\})",
    re.ASCII,
)
_REPEATING = re.compile(
    r"(?<!\d)(?P<whole>\d*)\.(?P<fixed>\d*?)\s*"
    r"(?:\\(?:overline|bar)\s*(?P<barred>\{\d+\}|\d)"
    r"|(?P<dotted>\\dot\{\d\}(?:\d*\\dot\{\d\})?)"
    r"|(?<=\.)\((?P<bracketed>\d+)\)"
    r"|(?P<trailing>\d+?)(?P=trailing)+\s*\.\.\.)"
)
_MIXED = re.compile(r"(?<![\d.^_/])(\d+)(?:\s*\\frac\{(\d+)\}\{(\d+)\}|\s+(\d+)/(\d+)(?![\d.]))")
# `2e-1` is left to mean twice Euler's number less one.
_SCIENTIFIC = re.compile(
    r"(?<![\w.])(\d*\.\d+(?=e)|1(?=e)|\d+(?=e(?:\d|[+-](?:0|[3-9]|\d\d)))|[\d.]+(?=E))[eE]([+-]?\d+)"
)
_NO_ARITHMETIC = re.compile(rf"\+?{DECIMAL}(?:\s*-\s*{DECIMAL})+|\d+/\d+/\d\d+|\d{{4}}/\d+/\d+")
_DOUBLE_FACTORIAL = re.compile(r"(?<![\d.])(\d{1,3})!!(?!!)")
_COUNT = r"\{(?:\d+|\d?[a-z](?:[+-]\d)?)\}"
_COUNTINGS = [  # of choices and of arrangements, from n things k at a time
    rf"(?P<kind>[CPA])\s*_(?P<n>{_COUNT}|[\dn])\s*\^(?P<k>{_COUNT})",
    rf"(?P<kind>[CPA])\s*\^(?P<k>{_COUNT})\s*_(?P<n>{_COUNT}|[\dn])",
    r"(?P<kind>C)\s*\(\s*(?P<n>\d+|n)\s*,\s*(?P<k>\d+|[kr])\s*\)",
    rf"(?:\{{\s*\}}|^)[_^]?(?P<n>{_COUNT}|\d+)\s*(?P<kind>[CP])\s*(?:_|(?<=\d[CP]))(?P<k>{_COUNT}|\d+)",
]


def is_range_or_date(text: str) -> bool:
    """Nobody answers with a bare difference or a double quotient: 1914-1918 is not -4."""
    if angles := re.fullmatch(r"(\d+)°\s*-\s*(\d+)°?", text.strip()):
        return int(angles[1]) < int(angles[2])  # but 180° - 48° is an angle
    return _NO_ARITHMETIC.fullmatch(text.strip()) is not None


def plain_number(text: str) -> Fraction | None:
    """The value of an integer, a decimal or a simple fraction; None for all else."""
    number = _PLAIN.fullmatch(text)
    if number is None or not (denominator := int(number["bottom"] or number["under"] or 1)):
        return None
    value = Fraction(number["top"] or number["over"]) / denominator
    return -value if number["minus"] else value


def as_arithmetic(formula: str) -> str:
    """Rewrite repeating decimals, mixed numbers, `1.5e-3`, `7!!` and `C_9^2` as what they stand for."""
    formula = _DOUBLE_FACTORIAL.sub(lambda number: f"({prod(range(int(number[1]), 0, -2))})", formula)
    for counting in _COUNTINGS:
        formula = re.sub(rf"(?<![A-Za-z\\]){counting}", _counting_as_binomial, formula)
    formula = _REPEATING.sub(_repeating_as_fraction, formula)
    formula = _SCIENTIFIC.sub(r"(\1\\cdot 10^{\2})", formula)
    return _MIXED.sub(_mixed_as_sum, formula)


def _counting_as_binomial(counting: re.Match[str]) -> str:
    n, k = (counting[name].strip("{}") for name in "nk")
    if not n.isdigit():
        is_count = counting["kind"] == "C" and "n" in n
    else:
        is_count = k.isdigit() and int(n) >= max(int(k), 3)  # not a point, or the square of a constant
    arranged = "" if counting["kind"] == "C" else rf"\cdot {k}!"
    return rf"[\binom{{{n}}}{{{k}}}{arranged}]" if is_count else counting[0]


def _repeating_as_fraction(decimal: re.Match[str]) -> str:
    period = re.sub(r"\D", "", decimal[decimal.lastindex or 0])
    start = Fraction(f"0{decimal['whole']}.{decimal['fixed']}0")
    value = start + Fraction(int(period), int("9" * len(period) + "0" * len(decimal["fixed"])))
    return f"({value})"


def _mixed_as_sum(mixed: re.Match[str]) -> str:
    whole, top, bottom = filter(None, mixed.groups())
    return f"({whole}+{top}/{bottom})" if int(top) < int(bottom) or whole == "1" else mixed[0]
