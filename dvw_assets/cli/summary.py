"""What `dvw run` prints at its end."""

import shlex
from pathlib import Path

from rich.table import Column, Table
from rich.text import Text

from dvw_assets.cli.options import console
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.layout import usual_data_folder
from dvw_assets.wording import one_line

_WIDEST = 100


def print_summary(pipeline: Pipeline) -> None:
    brief, root = pipeline.ensure("report").metadata["brief"], pipeline.project.folder.root
    if pipeline.built:
        console.print()
    for alert in brief["alerts"]:
        _say(alert, "yellow")
        console.print()
    statement, *promise = brief["statement"]
    _say(statement, "bold")
    _say(" ".join(promise))
    if brief["command"]:
        usual = root.parent.resolve() == usual_data_folder().resolve()
        data = "" if usual else f" --data {shlex.quote(str(_near(root.parent)))}"
        console.print(f"Run it:  {brief['command']}{data}")
    _say(brief["limits"], "dim")
    if brief["depth_or_width"]:
        console.print()
        _say(brief["depth_or_width"])
    if brief["table"]:
        (name, *headings), *rows = brief["table"]
        columns = [Column(name, overflow="fold"), *(Column(each, justify="right") for each in headings)]
        table = Table(*columns, box=None, pad_edge=False, header_style="dim")
        for row in rows:
            table.add_row(*map(Text, row))
        console.print(table, soft_wrap=False)
        _say(brief["note"], "dim")
    console.print()
    for remark in brief["remarks"]:
        _say(remark)
    if not pipeline.built:
        console.print("Nothing to do: everything is up to date.")
    console.print(f"Report:  {_near(pipeline.project.folder.report) / 'index.html'}")


def _say(text: str, style: str = "") -> None:
    # It may quote a model, whose control characters must not reach the terminal.
    if line := one_line(text):
        console.print(Text(line, style), soft_wrap=False, width=min(console.width, _WIDEST))


def _near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
