"""Importing dvw's own studies, to set their arms side by side. The studies are only read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.grading import same_answer
from dvw_assets.pipeline.catalog import open_project
from dvw_assets.pipeline.overrides import OVERRIDES_FILE, read_overrides
from dvw_assets.pipeline.stored_study import StoredStudy
from dvw_assets.schemas.problems import UNKNOWN_GOLD
from dvw_assets.sources.imports.arms import describe_arms
from dvw_assets.sources.imports.conversion import ProblemTraces
from dvw_assets.sources.imports.source import ImportOptions
from dvw_assets.sources.notes import Notes, quoted
from dvw_assets.sources.problems import Problem
from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.problems import read_problems_file
from dvw_assets.study import Arm, Partition, Study
from dvw_assets.study.problems import UNNAMED_MODE, UNNAMED_MODEL

_PROBLEMS_AT_ONCE = 32


class _Member(NamedTuple):
    study: Study
    folder: StudyFolder
    store: StoredStudy
    problems: list[Problem]
    ids: dict[str, str]  # of its problems, in the new study


def studies_among(paths: Sequence[Path], data: Path) -> list[StudyFolder]:
    """The studies that these folders, study files or names stand for. Empty if they are other sources."""
    found = [_studies_at(path if path.exists() else data / path) for path in paths]
    if any(found) and not all(found):
        raise UserError(
            f"{paths[found.index([])]} is no dvw study. Import it by itself, and then the studies together."
        )
    return list({folder.root.resolve(): folder for own in found for folder in own}.values())


def _studies_at(path: Path) -> list[StudyFolder]:
    path = (path.parent if path.name == "study.toml" else path).resolve()
    for above in path.parents:
        own = StudyFolder(above)
        if own.study_file.is_file() and any(map(path.is_relative_to, (own.traces, own.derived, own.report))):
            raise UserError(f"{path} is part of a dvw study. Import the whole study, from {above}.")
    folders = (
        [StudyFolder(path)]
        if (path / "study.toml").is_file()
        else [StudyFolder(file.parent) for file in sorted(path.glob("[!.]*/study.toml"))]
    )
    return [folder for folder in folders if folder.root == path or folder.traces.is_dir()]


class Combination:
    """Offers what a `Conversion` does."""

    format = "dvw"

    def __init__(self, folders: Sequence[StudyFolder], options: ImportOptions) -> None:
        if options != ImportOptions():
            raise UserError("A dvw study is imported as it is. Give only --name and --data.")
        self.notes = Notes(Path())
        self._members = [_open(folder) for folder in folders]
        self.notes.remark(
            f"Read: the chains and problems of {quoted(own.study.name for own in self._members)}."
        )
        self.notes.remark("Ignored: token ids, and all results, which are computed again.")
        self.problems: dict[str, Problem] = {}
        # Levels and questions come from the study that knows most.
        for member in sorted(self._members, key=lambda own: -len(own.study.levels)):
            self._match_problems(member)
        self._caps = sorted(set.intersection(*(set(own.study.caps) for own in self._members)))
        self._arms, modes = self._name_arms()
        self.design = self._design(modes)
        self.expected: Counter[Partition] = Counter()
        self._example: dict[str, str | None] = {}

    def example(self) -> dict[str, str | None]:
        return self._example

    def traces(self) -> Iterator[list[ProblemTraces]]:
        for member, arms in zip(self._members, self._arms, strict=True):
            for partition, stored in member.store.partitions.items():
                if partition.arm not in arms:
                    continue
                ids = sorted(stored.complete_problems)
                missing = sorted(set(stored.keys) - set(ids))[: stored.expected_problems - len(ids)]
                levels = (self.problems[member.ids[own]].level for own in (*ids, *missing))
                self.expected.update(Partition(*arms[partition.arm], level) for level in levels)
                if missing:
                    self.notes.warn(
                        f"{member.study.name} is unfinished, and what it lacks counts as missing here."
                    )
                identity = pl.lit(stored.identity.model_dump_json(exclude_none=True))
                for start in range(0, len(ids), _PROBLEMS_AT_ONCE):
                    rows = self._at_common_caps(
                        stored.whole_chains(ids[start : start + _PROBLEMS_AT_ONCE]), member.study
                    )
                    rows = rows.with_columns(
                        pl.col("problem_id").replace_strict(member.ids), settings=identity
                    )
                    if batch := [
                        self._own_traces(arms[partition.arm], own) for own in rows.partition_by("problem_id")
                    ]:
                        yield batch

    def write_overrides(self, folder: StudyFolder) -> None:
        overrides = pl.concat(
            read_overrides(own.folder.root / OVERRIDES_FILE).with_columns(
                pl.col("problem_id").replace(own.ids)
            )
            for own in self._members
        )
        if overrides.height:
            overrides.write_csv(folder.root / OVERRIDES_FILE)

    def _own_traces(self, arm: Arm, rows: pl.DataFrame) -> ProblemTraces:
        problem = self.problems[rows["problem_id"][0]]
        first = {
            "problem": problem.problem_id,
            "question": problem.question,
            "text": rows["text"][0],
            "gold": problem.gold,
        }
        self._example = self._example or first
        return ProblemTraces(Partition(*arm, problem.level), problem, rows)

    def _at_common_caps(self, chains: pl.DataFrame, study: Study) -> pl.DataFrame:
        kept = pl.col("cuts").list.filter(
            pl.element().struct.field("cap").is_in(self._caps or study.caps[-1:])
        )
        chains = chains.with_columns(kept).filter(pl.col("cuts").list.len() > 0)
        if self._caps:
            return chains
        whole = pl.element().struct.with_fields(cap=pl.lit(self.design["caps"][0], pl.Int32))
        return chains.with_columns(pl.col("cuts").list.eval(whole), told_cap=pl.lit(0, pl.Int32))

    def _match_problems(self, member: _Member) -> None:
        """By their questions, since ids may only number the rows; by id where a study has no questions."""
        by_question = {own.question: own.problem_id for own in self.problems.values() if own.question}
        taken: set[str] = set()
        for problem in member.problems:
            twin = self.problems.get(problem.problem_id)
            if not twin or (twin.question and problem.question and twin.question != problem.question):
                twin = self.problems.get(by_question.get(problem.question or "", ""))
            if twin and twin.problem_id not in taken:
                golds = {twin.gold, problem.gold} - {UNKNOWN_GOLD}
                if len(golds) > 1 and not same_answer(twin.gold or "", problem.gold or ""):
                    raise UserError(
                        f"Problem {problem.problem_id!r} of {member.study.name} has the gold answer "
                        f"{problem.gold!r:.60}, but {twin.gold!r:.60} in another study. Correct one, or "
                        "import studies of the same problems."
                    )
                merged: Any = (
                    new if old in (None, UNKNOWN_GOLD) else old
                    for old, new in zip(twin, problem, strict=True)
                )
                known = Problem(*merged)
            elif problem.problem_id in self.problems:
                known = problem._replace(problem_id=f"{member.study.name}/{problem.problem_id}")
            else:
                known = problem
            self.problems[known.problem_id], member.ids[problem.problem_id] = known, known.problem_id
            taken.add(known.problem_id)

    def _name_arms(self) -> tuple[list[dict[Arm, Arm]], dict[str, Any]]:
        """A mode takes its study's name where two studies have one arm, or mean two things by one mode."""
        stored = [
            (member, arm, Arm(member.study.name if arm.model == UNNAMED_MODEL else arm.model, arm.mode))
            for member in self._members
            for arm in member.study.arms
            if any(own.complete_problems for each, own in member.store.partitions.items() if each.arm == arm)
        ]
        counts = Counter(named for *_, named in stored)
        meanings = {(arm.mode, member.study.modes[arm.mode].model_dump_json()) for member, arm, _ in stored}
        unclear = {
            arm.mode for arm in counts if counts[arm] > 1 or sum(name == arm.mode for name, _ in meanings) > 1
        }

        def mode_name(mode: str, study: Study) -> str:
            if mode not in unclear:
                return mode
            return study.name if mode == UNNAMED_MODE else f"{mode}_{study.name}"

        modes = {}
        for member, arm, _ in stored:
            own = member.study.modes[arm.mode].model_dump(exclude_unset=True, exclude_none=True)
            twin = own.pop("compare_with", None)
            if any(other is member and each.mode == twin for other, each, _ in stored):
                own["compare_with"] = mode_name(twin, member.study)
            modes[mode_name(arm.mode, member.study)] = own
        arms = [
            {
                arm: Arm(named.model, mode_name(arm.mode, member.study))
                for own, arm, named in stored
                if own is member
            }
            for member in self._members
        ]
        return arms, modes

    def _design(self, modes: dict[str, Any]) -> dict[str, Any]:
        studies = [member.study for member in self._members]
        if len(kinds := {study.answers.kind for study in studies}) > 1:
            raise UserError(
                f"The studies have different kinds of answer: {quoted(map(str, kinds))}. Import them apart."
            )
        if not self._caps and any(len(study.caps) > 1 or not study.imported for study in studies):
            limits = ", ".join(f"{study.name} {study.caps[-1] or 'unknown'}" for study in studies)
            self.notes.warn(
                f"The studies share no cap, so whole chains are compared, under different limits: {limits}."
            )
        elif self._caps and any(study.caps != self._caps for study in studies):
            self.notes.remark(f"Only the caps that all the studies have were kept: {self._caps}.")
        for study in studies:
            for warning in study.imported.warnings if study.imported else []:
                self.notes.warn(f"{study.name}: {warning}")
        return {
            "samples": max(study.samples for study in studies),
            "caps": self._caps or [max(study.caps[-1] for study in studies)],
            "confidence": all(study.confidence for study in studies),
            "answers": {"kind": kinds.pop()},
            **describe_arms(arm for arms in self._arms for arm in arms.values()),
            "modes": modes,
        }


def _open(folder: StudyFolder) -> _Member:
    if (stored := read_problems_file(folder)) and folder.traces.is_dir():
        project = open_project(str(folder.root), folder.root.parent, download=False)
        store = StoredStudy(project, stored.table, lambda _: None, read_only=True)
        if any(own.complete_problems for own in store.partitions.values()):
            problems = stored.table.filter(pl.col("level").is_in(project.study.levels)).select(
                Problem._fields
            )
            return _Member(project.study, folder, store, [Problem(*row) for row in problems.rows()], {})
    raise UserError(f"The study in {folder.root} has no finished problems. Run it first.")
