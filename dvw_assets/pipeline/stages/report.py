"""The report."""

import polars as pl

from dvw_assets.pipeline.stage import EVERY_SETTING, Inputs, Product, Stage
from dvw_assets.pipeline.stages.bootstrap_intervals import RESULTS_STAGE
from dvw_assets.pipeline.stored_partition import StoredPartition
from dvw_assets.store.traces import read_chains


def report(inputs: Inputs) -> Product:
    """The findings, as a page that works offline and leads down to every chain, as Markdown, and as CSV."""
    from dvw_assets.report.answer import answer_of
    from dvw_assets.report.contents import for_readers
    from dvw_assets.report.page import render_report
    from dvw_assets.report.problems import StoredChains, problem_data, write_chains

    def chains_of(stored: StoredPartition) -> StoredChains:
        return StoredChains(
            stored.partition.arm,
            {problem: " ".join(file.path.name for file in files) for problem, files in stored.files.items()},
            lambda problems: read_chains(file for each in problems for file in stored.files[each]),
        )

    study, tables = inputs.study, inputs.tables("bootstrap_intervals")
    stored = [chains_of(inputs.traces(partition)) for partition in study.partitions]
    on_demand = problem_data(
        study,
        tables,
        inputs.problems(),
        inputs.table("answer_clusters", excerpt=pl.lit(None)),
        inputs.table("vote_scores"),
        write_chains(study, inputs.own_folder(), stored),
    )
    figures = inputs.metadata("figures")[0]["captions"]
    files = render_report(
        study, tables, RESULTS_STAGE.tables, figures, inputs.metadata("raw_traces"), on_demand
    )
    answer = answer_of(study, for_readers(study, tables))
    return Product(files=files, metadata={"headline": answer.headline(), "brief": answer.in_brief()})


REPORT_STAGE = Stage(
    report,
    reads=(
        "problem_subset",
        "raw_traces",
        "answer_clusters",
        "vote_scores",
        "bootstrap_intervals",
        "figures",
    ),
    settings=EVERY_SETTING,
    folder="chains",
)
