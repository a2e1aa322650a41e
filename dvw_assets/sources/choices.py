"""Multiple-choice problems: the choices go into the question, and the gold answer becomes a letter."""

import random
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

from dvw_assets.errors import UserError
from dvw_assets.sources.cells import cell_text, spelling_of, unpacked
from dvw_assets.sources.columns import Cells, Column, Roles
from dvw_assets.sources.json_rows import dig

CHOICES_NAMES = ("choices", "options", "answer_choices", "answer_options", "alternatives", "endings")
SEVERAL_LETTERS = re.compile(r"[A-J](?:[,;&\s]*(?:and )?[A-J]){1,9}")
_PREFIXES = ("", "option", "choice", "opt", "op", "answer", "ans", "alternative", "ending")
_WRONG_ANSWER = re.compile(r"(?:(?:incorrect|wrong)(?:answer)?|distractor)\d")
_ASK_FOR_LETTER = "Answer with the letter of the right choice."


class Choices(NamedTuple):
    texts: list[str]
    labels: list[str]  # the source's own

    def after(self, question: str | None) -> str:
        listed = (f"{letter}. {text}" for letter, text in zip(ascii_uppercase, self.texts, strict=False))
        return "\n\n".join(filter(None, [question, "\n".join(listed), _ASK_FOR_LETTER]))


def find_choices(roles: Roles, gold: Column | None) -> Callable[[Cells], Any] | None:
    """How to get a row's choices, from one column or from a column each. None if the table has none."""
    if (column := roles.guess("choices", CHOICES_NAMES)) or "choices" in roles.named:
        return (lambda row: row.get(column.key)) if column else None
    free = {column.key: column for column in roles.free}
    if gold and (wrong := [column for key, column in free.items() if _WRONG_ANSWER.fullmatch(key)]):
        roles.give("choices", wrong)
        in_order = [column for column in roles.columns.values() if column in (gold, *wrong)]
        return lambda row: _shuffled([column.text_in(row) or "" for column in in_order])
    # Columns `a` and `b` alone are as likely to be a sum's terms.
    two_suffice = gold is not None and gold.share(lambda text: text.upper() in ("A", "B")) == 1
    numbers = [str(number) for number in range(27)]
    for prefix in _PREFIXES:
        for labels in (ascii_lowercase, numbers[:-1], numbers[1:]):
            used = list(takewhile(lambda label: prefix + label in roles.columns, labels))  # noqa: B023
            spread = {label: free[prefix + label] for label in used if prefix + label in free}
            if len(spread) >= (2 if prefix or two_suffice else 3):
                roles.give("choices", list(spread.values()))
                return lambda row: {
                    label: text for label, own in spread.items() if (text := own.text_in(row))
                }
    listing = roles.give("choices", [own for own in free.values() if gold and _lists_choices(own)][:1])
    return (lambda row: row.get(listing.key)) if listing else None


def _lists_choices(column: Column) -> bool:
    """Under an unusual name: texts such as `A) 3 B) 7`, or lists in a column that is named after choices."""
    named = re.search("option|choice|candidate", column.key)
    return all(
        read_choices(value) and (named if isinstance(value, list) else re.match(_label("A"), str(value)))
        for value in column.values
    )


def _shuffled(texts: list[str]) -> list[str]:
    """The right one must not always come first, and must not move between runs."""
    random.Random("".join(texts)).shuffle(texts)
    return list(filter(None, texts))


def read_choices(value: Any) -> Choices | None:
    """From a list, a mapping of label to text, ARC's parallel lists, or one text. None if it is neither."""
    value = unpacked(value)
    labels: Any = list(ascii_uppercase)
    if isinstance(value, str):
        labels = [*range(1, 27)] if re.match(r"\s*1[.)] ", value) else labels
        value = _split(value.strip())
    elif isinstance(value, dict) and "text" in value:
        labels, value = value.get("label", labels), value["text"]
    elif isinstance(value, dict):
        filled = {label: text for label, text in value.items() if text is not None}
        # JSON does not keep the order of keys for everyone.
        labels = sorted(filled, key=str) if all(len(str(label)) == 1 for label in filled) else list(filled)
        value = [filled[label] for label in labels]
    elif dig(value, 0, "text") is not None:
        labels = [dig(each, "label") or letter for each, letter in zip(value, ascii_uppercase, strict=False)]
        value = [dig(each, "text") for each in value]
    texts = [cell_text(text) or "" for text in value] if isinstance(value, list) else []
    if not (2 <= len(texts) <= len(ascii_uppercase) and any(texts) and isinstance(labels, list)):
        return None
    return Choices(_unlettered(texts), [str(label).upper() for label in labels[: len(texts)]])


