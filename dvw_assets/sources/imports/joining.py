"""`--problems FILE`: gives each chain the question, gold answer, level and subject of its problem."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from dvw_assets.errors import UserError
from dvw_assets.sources.columns import column_option
from dvw_assets.sources.imports.source import ImportedChain, Source
from dvw_assets.sources.notes import Notes
from dvw_assets.sources.problem_file import read_problem_file
from dvw_assets.sources.records import UserFile

ROLE_PREFIX = "problems."
_SAMPLE_SUFFIX = re.compile(
    r"[-_#:/|. ]+(?:sample|seed|run|rep|repeat|try|attempt|epoch|[snrk])?[-_=]?\d{1,6}$"
)
_WORDS = re.compile(r"[A-Za-z0-9]+")
_WORD_PREFIX = re.compile(r"^[A-Za-z]+[-_#:/ ]*")


class ProblemJoin:
    def __init__(self, path: Path, source: Source) -> None:
        self._path, self._notes = path, source.notes
        named = {
            role.removeprefix(ROLE_PREFIX): name
            for role, name in source.options.columns.items()
            if role.startswith(ROLE_PREFIX)
        }
        own = Notes(path.parent)
        file = read_problem_file(
            [UserFile(path, own)],
            named,
            lambda role, name: column_option(ROLE_PREFIX + role, name),
            needs_gold=False,
        )
        for serious, tell in ((False, self._notes.remark), (True, self._notes.warn)):
            for note in own.written(serious=serious):
                tell(f"{path.name}: {note}")
        self._has_ids = file.has_ids
        self._problems = {problem_id: cells for problem_id, (_, cells) in file.problems.items()}
        self._questions = {id_: _squeezed(cells.question) for id_, cells in self._problems.items()}
        self._by_question = {question: id_ for id_, question in reversed(self._questions.items())}
        words = {question: set(_WORDS.findall(question)) or {""} for question in self._by_question}
        uses = Counter(word for own in words.values() for word in own)
        self._by_rarest_word: dict[str, list[str]] = defaultdict(list)
        for question, own_words in words.items():
            self._by_rarest_word[min(sorted(own_words), key=uses.__getitem__)].append(question)
        self._found: dict[tuple[str, int], str | None] = {}
        self._other_golds: dict[str, str] = {}

    def joined(self, chains: Iterable[ImportedChain]) -> Iterator[ImportedChain]:
        for chain in chains:
            key = chain.problem_id, hash(chain.problem.question)
            if key not in self._found:
                self._found[key] = self._look_up(chain)
            if (problem_id := self._found[key]) is None:
                yield chain
                continue
            cells = self._problems[problem_id].filled_from(chain.problem)
            sample = chain.sample and f"{chain.problem_id} {chain.sample}"
            yield chain._replace(problem_id=problem_id, problem=cells, sample=sample)
        self._check_fit()

    def _look_up(self, chain: ImportedChain) -> str | None:
        asked = _squeezed(chain.problem.question)
        named = next((name for name in _names_in(chain) if name in self._problems), None)
        if named and asked and self._questions[named] in asked:
            found: str | None = named
        else:
            found = self._quoted_in(asked) or (named if self._has_ids or not asked else None)
            if found and not asked and not self._has_ids:
                self._notes.warn(
                    f"{self._path.name} has no ids, so chains were matched to its rows by number, from 1."
                )
        if found is None and chain.problem.gold is None and chain.source_correct is None:
            raise UserError(
                f"{chain.place}: {self._path} has no problem {chain.problem_id!r:.80}; its first is "
                f"{next(iter(self._problems))!r:.80}. Give each problem the id that its chains have."
            )
        if found is None:
            self._notes.count(
                f"Problems that {self._path.name} lacks, kept as the source has them",
                chain.place,
                serious=True,
            )
        elif not self._problems[found].choices and chain.problem.has_other_gold_than(self._problems[found]):
            self._other_golds[found] = chain.place
        return found

    def _quoted_in(self, prompt: str) -> str | None:
        """A prompt may have worked examples before its question, so the one that ends last is taken."""
        if not prompt or prompt in self._by_question:
            return self._by_question.get(prompt)
        likely = (self._by_rarest_word.get(word, []) for word in {"", *_WORDS.findall(prompt)})
        quoted = [question for own in likely for question in own if question in prompt]
        last = max(
            quoted, key=lambda question: (prompt.rfind(question) + len(question), len(question)), default=None
        )
        return None if last is None else self._by_question[last]

    def _check_fit(self) -> None:
        matched = set(self._found.values()) - {None}
        if not matched or 2 * len(self._other_golds) > max(len(matched), 2):
            fault = "disagrees with most of the chains' golds" if matched else "has none of the problems"
            raise UserError(
                f"{self._path} {fault}. Give the problems that were asked, with the ids that the chains have."
            )
        for place in self._other_golds.values():
            self._notes.count(f"Gold answers that {self._path.name} replaced", place, serious=True)
        if unused := len(self._problems) - len(matched):
            self._notes.remark(f"Problems of {self._path.name} that have no chains, left out: {unused:,}.")


def _names_in(chain: ImportedChain) -> list[str]:
    """What a problem's id may be, in `gsm8k/7`, `7-sample-2` or `request-7`, likeliest first."""
    names = [chain.problem_id, chain.problem_id.partition("/")[2]]
    if chain.problem.gold is None:
        names.append(_SAMPLE_SUFFIX.sub("", chain.problem_id))
        names += [_WORD_PREFIX.sub("", name) for name in names]
    return names


def _squeezed(text: str | None) -> str:
    return " ".join((text or "").split())
