"""`dvw init`"""

from typing import Annotated

import typer

from dvw_assets.cli.options import DEFAULT_DATA, DataOption, console
from dvw_assets.errors import UserError


def init(
    name: Annotated[str, typer.Argument(help="The new study's name.")],
    start: Annotated[
        str | None, typer.Option("--from", metavar="STUDY", help="Start from a copy of this study.")
    ] = None,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Write a commented study file to edit."""
    from dvw_assets.pipeline.catalog import TEMPLATE, find_study_file, rebased, require_new_name
    from dvw_assets.store.atomic import write_atomically
    from dvw_assets.store.layout import StudyFolder
    from dvw_assets.study_file import parse_study, read_study_text

    require_new_name(name, data)
    source = find_study_file(start, data)[1] if start else TEMPLATE
    text, folder = read_study_text(source), StudyFolder(data / name)
    if parse_study(text, name, source).imported:
        raise UserError(f"{start} was imported, so it has no settings to copy. Leave out --from.")
    write_atomically(folder.study_file, rebased(text, source.parent, folder.root).encode())
    console.print(f"Wrote {folder.study_file}. Edit it, then run `dvw run {name}`.")