def _label(letter: str) -> str:
    return rf"(?:[(\[（]\s?{letter}\s?[)\]）][.:]?|{letter}\s?[).:．、])"


def _unlettered(texts: list[str]) -> list[str]:
    """Only if all carry their own letter, since one may just begin like that. Some carry it twice."""
    patterns = [rf"(?:{_label(letter)}\s*){{1,2}}(?=\S)" for letter in ascii_uppercase]
    marks = [re.match(pattern, text, re.IGNORECASE) for pattern, text in zip(patterns, texts, strict=False)]
    return [mark.string[mark.end() :] for mark in marks if mark] if all(marks) else texts


def _split(text: str) -> list[str]:
    """`A) 3 B) 7`, whose later labels look like the first; or texts with lines, bars or commas between."""
    if not (first := re.match(_label("([Aa])") + r"|([1])[.)] ", text)):
        separator = next((mark for mark in ("\n", "|", ";", ", ") if mark in text), "\n")
        return [part for part in text.split(separator) if part.strip()]
    start = next(filter(None, first.groups()))
    texts, rest = [], text[first.end() :]
    for step in range(1, len(ascii_uppercase)):
        label = re.escape(first[0].replace(start, chr(ord(start) + step)))
        # A label at the start of a line or after a mark is surer than one inside a formula.
        found = (re.search(before + label, rest) for before in (r"[\n;|]\s*", r",?\s+", ",?"))
        if not (mark := next(filter(None, found), None)) or (
            step > 1 and mark.re.pattern == ",?" + label and " " in rest
        ):
            break
        texts.append(rest[: mark.start()])
        rest = rest[mark.end() :]
    return [*texts, rest]


def _by_label(gold: str, labels: Sequence[str], choices: Choices) -> int | None:
    """`B`, `(b)`, `Option B`, or `B) 9` where that is the choice's text."""
    match = re.fullmatch(
        r"(?:(?:option|choice)[ _]?)?[(\[]?(\w+)[)\].:]*(?:(?<=[)\].:])\s*(.+))?", spelling_of(gold)
    )
    if not match or match[1].upper() not in labels:
        return None
    index = labels.index(match[1].upper())
    return index if match[2] in (None, spelling_of(choices.texts[index])) else None


def _by_text(gold: str, choices: Choices) -> int | None:
    if gold in choices.texts:
        return choices.texts.index(gold)
    spellings = [spelling_of(text) for text in choices.texts]
    return spellings.index(spelling_of(gold)) if spellings.count(spelling_of(gold)) == 1 else None


def _by_position(gold: str, choices: Choices, first: int) -> int | None:
    position = re.fullmatch(r"(\d\d?)(?:\.0+)?", gold)
    return (
        int(position[1]) - first if position and 0 <= int(position[1]) - first < len(choices.texts) else None
    )


# The ways in which a gold answer can name one of a problem's choices.
_NAMINGS: dict[str, Callable[[str, Choices], int | None]] = {
    "labels": lambda gold, choices: _by_label(gold, choices.labels, choices),
    "letters": lambda gold, choices: _by_label(gold, list(ascii_uppercase[: len(choices.texts)]), choices),
    "positions from 0": lambda gold, choices: _by_position(gold, choices, 0),
    "positions from 1": lambda gold, choices: _by_position(gold, choices, 1),
    "the choices' texts": _by_text,
}


def gold_letters(golds: Sequence[str], choices: Sequence[Choices], place: str) -> list[str | None]:
    """`2` may be a label, a position or a choice's text, so one reading must fit the whole table.

    Where none does, the closest is returned, with None for the golds that it does not fit.
    """
    readings = {name: tuple(map(naming, golds, choices)) for name, naming in _NAMINGS.items()}
    if None not in readings["labels"]:
        rivals = ["the choices' texts"] if all(gold.isdigit() for gold in golds) else []
        readings = {name: readings[name] for name in ("labels", *rivals)}
    fitting = {indices: name for name, indices in readings.items() if None not in indices}
    if len(fitting) > 1:
        raise UserError(
            f"{place}: the gold answers could be {' or '.join(fitting.values())}. Write them as letters."
        )
    closest = min(readings.values(), key=lambda indices: indices.count(None))
    return [None if index is None else ascii_uppercase[index] for index in closest]
