"""The stages in order. Light to import, since a run with nothing to do needs no more."""

from itertools import islice

from dvw_assets.pipeline.stage import Stage
from dvw_assets.pipeline.stages.answer_clusters import CLUSTERS_STAGE
from dvw_assets.pipeline.stages.bootstrap_intervals import RESULTS_STAGE
from dvw_assets.pipeline.stages.figures import FIGURES_STAGE
from dvw_assets.pipeline.stages.forced_answers import ANSWERS_STAGE
from dvw_assets.pipeline.stages.problem_subset import PROBLEMS_STAGE
from dvw_assets.pipeline.stages.raw_traces import TRACES_STAGE
from dvw_assets.pipeline.stages.report import REPORT_STAGE
from dvw_assets.pipeline.stages.vote_scores import VOTES_STAGE

STAGES = {
    stage.name: stage
    for stage in [
        PROBLEMS_STAGE,
        TRACES_STAGE,
        ANSWERS_STAGE,
        CLUSTERS_STAGE,
        VOTES_STAGE,
        RESULTS_STAGE,
        FIGURES_STAGE,
        REPORT_STAGE,
    ]
}


def column_origins(stage: Stage) -> dict[str, tuple[str, ...]]:
    """For each column of the stage's main table: those it is made from, or the latest one that it copies."""
    earlier = [
        each for each in reversed(STAGES.values()) if each.name in stage.reads and each.name in each.tables
    ]
    origins = {}
    for name in stage.tables[stage.name].columns:
        copied = (f"{each.name}.{name}" for each in earlier if name in each.tables[each.name].columns)
        origins[name] = stage.origins.get(name, tuple(islice(copied, 1)))
    return origins
