"""Read an answer that has no parts: a number, formula, quantity, time, ratio, choice or word."""

import re
from collections.abc import Hashable
from contextlib import suppress
from fractions import Fraction
from math import gcd
from typing import Any

from dvw_assets.grading.arithmetic import Enormous
from dvw_assets.grading.brackets import cut
from dvw_assets.grading.formulas import expression
from dvw_assets.grading.numerals import NUMBER_WORDS
from dvw_assets.grading.readings import Meaning, Reading, ordered, spelled
from dvw_assets.grading.signatures import (
    NoValueError,
    is_piecewise,
    is_piecewise_only_in_logarithms,
    signature,
)
from dvw_assets.grading.units import has_words, split_unit

_CLOCK = re.compile(r"([01]?\d|2[0-4])(?:\s*:\s*([0-5]\d))?\s*(?:([ap])\.?\s*m\.?)?", re.IGNORECASE)
_BASE = re.compile(
    r"\(?\s*(?P<digits>-?\d[\dA-Za-z.\s]*?|[A-F]\s*[\dA-F][\dA-F\s]*?)\s*\)?\s*"
    r"(?:_|\(?\s*(?:in )?base\b)[\s{(]*(?P<base>\w+)[\s})]*"
)
_MODULUS = re.compile(r"(.+?)(?:\\pmod|\(\s*\\?b?mod\b)[\s{]*(\d+)[\s})]*")


def read_scalar(text: str) -> Meaning:
    for reader in (_letters, _time, _ratio, _in_base, _residue, _quantity, _doubtful):
        if meaning := reader(text):
            return meaning
    return (formula_reading(text),)


def formula_reading(text: str) -> Reading:
    """A formula by its value, or by its spelling if it has none."""
    with suppress(NoValueError):
        if (formula := expression(text)) is not None:
            return with_doubts(signature(formula), formula, text)
    return spelled(text.casefold() if has_words(text) else text)


def with_doubts(value: Hashable, formula: Any, text: str) -> Reading:
    """A reading that records where a value computed from the formula falls short of a proof."""
    unproven = frozenset([text] if is_piecewise(formula) else [])
    if unproven and is_piecewise_only_in_logarithms(formula):
        value, unproven = ("with ln|u|", value), frozenset()
    return Reading(value, unproven=unproven, undecided=formula.has(Enormous))


def _letters(text: str) -> Meaning:
    """Words ignore case and keep their order, so Amy is not May, while `ab` is also a product."""
    if not re.fullmatch(r"[A-Za-z]+(?:(?:\s+|(?<=[A-Za-z]{2})[-'])[A-Za-z]+)*", text):
        return ()
    word = text.casefold()
    if word in NUMBER_WORDS:
        return (Reading(Fraction(NUMBER_WORDS[word])),)
    if len(text) == 1:
        return (formula_reading(text), spelled(word)) if text in "ABCDEabcd" else ()
    if has_words(text) or not text.islower() or re.search("[eio]", text):
        return (spelled(re.sub(r"-|^(?:an?|the)\s+(?=\w{3})", "", word)),)
    return formula_reading(text), spelled(word)


def _time(text: str) -> Meaning:
    clock = _CLOCK.fullmatch(text)
    if not clock or not (clock[2] or clock[3]):
        return ()
    hour, minute, half = int(clock[1]), int(clock[2] or 0), (clock[3] or "").lower()
    as_written = Reading(("time", hour, minute))
    if not half:
        is_ratio = minute >= 10 and gcd(hour, minute) == 1
        return (as_written, Reading(Fraction(hour, minute))) if is_ratio else (as_written,)
    of_24 = Reading(("time", hour % 12 + 12 * (half == "p"), minute))
    hour_alone = [] if minute or text.isalnum() else [Reading(Fraction(hour))]
    return tuple(reading.measured_in(half + "m") for reading in (as_written, of_24, *hour_alone))


def _ratio(text: str) -> Meaning:
    terms, _ = cut(text, ":")
    if len(terms) < 2 or has_words(text) or re.search(r":0\d|^\d+:[0-5]\d:[0-5]\d$", text):
        return ()
    shares = [formula_reading(rf"\frac{{{term}}}{{{terms[-1]}}}") for term in terms[:-1]]
    return (shares[0] if len(shares) == 1 else ordered(shares, ":"),)


def _in_base(text: str) -> Meaning:
    """The base is a unit: problems ask for the digits in a given base, so `52_8` is `52` and not 42."""
    if not (numeral := _BASE.fullmatch(text)):
        return ()
    digits, base = "".join(numeral["digits"].split()), str(NUMBER_WORDS.get(numeral["base"], numeral["base"]))
    if not base.isdecimal():
        return ()
    if not (letters := re.findall("[A-Za-z]", digits)):
        return (formula_reading(digits).measured_in(f"base {base}"),)
    if int(max(letters), 36) >= int(base) or (digits.islower() and base != "16"):
        return ()  # a variable with a subscript, as in 2a_{12}
    return (spelled(digits.upper()).measured_in(f"base {base}"),)


def _residue(text: str) -> Meaning:
    residue = _MODULUS.fullmatch(text)
    return (formula_reading(residue[1].strip()).measured_in(f"mod {residue[2]}"),) if residue else ()


def _doubtful(text: str) -> Meaning:
    """`5e-2` may be a program's 0.05 or use Euler's number, and `C(5,2)` may be a count or a point."""
    if re.fullmatch(r"[2-9]e[+-][12]", text):
        return formula_reading(text), formula_reading(text.upper())
    return (formula_reading(text).named(text),) if re.fullmatch(r"C\s*\([\d\s,]+\)", text) else ()


def _quantity(text: str) -> Meaning:
    if not (quantity := split_unit(text)):
        return ()
    amount, units = quantity
    reading = formula_reading(amount).measured_in(*units)
    if units == ["percent"] and expression(amount) is not None:
        # A pure number has a unit too, or 35% would equal 0.35%.
        return reading, formula_reading(rf"\frac{{{amount}}}{{100}}").measured_in("one")
    if re.search(r"\d m\b", text):  # `5 m` may as well be a product
        return reading, formula_reading(text)
    return (reading,)
