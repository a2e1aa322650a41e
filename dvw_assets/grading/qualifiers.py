"""Words before and after an answer that say what it is, or where it holds. They are kept as its labels."""

import re

from dvw_assets.grading.notation import LETTER, NUMBER_SETS

_LABEL = re.compile(
    rf"(?i:the\s(?P<subject>[a-z\s]+?)\s(?:is|are)\b:?|(?P<heading>[a-z]{{3}}[a-z\s]*):(?=\s))\s*(?P<rest>.+)"
    rf"|(?P<curve>{LETTER}):\s(?P<equation>[^:]+=[^:]+)"
)
_SETS_IN_WORDS = {"real": "ℝ", "integer": "ℤ", "natural": "ℕ", "rational": "ℚ"}
_IN_WORDS = rf"(?P<words>{'|'.join(_SETS_IN_WORDS)})s?(?:\s+numbers?)?"
_FOR_ALL = r"(?:for(?:\s+(?:all|any|every|each|some))?|\\forall|where|with)"
_DOMAINS = [
    re.compile(rf"(?P<head>.+?)(?:[,;]\s*|\s+|(?=\())(?P<open>\()?\s*{ending}\s*(?(open)\))")
    for ending in (
        rf"(?:{_FOR_ALL}\s*)?(?P<variable>[a-z])\s*∈\s*(?P<set>[ℝℤℕℚℂRZNQC](?:\^\{{?[+*]\}}?)?)",
        rf"(?:{_FOR_ALL}\s+)?(?P<variable>[a-z])\s+(?:is\s+)?(?:an?\s+|any\s+)?{_IN_WORDS}",
        rf"{_FOR_ALL}\s*(?:{_IN_WORDS}\s+)?(?P<variable>[a-z])",
    )
]


def split_label(text: str) -> tuple[str, str] | None:
    """`The maximum is 13` and `Maximum: 13` are a 13 that is no minimum. Several labels make a list."""
    if not (found := _LABEL.fullmatch(text)):
        return None
    label, rest = found["subject"] or found["heading"] or found["curve"], found["rest"] or found["equation"]
    is_denied = re.search(r"(?i)\b(?:not?|wrong|incorrect|except\w*|exclud\w+)\b", label)
    return None if is_denied or re.search(r":\s|\b(?:is|are)\b", rest) else (label, rest.strip())


def split_domain(text: str) -> tuple[str, str, str] | None:
    """A formula, the variable that it holds for, and that variable's set if one is named."""
    found = next(filter(None, (pattern.fullmatch(text) for pattern in _DOMAINS)), None)
    if not found:
        return None
    head, variable, parts = found["head"].strip(" \t,;"), found["variable"], found.groupdict()
    domain = _SETS_IN_WORDS.get(parts.get("words") or "") or re.sub("[{}]", "", parts.get("set") or "")
    domain = domain.translate(str.maketrans(NUMBER_SETS))
    narrows_it = re.search("[<>≤≥≠∈]", head) and domain not in (
        "",
        "ℝ",
    )  # whole numbers below 5 are no interval
    has_variable = variable in re.sub(r"\\[A-Za-z]+", "", head)
    return (head, variable, domain) if has_variable and not narrows_it else None
