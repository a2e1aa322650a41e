"""Read intervals, inequalities in one variable and their unions as sets of real numbers."""

import re
from functools import reduce
from typing import Any

import sympy

from dvw_assets.grading.brackets import cut, enclosed, with_both_signs
from dvw_assets.grading.formulas import expression
from dvw_assets.grading.notation import LETTER, LIST_SEPARATOR
from dvw_assets.grading.readings import Meaning, Reading, ordered, unordered
from dvw_assets.grading.signatures import signature

MAX_MARKS = 20  # SymPy merges pieces in cubic time

_LINE = sympy.Interval(-sympy.oo, sympy.oo)
_MARKS = re.compile(r"[<>≤≥≠∉∪∩∖ℝ∅]|\\infty|\bU\b|(?i:real|solution)")
_EVERYTHING = re.compile(r"ℝ|all real(?: number)?s?", re.IGNORECASE)
_NOTHING = re.compile(r"∅|no (?:real )?solutions?", re.IGNORECASE)
_SET_BUILDER = re.compile(rf"\\\{{\s*{LETTER}\s*(?:∈\s*ℝ\s*)?[|:](.+)\\\}}")
_EXCLUDED = re.compile(rf"(?:({LETTER})\s*≠|(?i:{_EVERYTHING.pattern})\s+except\s)([^<>≤≥≠=∈∉]+)")
_OPERATIONS = (
    (r"∖|-(?=\s*\\\{)", sympy.Complement),
    (r"∪|(?<=[)\]])\s*U\b", sympy.Union),
    ("∩", sympy.Intersection),
)
_FLIPPED = str.maketrans("<>≤≥", "><≥≤")


class _NoRegionError(Exception):
    """The text is something else."""


def read_region(text: str) -> Meaning:
    if not 0 < len(_MARKS.findall(text)) <= MAX_MARKS:
        return ()
    variables: set[str] = set()
    try:
        reading = _reading(_region(text, variables))
    except _NoRegionError:
        return ()
    if len(variables) > 1:
        return ()
    # The label keeps 2 < x < 9 apart from the bare list `2, 9`, though both may be written (2, 9).
    reading = reading.measured_in("region")
    return (reading.named(variables.pop()) if variables else reading,)


def _region(text: str, variables: set[str]) -> Any:
    """The set that the text describes. Adds the variables that it constrains to `variables`."""
    if excluded := _EXCLUDED.fullmatch(text):
        variables.update(filter(None, [excluded[1]]))
        return _LINE - sympy.FiniteSet(*map(_real, with_both_signs(cut(excluded[2], LIST_SEPARATOR)[0])))
    conditions, joints = cut(text, LIST_SEPARATOR)
    if joints:
        return _joined(conditions, joints, variables)
    sides, signs = cut(text, "[<>≤≥≠=∈∉]")
    if signs:
        return _solutions(sides, signs, variables)
    for sign, operation in _OPERATIONS:
        operands, found = cut(text, sign)
        if found:
            return reduce(operation, [_region(operand, variables) for operand in operands])
    if _EVERYTHING.fullmatch(text):
        return _LINE
    if _NOTHING.fullmatch(text):
        return sympy.EmptySet
    if builder := _SET_BUILDER.fullmatch(text):
        return _region(builder[1].strip(), set())
    return _in_brackets(text)


def _joined(conditions: list[str], joints: list[str], variables: set[str]) -> Any:
    """A comma joins both ways: x > 1, x < 3 is one piece and x < 1, x > 3 is two. Words do not."""
    regions = [_region(condition, variables) for condition in conditions]
    words, common = set(re.findall("and|or", " ".join(joints))), sympy.Intersection(*regions)
    are_inequalities = any(cut(condition, "[<>≤≥≠]")[1] for condition in conditions)
    if words == {"or"} and "≠" not in "".join(conditions):
        return sympy.Union(*regions)
    if "or" not in words and are_inequalities and not common.is_empty:
        return common
    if "or" not in words and common.is_empty and not (words and are_inequalities):
        return sympy.Union(*regions)
    raise _NoRegionError


def _solutions(sides: list[str], signs: list[str], variables: set[str]) -> Any:
    letters = [side for side in sides if re.fullmatch(LETTER, side)]
    names = [letter for letter in letters if letter != "e"] or letters
    if len(names) != 1:
        raise _NoRegionError
    variables.update(names)
    pieces = []
    for left, sign, right in zip(sides, signs, sides[1:], strict=False):
        if left in names and sign in "∈∉":
            pieces.append(_region(right, variables) if sign == "∈" else _LINE - _region(right, variables))
        elif left in names:
            pieces.append(_bounded(sign, _real(right)))
        elif right in names and sign not in "∈∉":
            pieces.append(_bounded(sign.translate(_FLIPPED), _real(left)))
        else:
            raise _NoRegionError
    if (solutions := sympy.Intersection(*pieces)).is_empty:
        raise _NoRegionError
    return solutions


def _bounded(sign: str, bound: Any) -> Any:
    if sign in "<≤":
        return sympy.Interval(-sympy.oo, bound, right_open=sign == "<")
    if sign in ">≥":
        return sympy.Interval(bound, sympy.oo, left_open=sign == ">")
    return sympy.FiniteSet(bound) if sign == "=" else _LINE - sympy.FiniteSet(bound)


def _in_brackets(text: str) -> Any:
    brackets, inside = enclosed(text) or ("", "")
    entries = [_real(entry) for entry in with_both_signs(cut(inside, ",")[0])]
    if brackets == "{}":
        return sympy.FiniteSet(*entries)
    if len(entries) != 2 or "±" in inside or not entries[0] < entries[1]:
        raise _NoRegionError
    return sympy.Interval(*entries, left_open=brackets[0] == "(", right_open=brackets[1] == ")")


def _real(text: str) -> Any:
    number = expression(text)
    if number is None or not number.is_comparable:
        raise _NoRegionError
    return number


def _reading(region: Any) -> Reading:
    if isinstance(region, sympy.Union):
        return unordered([_reading(piece) for piece in region.args], "union")
    if isinstance(region, sympy.Interval):
        brackets = "[("[bool(region.left_open)] + "])"[bool(region.right_open)]
        return ordered([Reading(signature(end)) for end in (region.start, region.end)], brackets)
    if isinstance(region, sympy.FiniteSet) or region is sympy.EmptySet:
        return unordered([Reading(signature(point)) for point in region.args])
    raise _NoRegionError
