"""Small helpers for the sentences that every part writes."""

import re

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """A file or a model must not drive the terminal, and half a surrogate pair cannot be printed."""
    return _CONTROL_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", text).encode(errors="replace").decode()


def one_line(text: str) -> str:
    """With single spaces, and nothing that is invisible."""
    return "".join(filter(str.isprintable, " ".join(text.split())))
