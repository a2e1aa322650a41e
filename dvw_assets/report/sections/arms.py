"""One arm against another, and against the published figures."""

import polars as pl

from dvw_assets.report import charts
from dvw_assets.report.charts import Chart
from dvw_assets.report.section import Section, Tables
from dvw_assets.report.words import (
    ACCURACY_AXIS,
    ARM_NAME,
    CAP_AXIS,
    SPLIT_AXIS,
    SPLIT_NAME,
    TableRow,
    by_arm,
    highest,
    named,
    overall,
    percent,
    signed,
    split_name,
    tested,
)
from dvw_assets.study import Study, arm_label
from dvw_assets.wording import counted

_PAIR = ["model", "mode", "other_model", "other_mode"]
_PAIRS_IN_WORDS = 4
_PAIR_NAME = named(lambda *pair: f"{arm_label(*pair[:2])} minus {arm_label(*pair[2:])}", *_PAIR)


def _gap_sentences(_: Study, tables: Tables) -> list[str | TableRow]:
    """For each pair, the gap with one chain and the split at which it is most unlike that."""
    change = pl.col("delta") - pl.col("delta").first().over(_PAIR)
    pairs = overall(tables["arm_gaps"]).with_columns(pair=_PAIR_NAME, change=change).partition_by(_PAIR)
    ends = [(rows.row(0, named=True), highest(rows, pl.col("change").abs())) for rows in pairs]
    sentences: list[str | TableRow] = []
    for first, unlike in sorted(ends, key=lambda pair: -abs(pair[1]["change"]))[:_PAIRS_IN_WORDS]:
        sentence = f"{first['pair']}: at {split_name(first)}, {tested(first)}."
        if unlike != first:
            sentence += f" The gap changes most at {split_name(unlike)}, to {tested(unlike)}."
        sentences.append(_with_drivers(sentence, tables, unlike))
    rest = len(pairs) - _PAIRS_IN_WORDS
    return sentences + [f"The figure has {counted(rest, 'other pair')}, whose gaps change less."] * (rest > 0)


def _with_drivers(sentence: str, tables: Tables, gap: TableRow) -> str | TableRow:
    if "gap_drivers" not in tables:
        return sentence
    that_way = pl.col("contribution") * (gap["change"] or gap["delta"]) > 0
    drivers = tables["gap_drivers"].filter(that_way, **{key: gap[key] for key in (*_PAIR, "n", "cap")})
    if drivers.is_empty():
        return sentence
    leader = highest(drivers, pl.col("contribution").abs())
    sentence += (
        f" Of that, {signed(float(drivers['contribution'].sum()))} points come from problem "
        f"{leader['problem_id']}{f' and {drivers.height - 1} more' * (drivers.height > 1)}."
    )
    place = {key: leader[key] for key in ("model", "mode", "cap", "problem_id")}
    cut = drivers.select(pl.col("^.*_thinking$").mean()).row(0, named=True)
    if None in cut.values():
        return place | {"text": sentence}
    places = [
        f"{cut[column]:.0%} and {cut[f'other_{column}']:.0%} were cut {words}"
        for column, words in (
            ("cut_in_thinking", "inside thinking"),
            ("cut_after_thinking", "outside thinking"),
        )
        if cut[column] or cut[f"other_{column}"]
    ]
    ending = "; ".join(places) or "none was cut"
    return place | {"text": f"{sentence} Of the two sides' chains there, {ending}."}


def _gap_chart(_: Study, tables: Tables) -> Chart:
    return charts.grid(
        overall(tables["arm_gaps"]).sort("n", pl.col("model") != pl.col("other_model"), maintain_order=True),
        x=SPLIT_NAME,
        y=_PAIR_NAME,
        value="delta",
        heading="Difference in accuracy (points); * marks a clear one",
        x_label=SPLIT_AXIS,
    )


def _told_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, rows in by_arm(tables["told"].filter(n=1)):
        largest = highest(rows, pl.col("delta").abs())
        better, worse = (
            rows.filter("significant", side).height for side in (pl.col("delta") > 0, pl.col("delta") < 0)
        )
        sentence = (
            f"{arm}, against {largest['other_mode']}: of {counted(rows.height, 'cap')}, telling one chain "
            f"its cap clearly helps at {better} and hurts at {worse}. The largest difference is at "
            f"{largest['cap']:,} tokens: {tested(largest)}."
        )
        if largest["tokens"] is not None and largest["other_tokens"] is not None:
            sentence += (
                f" There it spends {largest['tokens']:,.0f} tokens against {largest['other_tokens']:,.0f}."
            )
        sentences.append(sentence)
    return sentences


def _told_chart(_: Study, tables: Tables) -> Chart:
    return charts.lines(
        tables["told"].filter(n=1),
        x=pl.col("cap"),
        y="delta",
        series=_PAIR_NAME,
        x_label=CAP_AXIS,
        y_label="Told minus cut (points)",
    )


def _published_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    gap = pl.col("maj") - pl.col("published_maj")
    for arm, rows in by_arm(tables["published"].with_columns(gap=gap)):
        inside = rows.filter(pl.col("maj").is_between("published_maj_low", "published_maj_high"))
        furthest = highest(rows, gap.abs())
        sentences.append(
            f"{arm}: on {counted(furthest['problems'], 'problem')} of the original's 215, {inside.height} "
            f"of {counted(rows.height, 'split')} score within the published range. The furthest is "
            f"{split_name(furthest)}: {percent(furthest['maj'])} here and "
            f"{percent(furthest['published_maj'])} published ({signed(furthest['gap'])} points)."
        )
    return sentences


def _published_chart(_: Study, tables: Tables) -> Chart:
    rows = tables["published"]
    theirs = {name: f"published_{name}" for name in ("maj", "maj_low", "maj_high")}
    both = [
        rows.with_columns(source=pl.lit("this study")),
        rows.with_columns(**theirs, source=pl.lit("published by the original's authors")),
    ]
    return charts.lines(
        pl.concat(both).sort("n", maintain_order=True),
        x=SPLIT_NAME,
        y="maj",
        series=pl.col("source"),
        panel=ARM_NAME,
        x_label=SPLIT_AXIS,
        y_label=ACCURACY_AXIS,
    )


def _own_sentences(_: Study, tables: Tables) -> list[str]:
    return [
        f"{arm}: on its own {counted(best['problems'], 'problem')}, {split_name(best)} scores highest, "
        f"{percent(best['maj'])}."
        for arm, rows in by_arm(tables["own_problems"])
        for best in [highest(rows, "maj")]
    ] + ["These rest on different problems, so they cannot be compared with each other."]


ARM_SECTIONS = [
    Section(
        "own_problems", "How does each do on all that it has finished?", ("own_problems",), _own_sentences
    ),
    Section(
        "arm_gaps",
        "How do the models and modes differ, and on which problems?",
        ("arm_gaps", "gap_drivers"),
        _gap_sentences,
        _gap_chart,
        "Each pair is compared on the same problems. Blue favours the one named first. A star marks a "
        "difference that is clear even when all these comparisons are counted.",
    ),
    Section(
        "told",
        "Does it help to tell a chain its cap?",
        ("told",),
        _told_sentences,
        _told_chart,
        "One chain whose prompt states the cap, minus one that is only cut there, on the same problems, "
        "with 95% ranges. The table also has votes.",
    ),
    Section(
        "published",
        "How does this compare with the published results?",
        ("published",),
        _published_sentences,
        _published_chart,
        "The published figures are from “Think Longer or Think Wider” (B. Adhikari and V. Chandrakar) and "
        "were not measured here. This study forces and grades answers a little differently.",
    ),
]
