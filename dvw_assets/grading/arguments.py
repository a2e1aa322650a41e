r"""Say where a function's argument ends. Left to itself, the parser takes `\ln 3 \cdot 4` for `\ln 12`."""

import re

from dvw_assets.grading.brackets import depths
from dvw_assets.grading.notation import LETTER
from dvw_assets.grading.numerals import DECIMAL

_FUNCTION = re.compile(r"\\(?:(?P<trigonometric>(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?)|ln|log|exp)")
_SCRIPT = re.compile(r"\s*(?:[_^]\s*(?=\{)|_\s*\w)")
_FIRST = re.compile(rf"\s*-?(?:{DECIMAL}|\\pi|\\infty|\\frac|\\sqrt(?:\[\w+\])?|{LETTER})")
_FURTHER = re.compile(rf"\s*(?:[°!]|\^\s*(?=\{{)|\\pi|(?![ei]){LETTER})")


def with_arguments_in_brackets(formula: str) -> str | None:
    """Each function and its argument as one bracketed factor. None where people would read it two ways."""
    for function in reversed(list(_FUNCTION.finditer(formula))):
        start = function.end()
        while script := _SCRIPT.match(formula, start):
            start = _past_braces(formula, script.end(), 1)
        end = _end_of_argument(formula, start, is_trigonometric=bool(function["trigonometric"]))
        if end is None:
            return None
        call = f"{formula[function.start() : start]}({formula[start:end]})"
        formula = f"{formula[: function.start()]}[{call}]{formula[end:]}"
    return formula


def _end_of_argument(formula: str, start: int, *, is_trigonometric: bool) -> int | None:
    rest = formula[start:]
    if re.match(r"\s*[(\[{|]", rest):
        bars = re.match(r"\s*\|[^|]+\|", rest)
        end = bars.end() if bars else next((end for end, depth in depths(rest) if depth == 0), None)
        return None if end is None or re.match(r"\s*[\^!°]", rest[end:]) else start + end
    if not (first := _FIRST.match(rest)):
        return None
    end = _past_braces(rest, first.end(), 2)
    while further := _FURTHER.match(rest, end):
        end = _past_braces(rest, further.end(), 1)
    argument, after = rest[:end].strip(), rest[end:].lstrip()
    if is_trigonometric and argument.endswith(r"\pi") and (divisor := re.match(r"\s*/\s*\d+", rest[end:])):
        return start + end + divisor.end()  # nobody divides the sine of π
    letters = re.findall(rf"\\[a-z]+|{LETTER}", re.sub(r"\\(?:frac|sqrt)", "", argument))
    is_doubtful = (
        len(set(letters)) < len(letters)  # cos x x^2
        or (not is_trigonometric and re.match(r"[\d.]+\s+[A-Za-z]", argument))  # ln 2 x
        or re.match(r"[\d.]|\\sqrt|\\frac", after)  # ln 2 √3
        or (
            after.startswith("(") and re.fullmatch(r"[\d.\s]*(?:\\pi|\\omega)?|[f-h]", argument)
        )  # sin 2(x+1)
    )
    return None if is_doubtful else start + end


def _past_braces(text: str, position: int, groups: int) -> int:
    for _ in range(groups):
        if text[position : position + 1] == "{":
            position += next((end for end, depth in depths(text[position:]) if depth == 0), 0)
    return position
