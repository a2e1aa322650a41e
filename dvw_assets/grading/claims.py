"""What a sentence claims in answer to a question, and whether that is a given answer.

A word is passed over only if it is known to add nothing: it frames any answer, or it repeats the question.
"""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from dvw_assets.grading.words import MONTHS, PAUSE, Word, places_of, spelling_of, stem, words_of


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_GRAMMAR = _set(
    "is are was were be been being has have had do does did would will should of in on at by to from for "
    "with as he she they its his her their there we you i my which who"
)
_FRAMING = _set(
    "it that this answer correct final think believe say sure called known named name located situated found "
    "written wrote made composed considered statement classified so therefore thus hence actually definitely "
    "clearly certainly indeed probably likely course currently widely generally commonly "
    "category label classification intent topic"
)
_SORTS = _set(
    "city town country state planet river ocean sea mount desert year number element language color colour "
    "human"
)
_YIELDING = _set("get gets give gives make makes produce produces use uses")
_NEGATIONS = _set("not no never neither nor none except without unlike unlikely wrong incorrect false doubt")
_JOINTS = _set(f"and or vs versus {PAUSE}")
_QUALIFIERS = _set(
    "near before after since until outside beyond above below under over between around behind against non "
    "anti ex former north south east west northern southern eastern western central upper lower greater new "
    "like than"
)
_SCALES = _set(
    "hundred thousand million billion trillion dozen k m bc bce half thirds quarters times squared s"
)
_POLARITY = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
_LOOSE_POLARITY = re.compile(r"(?i)\W*(?:(yep|yeah|correct|absolutely|indeed(?: it is)?)|nope)(?:\W*$|[,!])")

_HEDGE = re.compile(r"(?i)\b(?:or|maybe|perhaps|possibly|might|may be|could|alternatively|actually|wait)\b")
_OPENING_ASIDE = re.compile(
    r"(?i)^(?:(?:while|although|though|based on|according to|contrary to|despite|well|so|therefore|thus"
    r"|hence)\b[^,]*,"
    r"|[^,;]*(?:\bnot\b|n't|\b(?:many|people) \w+)[^,;]*?(?:[,;]? but|[,;](?= it\b)))\s+"
)
_ASIDE = re.compile(
    r",? (?:because|although|though|while|whereas|but|rather than|instead of|(?<!more )(?<!less )than"
    r"|followed by)\b"
    r"|, (?:which|who|whose|where|when|not|as|since|with|also|often|located|known|one of|due to|thanks to"
    r"|specifically"
    r"|and (?:it|is|was|has)|[a-z]+ing\b|[a-z]+ed (?:in|on|by|at)"
    r"|(?:an?|the|its)(?= [^,]+ [^,]+(?:,? (?:is|was) .*)?$))\b|; (?=\w+ \w+ \w)| [-–—] (?!\d)|—"
)


class QuestionWords(NamedTuple):
    """What the asking sentence of a question tells about the words of an answer."""

    text: str
    words: list[Word]
    given: dict[str, bool]  # each stem that an answer may repeat, and whether it is part of a name

    def repeats(self, word: Word) -> bool:
        """Whether it only repeats a common word of the question. `Mexico City` and `blue-green` say more."""
        is_part = word.before_hyphen or (word.is_capital and word.text == "city")
        return self.given.get(stem(word.text)) is False and not is_part

    @property
    def wants_yes_or_no(self) -> bool:
        opening = re.match(r"(?i)(?:is|are|was|were|do|does|did|can|has|have|will) (?!you\b)", self.text)
        return bool(opening) and " or " not in self.text


@lru_cache(maxsize=2**8)
def asked_in(question: str) -> QuestionWords:
    """A passage before the question holds the answer and its rivals, so its words are not given."""
    parts = re.split(r"(?<=[.?!:])\s+(?<!\b[A-Z]\. )|\n+", question.strip())
    text = next((part for part in reversed(parts) if part.endswith("?")), parts[0])
    words = words_of(text)
    beside = [Word(""), *words, Word("")]
    offering = _JOINTS if "which" in text.lower() else _JOINTS - {"and"}  # a word beside one is a candidate
    given = {
        stem(word.text): word.is_capital and position > 0
        for position, word in enumerate(words)
        if word.text not in _JOINTS | _NEGATIONS
        and beside[position].text not in offering
        and (
            beside[position + 2].text not in offering
            or re.search(rf"(?:is|was) {re.escape(word.text)},", text)
        )
    }
    return QuestionWords(text, words, given)


