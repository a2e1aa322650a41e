"""What all kinds of answer share. A study's own kind is a subclass of `AnswerKind`."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

from dvw_assets.grading.continuations import forced_part
from dvw_assets.grading.replies import Markers, reply_in

NO_ANSWER = -1


class Question(NamedTuple):
    """All that may be known of a problem while reading answers and forming classes. Never its gold."""

    text: str = ""
    options: Sequence[str] = ()  # unlettered, in order


class Grades(NamedTuple):
    """A class and a verdict for each answer, and the answers that a limit left undecided."""

    clusters: list[int]
    correct: list[bool]
    undecided: frozenset[str] = frozenset()


UNKNOWN_QUESTION = Question()


class AnswerKind:
    """Reads and compares answers. As it stands, the whole reply is the answer and spelling decides."""

    def read(self, reply: str, question: Question) -> str | None:
        """The answer in a reply that holds no thinking. None has the chain forced."""
        return reply or None

    def key(self, answer: str, question: Question) -> Hashable:
        """Answers with equal keys vote together. None abstains."""
        return answer

    def is_right(self, answer: str, gold: str, question: Question) -> bool | None:
        """None leaves the verdict to the other answers of its class."""
        return self.key(answer, question) == self.key(gold, question)

    def forced_choices(self, question: Question) -> list[str]:
        """The only texts with which a forced answer may start, or none if it is free."""
        return []

    def read_finished(
        self,
        text: str,
        question: Question = UNKNOWN_QUESTION,
        thinking: Markers = ("", ""),
        *,
        opened: bool = False,
    ) -> str | None:
        """The answer of a chain that ended by itself. `opened` says that the prompt began its thinking."""
        reply = reply_in(text, thinking, opened=opened)
        return self.read(reply, question) if reply else None

    def read_forced(
        self, continuation: str, phrase: str, question: Question = UNKNOWN_QUESTION, *, stopped: bool = False
    ) -> str | None:
        """The answer in what a model wrote after the forcing phrase."""
        return forced_part(continuation, phrase, stopped=stopped)

    def read_stated(self, text: str, question: Question = UNKNOWN_QUESTION) -> str | None:
        """The answer in a text that is given as one: a gold, or what an imported source calls the answer."""
        return text.strip() or None

    def classes(self, answers: Sequence[str | None], question: Question = UNKNOWN_QUESTION) -> list[int]:
        """Each answer's class, or -1 for no answer. The order of the answers plays no part."""
        numbers: dict[Hashable, int] = {}
        class_of: dict[str | None, int] = {}
        for answer in sorted(set(filter(None, answers))):
            if (key := self.key(answer, question)) is not None:
                class_of[answer] = numbers.setdefault(key, len(numbers))
        return [class_of.get(answer, NO_ANSWER) for answer in answers]

    def grade(
        self, answers: Sequence[str | None], golds: Sequence[str], question: Question = UNKNOWN_QUESTION
    ) -> Grades:
        """Classes, formed without the golds, and verdicts. A class is right if most of its votes are."""
        clusters = self.classes(answers, question)
        correct = class_verdicts(answers, clusters, golds, partial(self.is_right, question=question))
        return Grades(clusters, correct)


def class_verdicts(
    answers: Sequence[str | None],
    clusters: list[int],
    golds: Sequence[str],
    is_right: Callable[[str, str], bool | None],
) -> list[bool]:
    """For each answer, whether more of its class are right for some gold than are wrong for all."""
    margin: Counter[int] = Counter()
    for (answer, cluster), votes in Counter(zip(answers, clusters, strict=True)).items():
        if answer and cluster != NO_ANSWER:
            verdicts = {is_right(answer, gold) for gold in golds}
            margin[cluster] += votes if True in verdicts else 0 if None in verdicts else -votes
    return [margin[cluster] > 0 for cluster in clusters]
