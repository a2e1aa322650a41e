"""Words before and after an answer that say what it is, or where it holds. They are kept as its labels."""

import re

from dvw_assets.grading.notation import LETTER, NUMBER_SETS
from dvw_assets.grading.units import has_words

_LABEL = re.compile(
    rf"(?i:the\s(?P<subject>[a-z\s]+?)\s(?:is|are)\b:?|(?P<heading>[a-z]{{3}}[a-z\s]*):(?=\s))\s*(?P<rest>.+)"
    rf"|(?P<curve>{LETTER}:|(?i:the\s)?(?:line|plane|circle|curve))\s(?P<equation>[^:]+=[^:]+)"
)
_SETS_IN_WORDS = {"real": "ℝ", "integer": "ℤ", "natural": "ℕ", "rational": "ℚ", "constant": ""}
_IN_WORDS = rf"(?P<words>(?:positive\s+)?(?:{'|'.join(_SETS_IN_WORDS)}))s?(?:\s+(?:number|constant)s?)?"
_FOR_ALL = r"(?:for(?:\s+(?:all|any|every|each|some))?|\\forall|where|with)(?:\s*[a-z],)*"
_VARIABLE = r"(?P<variable>[A-Za-z])"
_IN_SET = r"\s*∈\s*(?P<set>[ℝℤℕℚℂRZNQC](?:\^\{?[+*]\}?)?)"
_BOUND = r"\s*(?P<set>[<>≤≥≠]\s*-?\d+)"
_DOMAINS = [
    re.compile(rf"(?P<head>.+?)(?:\s*[,;]\s*|\s+|(?=[(\\]))(?P<open>\()?\s*{ending}\s*(?(open)\))")
    for ending in (
        rf"(?:{_FOR_ALL}\s*)?{_VARIABLE}{_IN_SET}",
        rf"(?:{_FOR_ALL}\s+)?{_VARIABLE}\s+(?:is\s+)?(?:an?\s+|any\s+)?{_IN_WORDS}",
        rf"{_FOR_ALL}\s*(?:{_IN_WORDS}\s+)?{_VARIABLE}",
        rf"(?:{_FOR_ALL}\s*|(?=[a-z]\s*≠)){_VARIABLE}{_BOUND}",
    )
] + [re.compile(rf"(?:\\forall|(?i:for\s+all))\s*{_VARIABLE}(?:{_IN_SET})?\s*[,:]\s*(?P<head>.+=.+)")]
_PLACE = r"(?:[a-z]|\\theta)"
_DEFINITION = re.compile(rf"{LETTER}(?:\^\{{-1\}})?\((?P<places>{_PLACE}(?:, ?{_PLACE})*)\)\s*=(?P<body>.+)")


def split_label(text: str) -> tuple[str, str] | None:
    """`The maximum is 13` and `Maximum: 13` are a 13 that is no minimum. Several labels make a list."""
    if not (found := _LABEL.fullmatch(text)):
        return None
    label, rest = found["subject"] or found["heading"] or found["curve"], found["rest"] or found["equation"]
    label = label.removesuffix(":")
    is_denied = re.search(r"(?i)\b(?:not?|wrong|incorrect|except\w*|exclud\w+)\b", label)
    return None if is_denied or re.search(r":\s|\b(?:is|are)\b", rest) else (label, rest.strip())


def split_domain(text: str) -> tuple[str, str, str] | None:
    """A formula, the variable that it holds for, and that variable's set if one is named."""
    found = next(filter(None, (pattern.fullmatch(text) for pattern in _DOMAINS)), None)
    if not found:
        return None
    head, variable, parts = found["head"].strip(" \t,;"), found["variable"], found.groupdict()
    sign, _, kind = (parts.get("words") or "").rpartition(" ")
    written = re.sub(r"[{}\s]", "", parts.get("set") or "").translate(str.maketrans(NUMBER_SETS))
    domain = written or _SETS_IN_WORDS.get(kind, "") + "^+" * bool(sign)
    # Whole numbers below 5 are no interval, and what holds for some x is no definition.
    narrows_it = re.search("[<>≤≥≠∈]", head) and domain not in ("", "ℝ")
    is_one_case = "some" in text and variable in "xyt"
    is_free = renamed(head, [variable]) != head and not re.match(rf"{variable}\s*=", head)
    return (head, variable, domain) if is_free and not narrows_it and not is_one_case else None


def generalised(text: str) -> str | None:
    """A function's definition in letters that all definitions share: f(n) = n + 6 is f(x) = x + 6."""
    if not (found := _DEFINITION.fullmatch(text)):
        return None
    places = re.split(", ?", found["places"])
    return renamed(text, places) if renamed(found["body"], places) != found["body"] else None


def renamed(text: str, variables: list[str]) -> str:
    """With each letter that only holds a place replaced by one that tells which place."""
    standard = {variable: rf"\xi_{place} " for place, variable in enumerate(variables)}

    def rename(token: re.Match[str]) -> str:
        if token[0].startswith("\\") or has_words(token[0]) or token[0] == "or":
            return standard.get(token[0], token[0])
        return "".join(standard.get(letter, letter) for letter in token[0])

    return re.sub(r"\\?[A-Za-z]+", rename, text).replace(" )", ")").replace(" ,", ",")
