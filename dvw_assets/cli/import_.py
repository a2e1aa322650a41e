"""`dvw import`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from dvw_assets.cli.options import DEFAULT_DATA, DataOption, console


def import_(
    path: Annotated[Path, typer.Argument(help="A file of chains, or a folder that holds some.")],
    name: Annotated[str, typer.Option(help="The new study's name.")],
    model: Annotated[str | None, typer.Option(help="The model's name, if the source gives none.")] = None,
    mode: Annotated[str | None, typer.Option(help="The mode's name, if the source gives none.")] = None,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Make a study from chains generated elsewhere.

    Reads the original study's records, a table with one row per chain, and the sample files of
    lm-evaluation-harness, lighteval and NeMo-Skills.
    """
    from dvw_assets.pipeline.importing import import_study

    study, folder, problems, chains = import_study(path, name, data, model, mode)
    assert study.imported
    lines = [
        f"Imported {chains:,} chains of {problems:,} problems into {folder.root}",
        f"  format: {study.imported.format}",
        f"  arms:   {', '.join(' '.join(arm) for arm in study.arms)}",
        *(f"- {note}" for note in study.imported.notes),
        f"Next: dvw run {name}" + ("" if data == DEFAULT_DATA else f" --data {shlex.quote(str(data))}"),
    ]
    console.print("\n".join(lines))
