"""A short answer as a row of words, without case, accents, articles or punctuation."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from dvw_assets.grading.numerals import NUMBER_WORDS

MONTHS = "january february march april may june july august september october november december"
PAUSE = ","

_TOKEN = re.compile(
    r"(?:(?<![\w.)%])-)?(?:\d+|(?<![\w.])(?=\.\d))(?:\.\d+)*|[^\W\d_]+"
    r"(?:[+#]+|(?<=\b[ABO])-(?!\w)|(?<=\bAB)-(?!\w))?"
    r"|[,;/]|[^\w\s.:!?'\"`*()\[\]{}\\‘’“”«»…。¿¡-]"
)
_SPELLINGS = [
    (r"\\(?:text\w*|math\w+|mbox)(?=\{)|\\[ ,;]|^\$|\$$", " "),
    (r"[–—−‐]", "-"),
    (r"(?i)\b(can)(?:not|['’]t)\b|n['’]t\b", r"\1 not"),
    (r"(?i)\b(it|that|he|she|there)['’]s\b", r"\1 is"),
    (r"(?<=\w)['’](?=\w)", ""),
    (r"\b(?:[A-Za-z]\.){2,}|\b(?:[A-Z]\.)+[A-Z]\b", lambda letters: letters[0].replace(".", "") + " "),
    (r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?!\d)", lambda number: number[0].replace(",", "")),
    (r"(?<=\d)(?:st|nd|rd|th)\b", ""),
    (rf"(?i)\b(\d\d?) (?:of )?({MONTHS.replace(' ', '|')})\b", r"\2 \1"),
    (rf"(?i)\b((?:{MONTHS.replace(' ', '|')})(?: \d\d?)?),(?= \d{{4}})", r"\1"),
    (r"(?i)(?<=\d)\s*/\s*(?=\d)|(?<=\d{4}) (?:to|-) (?=\d{4})", " "),
]
_SYNONYMS = {"&": "and", "/": "or", ";": PAUSE, "%": "percent", "°": "degrees", "mt": "mount", "st": "saint"}
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


class Word(NamedTuple):
    text: str
    is_capital: bool = False
    after_article: bool = False
    before_hyphen: bool = False


@lru_cache(maxsize=2**12)
def words_of(text: str) -> list[Word]:
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    tokens = _TOKEN.findall(text)
    words: list[Word] = []
    after_article = False
    for position, token in enumerate(tokens):
        spelling = token.casefold().translate(_LETTERS)
        following = tokens[position + 1] if position + 1 < len(tokens) else PAUSE
        is_letter = token == "A" and (position > 0 or following in ("and", "or", "is"))  # vitamin A
        if spelling in ("the", "a", "an") and following != PAUSE and not is_letter:
            after_article = True
            continue
        number = NUMBER_WORDS.get(spelling)
        if number and number < 10 and position and NUMBER_WORDS.get(tokens[position - 1].lower(), 0) >= 20:
            number += int(words.pop().text)  # twenty-one
        spelling = _SYNONYMS.get(spelling, spelling) if number is None else str(number)
        words.append(
            Word(spelling, token[0].isupper() and number is None, after_article, f"{token}-" in text)
        )
        after_article = False
    while words and words[-1].text == PAUSE:
        words.pop()
    return words


def spelling_of(words: list[Word]) -> str:
    """Spaces count only between numbers, so that Spider-Man is Spiderman and 1-2 is not 12."""
    return re.sub(r"(?<!\d) | (?![\d.-])", "", " ".join(word.text for word in words if word.text != PAUSE))


def stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s|ain)$", "", word)


def places_of(wanted: list[Word], words: list[Word]) -> list[range]:
    """Each run of `words` that spells `wanted`."""
    target, places = spelling_of(wanted), []
    for start, first in enumerate(words):
        if first.text != PAUSE and target.startswith(first.text):
            ends = range(start + 1, min(start + 2 * len(wanted) + 2, len(words)) + 1)
            places += [range(start, end) for end in ends if spelling_of(words[start:end]) == target][:1]
    return places