def main_clause(answer: str) -> str:
    """A sentence without what it says on the side, unless that offers another candidate."""
    clause = _OPENING_ASIDE.sub("", answer) or answer
    clause = re.sub(r", (?:which|who|the|an?) [^,]+,(?= (?:is|[a-z]+s|[a-z]+ed) )", "", clause)
    aside = _ASIDE.search(clause)
    return clause[: aside.start()] if aside and not _HEDGE.search(clause, aside.start()) else clause


def claim(words: list[Word], asked: QuestionWords) -> str:
    """The spelling of what is left when the frame is taken off both ends."""
    frame = [_is_frame(words, position, asked) for position in range(len(words))]
    if all(frame):  # the answer is a word of the question
        frame = [word.text in _FRAMING | _GRAMMAR for word in words]
    if all(frame):
        return spelling_of(words)
    start, end = frame.index(False), len(words) - frame[::-1].index(False)
    # Grammar alone is no frame: `was running` is not `is running`, nor `log in` `log on`.
    if {word.text for word in words[:start]} <= _GRAMMAR - {"in", "by", "at", "there"}:
        start = 0
    if {word.text for word in words[end:]} <= _GRAMMAR:
        end = len(words)
    return spelling_of(words[start:end])


def polarity(answer: str, asked: QuestionWords) -> str | None:
    """`yes` or `no`, if the answer says so, or repeats the question as a statement."""
    opening = re.match(
        r"(?i)\W*(yes|no|true|false)[*\"]*(?:$|\s*[,.;:!(—–]|\s+(?:-|it\b|because|the\b))", answer
    )
    if opening:
        wavers = re.search(
            r"(?i)\b(?:or|and|maybe|actually|wait|but also),? (?:yes|no|true|false)\b(?! \w)", answer
        )
        return None if wavers else _POLARITY[opening[1].lower()]
    if asked.wants_yes_or_no and (loose := _LOOSE_POLARITY.match(answer)):
        return "yes" if loose[1] else "no"
    if said := _POLARITY.get(claim(words_of(main_clause(answer)), asked)):
        return said
    for clause in (main_clause(answer), answer.partition(", but ")[0]) if asked.wants_yes_or_no else ():
        content = _content(words_of(clause))
        is_short_form = re.fullmatch(
            r"(?i)(?:it|they|he|she) (?:is|are|was|do|does|did|can) ?(?:not|n?'t)?", clause
        )
        if is_short_form or [word for word in content if word != "not"] == _content(asked.words):
            return "no" if "not" in content else "yes"
    return None


def _content(words: list[Word]) -> list[str]:
    return [stem(word.text) for word in words if word.text not in _GRAMMAR | _FRAMING | {"can"}]


def asserts(clause: str, gold: list[Word], asked: QuestionWords) -> bool:
    """Whether the gold stands in the clause as a whole phrase, with no denial and no rival."""
    words = words_of(re.sub(r"\([^()]*\)", lambda aside: aside[0] if _HEDGE.search(aside[0]) else "", clause))
    known = {stem(word.text) for word in asked.words}
    for place in places_of(gold, words):
        before, after = words[: place.start], words[place.stop :]
        others = {word.text for word in before + after}
        if "or" in others or others & (_NEGATIONS | {"either", "maybe", "perhaps", "possibly"}) - known:
            continue
        if all(stem(word.text) in known for word in gold):
            # The question offers it among others, so all depends on what is said of it.
            rest = (position for position in range(len(words)) if position not in place)
            if all(_is_frame(words, position, asked) for position in rest) and _is_whole(words, place, asked):
                return True
        elif _is_whole(words, place, asked) and not _has_rival(before, asked, known):
            return True
    return False


