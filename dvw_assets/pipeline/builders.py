"""How each asset is made from those before it. A function is named after its asset, and describes it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from dvw_assets.grading import Pool, grade_pools
from dvw_assets.study import Partition

if TYPE_CHECKING:
    from dvw_assets.pipeline.pipeline import Pipeline


@dataclass(frozen=True)
class Product:
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    files: dict[Path, bytes] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)


def problem_subset(pipeline: "Pipeline") -> Product:
    """One row per problem of the study, with its level and gold answer."""
    return Product({"problem_subset": pipeline.subset}, metadata={"levels": pipeline.study.levels})


def raw_traces(pipeline: "Pipeline", partition: Partition) -> Product:
    """One row per chain. Materializing it samples the missing problems and forces their cuts."""
    stored = pipeline.stored(partition)
    metadata = {
        "problems": len(stored.complete_problems),
        "expected_problems": stored.expected_problems,
        "chains": stored.chains.height,
        "provenance": sorted(stored.rows["provenance"].unique()),
    }
    return Product({"raw_traces": stored.chains}, metadata=metadata)


def forced_answers(pipeline: "Pipeline", partition: Partition) -> Product:
    """One row per chain and cap: its answer within that cap. Alone, it forces new caps from stored ids."""
    cuts = pipeline.stored(partition).cuts
    metadata = {"forced": cuts["forced"].sum(), "without_answer": cuts["answer"].null_count()}
    return Product({"forced_answers": cuts}, metadata=metadata)


def answer_clusters(pipeline: "Pipeline", partition: Partition) -> Product:
    """One row per chain and cap: its answer's equivalence class, and whether that is right."""
    cuts = pipeline.table("forced_answers", partition)  # sorted, so each problem's rows are together
    golds = dict(pipeline.problems().select("problem_id", "gold").rows())
    answers = cuts.group_by("problem_id", maintain_order=True).agg("answer").rows()
    graded = grade_pools([Pool(pool, golds[problem_id]) for problem_id, pool in answers])
    table = cuts.with_columns(
        cluster=pl.Series([each for pool in graded for each in pool.clusters], dtype=pl.Int32),
        correct=pl.Series([each for pool in graded for each in pool.correct], dtype=pl.Boolean),
    )
    undecided = sum(pool.undecided for pool in graded)
    return Product({"answer_clusters": table}, metadata={"undecided_comparisons": undecided})


def vote_scores(pipeline: "Pipeline", partition: Partition) -> Product:
    """One row per problem, cap and number of chains: exact maj@N and pass@N."""
    from dvw_assets.analysis import score_votes

    return Product({"vote_scores": score_votes(pipeline.study, pipeline.table("answer_clusters", partition))})


def bootstrap_intervals(pipeline: "Pipeline") -> Product:
    """The result tables over all stored problems: accuracies, contrasts and advice, with intervals."""
    from dvw_assets.advice import advice_tables
    from dvw_assets.analysis import analyse

    graded = pipeline.graded()
    tables = analyse(pipeline.study, graded, pipeline.whole("vote_scores")) | advice_tables(
        pipeline.study, graded
    )
    return Product(tables, metadata={"tables": sorted(tables)})


def figures(pipeline: "Pipeline") -> Product:
    """Each figure as PNG and PDF."""
    from dvw_assets.report import draw_figures

    drawn = draw_figures(pipeline.study, pipeline.tables("bootstrap_intervals"))
    return Product(files={pipeline.project.folder.report / "figures" / name: drawn[name] for name in drawn})


def report(pipeline: "Pipeline") -> Product:
    """The findings as one offline page and as Markdown, and every result table as CSV."""
    from dvw_assets.report import headline, render_report

    study, tables = pipeline.study, pipeline.tables("bootstrap_intervals")
    provenance = pl.DataFrame(
        [{**each._asdict(), **pipeline.ensure("raw_traces", each).metadata} for each in study.partitions],
        schema_overrides={"provenance": pl.List(pl.String)},
    ).drop("dagster/row_count")
    pages = render_report(
        study, tables, pipeline.files("figures"), pipeline.problems(), pipeline.graded(), provenance
    )
    files = {pipeline.project.folder.report / name: content for name, content in pages.items()}
    return Product(files=files, metadata={"headline": headline(study, tables)})
