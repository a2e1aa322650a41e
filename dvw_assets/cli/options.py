"""What the commands share."""

import math
import re
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from dvw_assets.errors import UserError

DEFAULT_STUDY = "quickstart"
DEFAULT_PATIENCE = "5m"
_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1}
DEFAULT_DATA = Path("data")

StudyArgument = Annotated[
    str, typer.Argument(help="A built-in study, one in the data folder, or the path of a TOML file.")
]
DataOption = Annotated[Path, typer.Option("--data", envvar="DVW_DATA", help="The data folder.")]
EngineOption = Annotated[str, typer.Option("--engine", help="auto, vllm, transformers or server.")]
UntilDecidedOption = Annotated[
    bool | None,
    typer.Option(
        help="Stop each arm once one chain against the best vote is decided.", show_default="the study's"
    ),
]
PatienceOption = Annotated[
    str, typer.Option(metavar="TIME", help="An engine has hung after this long with no token, or 3x to load.")
]
ServerOption = Annotated[
    str | None, typer.Option("--server", metavar="URL", help="An OpenAI-compatible completions server.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Names and answers are printed as they are, and long paths stay on one line.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
error_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def seconds_of(option: str, limit: str | None) -> float:
    if limit is None:
        return math.inf
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) *([hms])", limit.strip().lower())):
        raise UserError(f"{option} {limit}: give a number and its unit, such as 11.5h, 90m or 30s.")
    return float(match[1]) * _UNIT_SECONDS[match[2]]
