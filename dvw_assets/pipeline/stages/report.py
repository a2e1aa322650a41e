"""The report."""

import polars as pl

from dvw_assets.pipeline.stage import EVERY_SETTING, Inputs, Product, Stage


def report(inputs: Inputs) -> Product:
    """The findings, as a page that works offline and as Markdown, with every result table as CSV."""
    from dvw_assets.report.answer import headline
    from dvw_assets.report.page import render_report

    study, tables = inputs.study, inputs.tables("bootstrap_intervals")
    provenance = pl.DataFrame(
        inputs.metadata("raw_traces"), schema_overrides={"provenance": pl.List(pl.String)}
    )
    graded = inputs.table("answer_clusters")
    pages = render_report(study, tables, inputs.files("figures"), inputs.problems(), graded, provenance)
    return Product(files=pages.items(), metadata={"headline": headline(study, tables)})


REPORT_STAGE = Stage(
    report,
    reads=("problem_subset", "raw_traces", "answer_clusters", "bootstrap_intervals", "figures"),
    settings=EVERY_SETTING,
    folder="chains",
)