def _is_frame(words: list[Word], position: int, asked: QuestionWords) -> bool:
    word = words[position]
    if word.is_capital and position and word.text != "i":
        neighbours = [each for each in words[position - 1 : position + 2] if each.is_capital]
        return asked.repeats(word) or all(stem(each.text) in asked.given for each in neighbours)
    is_name_of_question = asked.given.get(stem(word.text)) and not any(
        each.is_capital and stem(each.text) not in asked.given for each in words[position + 1 : position + 2]
    )
    return (
        word.text in _GRAMMAR | _FRAMING
        or word.text == PAUSE
        or asked.repeats(word)
        or bool(is_name_of_question)
    )


def _is_whole(words: list[Word], place: range, asked: QuestionWords) -> bool:
    """`York` is not whole in `New York`, nor `Zeus` in `son of Zeus`, nor `Tokyo` in `Tokyo and Kyoto`."""
    before, after = words[: place.start][::-1], words[place.stop :]
    first, last = words[place.start], words[place.stop - 1]
    located = bool(re.match(r"(?i)where|in wh", asked.text)) or "in" in [word.text for word in before[:4]]
    is_address = located and sum(word.text in _JOINTS for word in words) == 1 and first.is_capital
    return _starts_phrase(first, before, asked, is_address) and _ends_phrase(
        last, after, asked, is_address, len(place)
    )


def _starts_phrase(first: Word, before: list[Word], asked: QuestionWords, is_address: bool) -> bool:
    """`before` runs backwards from the phrase."""
    if not before:
        return True
    near, far = before[0], before[1] if len(before) > 1 else Word("it")
    if near.text in _JOINTS:
        return (near.text == PAUSE and is_address) or _adds_nothing(far, asked)
    if near.text == "of" or (near.text == "to" and far.text[-1].isdigit()):
        return _adds_nothing(far, asked) or far.text == "city"
    if re.fullmatch(r"\d{4}", first.text) and {near.text, far.text} & _set(MONTHS):
        return True
    is_described = (first.is_capital or first.after_article) and not near.is_capital and near.text.isalpha()
    roots = [root for root, is_name in asked.given.items() if is_name and len(root) > 4]
    is_origin = any(near.text.startswith(root) and near.text != root for root in roots)  # Japanese, for Japan
    if is_origin or near.text in _YIELDING:
        return True
    return _adds_nothing(near, asked) or (is_described and near.text not in _QUALIFIERS)


def _ends_phrase(last: Word, after: list[Word], asked: QuestionWords, is_address: bool, length: int) -> bool:
    if not after:
        return True
    near, far = after[0], after[1] if len(after) > 1 else Word("it")
    if near.text in _JOINTS:
        return (
            (near.text == PAUSE and is_address) or _adds_nothing(far, asked) or stem(far.text) in asked.given
        )
    if near.text == "of":
        return length > 1 or stem(far.text) in asked.given  # the United States of America
    if last.text[-1].isdigit():
        has_more = any(word.text[-1].isdigit() for word in after[:2])
        return near.text.isalpha() and near.text not in _SCALES | _QUALIFIERS and not has_more
    is_verb = not near.is_capital and (near.text.endswith("ed") or far.after_article or far.text == "as")
    is_dated = near.text in _QUALIFIERS and not near.is_capital and far.text.isdigit()  # around 1600
    return is_verb or is_dated or _adds_nothing(near, asked)


def _adds_nothing(word: Word, asked: QuestionWords) -> bool:
    if word.text in _SORTS:  # the Nile River, but not Lake Victoria for the state
        is_feature = word.text in ("river", "ocean", "mount", "desert", "planet")
        return not word.is_capital or asked.repeats(word) or (is_feature and not asked.text)
    return (word.text in _GRAMMAR | _FRAMING and word.text != "i") or asked.repeats(word)


def _has_rival(before: list[Word], asked: QuestionWords, known: set[str]) -> bool:
    """Whether another name comes first: `Sydney replaced Canberra`. `The English poet Keats` has none."""
    if not asked.text or not before or before[-1].text in ("in", PAUSE):
        return False
    new = [
        (word, following)
        for word, following in pairwise(before)
        if stem(word.text) not in known and not _adds_nothing(word, asked) and word.text not in ("i", "city")
    ]
    return any(
        (word.is_capital and (following.text in _GRAMMAR or following.text.endswith("ed")))
        or (asked.repeats(following) and (word.is_capital or re.search(r"\w{3}(?:s|ed)$", following.text)))
        for word, following in new
    )
