"""From a source's files to a study, its problems and the rows of its trace files."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.grading import Question, answer_kind, infer_kind
from dvw_assets.schemas.stored import CUT, TRACE_FILE
from dvw_assets.sources.columns import require_roles
from dvw_assets.sources.imports import described
from dvw_assets.sources.imports.arms import describe_arms, name_arms
from dvw_assets.sources.imports.chain_names import CHAIN_ROLES
from dvw_assets.sources.imports.collection import Bundle, Collection
from dvw_assets.sources.imports.cuts import ImportedCut, stated_cuts, whole_chain_cut
from dvw_assets.sources.imports.formats import PLAIN_TABLE, open_source, read_source
from dvw_assets.sources.imports.harness import GROUPING_NAMES, NOT_GENERATED
from dvw_assets.sources.imports.joining import ROLE_PREFIX, ProblemJoin
from dvw_assets.sources.imports.source import ImportedChain, ImportOptions
from dvw_assets.sources.imports.token_counts import TokenCounter
from dvw_assets.sources.problem_roles import PROBLEM_ROLES
from dvw_assets.sources.problems import Problem
from dvw_assets.study import Partition

_BATCH_CUTS = 50_000
_BATCH_CHARACTERS = 16_000_000
_STATED = ("length_tokens", "stopped", "text", "score", "source_correct")
_CHAIN_SCHEMA = {name: TRACE_FILE[name] for name in ("problem_id", "sample", "told_cap", *_STATED)}
_CUT_SCHEMA = {name: CUT.to_schema()[name] for name in ImportedCut._fields}


class ProblemTraces(NamedTuple):
    partition: Partition
    problem: Problem
    rows: pl.DataFrame


class Conversion:
    """Reads the whole source on creation. `spool` is an empty scratch file that outlives it."""

    def __init__(self, paths: Sequence[Path], spool: IO[bytes], options: ImportOptions) -> None:
        joined = {role.removeprefix(ROLE_PREFIX) for role in options.columns if role.startswith(ROLE_PREFIX)}
        named = {role for role in options.columns if not role.startswith(ROLE_PREFIX)}
        require_roles(named, CHAIN_ROLES)
        require_roles(joined, PROBLEM_ROLES)
        self.format, self._source = open_source(paths, options)
        self.notes = self._source.notes
        if self.format != PLAIN_TABLE and named - GROUPING_NAMES.keys():
            raise UserError(
                f"{paths[0]} has the fixed columns of {self.format}. Name only its subject or level."
            )
        chains = read_source(self.format, self._source)
        if options.problems:
            chains = ProblemJoin(options.problems, self._source).joined(chains)
        if options.tokenizer:
            chains = TokenCounter(options.tokenizer, self.notes).counted(chains)
        self._found = found = Collection(self._source, spool)
        for chain in chains:
            found.add(chain)
        found.require_telling_samples()
        if not found.chains:
            scored = any(note.startswith(NOT_GENERATED) for note in self.notes.written(serious=False))
            cause = "scores choices and generates no text. Import a generative task" if scored else None
            raise UserError(
                " ".join([f"{paths[0]} {cause or 'holds no chains'}.", *self.notes.written(serious=True)])
            )
        self._arms = name_arms(found.bundles, self.notes)
        self._caps = described.describe_caps(found)
        self.problems = described.describe_problems(found)
        samples = described.describe_samples(found, self._arms)
        self.design = {
            "samples": samples,
            "caps": self._caps,
            "confidence": False,
            **describe_arms(self._arms.values()),
        }
        self.expected = Counter(
            Partition(*arm, self.problems[key.problem_id].level) for key, arm in self._arms.items()
        )

    def example(self) -> dict[str, str | None]:
        """The first chain, as it will be graded."""
        chain = self._found.first
        assert chain
        problem, problems = self.problems[chain.problem_id], self.problems.values()
        kind = infer_kind([own.gold or "" for own in problems], all(own.options for own in problems))
        question = Question(problem.question or "", tuple(problem.options or ()))
        stated = chain.cuts[max(chain.cuts)]["answer"] if chain.cuts else chain.answer
        read = chain.stopped is not False and answer_kind(kind).read_finished(chain.text or "", question)
        return {
            "from": self.notes.within(chain.place),
            "problem": problem.problem_id,
            "question": problem.question,
            "text": chain.text,
            "answer": read or stated or "(none)",
            "gold": " or ".join([problem.gold or "", *(problem.aliases or [])]),
            "tokens": None if chain.length_tokens is None else f"{chain.length_tokens:,}",
            "score": None if chain.score is None else f"{chain.score:g}",
        }

    def traces(self) -> Iterator[list[ProblemTraces]]:
        """The rows of each problem and arm, in batches of bounded size. Reading them completes the notes."""
        owners: list[tuple[Partition, Problem, int]] = []
        chains: list[tuple[Any, ...]] = []
        cuts: list[list[ImportedCut]] = []
        cut_count = characters = 0
        for number, (key, bundle) in enumerate(self._found.bundles.items(), 1):
            problem = self.problems[key.problem_id]
            owners.append((Partition(*self._arms[key], problem.level), problem, len(bundle.offsets)))
            for sample, chain in enumerate(self._chains_of(bundle)):
                chains.append((key.problem_id, sample, 0, *(getattr(chain, name) for name in _STATED)))
                cuts.append(self._cuts_of(chain))
                cut_count, characters = cut_count + len(cuts[-1]), characters + len(chain.text or "")
            is_last = number == len(self._found.bundles)
            if is_last or cut_count >= _BATCH_CUTS or characters >= _BATCH_CHARACTERS:
                yield list(self._split(owners, chains, cuts))
                owners, chains, cuts, cut_count, characters = [], [], [], 0, 0

    def _chains_of(self, bundle: Bundle) -> Iterator[ImportedChain]:
        texts: set[int] = set()
        for chain in self._found.chains_of(bundle):
            if chain.text and hash(chain.text) in texts:
                self.notes.count("Chains that repeat another word for word, kept as samples", chain.place)
            texts.add(hash(chain.text))
            yield chain

    def _cuts_of(self, chain: ImportedChain) -> list[ImportedCut]:
        if chain.cuts is None:
            return [whole_chain_cut(chain, self._caps[0], self._source)]
        if len(chain.cuts) < len(self._caps):
            self.notes.count(
                "Chains that lack some caps, and count only at those they have", chain.place, serious=True
            )
        return stated_cuts(chain, chain.cuts, self._source)

    def _split(
        self,
        owners: list[tuple[Partition, Problem, int]],
        chains: list[tuple[Any, ...]],
        cuts: list[list[ImportedCut]],
    ) -> Iterator[ProblemTraces]:
        flat = pl.DataFrame(
            list(zip(*(cut for own in cuts for cut in own), strict=True)), _CUT_SCHEMA, orient="col"
        )
        unmeasured = [pl.lit(None, f.dtype).alias(f.name) for f in CUT.fields if f.name not in _CUT_SCHEMA]
        flat = flat.with_columns(
            *unmeasured, chain=pl.Series([at for at, own in enumerate(cuts) for _ in own])
        )
        nested = flat.group_by("chain", maintain_order=True).agg(cuts=pl.struct(*CUT.to_schema()))
        provenance = json.dumps({"engine": "imported", "format": self.format})
        rows = pl.DataFrame(list(zip(*chains, strict=True)), _CHAIN_SCHEMA, orient="col")
        rows = rows.with_columns(nested["cuts"], settings=pl.lit("{}"), provenance=pl.lit(provenance))
        start = 0
        for partition, problem, count in owners:
            yield ProblemTraces(partition, problem, rows.slice(start, count))
            start += count
