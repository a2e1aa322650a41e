"""Telling a source's format from its files."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dvw_assets.errors import UserError
from dvw_assets.sources.columns import cells_of, keys_of
from dvw_assets.sources.imports import (
    inspect_logs,
    lighteval,
    lm_eval,
    nemo_skills,
    openai_batch,
    original,
    table,
)
from dvw_assets.sources.imports.chain_names import CHAIN_GOLD_NAMES, PER_CHAIN_NAMES
from dvw_assets.sources.imports.source import ImportedChain, ImportOptions, Source
from dvw_assets.sources.records import TABLE_SUFFIXES, table_suffix
from dvw_assets.sources.tables import require_intact

PLAIN_TABLE, OPENAI_BATCH = "table", "openai-batch"
_READERS: dict[str, Callable[[Path, Source], Iterator[ImportedChain]]] = {
    "original": original.read_chains,
    "lm-evaluation-harness": lm_eval.read_chains,
    "lighteval": lighteval.read_chains,
    "nemo-skills": nemo_skills.read_chains,
    "inspect": inspect_logs.read_chains,
    PLAIN_TABLE: table.read_chains,
}
_TELLING_FIELDS = [
    ("original", {"by_L"}),
    ("lm-evaluation-harness", {"resps", "doc_id"}),
    ("lighteval", {"doc", "model_response"}),
    ("lighteval", {"example", "predictions"}),
    (OPENAI_BATCH, {"custom_id", "response", "error"}),
    (OPENAI_BATCH, {"custom_id", "body"}),
]
# What lies beside chains as summaries and settings.
_SIDE_SUFFIXES = (".json", ".csv", ".tsv", ".xlsx", ".xlsm")


def open_source(paths: Sequence[Path], options: ImportOptions) -> tuple[str, Source]:
    """The format of these files and folders, and their files of chains."""
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist. Give a file of chains, or a folder that holds some.")
    if options.problems and not options.problems.is_file():
        raise UserError(f"--problems: there is no file {options.problems}. Give a table of the problems.")
    paths = paths if len(paths) == 1 else [path.absolute() for path in paths]
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    files = list(
        dict.fromkeys(file for path in paths for file in (_tables_under(path) if path.is_dir() else [path]))
    )
    if options.problems:
        files = [file for file in files if file in paths or not file.samefile(options.problems)]
    require_intact(files)
    main = [file for file in files if table_suffix(file) not in _SIDE_SUFFIXES or file in paths]
    found = _by_format(main, paths, source := Source(root, options))
    if main != files and found.keys() <= {PLAIN_TABLE, "inspect"}:
        found = _by_format(files, paths, source := Source(root, options))
    formats = sorted(found.keys() - {PLAIN_TABLE}) or list(found)
    if not formats:
        raise UserError(
            f"{paths[0]} holds no file of chains. dvw reads tables of chains, its own studies, the "
            "original's records, OpenAI batches, and the logs of Inspect, lm-evaluation-harness, lighteval "
            "and NeMo-Skills."
        )
    if len(formats) > 1:
        raise UserError(f"{root} mixes the formats {' and '.join(formats)}. Import one folder at a time.")
    source.files = found.pop(formats[0])
    for file in found.get(PLAIN_TABLE, []):
        source.notes.count("Files of another format, skipped", str(file))
    return formats[0], source


def read_source(format_: str, source: Source) -> Iterator[ImportedChain]:
    if format_ == OPENAI_BATCH:
        yield from openai_batch.read_chains(source)
        return
    unnamed_tables = format_ == PLAIN_TABLE and len(source.files) > 1 and source.options.model is None
    for file in source.files:
        for chain in _READERS[format_](file, source):
            if unnamed_tables and chain.model is None:
                raise UserError(
                    f"{file} has no `model` column, and {source.root} holds several tables. Add the column, "
                    "or pass --model if all are of one model, sampled alike."
                )
            yield chain


def _tables_under(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if table_suffix(file) in (*TABLE_SUFFIXES, inspect_logs.ZIP_SUFFIX)
        and file.is_file()
        and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    )


def _by_format(files: list[Path], given: Sequence[Path], source: Source) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        if name := _format_of(file, source) or (PLAIN_TABLE if file in given else None):
            found[name].append(file)
        else:
            source.notes.count("Files with no chains, skipped", str(file))
    return found


def _format_of(path: Path, source: Source) -> str | None:
    if inspect_logs.is_log(source.file(path)):
        return "inspect"
    named = source.options.columns
    if (first := next(source.records(path, table.known_keys(named)), None)) is None:
        return None
    if "problem_id" in first.fields and first.fields.keys() & {"told_cap", "overridden"}:
        raise UserError(
            f"{path} is one of a dvw study's own tables. Import the folder that has its study.toml."
        )
    for name, fields in _TELLING_FIELDS:
        if fields <= first.fields.keys():
            return name
    if "custom_id" in first.fields and isinstance(first.fields.get("response"), dict):
        return OPENAI_BATCH
    if nemo_skills.FILE_NAME.fullmatch(path.name) and first.fields.keys() & nemo_skills.TELLING_FIELDS:
        return "nemo-skills"
    outputs = keys_of(
        PER_CHAIN_NAMES["text"], PER_CHAIN_NAMES["answer"], [named.get("text", ""), named.get("answer", "")]
    )
    keys = cells_of(table.gathered(first.fields)).keys()
    # `answer` alone beside a question is a problem set.
    beside_gold = "answer" in keys and (
        source.options.problems or keys & keys_of(CHAIN_GOLD_NAMES, PER_CHAIN_NAMES["correct"])
    )
    return PLAIN_TABLE if keys & outputs or beside_gold else None
