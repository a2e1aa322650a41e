"""The one door to a study's traces: a file is checked once, when it is written or first seen.

The ledger lists the digests that have passed, under their identity, so that a later run knows every
file's identity without opening any. It is rebuilt if it is lost.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.identity import Identity
from dvw_assets.schemas.parquet import unreadable_parquet
from dvw_assets.schemas.stored import FORMAT_VERSION
from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.trace_files import TraceFile, write_trace_file
from dvw_assets.store.traces import complete_rows, encode_traces, scan_traces
from dvw_assets.study import Partition
from dvw_assets.study.arms import FORMAT_1_FORCING

_BATCH_BYTES = 8_000_000
_WRITERS = 4
# By a file's digest, so it holds for any study: its identity as JSON.
_passed: dict[str, str] = {}
# The digests that each study's ledger is known to list, so that a run does not read it for every problem.
_listed: dict[StudyFolder, set[str]] = defaultdict(set)


class NewTraces(NamedTuple):
    partition: Partition
    key: str
    parent: str | None
    rows: pl.DataFrame


class Examined(NamedTuple):
    identities: dict[TraceFile, Identity]
    faults: dict[TraceFile, str]


def store_traces(folder: StudyFolder, batch: Sequence[NewTraces], *, bulk: bool = False) -> list[TraceFile]:
    """`bulk` is for chains that exist elsewhere too: quick to write, and not safe from a power cut."""
    from dvw_assets.schemas.trace_rows import faults_by_file

    def write(new: NewTraces) -> TraceFile:
        content = encode_traces(new.rows, compression_level=1 if bulk else 12)
        return write_trace_file(
            folder.traces_of(new.partition), new.key, new.parent, content, durable=not bulk
        )

    numbers = pl.Series([n for n, new in enumerate(batch) for _ in range(new.rows.height)], dtype=pl.UInt32)
    rows = complete_rows(pl.concat([new.rows for new in batch], rechunk=True)).with_columns(file=numbers)
    for number, fault in faults_by_file(rows).items():
        new = batch[number]
        raise UserError(f"The chains of {new.rows['problem_id'][0]} ({new.partition}) break a rule: {fault}.")
    with ThreadPoolExecutor(_WRITERS) as writers:
        files = list(writers.map(write, batch))
    _record(folder, {file.digest: new.rows["settings"][0] for file, new in zip(files, batch, strict=True)})
    return files


def examine(folder: StudyFolder, files: Iterable[TraceFile]) -> Examined:
    """A file that has passed before is known by its name, and may have been damaged since."""
    files = list(files)
    listed = _listed[folder]
    if any(file.digest not in listed for file in files):
        _read_ledger(folder)
    faults = _check([file for file in files if file.digest not in _passed])
    passed = {file: _passed[file.digest] for file in files if file.digest in _passed and file not in faults}
    if folder.derived.exists():  # else only looking at a study would write to it
        _record(folder, {file.digest: each for file, each in passed.items() if file.digest not in listed})
    return Examined({file: _identity(each) for file, each in passed.items()}, faults)


def _read_ledger(folder: StudyFolder) -> None:
    with suppress(OSError):
        for line in (folder.derived / "ledger.jsonl").read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # torn by a kill
                identity, digests = json.loads(line)
                _identity(identity)
                _passed.update(dict.fromkeys(digests, identity))
                _listed[folder].update(digests)


def _record(folder: StudyFolder, identities: Mapping[str, str]) -> None:
    _passed.update(identities)
    _listed[folder].update(identities)
    digests = defaultdict(list)
    for digest, identity in identities.items():
        digests[identity].append(digest)
    if digests:
        with suppress(OSError):
            folder.derived.mkdir(exist_ok=True)
            with (folder.derived / "ledger.jsonl").open("ab", buffering=0) as ledger:
                ledger.write("".join(f"\n{json.dumps(entry)}" for entry in digests.items()).encode())


@cache
def _identity(text: str) -> Identity:
    return Identity.model_validate_json(text)


def _check(files: list[TraceFile]) -> dict[TraceFile, str]:
    faults = {}
    for file in files:
        with suppress(FileNotFoundError):  # another process has just set it aside
            faults[file] = "" if file.is_intact() else "its bytes do not match its name"
    intact = {file.path: file for file, fault in faults.items() if not fault}
    for path in unreadable_parquet(list(intact)):
        faults[intact.pop(path)] = "it cannot be read as Parquet"
    for batch in _batches(intact.values()):
        faults |= _check_rows(batch)
    return {file: fault for file, fault in faults.items() if fault}


def _batches(files: Iterable[TraceFile]) -> Iterator[list[TraceFile]]:
    batch, size = [], 0
    for file in files:
        batch.append(file)
        if (size := size + file.path.stat().st_size) > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _check_rows(files: list[TraceFile]) -> dict[TraceFile, str]:
    from dvw_assets.schemas.trace_rows import faults_by_file

    try:
        rows = scan_traces(files, "file").collect()
    except pl.exceptions.PolarsError:
        if len(files) > 1:
            return _check_rows(files[: len(files) // 2]) | _check_rows(files[len(files) // 2 :])
        with suppress(pl.exceptions.PolarsError):
            stated = pl.read_parquet(files[0].path, columns=["format_version"], glob=False)
            _refuse_newer(files[0], stated.to_series().cast(pl.Int32).max())
        return {files[0]: "it does not have a trace file's columns"}
    numbers = {file.path.as_posix(): number for number, file in enumerate(files)}
    path = pl.col("file").str.replace_all("\\", "/", literal=True)
    rows = rows.with_columns(path.replace_strict(numbers, return_dtype=pl.UInt32))
    heads = rows.select("file", "format_version", "settings", "provenance").unique("file").rows()
    for number, version, *_ in heads:
        _refuse_newer(files[number], version)
    broken = faults_by_file(rows)
    faults = dict.fromkeys(files, "it does not hold chains with an identity")
    for number, version, settings, provenance in heads:
        if number in broken:
            faults[files[number]] = f"it breaks a rule: {broken[number]}"
            continue
        with suppress(ValueError, TypeError, AttributeError):
            identity = _of_format_1(settings, provenance) if version == 1 else settings
            _identity(identity)
            _passed[files[number].digest] = identity
            del faults[files[number]]
    return faults


def _refuse_newer(file: TraceFile, version: object) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UserError(
            f"{file.path.name} holds traces in format version {version}, and this dvw reads up to version "
            f"{FORMAT_VERSION}. Upgrade dvw; the files are untouched."
        )


@cache
def _of_format_1(settings: str, provenance: str) -> str:
    """Format 1 kept part of the identity with the provenance, and left out what had one value."""
    stated, engine = json.loads(settings), json.loads(provenance)
    if not stated:  # imported
        return settings
    facts = {"quantization": "", "kv_cache_dtype": "", "transport": "ids", "forcing": FORMAT_1_FORCING}
    facts |= {**stated, "system": stated.get("system") or ""}
    facts |= {fact: engine[fact] for fact in ("revision", "checksum", "dtype") if fact in engine}
    if "weights" in engine:
        facts["served"] = "" if engine["weights"] == stated.get("model") else engine["weights"]
    return json.dumps(facts)
