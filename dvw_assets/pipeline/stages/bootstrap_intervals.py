"""The result tables."""

from dvw_assets.pipeline.stage import EVERY_SETTING, Inputs, Product, Stage


def bootstrap_intervals(inputs: Inputs) -> Product:
    """The results over all problems: accuracies, comparisons and advice, each with its 95% interval."""
    from dvw_assets.advice import advice_tables
    from dvw_assets.analysis import analyse

    study, graded = inputs.study, inputs.table("answer_clusters")
    return Product(analyse(study, graded, inputs.table("vote_scores")) | advice_tables(study, graded))


RESULTS_STAGE = Stage(
    bootstrap_intervals,
    reads=("problem_subset", "raw_traces", "answer_clusters", "vote_scores"),
    settings=EVERY_SETTING,
    schemas=("dvw_assets.schemas.results:RESULT_SCHEMAS", "dvw_assets.schemas.advice:ADVICE_SCHEMAS"),
)
