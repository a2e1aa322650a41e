"""What is accepted for a gold answer beyond equality, because the gold shows what was asked for."""

import re
from fractions import Fraction

from dvw_assets.grading.readings import Meaning

_LONG_DECIMAL = re.compile(r"(?<![\d.])(?=[0.]*[1-9](?:\.?\d){5})\d{0,100}\.(?P<places>\d{6,100})", re.ASCII)
_YEARS_OR_DATE = re.compile(r"[12]\d{3}-(?:[12]\d{3}|[01]\d-[0-3]\d)")


def as_subtraction(answer: str) -> str:
    """`180-74` alone may be a range or a score, but where the gold is a number it is 106."""
    if _YEARS_OR_DATE.search(answer) or not re.fullmatch(r"[\d\s().,$-]+", answer):
        return answer
    return re.sub(r"(?<=\d)(?= ?- ?\d)", "+0", answer)


def states_on_its_right(answer: Meaning, gold: Meaning) -> bool:
    """`z + z^2 = -1` gives the gold -1, though the two are not one answer where an equation is asked for."""
    return any(ours.right_side == theirs.value and not theirs.names for ours in answer for theirs in gold)


def is_rounding(text: str, decimal: Meaning, exact: Meaning) -> bool:
    """Whether `text` has six or more places and significant digits, and is right to its last."""
    if not (written := _LONG_DECIMAL.search(text)) or not decimal or not exact:
        return False
    ours, theirs = decimal[0], exact[0]
    # An irrational's value is its first digits.
    if not isinstance(ours.value, Fraction) or not isinstance(theirs.value, Fraction | str):
        return False
    is_close = abs(ours.value - Fraction(theirs.value)) < Fraction(1, 10 ** len(written["places"]))
    return (
        is_close
        and abs(ours.value) == Fraction(written[0])
        and ours.with_value(theirs.value).agrees_with(theirs)
    )
