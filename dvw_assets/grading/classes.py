"""Sort a problem's answers into classes of equal answers, and grade the classes."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from dvw_assets.grading.judge import Judge
from dvw_assets.grading.kind import NO_ANSWER
from dvw_assets.grading.readings import Meaning


def same_answer(a: str, b: str) -> bool:
    """Whether two answers say the same. Symmetric, but not transitive: 19 is both 19 cm and 19 km."""
    judge = Judge()
    same = judge.same(judge.read(a), judge.read(b))
    judge.warn_if_undecided()
    return same


def cluster_answers(answers: Sequence[str | None]) -> list[int]:
    """Each answer's class, or -1 for no answer. Any two answers in one class are the same answer."""
    judge = Judge()
    clusters = classify(answers, judge)
    judge.warn_if_undecided()
    return clusters


def classify(answers: Sequence[str | None], judge: Judge) -> list[int]:
    """Put each answer in the first class with all of whose members it agrees.

    Answers take their turn by rank and not by position: those with one reading first, so that they
    found the classes, then the commonest, so that a bare 19 joins the unit that most chains gave.
    """
    votes = Counter(answers)
    spellings: dict[Meaning, list[str]] = defaultdict(list)
    for answer in sorted(filter(None, votes)):
        if meaning := judge.read(answer):
            spellings[meaning].append(answer)
    ranked = sorted(spellings, key=lambda meaning: (len(meaning), -sum(votes[a] for a in spellings[meaning])))

    class_of = dict.fromkeys(votes, NO_ANSWER)
    members: dict[int, list[Meaning]] = defaultdict(list)
    founded_on: dict[Hashable, list[int]] = defaultdict(list)
    for meaning in ranked:
        candidates = (number for reading in meaning for number in founded_on[reading.value])
        fitting = (number for number in candidates if all(judge.same(meaning, m) for m in members[number]))
        number = next(fitting, len(members))
        if number == len(members):
            for reading in meaning:
                founded_on[reading.value].append(number)
        members[number].append(meaning)
        class_of.update(dict.fromkeys(spellings[meaning], number))
    return [class_of[answer] for answer in answers]
