"""A hashable stand-in for an expression's value, so that equal ones meet without a pairwise test.

A rational number is itself. Any other constant is its first digits. A formula with variables is its
values at a few arbitrary points: two smooth formulas that agree there agree everywhere, barring a miracle.
"""

import random
from collections.abc import Hashable
from fractions import Fraction
from functools import lru_cache
from typing import Any

import mpmath
import sympy
from sympy.core.evalf import pure_complex

DIGITS = 80
_WORKING_DIGITS = DIGITS + 20
_RANGES = ((0.1, 0.9), (1.1, 3.0), (3.0, 12.0))
_PIECEWISE = (sympy.Abs, sympy.floor, sympy.ceiling, sympy.Mod, sympy.Max, sympy.Min)

mpmath.mp.dps = _WORKING_DIGITS


class NoValueError(ValueError):
    """SymPy cannot put a number to the expression."""


def signature(expression: Any) -> Hashable:
    if expression.is_Rational:
        return Fraction(expression.p, expression.q)
    if expression.has(sympy.oo, -sympy.oo):
        return "infinite", str(expression)
    values = [_rounded(value) for value in _samples(expression)]
    return values[0] if len(set(values)) == 1 else ("formula", *values)


def signature_up_to_scale(expression: Any, *, keep_sign: bool) -> Hashable:
    """The same for all multiples of the expression, or with `keep_sign` for all positive multiples."""
    values = _samples(expression)
    if (scale := next((value for value in values if value), None)) is None:
        raise NoValueError  # all identities would be alike
    return tuple(_rounded(value / (abs(scale) if keep_sign else scale)) for value in values)


def is_piecewise(expression: Any) -> bool:
    """Whether it may agree with another formula at our points and differ elsewhere, as |x| does with x."""
    return any(part.free_symbols for part in expression.atoms(*_PIECEWISE))


def is_piecewise_only_in_logarithms(expression: Any) -> bool:
    """A law that holds for ln|u| on one interval holds on all, so it needs no proof."""
    stand_ins = {
        logarithm: sympy.Dummy()
        for logarithm in expression.atoms(sympy.log)
        if not is_piecewise(logarithm.args[0].replace(sympy.Abs, sympy.Id))
        and not any(map(is_piecewise, logarithm.args[0].atoms(sympy.Add)))
    }
    return not is_piecewise(expression.xreplace(stand_ins))


def largest_magnitude(expression: Any) -> float:
    if expression.is_Rational:
        return float(abs(expression))
    return float(max(map(abs, _samples(expression))))


@lru_cache(maxsize=2**12)
def _samples(expression: Any) -> tuple[Any, ...]:
    """The expression's value at each point, or its only value if it is a constant."""
    variables = expression.free_symbols
    points = [{variable: _coordinate(variable.name, span) for variable in variables} for span in _RANGES]
    return tuple(_value_at(expression, point) for point in (points if variables else points[:1]))


@lru_cache(maxsize=2**12)
def _coordinate(name: str, span: tuple[float, float]) -> Any:
    return sympy.Float(random.Random(f"{name}{span}").uniform(*span), _WORKING_DIGITS)


def _value_at(expression: Any, point: dict[Any, Any]) -> Any:
    try:
        value = expression.evalf(_WORKING_DIGITS, subs=point, maxn=4 * _WORKING_DIGITS)
    except (ArithmeticError, TypeError, ValueError) as error:  # a pole, or the maximum of complex numbers
        raise NoValueError from error
    parts = pure_complex(value, or_real=True)
    if parts is None or not value.is_finite:
        raise NoValueError
    # A part that cancelled to nothing comes back as a speck with no correct digit.
    real, imaginary = (mpmath.mpf(part) if part.is_comparable else 0 for part in parts)
    return mpmath.mpc(real, imaginary)


def _rounded(value: Any) -> Hashable:
    noise = abs(value) * mpmath.mpf(10) ** -DIGITS
    real, imaginary = (_rounded_real(part if abs(part) > noise else 0) for part in (value.real, value.imag))
    return ("complex", real, imaginary) if imaginary else real


def _rounded_real(value: Any) -> Fraction | str:
    """The first digits, or the fraction that they spell: (1+√2)(1-√2) must meet -1."""
    digits: str = mpmath.nstr(mpmath.mpf(value), DIGITS)
    if not value or abs(mpmath.mag(value)) < DIGITS:
        nearest = Fraction(digits).limit_denominator(10 ** (DIGITS // 4))
        if mpmath.nstr(mpmath.mpf(nearest.numerator) / nearest.denominator, DIGITS) == digits:
            return nearest
    return digits
