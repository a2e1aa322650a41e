"""From a source's files to a study, its problems and the rows of its trace files."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.schemas.answers import FORCED_ANSWERS, RAW_TRACES
from dvw_assets.schemas.columns import conform, dtypes
from dvw_assets.schemas.stored import CUT
from dvw_assets.sources.imports import described
from dvw_assets.sources.imports.collection import Collection, Pool
from dvw_assets.sources.imports.cuts import Cut, stated_cuts, whole_chain_cut
from dvw_assets.sources.imports.formats import PLAIN_TABLE, READERS, open_source
from dvw_assets.sources.imports.harness import NOT_GENERATED
from dvw_assets.sources.imports.source import Chain
from dvw_assets.sources.problems import Problem, problem_table
from dvw_assets.study import Arm, Partition

DEFAULT_ARM = Arm("model", "default")
_BATCH_CUTS = 50_000
_BATCH_CHARACTERS = 16_000_000
_POOL = ["model", "mode", "level", "problem_id"]
_CHAIN_SCHEMA = pl.Schema({**dtypes(RAW_TRACES), "text": pl.String()})
_CUT_SCHEMA = {name: CUT.to_schema()[name] for name in Cut._fields}


class ProblemTraces(NamedTuple):
    partition: Partition
    problem: Problem
    rows: pl.DataFrame


class Conversion:
    """Reads the whole source on creation. `spool` is an empty scratch file that outlives it."""

    def __init__(self, path: Path, spool: IO[bytes], model: str | None, mode: str | None) -> None:
        self.format, self._source = open_source(path)
        found = Collection(self._source, spool, Arm(model or DEFAULT_ARM.model, mode or DEFAULT_ARM.mode))
        pooled_tables = self.format == PLAIN_TABLE and len(self._source.files) > 1 and model is None
        for file in self._source.files:
            for chain in READERS[self.format](file, self._source):
                if pooled_tables and chain.model is None:
                    raise UserError(
                        f"{file} has no `model` column, and {path} holds several tables. Add the column, "
                        "or pass --model if all are of one model."
                    )
                found.add(chain)
        found.require_telling_samples()
        if not found.chains:
            scored = any(note.startswith(NOT_GENERATED) for note in self._source.notes)
            cause = "scores choices and generates no text. Import a generative task" if scored else None
            raise UserError(f"{path} {cause or 'holds no chains. Give it one row per chain'}.")
        self._found = found
        self._arms = described.name_arms(found)
        self._caps = described.describe_caps(found)
        self._problems = described.describe_problems(found)
        self._samples = described.describe_samples(found)
        self.chains = found.chains

    def problems(self) -> pl.DataFrame:
        return problem_table(sorted(self._problems.values(), key=lambda problem: problem.level))

    def study_fields(self) -> dict[str, Any]:
        """The study file's content. Its notes are complete once `traces` has been read to its end."""
        levels = sorted({problem.level for problem in self._problems.values()})
        return {
            "samples": self._samples,
            "caps": self._caps,
            "confidence": False,
            "imported": {"format": self.format, "notes": self._source.notes},
            "problems": {"source": "problems.parquet", "levels": levels},
            **described.describe_arms(self._arms.values()),
        }

    def traces(self) -> Iterator[list[ProblemTraces]]:
        """Validated rows for each problem and arm, in batches of bounded size."""
        chains: list[tuple[Any, ...]] = []
        cuts: list[Cut] = []
        owners: list[int] = []
        characters = 0
        for (arm, problem_id), pool in self._found.pools.items():
            key = (*self._arms[arm], self._problems[problem_id].level, problem_id)
            for sample, chain in enumerate(self._chains_of(pool)):
                own = self._cuts_of(chain)
                cuts += own
                owners += [len(chains)] * len(own)
                chains.append((*key, sample, 0, chain.length_tokens, chain.stopped, chain.text))
                characters += len(chain.text or "")
            if len(cuts) >= _BATCH_CUTS or characters >= _BATCH_CHARACTERS:
                yield self._split(chains, cuts, owners)
                chains, cuts, owners, characters = [], [], [], 0
        if chains:
            yield self._split(chains, cuts, owners)

    def _chains_of(self, pool: Pool) -> Iterator[Chain]:
        texts: set[int] = set()
        for chain in self._found.chains_of(pool):
            if chain.text and hash(chain.text) in texts:
                self._source.count("Chains that repeat another word for word, kept as samples", chain.place)
            texts.add(hash(chain.text))
            yield chain

    def _cuts_of(self, chain: Chain) -> list[Cut]:
        if chain.cuts is None:
            return [whole_chain_cut(chain, self._caps[0], self._source)]
        if len(chain.cuts) < len(self._caps):
            self._source.count("Chains that lack some caps, and count only at those they have", chain.place)
        return stated_cuts(chain, chain.cuts, self._source)

    def _split(
        self, chains: list[tuple[Any, ...]], cuts: list[Cut], owners: list[int]
    ) -> list[ProblemTraces]:
        chain_rows = pl.DataFrame(list(zip(*chains, strict=True)), _CHAIN_SCHEMA, orient="col")
        identities = conform(chain_rows, RAW_TRACES)
        unmeasured = [pl.lit(None, f.dtype).alias(f.name) for f in CUT.fields if f.name not in Cut._fields]
        cut_rows = pl.DataFrame(list(zip(*cuts, strict=True)), _CUT_SCHEMA, orient="col")
        cut_rows = cut_rows.with_columns(*unmeasured, owner=pl.Series(owners, dtype=pl.UInt32))
        conform(identities[cut_rows["owner"]].hstack(cut_rows), FORCED_ANSWERS)
        nested = cut_rows.group_by("owner", maintain_order=True).agg(cuts=pl.struct(*CUT.to_schema()))
        provenance = json.dumps({"engine": "imported", "format": self.format})
        rows = chain_rows.with_columns(nested["cuts"], settings=pl.lit("{}"), provenance=pl.lit(provenance))
        return [
            ProblemTraces(Partition(model, mode, level), self._problems[problem_id], own)
            for (model, mode, level, problem_id), own in rows.partition_by(_POOL, as_dict=True).items()
        ]
