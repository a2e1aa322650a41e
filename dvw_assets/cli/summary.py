"""What `dvw run` prints at its end."""

from pathlib import Path

import polars as pl
from rich import box
from rich.table import Column, Table

from dvw_assets.cli.options import console
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.study import UNKNOWN_CAP


def print_summary(pipeline: Pipeline) -> None:
    study = pipeline.study
    if not pipeline.built:
        console.print("Nothing to do: everything is up to date.")
    traces = [pipeline.ensure("raw_traces", each).metadata for each in study.partitions]
    done, expected = (sum(each[count] for each in traces) for count in ("problems", "expected_problems"))
    tables = pipeline.files("bootstrap_intervals")
    if "splits.parquet" in tables:
        _print_accuracies(pl.read_parquet(tables["splits.parquet"]))
    elif "surface.parquet" in tables:
        _print_accuracies(
            pl.read_parquet(tables["surface.parquet"]).filter(pl.col("cap") == pl.col("cap").max())
        )
    for sentence in pipeline.ensure("report").metadata["headline"]:
        console.print(sentence, soft_wrap=False)
    graded = (pipeline.ensure("answer_clusters", each).metadata for each in study.partitions)
    if undecided := sum(each["undecided_comparisons"] for each in graded):
        console.print(f"\n{undecided} comparisons of answers were undecided, and counted as different.")
    if done < expected:
        console.print(
            f"\n{done:,} of {expected:,} problems are done, over all arms. `dvw status` says which."
        )
    report = pipeline.project.folder.report
    report = report.relative_to(Path.cwd()) if report.is_relative_to(Path.cwd()) else report
    console.print(f"\nReport:  {report / 'index.html'}\nFigures: {report / 'figures'}")


def _print_accuracies(rows: pl.DataFrame) -> None:
    rows = rows.filter(pl.col("difficulty") == "all")
    splits = rows.select("n", "cap").unique().sort("n").rows()
    table = Table(
        Column("model", overflow="fold"),
        Column("mode", overflow="fold"),
        box=box.SIMPLE_HEAD,
        collapse_padding=True,
    )
    for n, cap in splits:
        table.add_column(f"{n}x{cap}" if cap != UNKNOWN_CAP else str(n), justify="right", no_wrap=True)
    for (model, mode), arm in rows.group_by("model", "mode", maintain_order=True):
        accuracy = {(n, cap): f"{100 * maj:.1f}" for n, cap, maj in arm.select("n", "cap", "maj").rows()}
        table.add_row(str(model), str(mode), *(accuracy.get(split, "") for split in splits))
    console.print("\nAccuracy of the vote in percent, by chains x cap:")
    console.print(table, soft_wrap=False)
