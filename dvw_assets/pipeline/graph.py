"""The stages in order. Light to import, since a run with nothing to do needs no more."""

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
