"""How well each problem's chains vote."""

from dvw_assets.pipeline.stage import Inputs, Product, Stage


def vote_scores(inputs: Inputs) -> Product:
    """The chance that a vote of N chains is right, counted exactly. One row per problem, cap and N."""
    from dvw_assets.analysis.scores import score_votes

    return Product({"vote_scores": score_votes(inputs.study, inputs.table("answer_clusters"))})


VOTES_STAGE = Stage(
    vote_scores,
    reads=("answer_clusters",),
    settings=("caps", "samples", "taper", "budget"),
    partitioned=True,
    schemas=("dvw_assets.schemas.results:VOTE_SCORES",),
    origins={
        "n": ("answer_clusters.sample",),
        "samples": ("answer_clusters.sample",),
        "maj": ("answer_clusters.cluster", "answer_clusters.correct"),
        "pass": ("answer_clusters.correct",),
        "cut_share": ("answer_clusters.finished",),
    },
)
