r"""Turn one formula into a SymPy expression with math-verify's LaTeX parser.

Numbers and variables are lifted out first, so `3x^2` and `5y^4` have one shape, which is parsed once.
That also hides the letters to which the parser gives meanings of its own, such as `d`, `E` and `T`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, reduce
from typing import Any

import sympy
from antlr4 import PredictionMode, Token  # type: ignore[import-untyped]
from latex2sympy2_extended.latex2sympy2 import _Latex2Sympy

from dvw_assets.grading.arguments import with_arguments_in_brackets
from dvw_assets.grading.arithmetic import evaluated
from dvw_assets.grading.boxes import closing_brace
from dvw_assets.grading.brackets import cut
from dvw_assets.grading.notation import FUNCTIONS, LETTER, TRIGONOMETRY
from dvw_assets.grading.numerals import DECIMAL, as_arithmetic, is_range_or_date, plain_number
from dvw_assets.grading.units import has_words

MAX_BARS = 12  # the parser tries every way to pair them

# An unknown function's value is one more variable. `f(x+1)` and `p(1)` are such, but `x(x+1)` is a product,
# and so is `h(a+b)`: a height or gravity, before a sum with more in it than a function's usual variables.
_ARGUMENT = r"\((?:[^()]|\([^()]*\))*\)"
_SUM_OF_OTHERS = r"\((?![-+\d\s^{}xtnh]*\))(?:[^(),]|\([^()]*\))+?[+-]"
_CALL = (
    rf"(?:f|[gh](?!{_SUM_OF_OTHERS}))'*(?:\^\{{-1\}})?{_ARGUMENT}"
    rf"|{LETTER}\((?:-?\d+|[a-z]|\\theta|\\xi_0|[A-Z]+|[^()]*,[^()]*)\)"
)
# A command may run into a letter, because some tools strip an answer's spaces: `\sinx`.
_COMMAND = (
    rf"\\(?:{FUNCTIONS}|frac|binom|times|cdot|div|mod|max|min|det|sum|prod|infty|[lr]floor|[lr]ceil"
    r"|(?:begin|end)\{\w+\})"
)
_TOKEN = re.compile(rf"(?P<command>{_COMMAND})|(?P<number>{DECIMAL})|\\pi|{_CALL}|{LETTER}", re.ASCII)
# What the parser would misread: digits after a number, a letter or an angle; a base; 2^3^2; n!!; d/dx.
_NOT_ARITHMETIC = re.compile(
    r"\d\s+\d|\.\d*\.|(?<![A-Za-z\\])[A-Za-z]+\d|°\s*\d|\d_|\^\{[^{}]*\}\s*\^|[:%]|!\s*!|\{d[t-z]\}"
    r"|(?<![A-Za-z\\])d(?![_+-]).*(?:/|\}\s*\{)\s*d\s*[A-Za-z\\]"
)
_BETWEEN_TERMS = r"(?<=[\w})\]!°'])(?<!cdot)(?<!times)(?<!div)\s*(?:\+|(?=-))"
_LOOSE_ARGUMENT = rf"\((?:[^()]|\([^()]*\))*\)|-?(?:{DECIMAL}|\\pi|[A-Za-z])"
_OPERAND = r"(?:[^{}]|\{[^{}]*\})+"
_BRACES_LEFT_OUT = [
    (r"\*\*", "^"),
    (rf"(?:\{{|^)({_OPERAND})\\over(?!line)({_OPERAND})(?:\}}|$)", r"{\\frac{\1}{\2}}"),
    (rf"(?:\{{|^)({_OPERAND})\\choose({_OPERAND})(?:\}}|$)", r"{\\binom{\1}{\2}}"),
    (rf"(\\sqrt(?:\[\w+\])?|\^)\s*({_LOOSE_ARGUMENT})", r"\1{\2}"),
    (r"\\log_(10|\d)", r"\\log_{\1}"),
    (r"(\\frac|\\binom)\s*(\w|\\pi)", r"\1{\2}"),
]


class _Converter(_Latex2Sympy):  # type: ignore[misc]
    """Fills a shape with its leaves, and computes no value whose size is unchecked."""

    def __init__(self, leaves: list[Any], *, convert_degrees: bool) -> None:
        super().__init__(convert_degrees=convert_degrees)
        self.leaves = leaves

    def create_symbol(self, position: str) -> Any:
        return self.leaves[int(position)]

    def convert_postfix_list(self, factors: Any) -> Any:
        # The original takes any integer before a rational for a mixed number, so that 2(3) is 5.
        return reduce(self.mul_flat, map(self.convert_postfix, factors))

    def convert_binom(self, binom: Any) -> Any:
        return sympy.binomial(self.convert_expr(binom.upper), self.convert_expr(binom.lower), evaluate=False)

    def convert_func(self, call: Any) -> Any:
        if call.root is None:
            return super().convert_func(call)
        degree = evaluated(self.convert_expr(call.root))
        return sympy.Pow(self.convert_expr(call.base), 1 / degree, evaluate=False)

    def convert_matrix(self, matrix: Any) -> Any:
        return super().convert_matrix(matrix).applyfunc(evaluated)

    def handle_gcd_lcm(self, name: str, arguments: list[Any]) -> Any:
        numbers = [evaluated(argument) for argument in arguments]
        if not all(number.is_Integer for number in numbers):
            raise ValueError("SymPy would take them for polynomials, and find that gcd(a, b) is 1")
        return getattr(sympy, name)(numbers)


@lru_cache(maxsize=2**14)
def expression(formula: str) -> Any | None:
    """The formula with its arithmetic done. None if it is no formula, or has no value, as 1/0 has none."""
    if (number := plain_number(formula)) is not None:
        return sympy.Rational(number)
    formula = as_arithmetic(_with_braces(formula))
    if not _is_readable(formula) or (bracketed := with_arguments_in_brackets(formula)) is None:
        return None
    with _unless_refused():
        terms = [_as_written(term, bool(TRIGONOMETRY.search(formula))) for term in _terms(bracketed)]
        if all(
            isinstance(term, sympy.Expr) and not (term.is_Matrix or term.has(sympy.MatrixBase))
            for term in terms
        ):
            value = sympy.Add(*map(evaluated, terms))
            return None if value.has(sympy.nan, sympy.zoo, sympy.AccumBounds) else value
    return None


def _terms(formula: str) -> list[str]:
    """Parsing is most of the grader's time, and a sum's terms have far fewer shapes than sums have."""
    spans_terms = re.search(r"\||\\(?:mod|sum|prod|max|min|det|gcd|lcm|lfloor|lceil)", formula)
    return [formula] if spans_terms else cut(formula, _BETWEEN_TERMS)[0]


def _as_written(term: str, has_angles: bool) -> Any | None:
    shape, leaves = _shape_and_leaves(term)
    if (tree := _parsed(shape)) is None:
        return None
    return _Converter(leaves, convert_degrees=has_angles).convert_expr(tree)


def _with_braces(formula: str) -> str:
    r"""Supply the braces that TeX or plain text leaves out: `\frac12`, `\sqrt(2)`, `2^-1`, `1 \over 2`."""
    for pattern, replacement in _BRACES_LEFT_OUT:
        formula = re.sub(pattern, replacement, formula)
    for command in reversed(list(re.finditer(r"\\(?:frac|binom)\s*\{", formula))):
        if (end := closing_brace(formula, command.end())) is not None:
            formula = formula[:end] + re.sub(r"^\}\s*(\w|\\pi)", r"}{\1}", formula[end:])
    return re.sub(r"(?<=[{}])\s+(?=[\d{])|(?<=\d)\s+(?=\})", "", formula)


def _is_readable(formula: str) -> bool:
    has_unknown_symbol = re.search(r"\\[A-Za-z]|[^\x00-\x7f°⏎]", _TOKEN.sub("", formula))
    has_many_bars = formula.count("|") > MAX_BARS
    is_other_notation = is_range_or_date(formula) or _NOT_ARITHMETIC.search(formula)
    return not (has_unknown_symbol or has_many_bars or has_words(formula) or is_other_notation)


def _shape_and_leaves(formula: str) -> tuple[str, list[Any]]:
    leaves: list[Any] = []

    def lift(token: re.Match[str]) -> str:
        if token["command"]:
            return token["command"]
        text = re.sub(r"[\s{}\\]", "", token[0]).replace("'(x)", "'")
        leaves.append(sympy.Rational(text) if token["number"] else sympy.Symbol(text, real=True))
        return rf"\variable{{{len(leaves) - 1}}}"

    shape = "".join(_TOKEN.sub(lift, formula).split())
    return shape.replace("°", r"^\circ").replace("⏎", r"\\"), leaves


@lru_cache(maxsize=2**10)
def _parsed(shape: str) -> Any | None:
    # ANTLR's quick mode gives the same tree as its thorough one, or fails.
    for mode in (PredictionMode.SLL, PredictionMode.LL):
        parser = _Latex2Sympy().create_parser(shape)
        parser._interp.predictionMode = mode
        with _unless_refused():
            tree = parser.expr()
            if parser.getCurrentToken().type == Token.EOF:
                return tree
    return None


@contextmanager
def _unless_refused() -> Iterator[None]:
    """The parser refuses bad syntax with a bare Exception, and SymPy refuses nonsense with any error."""
    try:
        yield
    except (MemoryError, RecursionError):
        raise  # these say nothing about the formula, so its answer is undecided
    except Exception:  # noqa: BLE001
        return
