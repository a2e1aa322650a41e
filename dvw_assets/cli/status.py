"""`dvw status`"""

import json

from dvw_assets.cli.options import DEFAULT_DATA, DEFAULT_STUDY, DataOption, JsonOption, StudyArgument, console


def status(
    study: StudyArgument = DEFAULT_STUDY, as_json: JsonOption = False, data: DataOption = DEFAULT_DATA
) -> None:
    """Show how much of each partition is stored, and whether the report is current."""
    from rich import box
    from rich.table import Table

    from dvw_assets.pipeline.catalog import open_project
    from dvw_assets.pipeline.status import study_status

    found = study_status(open_project(study, data, download=False))
    if as_json:
        print(json.dumps(found, indent=2))
        return
    table = Table("model", "mode", "level", "problems", "state", box=box.SIMPLE_HEAD, title=found["study"])
    for each in found["partitions"]:
        count = (
            f"{each['problems']}/{'?' if each['expected_problems'] is None else each['expected_problems']}"
        )
        table.add_row(each["model"], each["mode"], str(each["level"]), count, each["state"])
    console.print(table, soft_wrap=False)
    for file in found["damaged"]:
        console.print(f"Damaged: {file}")
    console.print(f"The report is {found['report']}.")
    if found["report"] != "current" or any(each["state"] != "complete" for each in found["partitions"]):
        console.print(f"`dvw run {study}` does what is left.")
