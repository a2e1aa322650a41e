"""How far a study has come. Looks, and changes nothing."""

from typing import Any

from dvw_assets.pipeline.catalog import problems_at_hand
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.project import Project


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
