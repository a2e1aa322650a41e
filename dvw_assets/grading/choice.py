"""The kind `choice`: an answer is one of the problem's options, known by its letter."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from string import ascii_uppercase

from dvw_assets.grading.classes import same_answer
from dvw_assets.grading.continuations import forced_part
from dvw_assets.grading.kind import UNKNOWN_QUESTION, Question
from dvw_assets.grading.statements import LONGEST_STATEMENT, PLEASANTRY, StatingKind, sentences
from dvw_assets.grading.words import places_of, spelling_of, words_of

_USUAL_LETTERS = "ABCDEFGHIJ"  # where the options are not known
_LISTED = re.compile(r"(?:^|(?<=\s))\(?([A-Z])[.):]\s+")
_MARKUP = re.compile(r"\\(?:text\w*|math\w+)\s*\{([^{}]*)\}|[*`\"“”]|^[$'\s]+|[$'\s]+$|\\[() ]")
_NAMED = r"(?i:(?:the )?(?:option|choice|letter|answer) +)"
# `A` and `I` are also words, so one that a sentence goes on from is a letter only before these.
_GOES_ON = r"(?:is|was|because|since|as|and|or|seems|would be|fits|best)\b"
_OPENING = re.compile(
    rf"(?:{_NAMED}|(?i:clearly|definitely|probably|therefore|most likely),? )?"
    rf"(?:[(\[]?(?P<closed>[A-Za-z])[)\]$]|(?P<small>[a-z])(?=\.?$|[.:] )"
    rf"|(?P<capital>[B-HJ-Z](?![\w'+#/-])|[AI](?![\w'+#/-]| (?!{_GOES_ON})[a-z]))(?!\.\w))[.:]?(?P<rest>.*)"
)
_ANOTHER = re.compile(
    rf"(?:[^.,;]{{0,40}}?,? \(?(?:or|and)(?: maybe| possibly| perhaps)?|\s*[,&/]) *{_NAMED}?\(?"
    r"(?P<letter>[A-Z])\b(?! (?!is correct|are)[a-z])"
)
_MENTION = re.compile(
    rf"{_NAMED}\(?([A-Z])\b|"
    rf"(?<![\w(])\(?([A-Z])\)|\*\*([A-Z])[*.:]|(?<![\w.])([B-HJ]|A(?! (?!{_GOES_ON})\w))\b(?![-'+#]|\.\w)"
)
_PICKING = re.compile(
    r"(?i:\b(?:choose|pick|select|go with|going with|say|it is|it's|must be|leaves|matches"
    r"|corresponds to))[: ]+"
)
_APPROVING = re.compile(r"(?i) (?:is|would be|seems) (?:the )?(?:correct|right|best|answer|most \w+)\b")
_REJECTING = re.compile(
    r"(?i)\b(?:not|no|never|neither|nor|wrong|incorrect|rule[ds]? out|eliminat\w+)\b|n't|\?"
)
_CLAUSE_END = re.compile(
    r"[;,] (?=not|but|so|which|as|while|it\b)|,? (?=because|since|rather than|instead of)|;"
)


class ChoiceKind(StatingKind):
    def marked(self, text: str, question: Question) -> str | None:
        return _option(text, options_of(question))

    def announced(self, statements: list[str], question: Question) -> str | None:
        options = options_of(question)
        return next(filter(None, (_option(text, options) for text in statements)), None)

    def unannounced(self, reply: str, question: Question) -> str | None:
        options = options_of(question)
        if len(reply) > 2 * LONGEST_STATEMENT:
            reply = f"{reply[:LONGEST_STATEMENT]}\n{reply[-LONGEST_STATEMENT:]}"
        said = [sentence for sentence in sentences(reply) if not PLEASANTRY.match(sentence)]
        for sentence in reversed(said):
            if picked := _picked(sentence, options):
                return picked
        goes_through_options = len(set(re.findall(r"(?m)^\W*([A-J])[.):]", reply))) > 1
        if not said or goes_through_options:
            return _concluded(said, options)
        first = reply.partition("\n")[0]
        opens_with_it = _OPENING.match(_plain(first)) and not _REJECTING.match(
            _plain(first)[2:].removeprefix("is ")
        )
        return (
            (_option(first, options) if opens_with_it else None)
            or _concluded(said, options)
            or _only_mention([said[0].partition(" because ")[0]], options)
            or _only_mention(said, options)
        )

    def key(self, answer: str, question: Question) -> Hashable:
        return _option(answer, options_of(question))

    def forced_choices(self, question: Question) -> list[str]:
        return list(ascii_uppercase[: len(options_of(question))])

    def read_forced(
        self, continuation: str, phrase: str, question: Question = UNKNOWN_QUESTION, *, stopped: bool = False
    ) -> str | None:
        """A letter is whole even if what follows it was cut off."""
        part = forced_part(continuation, phrase, stopped=stopped)
        if part is None and re.match(r"\W*[A-Z](?:[.)\]:*]|$)", continuation):
            part = continuation
        return self.marked(part, question) if part else None


def options_of(question: Question) -> tuple[str, ...]:
    return tuple(question.options) or _listed_in(question.text)


@lru_cache(maxsize=2**8)
def _listed_in(text: str) -> tuple[str, ...]:
    """The last run of options lettered from A, on lines of their own or in one line."""
    run: list[re.Match[str]] = []
    longest = run
    for found in _LISTED.finditer(text):
        if found[1] == "A" and not (run and _starts_line(run[0]) and not _starts_line(found)):
            run = [found]
        elif (
            run
            and found[1] == ascii_uppercase[len(run) % 26]
            and _starts_line(found) >= (len(run) > 1 and _starts_line(run[1]))
        ):
            run.append(found)
        if len(run) > 1:
            longest = run
    ends = [found.start() for found in longest[1:]] + [len(text)]
    return tuple(
        text[found.end() : end].partition("\n")[0].strip() for found, end in zip(longest, ends, strict=False)
    )


def _starts_line(found: re.Match[str]) -> bool:
    return found.string[found.start() - 1 : found.start()] in ("", "\n")


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\1", text).strip()


@lru_cache(maxsize=2**12)
def _option(text: str, options: tuple[str, ...]) -> str | None:
    """The option that a text names at its start, by letter or by content. None if it names two."""
    plain = _plain(text)
    opening = _OPENING.match(plain)
    by_content = _spelled(text, options)
    if not opening or (by_content and opening["rest"].strip()):  # `B cells` may be an option's text
        return by_content or _only_mention(sentences(text)[:1], options) or _by_value(text, options)
    letter = (opening["closed"] or opening["small"] or opening["capital"]).upper()
    another = _ANOTHER.match(opening["rest"])
    if letter not in _letters(options) or (
        another and another["letter"] in _letters(options).replace(letter, "")
    ):
        return by_content
    return letter if _spelled(opening["rest"], options) in (None, letter) else None


def _letters(options: Sequence[str]) -> str:
    return ascii_uppercase[: len(options)] or _USUAL_LETTERS


def _spelled(text: str, options: Sequence[str]) -> str | None:
    """The option that is all of the text. Options may differ only in case or punctuation."""
    for form in (str.strip, lambda each: spelling_of(words_of(each))):
        if (wanted := form(text)) and (
            letters := [_letters(options)[n] for n, each in enumerate(options) if form(each) == wanted]
        ):
            return letters[0] if len(letters) == 1 else None
    return None


def _by_value(text: str, options: Sequence[str]) -> str | None:
    if not re.search(r"[\d\\]", text):
        return None
    letters = [
        letter for letter, option in zip(ascii_uppercase, options, strict=False) if same_answer(text, option)
    ]
    return letters[0] if len(letters) == 1 else None


def _picked(sentence: str, options: tuple[str, ...]) -> str | None:
    """`I would choose B`, or `B is correct`."""
    for clause in reversed(_CLAUSE_END.split(sentence)):
        if (approving := _APPROVING.search(clause)) and not _REJECTING.search(clause):
            return _only_mention([clause[: approving.start()]], options)
        picking = _PICKING.search(clause)
        if picking and not _REJECTING.search(clause) and _OPENING.match(_plain(clause[picking.end() :])):
            return _option(clause[picking.end() :], options)
    return None


def _concluded(said: list[str], options: Sequence[str]) -> str | None:
    concludes = said and re.match(r"(?i)\W*(?:so|therefore|thus|hence|in conclusion|overall)\b", said[-1])
    return _only_mention(said[-1:], options) if concludes else None


def _only_mention(said: list[str], options: Sequence[str]) -> str | None:
    """The one option that these sentences speak of without rejecting it."""
    letters: set[str] = set()
    for clause in (clause for sentence in said for clause in _CLAUSE_END.split(sentence)):
        words = words_of(clause)
        places = [
            (letter, place)
            for letter, option in zip(ascii_uppercase, options, strict=False)
            for place in places_of(words_of(option), words)
        ]
        # `New York` does not also mention `York`.
        named = {a for a, place in places if not any(set(place) < set(other) for _, other in places)}
        contents = " ".join(options[ascii_uppercase.index(letter)] for letter in named)
        if len(_REJECTING.findall(clause)) <= len(_REJECTING.findall(contents)):
            lettered = {"".join(groups) for groups in _MENTION.findall(clause)} - set(contents.split())
            letters |= named | (lettered & set(_letters(options)))
    return letters.pop() if len(letters) == 1 else None
