"""A gold answer and its aliases, unless something has damaged them on their way into the file."""

import re
from typing import Any, NamedTuple

from dvw_assets.grading import gold_in, same_answer
from dvw_assets.sources.cells import MISSING_MARK, SWALLOWED_BACKSLASH, cell_text, unpacked
from dvw_assets.sources.records import Record

MAX_STATED_CHARACTERS = 2_000  # of a gold answer, or an answer that a source states
MAX_ALIASES = 1_000
PLAIN_NUMBER = re.compile(r"[-+(−]?\d[\d.,\s]*(?:[eE][-+]?\d+)?[-)%]?")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mrz|Mai|Okt|Dez)"
MANGLED_BY_SPREADSHEET = re.compile(
    rf"\d\d?(?:-|\. ){_MONTH}|{_MONTH}-\d\d|-?\d[.,]\d{{2,5}}E\+(?:1[1-9]|[2-9]\d)", re.IGNORECASE | re.ASCII
)
_DECIMAL_COMMA = re.compile(r"-?(?:[\d.\s]*\d,(?!\d{3}$)|0,)\d+")
# No spreadsheet ends a decimal with a zero of its own accord, so 12,500 is whole.
_DECIMAL_OR_THOUSANDS = re.compile(r"-?[\d.\s]*\d,\d\d[1-9]")
_THOUSANDS_POINTS = re.compile(r"-?[1-9]\d{0,2}(?:\.\d{3})*\.\d\d0")
_ACCOUNTANTS_MINUS = re.compile(r"\([\d.,]+\)|[\d.,]+-")
_WORD = re.compile(r"(?<![\\a-zA-Z])[^\W\d_]{2}")


class Gold(NamedTuple):
    text: str
    aliases: list[str] | None = None


def read_gold(value: Any, record: Record, *, any_of: bool = False, among_numbers: bool = False) -> Gold:
    """A list holds accepted answers if `any_of` says so, or if it cannot be the parts of one answer."""
    items = _items(value)
    if any(isinstance(item, str) and SWALLOWED_BACKSLASH.search(item) for item in items):
        raise record.fault(
            "a backslash in the gold answer was read as a control character. In JSON, write each backslash "
            "twice, as in \\\\frac"
        )
    texts = gold_texts(items)
    if not texts:
        raise record.fault("the gold answer is empty or not a single value. Fill it in")
    for text in texts:
        if fault := _fault_of(text, record, among_numbers):
            raise record.fault(f"the gold answer {fault}")
    gold, *aliases = texts
    if aliases and not any_of and not any(map(_WORD.search, texts)):
        if all(re.fullmatch("[A-Z]", text) for text in texts):
            return Gold(", ".join(texts))
        if not all(same_answer(gold, alias) for alias in aliases):
            raise record.fault(
                f"the gold answer {texts!r:.60} may be the parts of one answer, or several accepted "
                "answers. Join the parts with commas, or move the other answers to a column `aliases`"
            )
    return Gold(gold, aliases or None)


def gold_texts(value: Any) -> list[str]:
    """The final answers in a cell, unchecked."""
    texts = (gold_in(cell_text(item) or "") for item in _items(value)[:MAX_ALIASES])
    return list(dict.fromkeys(filter(None, texts)))


def read_aliases(value: Any) -> list[str]:
    """From a list, or from text with bars or semicolons between them."""
    value = unpacked(value)
    return gold_texts(re.split(r"[|;\n]", value) if isinstance(value, str) else value)


def _items(value: Any) -> list[Any]:
    # Without quotes, [1, 2] is an interval.
    if isinstance(value, str) and re.match(r"""\s*\[\s*['"]""", value):
        value = unpacked(value)
    return value if isinstance(value, list) else [value]


def _fault_of(gold: str, record: Record, among_numbers: bool) -> str | None:
    if MISSING_MARK.fullmatch(gold):
        return f"is {gold}, which marks a missing value. Fill it in"
    if len(gold) > MAX_STATED_CHARACTERS:
        return (
            f"has over {MAX_STATED_CHARACTERS:,} characters. Give the final answer alone, in \\boxed{{}} or "
            "after ####"
        )
    if record.separator is None:
        return None
    if MANGLED_BY_SPREADSHEET.fullmatch(gold) and "e+" not in gold:
        return (
            f"{gold} is what a spreadsheet makes of a fraction or a long number. Format the column as text, "
            "and type the answer again, as in 1/2, 2 January or 6.02e23"
        )
    # Spreadsheets write semicolons where the comma is decimal, and a workbook may be from anywhere.
    semicolons = record.separator == ";"
    if semicolons and _THOUSANDS_POINTS.fullmatch(gold):
        return f"{gold} may have a point between thousands. Write it without that, or without its last zeros"
    if (semicolons or among_numbers) and (
        _DECIMAL_COMMA.fullmatch(gold)
        or (record.separator in (";", "") and _DECIMAL_OR_THOUSANDS.fullmatch(gold))
    ):
        return (
            f"{gold} may be one number or a list, and its comma may be a decimal one. Write a decimal "
            "point, no comma between thousands, and a space after each comma of a list"
        )
    if among_numbers and _ACCOUNTANTS_MINUS.fullmatch(gold):
        return f"{gold} may be a negative number. Write it with a minus sign in front, or with neither mark"
    return None
