"""`dvw ui`"""

import os
import sys
import tempfile
from typing import Annotated

import typer

from dvw_assets.cli.options import DEFAULT_DATA, DataOption, console


def ui(
    port: Annotated[int, typer.Option(help="The port to serve on, on this machine alone.")] = 3000,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Rebuild every stored study's report, then show the lineage in Dagster. Needs no model."""
    from dvw_assets.assets.instance import instance_home
    from dvw_assets.cli.refresh import refresh_all

    for page in refresh_all(data, console.print):
        console.print(f"Report: {os.path.relpath(page)}")
    home = instance_home(data)
    console.print(f"Lineage: http://127.0.0.1:{port}/asset-groups")
    os.environ.update(DVW_DATA=str(data.absolute()), DAGSTER_HOME=str(home))
    if paths := os.environ.get("PYTHONPATH"):  # where a user's own engine or grader is found
        os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    # An empty folder: Dagster imports from where it starts, and prefers a .env there to these variables.
    os.chdir(tempfile.mkdtemp(prefix="dvw-ui-"))
    options = ["-m", "dvw_assets.definitions", "-h", "127.0.0.1", "-p", str(port), "--log-level", "warning"]
    os.execv(sys.executable, [sys.executable, "-m", "dagster", "dev", *options])
