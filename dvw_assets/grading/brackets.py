"""Take a text apart without cutting into its brackets."""

import re
from collections.abc import Iterator
from itertools import product

MAX_PLUS_MINUS = 4

_BRACKET = re.compile(r"(?P<open>\\?\{|[(\[]|\\begin\b)|\\?\}|[)\]]|\\end\b")


def depths(text: str) -> Iterator[tuple[int, int]]:
    """For each bracket, where it ends and how many are then open. Any kind closes any other: [2, 9)."""
    depth = 0
    for bracket in _BRACKET.finditer(text):
        depth += 1 if bracket["open"] else -1
        yield bracket.end(), depth


def cut(text: str, separator: str) -> tuple[list[str], list[str]]:
    """The pieces between the matches of `separator` that lie in no bracket, and those matches."""
    pieces, separators, start = [], [], 0
    for match in re.finditer(separator, text):
        if not sum(1 if bracket["open"] else -1 for bracket in _BRACKET.finditer(text, 0, match.start())):
            pieces.append(text[start : match.start()].strip())
            separators.append(match[0].strip())
            start = match.end()
    return [*pieces, text[start:].strip()], separators


def enclosed(text: str) -> tuple[str, str] | None:
    """The two brackets and what is between them, if one pair holds the whole text."""
    pair = re.fullmatch(r"(\\?\{|[(\[])(.*?)(\\?\}|[)\]])", text)
    if pair and all(depth > 0 for end, depth in depths(text) if end < len(text)):
        return pair[1][-1] + pair[3][-1], pair[2].strip()
    return None


def with_both_signs(entries: list[str]) -> list[str]:
    """Each ± is chosen freely, unless a ∓ ties them all together."""
    expanded = []
    for entry in entries:
        count = entry.count("±")
        is_set = entry.startswith(("{", r"\{")) and enclosed(entry)  # its own entries are expanded later
        if count > MAX_PLUS_MINUS or is_set:
            expanded.append(entry)
        elif "∓" in entry:
            expanded += [entry.translate(str.maketrans("±∓", signs)) for signs in ("+-", "-+")]
        else:
            template = entry.replace("%", "%%").replace("±", "%s")
            expanded += [template % signs for signs in product("+-", repeat=count)]
    return expanded
