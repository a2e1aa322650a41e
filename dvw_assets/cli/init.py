"""`dvw init`"""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from dvw_assets.cli.options import DEFAULT_DATA, DataOption, console
from dvw_assets.errors import UserError


def init(
    name: Annotated[str, typer.Argument(help="The new study's name.")],
    start: Annotated[
        str | None, typer.Option("--from", metavar="STUDY", help="Start from a copy of this study.")
    ] = None,
    problems: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Ask all the problems of this file.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A hub id or a model's folder. Repeatable.")
    ] = None,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Write a commented study file to edit."""
    import tomlkit

    from dvw_assets.pipeline.catalog import TEMPLATE, find_study_file, rebased, require_new_name
    from dvw_assets.store.atomic import write_atomically
    from dvw_assets.store.layout import StudyFolder
    from dvw_assets.study_file import parse_study, read_study_text

    require_new_name(name, data)
    source = find_study_file(start, data)[1] if start else TEMPLATE
    text, folder = read_study_text(source), StudyFolder(data / name)
    if parse_study(text, name, source).imported:
        raise UserError(f"{start} was imported, so it has no settings to copy. Leave out --from.")
    # Paths on the command line start at the working folder, so all of them do for a moment.
    document: Any = tomlkit.parse(rebased(text, source.parent, Path.cwd()))
    if problems:
        document.pop("answers", None)  # it and these keys were about other problems
        for key in set(document["problems"]) - {"source"}:
            del document["problems"][key]
        document["problems"]["source"] = os.path.relpath(problems)
    if model:
        tables = document["models"]
        del tables[1:]
        tables[0].pop("name", None)
        tables[0]["id"] = model[0]
        tables.extend(tomlkit.table().add("id", each).add(tomlkit.nl()) for each in model[1:])
    text = rebased(tomlkit.dumps(document), Path.cwd(), folder.root)
    study = parse_study(text, name, folder.study_file)
    write_atomically(folder.study_file, text.encode())
    console.print(f"Wrote {folder.study_file}. Edit it, then run `dvw run {name}`.")
    if problems:
        from dvw_assets.sources import read_problem_set

        console.print(read_problem_set(study.problems, folder.study_file)[1])
