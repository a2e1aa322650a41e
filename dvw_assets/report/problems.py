"""What the page loads on demand: the problems, their scores, and every chain.

A page opened from a folder may not fetch files but may run scripts, so each file is one call with its JSON.
"""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from dvw_assets.report.section import Tables
from dvw_assets.study import Arm, Study

_ARM = ["model", "mode"]
_GRADED = ["sample", "told_cap", "cap", "cluster", "correct", "finished", "forced", "in_thinking", "tokens"]
_CHAIN = ["sample", "told_cap", "length_tokens", "prompt", "text"]
_CUT = ["cap", "characters", "forced_text"]
_LONGEST_ANSWER = 300
_CUTS_IN_A_FILE = 10_000
# Chains are read this many tokens at a time at most, which bounds the memory.
_TOKENS_AT_ONCE = 2_000_000
_UNKNOWN_LENGTH = 8000


class StoredChains(NamedTuple):
    """One partition's whole chains."""

    arm: Arm
    stamps: Mapping[str, str]  # for each problem, text that changes when its chains do
    read: Callable[[Sequence[str]], pl.DataFrame]  # problem ids to one row per chain, with `problem_id`


def script(json: bytes) -> bytes:
    return b"dvwLoaded(" + json + b")"


def write_chains(study: Study, folder: Path, partitions: Iterable[StoredChains]) -> pl.DataFrame:
    """One file per arm and problem, named after its stamp, so that only new chains are ever written.

    Returns each file's model, mode, problem_id and name.
    """
    folder.mkdir(parents=True, exist_ok=True)
    stale, listed = {path.name for path in folder.iterdir()}, []
    step = max(_TOKENS_AT_ONCE // (study.samples * (study.caps[-1] or _UNKNOWN_LENGTH)), 1)
    for arm, stamps, read in partitions:
        names = {
            problem: f"{short_hash(repr((*arm, stamp, _CHAIN, _CUT)).encode())}.js"
            for problem, stamp in stamps.items()
        }
        listed += [(*arm, problem, name) for problem, name in names.items()]
        missing = iter([problem for problem, name in names.items() if name not in stale])
        while batch := list(islice(missing, step)):
            for problem, chains in _chains_by_problem(read(batch)):
                # Renamed into place, so that a name never stands for half a file.
                (folder / "partial").write_bytes(script(chains))
                (folder / "partial").replace(folder / names[problem])
        stale -= set(names.values())
    for name in stale:
        (folder / name).unlink(missing_ok=True)
    return pl.DataFrame(listed, schema=dict.fromkeys([*_ARM, "problem_id", "file"], pl.String), orient="row")


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def problem_data(
    study: Study,
    tables: Tables,
    problems: pl.DataFrame,
    graded: pl.DataFrame,
    scores: pl.DataFrame,
    chain_files: pl.DataFrame,
) -> Iterator[tuple[str, bytes]]:
    """Names and JSON. Rows know their arm and problem by number."""
    arms = pl.DataFrame(study.arms, schema=_ARM, orient="row").with_row_index("arm")
    cuts = graded.group_by("problem_id").len()
    listed = problems.join(cuts, on="problem_id", maintain_order="left").with_row_index("problem")
    listed = listed.with_columns(part=pl.col("len").cum_sum() // _CUTS_IN_A_FILE)

    def numbered(rows: pl.DataFrame) -> pl.DataFrame:
        numbers = listed.select("problem_id", "problem", "part")
        return rows.join(arms, on=_ARM, maintain_order="left").join(
            numbers, on="problem_id", maintain_order="left"
        )

    corrected = dict(
        tables.get("overrides", problems.clear()).select("problem_id", "gold").drop_nulls().rows()
    )
    compared = tables["compared"]["problem_id"]
    files = numbered(chain_files).group_by("problem").agg(files=pl.struct("arm", "file"))
    index = listed.join(files, on="problem", how="left", maintain_order="left").select(
        pl.col("^(level|subject|question|aliases|part|files)$"),
        id="problem_id",
        gold=pl.col("problem_id").replace_strict(corrected, default=pl.col("gold"), return_dtype=pl.String),
        corrected=pl.col("problem_id").is_in(list(corrected)),
        compared=pl.col("problem_id").is_in(compared.implode()),
    )
    yield "problems", _json(index)
    votes = numbered(scores.select(*_ARM, "problem_id", "cap", "n", pl.col("maj", "cut_share").round(4)))
    for (cap,), rows in votes.partition_by("cap", as_dict=True).items():
        yield f"scores-{cap}", _json(rows.select("arm", "problem", "n", "maj", "cut_share"))
    answers = numbered(
        graded.select(*_ARM, "problem_id", *_GRADED, pl.col("answer").str.head(_LONGEST_ANSWER))
    )
    for (part,), rows in answers.drop(*_ARM, "problem_id").partition_by("part", as_dict=True).items():
        yield f"answers-{part}", _json(rows.drop("part"))


def _json(rows: pl.DataFrame) -> bytes:
    """An object of columns."""
    buffer = io.BytesIO()
    rows.select(pl.all().implode()).write_ndjson(buffer)
    return buffer.getvalue()


def _chains_by_problem(chains: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
    field = pl.element().struct.field
    # Format 1 does not say where a cut fell, so the page looks for the words before it.
    excerpt = pl.when(field("characters").is_null() & ~field("finished")).then(field("excerpt").str.tail(60))
    cuts = pl.col("cuts").list.eval(pl.struct(*map(field, _CUT), excerpt=excerpt))
    rows = chains.select("problem_id", json=pl.struct(*_CHAIN, cuts).struct.json_encode().cast(pl.Binary))
    for problem, encoded in rows.group_by("problem_id").agg("json").iter_rows():
        yield problem, b"[" + b",".join(encoded) + b"]"
