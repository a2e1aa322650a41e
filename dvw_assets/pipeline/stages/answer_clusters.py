"""Which answers are equal, and which are right."""

import polars as pl

from dvw_assets.pipeline.stage import Inputs, Product, Stage


def answer_clusters(inputs: Inputs) -> Product:
    """The answers, graded. One row per chain and cap: its class of equal answers, and its verdict."""
    from dvw_assets.grading import Pool, grade_pools

    cuts = inputs.table("forced_answers")  # sorted, so each problem's rows are together
    golds = dict(inputs.problems().select("problem_id", "gold").rows())
    answers = cuts.group_by("problem_id", maintain_order=True).agg("answer").rows()
    graded = grade_pools([Pool(pool, golds[problem_id]) for problem_id, pool in answers])
    table = cuts.with_columns(
        cluster=pl.Series([each for pool in graded for each in pool.clusters], dtype=pl.Int32),
        correct=pl.Series([each for pool in graded for each in pool.correct], dtype=pl.Boolean),
    )
    undecided = sum(pool.undecided for pool in graded)
    return Product({"answer_clusters": table}, metadata={"undecided_comparisons": undecided})


CLUSTERS_STAGE = Stage(
    answer_clusters,
    reads=("problem_subset", "forced_answers"),
    partitioned=True,
    schemas=("dvw_assets.schemas.answers:ANSWER_CLUSTERS",),
    origins={
        "cluster": ("forced_answers.answer",),
        "correct": ("forced_answers.answer", "problem_subset.gold"),
    },
)
