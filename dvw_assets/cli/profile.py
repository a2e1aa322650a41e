"""`dvw profile`"""

from typing import TYPE_CHECKING, Annotated

import typer

from dvw_assets.cli.options import (
    DEFAULT_DATA,
    DEFAULT_STUDY,
    DataOption,
    EngineOption,
    ServerOption,
    StudyArgument,
    console,
)

if TYPE_CHECKING:
    import polars as pl


def profile(
    study: StudyArgument = DEFAULT_STUDY,
    model: Annotated[list[str] | None, typer.Option(help="Measure only this model. Repeatable.")] = None,
    engine: EngineOption = "auto",
    server: ServerOption = None,
    context: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="TOKENS", help="The longest context to open.", show_default="the largest cap"
        ),
    ] = None,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Measure how fast the engine decodes, by number and length of chains, for `dvw advise --seconds`."""
    from dvw_assets.cli.selection import select_partitions
    from dvw_assets.engines.choice import require_extra
    from dvw_assets.pipeline.catalog import open_project, register

    project = open_project(study, data)
    names = dict.fromkeys(each.model for each in select_partitions(project.study, model, None, None))
    require_extra("transformers", "transformers")
    from dvw_assets.pipeline.profiling import profile_model

    if not project.folder.study_file.exists():
        register(project)
    for name in names:
        with console.status("Loading the model") as status:
            console.print(f"Measuring {name}. Leave the machine otherwise idle.")
            rows = profile_model(
                project,
                project.study.model_named(name),
                engine,
                server,
                context,
                lambda done: status.update(f"Measured {done.width} x {done.context_tokens:,} tokens"),
            )
        _print_rows(rows)
    console.print(f"Stored. `dvw advise {study} --seconds S` now advises by time.")


def _print_rows(rows: "pl.DataFrame") -> None:
    from rich import box
    from rich.table import Table

    table = Table("context", box=box.SIMPLE_HEAD, title="Milliseconds a step, by chains at once")
    for heading in [*rows["width"].unique().sort(), "prompt tokens/s"]:
        table.add_column(str(heading), justify="right")
    for (context,), at_context in rows.group_by("context_tokens", maintain_order=True):
        steps = [f"{1000 * seconds:.1f}" for seconds in at_context["step_seconds"]]
        steps += ["no room"] * (rows["width"].n_unique() - len(steps))
        table.add_row(f"{context:,}", *steps, f"{at_context['prefill_tokens_per_second'][0]:,.0f}")
    console.print(f"Engine: {rows['engine'][0]}")
    console.print(table, soft_wrap=False)
