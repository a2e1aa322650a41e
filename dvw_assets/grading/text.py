"""The kind `text`: a short answer in words. It does no arithmetic."""

import re
from collections.abc import Hashable, Sequence

from dvw_assets.grading.claims import QuestionWords, asked_in, asserts, claim, main_clause, polarity
from dvw_assets.grading.continuations import forced_part
from dvw_assets.grading.kind import UNKNOWN_QUESTION, Question
from dvw_assets.grading.statements import LONGEST_STATEMENT, PLEASANTRY, StatingKind, sentences
from dvw_assets.grading.words import Word, spelling_of, words_of

_FULL_STOP = r"(?<!\.\w)\.$"
_NAME = re.compile(r"[A-Z]\S+(?: \S+){0,3}(?<!\.)")
_SENTENCE = re.compile(r" (?:is|are|was|were|has|have|by|wrote|[a-z]+ed) ")
_BARE_LINES = re.compile(r"(?:(?:- )?[A-Z]\w*(?: [A-Z]\w*){0,2}\n)+(?:- )?[A-Z]\w*(?: [A-Z]\w*){0,2}")
_CONCLUDING = re.compile(r"(?i)\W*(?:so|therefore|thus|hence|in (?:conclusion|summary|short))\b")
_SECOND_THOUGHT = re.compile(
    r"(?i)\W*(?:or|maybe|perhaps|possibly|alternatively|actually|wait|no wait|(?:but |however, )?it "
    r"(?:could|might|may) (?:also )?be)\b"
)
_NO_ANSWER = re.compile(
    r"(?i)\W*(?:let(?:'s| us| me)|to (?:answer|find|determine|solve)|first\b,|step \d|\d\. |we need|i need"
    r"|the (?:user|question)"
    r"|(?:i'm |i am )?sorry|i(?: do not| don't| cannot| can't|'m not| am not) (?:know|answer|say|sure|have))"
    r"|.*[:?]\W*$"
)
_REMARK = re.compile(
    r"(?i)\W*(?:(?:in)?correct|wrong|as follows|based on|simple|clear|straightforward|that\W*$)\b"
)


class TextKind(StatingKind):
    def announced(self, statements: list[str], question: Question) -> str | None:
        for position, statement in enumerate(statements):
            is_remark = _REMARK.match(statement) and (position + 1 < len(statements) or " " in statement)
            if not is_remark and (answer := _opening(sentences(statement))):
                return answer
        return None

    def unannounced(self, reply: str, question: Question) -> str | None:
        """A reply that reasons ends on its answer, and one that does not starts with it."""
        asked = asked_in(question.text)
        start = reply[:LONGEST_STATEMENT].removeprefix("" if "\n" in reply else "1. ")
        said = [line for line in sentences(start) if not PLEASANTRY.match(line)]
        if _BARE_LINES.fullmatch(start):
            return " or ".join(said)
        if len(said) > 1 and said[0].endswith("?"):
            said = said[1:]  # the question, asked again
        if (len(said) > 1 and _sets_the_scene(said[0], said[1], asked)) or (
            len(said) == 2 and said[0].endswith(":")
        ):
            said = said[1:]
        ending = [line for line in sentences(reply[-LONGEST_STATEMENT:]) if not PLEASANTRY.match(line)][-1:]
        candidates = [_opening(ending) if ending and _CONCLUDING.match(ending[0]) else None, _opening(said)]
        if asked.wants_yes_or_no:
            candidates = [
                answer for answer in [*candidates, _opening(ending)] if answer and polarity(answer, asked)
            ]
            return next(iter(candidates), _opening(said) if len(said) == 1 else None)
        return next(filter(None, candidates), None)

    def read_forced(
        self, continuation: str, phrase: str, question: Question = UNKNOWN_QUESTION, *, stopped: bool = False
    ) -> str | None:
        """A first sentence is whole even if the next was cut off."""
        said = sentences(forced_part(continuation, phrase, stopped=stopped) or "")
        first = next(iter(said or sentences(continuation)[:-1]), "")
        return re.sub(_FULL_STOP, "", first) or None

    def key(self, answer: str, question: Question) -> Hashable:
        asked = asked_in(question.text)
        return polarity(answer, asked) or claim(words_of(main_clause(answer)), asked) or _symbols(answer)

    def classes(self, answers: Sequence[str | None], question: Question = UNKNOWN_QUESTION) -> list[int]:
        """A sentence votes with the bare name that it asserts, if some chain gave that name."""
        asked, distinct = asked_in(question.text), set(filter(None, answers))
        names = {self.key(each, question): each for each in sorted(distinct) if _NAME.fullmatch(each)}
        shortened: dict[str | None, str] = {}
        for answer in filter(_SENTENCE.search, distinct):
            clause = main_clause(answer)
            asserted = [
                name for name in names.values() if name in clause and asserts(clause, words_of(name), asked)
            ]
            if len(asserted) == 1 and self.key(answer, question) not in names:
                shortened[answer] = asserted[0]
        return super().classes([shortened.get(answer, answer) for answer in answers], question)

    def is_right(self, answer: str, gold: str, question: Question) -> bool:
        asked, wanted = asked_in(question.text), words_of(gold)
        if not wanted:
            return answer.strip() == gold.strip()
        if len(wanted) == 1 and (expected := polarity(gold, asked)):
            return polarity(answer, asked) == expected
        ours = self.key(answer, question)
        if spelling_of(words_of(answer)) == spelling_of(wanted) or ours == claim(wanted, asked):
            return True
        clause = main_clause(answer)
        forms = [wanted, *_other_number(wanted)]
        if re.match(r"(?i)who\b", asked.text) and all(word.text.isalpha() for word in wanted):
            if wanted[-1].is_capital and ours in (spelling_of(wanted[1:]), wanted[-1].text):
                return True  # a surname alone
            if len(wanted) == 1:
                clause = re.sub(
                    rf"(?:\b[A-Z][a-z]*\.? ){{1,2}}(?=(?i:{wanted[0].text})\b)(?<!Not )", "", clause
                )
        return any(asserts(clause, form, asked) for form in forms)


def _sets_the_scene(first: str, second: str, asked: QuestionWords) -> bool:
    """As in `Peru lies in the Andes. Its capital is Lima.`, where only the second takes up the question."""
    opening, topic = words_of(first), re.match(r"(?:Its|The) (\w{4,}) (?:\w+ )?is ", second)
    is_other_matter = len(opening) > 3 and not any(
        asked.repeats(word) and len(word.text) > 3 for word in opening
    )
    return bool(
        topic and asked.repeats(Word(topic[1])) and is_other_matter and opening[0].text not in ("it", "that")
    )


def _opening(said: list[str]) -> str | None:
    """The first sentence, with those after it that take it back or offer another answer."""
    if not said or _NO_ANSWER.match(said[0]):
        return None
    kept = said[:1]
    for sentence in said[1:]:
        if not _SECOND_THOUGHT.match(sentence):
            break
        kept.append(sentence)
    return re.sub(rf"\*\*|`|{_FULL_STOP}", "", ", or ".join(kept)).strip() or None


def _other_number(gold: list[Word]) -> list[list[Word]]:
    """A common noun in the plural if it is singular, and the reverse. Names are left alone."""
    *rest, last = gold
    if any(word.is_capital for word in gold) or len(last.text) < 4 or not last.text.isalpha():
        return []
    return [[*rest, Word(last.text.removesuffix("s") if last.text.endswith("s") else last.text + "s")]]


def _symbols(answer: str) -> str | None:
    """An answer may be a mark, such as `*`. Dots alone are none."""
    return answer.strip(' .…"') or None
