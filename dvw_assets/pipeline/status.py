"""How far a study has come. Looks, and changes nothing."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import problems_at_hand, read_project
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.project import Project
from dvw_assets.sources import local_source
from dvw_assets.store.layout import StudyFolder, digest


def study_status(project: Project) -> dict[str, Any]:
    study = project.study
    loaded = problems_at_hand(project)
    pipeline = Pipeline(project, read_only=True)
    partitions = []
    for partition in study.partitions:
        problems, expected, started = 0, study.problems.per_level, False
        if loaded:
            stored, receipt = pipeline.stored(partition), pipeline.receipt("raw_traces", partition)
            problems = receipt.metadata["problems"] if receipt else len(stored.complete_problems)
            expected, started = stored.expected_problems, bool(stored.files)
        state = "complete" if problems == expected else "incomplete" if started else "missing"
        partitions.append(
            {**partition._asdict(), "problems": problems, "expected_problems": expected, "state": state}
        )
    report = "missing"
    if (project.folder.report / "index.html").exists():
        report = "current" if loaded and pipeline.receipt("report") else "stale"
    damaged = [str(file.path) for file in pipeline.store.damaged] if loaded else []
    return {"study": study.name, "partitions": partitions, "damaged": damaged, "report": report}


def study_stamp(name: str, data: Path) -> str:
    """Changes with any file that a stage reads. Cheap: a folder's time changes when a file comes or goes."""
    folder = StudyFolder(data / name)
    paths = [*folder.root.glob("*.*"), *folder.traces.glob("*/*/*"), folder.report / "index.html"]
    with suppress(UserError):
        project = read_project(name, data)
        paths += filter(None, [local_source(project.selection, project.base)])
        paths += [file for model in project.study.models for file in (project.base / model.id).glob("*.*")]
    times = [(str(path), path.stat().st_mtime_ns) for path in sorted(paths) if path.exists()]
    return digest(times, [stage.code_version for stage in STAGES.values()])
