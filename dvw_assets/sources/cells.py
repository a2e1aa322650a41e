"""What a cell holds: text, a list, a number, a verdict or a level."""

import ast
import json
import math
import re
import unicodedata
import warnings
from contextlib import suppress
from typing import Any

from dvw_assets.sources.json_rows import dig

# What programs write in place of a value.
MISSING_MARK = re.compile(r"NaN|nan|<NA>|[Nn]/[Aa]|NULL|null|#N/A|#[A-Z/0]+[!?]")
# JSON reads the start of \frac as a form feed, of \times as a tab, and so on.
SWALLOWED_BACKSLASH = re.compile(
    r"[\x08\f][a-z]{2}|\t(?:imes|ext[a-z]*\{|heta|riangle|frac|(?:an|au|o)(?![a-zA-Z])(?=.{0,200}\$))"
    r"|\r(?:ight|angle|floor|ceil|ho\b)|\n(?:eq|abla|otin)\b|\A\t(?:an|au)\b"
)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_QUOTED_LIST = re.compile(rf"\[(?:\s*+(?:{_QUOTED})\s*+,?)++\s*\]", re.DOTALL)
_LEVEL_WORDS = {"easy": 1, "medium": 2, "hard": 3}
_VERDICTS = {
    **dict.fromkeys(["true", "t", "yes", "y", "on", "correct", "right", "pass"], True),
    **dict.fromkeys(["false", "f", "no", "n", "off", "incorrect", "wrong", "fail"], False),
}


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    if isinstance(value, list | dict):
        return all(map(is_blank, value.values() if isinstance(value, dict) else value))
    return value is None or (isinstance(value, float) and math.isnan(value))


def cell_text(value: Any) -> str | None:
    """A single value as text. None if it is blank or is not a single value."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, str):
        if isinstance(value, list | dict) or is_blank(value):
            return None
        value = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if not value.isascii():
        value = unicodedata.normalize("NFC", well_formed(value)).strip("\ufeff\u200b")
        if " " not in value:  # a web page or a spreadsheet has made every space a no-break one
            value = re.sub("[\xa0\u202f]", " ", value)
    return str(value.strip("\0").strip()) or None


def with_backslashes(text: str) -> str:
    return SWALLOWED_BACKSLASH.sub(lambda found: json.dumps(found[0][0])[1:-1] + found[0][1:], text)


def well_formed(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no file can store."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def spoken_text(value: Any, speaker: str) -> str | None:
    """Text, or what `speaker` said last in a list of chat messages."""
    messages = value if isinstance(value, list) else [value]
    if said := [dig(message, "content") for message in messages if dig(message, "role") == speaker]:
        parts = said[-1] if isinstance(said[-1], list) else [said[-1]]
        value = "\n".join(filter(None, (cell_text(dig(part, "text") or part) for part in parts)))
    return cell_text(value)


def unpacked(value: Any) -> Any:
    """A list or mapping that was saved as text by JSON, Python or NumPy. Anything else stays as it is."""
    text = value.strip() if isinstance(value, str) else ""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_float=str)
    faults = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with suppress(*faults), warnings.catch_warnings(action="ignore"):
        if _QUOTED_LIST.fullmatch(text):  # NumPy puts no commas between the items
            return [ast.literal_eval(item) for item in re.findall(_QUOTED, text, re.DOTALL)]
        literal = ast.literal_eval(text)
        return literal if isinstance(literal, list | dict) else value
    return value


def read_number(value: Any) -> float | None:
    """A finite number, with a decimal point or comma."""
    with suppress(ValueError):
        text = unicodedata.normalize("NFKC", cell_text(value) or "")
        number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        return number if math.isfinite(number) else None
    return None


def last_number(value: Any) -> float | None:
    """A process reward model scores each step, and the last score stands for the chain."""
    value = unpacked(value)
    while isinstance(value, list) and value:
        value = value[-1]
    return read_number(value)


def read_verdict(value: Any) -> bool | None:
    if isinstance(value, bool):
        return value
    if (number := read_number(value)) in (0, 1):
        return bool(number)
    return _VERDICTS.get(spelling_of(cell_text(value) or ""))


def read_level(value: Any) -> int | None:
    """The number in 3, `Level 3` or `hard`."""
    text = spelling_of(cell_text(value) or "")
    number = read_number(re.sub(r"^level\W*", "", text))
    if number is not None and number.is_integer() and 0 <= number < 1e6:
        return int(number)
    return _LEVEL_WORDS.get(text)


def spelling_of(label: str) -> str:
    """What the ways of typing one label have in common."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())


def is_prose(text: str) -> bool:
    """Whether this is a sentence or more. Some scripts put no spaces between words."""
    words = len(text.split(maxsplit=4)) + 2 * text.endswith("?")
    return words > 3 or len(re.findall(r"[\u2e80-\u9fff]", text[:200])) > 7
