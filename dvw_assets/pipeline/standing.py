"""What has been built of a stage, and whether it may be shown as done."""

from typing import NamedTuple

from dvw_assets.errors import UserError
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline, Target
from dvw_assets.pipeline.stage import Stage
from dvw_assets.store.layout import digest
from dvw_assets.store.receipts import CheckResult, Receipt

WHOLE_STUDY_CHECK = "rests on every problem"
BUILDS_CHECK = "the study can be built"
UNBUILDABLE = b"unbuildable"


class Standing(NamedTuple):
    target: Target
    receipt: Receipt
    checks: dict[str, CheckResult]
    complete: bool  # a stage over all partitions is complete with what there is, and its check warns
    stage_rows: int  # of its main table, over the partitions that are shown

    @property
    def faults(self) -> str:
        return " ".join(check.detail for check in self.checks.values() if not check.passed)


def state_of(pipeline: Pipeline) -> bytes:
    """Changes with any standing, since the report depends on every other stage."""
    return digest(pipeline.version("report"), bool(pipeline.receipt("report"))).encode()


def _sums_up(stage: Stage) -> bool:
    return bool(stage.reads) and not stage.partitioned


def checks_of(stage: Stage) -> dict[str, str]:
    """Each check that a standing of the stage has, with its description."""
    from dvw_assets.pipeline.checks import SCHEMA_CHECK, schema_checks  # pandera is slow to import

    names = [*schema_checks(stage), *stage.warnings, *[WHOLE_STUDY_CHECK] * _sums_up(stage)]
    words = {SCHEMA_CHECK: "columns, types, ranges and keys fit the pandera schema"}
    return {name: f"{words.get(name, name).capitalize()}." for name in names}


def standings(pipeline: Pipeline, name: str) -> list[Standing]:
    """Leaves out what is stale or empty, and what was built on an incomplete partition."""
    stage, found = STAGES[name], []
    for partition in pipeline.partitions_of(name, None):
        try:
            receipt = pipeline.receipt(name, partition)
        except UserError:  # the study contradicts its files, so nothing of it stands
            return []
        if not receipt:
            continue
        traces = partition and pipeline.receipt("raw_traces", partition)
        complete = not receipt.refused and not (traces and traces.faults)
        if complete or receipt.refused or (name == "raw_traces" and receipt.metadata["chains"]):
            checks = receipt.checks | (
                {WHOLE_STUDY_CHECK: _whole_study(pipeline)} if _sums_up(stage) and complete else {}
            )
            found.append(Standing((name, partition), receipt, checks, complete, 0))
    rows = sum(each.receipt.rows.get(name, 0) for each in found)
    return [each._replace(stage_rows=rows) for each in found]


def _whole_study(pipeline: Pipeline) -> CheckResult:
    scope = pipeline.tables("bootstrap_intervals")["scope"].row(0, named=True)
    whole = f"It rests on all {scope['known_problems']:,} problems."
    return CheckResult(passed=not scope["partial"], detail=scope["sentence"] or whole)
