"""The `dvw` command. Each module imports its heavy libraries only when its command runs."""

import atexit
import gc
import signal
import sys
from importlib import import_module

import typer

from dvw_assets.cli.options import error_console
from dvw_assets.errors import UserError

_COMMANDS = [
    "run",
    "status",
    "ui",
    "init",
    "import_",
    "grades",
    "advise",
    "solve",
    "serve",
    "plan",
    "profile",
    "sync",
    "separate",
    "kaggle",
]

app = typer.Typer(
    help="Depth versus width: how a small model should spend a fixed token budget.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _name in _COMMANDS:
    app.command(_name.rstrip("_"))(getattr(import_module(f"{__name__}.{_name}"), _name))


def _skip_the_last_sweep() -> None:
    """It is a sixth of a quick command. Torch's extensions would report what it leaves as leaks."""
    if "torch" not in sys.modules:
        gc.freeze()


def main() -> None:
    # A scheduler's SIGTERM gets the same clean stop as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(50_000)  # with many objects and few cycles, sweeps took a twelfth of a run
    atexit.register(_skip_the_last_sweep)
    try:
        app()
    except UserError as error:
        error_console.print(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        error_console.print(f"Error: {error}. Nothing stored was lost; mend this and run the command again.")
        sys.exit(1)
