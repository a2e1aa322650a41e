"""Tell an equation, which is itself the answer, from an equals sign that only leads up to it."""

import re
from itertools import pairwise
from typing import Any

from dvw_assets.grading.arithmetic import Enormous
from dvw_assets.grading.formulas import expression
from dvw_assets.grading.notation import LETTER
from dvw_assets.grading.readings import Meaning, unordered
from dvw_assets.grading.scalars import formula_reading, with_doubts
from dvw_assets.grading.signatures import NoValueError, signature_up_to_scale

_ARITHMETIC = re.compile(r"\\(?:frac|sqrt|binom|cdot|times|div)")
_NAME = re.compile(
    rf"(?:{LETTER}|[\s|•⨯∪∩]|\\(?:angle|triangle|det|max|min|mathbb|overrightarrow|widehat)"
    rf"|\{{[A-Z]+\}})++\d?"
    r"(?:_\{.*\})?\s*(?:\([^()]*\)|\[[^\[\]]*\])?"
    r"|\\frac\{\s*\\partial[^{}]*\}\{\s*\\partial[^{}]*\}"
)


def read_relation(sides: list[str], signs: list[str]) -> Meaning:
    """Equations and inequalities, each known by left minus right up to a factor: y = 2x is 4x - 2y = 0."""
    links = []
    for (left, right), sign in zip(pairwise(sides), signs, strict=True):
        if sign in ">≥":
            left, right, sign = right, left, "<" if sign == ">" else "≤"
        if (minuend := expression(left)) is None or (subtrahend := expression(right)) is None:
            return ()
        difference = minuend - subtrahend
        if not _variables_of(difference):
            return ()
        try:
            shape = signature_up_to_scale(difference, keep_sign=sign in "<≤")
        except NoValueError:
            return ()
        links.append(with_doubts((sign, shape), difference, f"({left})-({right})"))
    return (unordered(links, "system"),)


def leads_up_to_last(sides: list[str]) -> bool:
    """Whether a chain of equals signs states its last side: `x = 5`, `2 + 4 = 6`, `(x+1)^2 = x^2+2x+1`."""
    first, before_last, last = sides[0], sides[-2], sides[-1]
    if formula_reading(before_last).value == formula_reading(last).value:
        return True
    if _variables(last):
        return len(sides) == 2 and is_name(first) and not _variables(first) & _variables(last)
    return is_name(first) or _is_constant(first) or _is_constant(before_last)


def subjects(sides: list[str]) -> list[str]:
    """What the earlier sides of such a chain say that the last does not. Plain arithmetic says nothing."""
    said = [side for side in sides[:-1] if re.search("[A-Za-z]", _ARITHMETIC.sub("", side))]
    if len(sides) == 2 and said and _variables(sides[1]) and not is_name(sides[0]):
        return ["=".join(sorted(sides))]  # an identity, either way round
    return said


def is_name(side: str) -> bool:
    r"""Whether a side only names a quantity, as `x_1`, `f(3)`, `AB`, `\angle A` and `Area` do."""
    if re.fullmatch(r"[\[|]?[A-Z]+[\]|]?(?:\^\{-1\})?|[ei]", side):
        return True
    formula = expression(side)
    if formula is None:
        return bool(_NAME.fullmatch(side)) and not re.search(r"(?i)\b(?:not?|if|or|unless|except)\b", side)
    return bool(formula.is_Symbol and _variables_of(formula))


def _is_constant(side: str) -> bool:
    """A side that cannot be read may be an equation's, unless it has no letter that could be a variable."""
    if expression(side) is None:
        return not re.search("[A-Za-z]", re.sub(r"\\[A-Za-z]+", "", side))
    return not _variables(side)


def _variables(side: str) -> set[str]:
    formula = expression(side)
    return set() if formula is None else _variables_of(formula)


def _variables_of(formula: Any) -> set[str]:
    return {symbol.name for symbol in formula.free_symbols if not isinstance(symbol, Enormous)}
