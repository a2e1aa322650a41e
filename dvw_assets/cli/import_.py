"""`dvw import`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from dvw_assets.cli.options import DEFAULT_DATA, DataOption, console
from dvw_assets.errors import UserError
from dvw_assets.wording import counted

ColumnOption = Annotated[
    list[str] | None,
    typer.Option(metavar="ROLE=NAME", help="The column that holds a role, as in gold=answer. Repeatable."),
]


def import_(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Files of chains, folders that hold some, or dvw studies."),
    ],
    name: Annotated[str, typer.Option(help="The new study's name.")],
    model: Annotated[str | None, typer.Option(help="The model's name, if the source gives none.")] = None,
    mode: Annotated[str | None, typer.Option(help="The mode's name, if the source gives none.")] = None,
    column: ColumnOption = None,
    problems: Annotated[
        Path | None, typer.Option(help="A table with the problems' questions, gold answers or subjects.")
    ] = None,
    tokenizer: Annotated[
        str | None, typer.Option(help="Count tokens with this hub model or tokenizer.json.")
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(help="The sheet to read, in a workbook with several tables.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The text's encoding, if it is guessed wrongly.")
    ] = None,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Make a study from chains generated elsewhere.

    Reads tables of chains, other dvw studies, the original study's records, OpenAI batches, and the
    logs of Inspect, lm-evaluation-harness, lighteval and NeMo-Skills.
    """
    from dvw_assets.pipeline.importing import import_study
    from dvw_assets.sources.imports.source import ImportOptions
    from dvw_assets.study.problems import arm_label

    options = ImportOptions(model, mode, named_columns(column), problems, tokenizer, encoding, sheet)
    done = import_study(paths, name, data, options)
    assert done.study.imported
    size = f"{counted(done.chains, 'chain')} of {counted(done.problems, 'problem')}"
    lines = [
        f"Imported {size} into {done.folder.root}",
        f"  format: {done.study.imported.format}",
        f"  arms:   {', '.join(arm_label(*arm) for arm in done.study.arms)}",
        done.account,
        "",
        f"Next: dvw run {name}" + ("" if data == DEFAULT_DATA else f" --data {shlex.quote(str(data))}"),
    ]
    console.print("\n".join(lines))


def named_columns(pairs: list[str] | None) -> dict[str, str]:
    """What `--column` says. Only `ignore` may be given several times."""
    named: dict[str, str] = {}
    for pair in pairs or []:
        role, equals, name = pair.partition("=")
        role = role.strip().lower()
        if not equals or (role in named and not role.endswith("ignore")):
            raise UserError(
                f"--column {pair}: give each role once, as ROLE=NAME. An empty NAME turns the role off."
            )
        named[role] = f"{named[role]},{name}" if role in named else name
    return named
