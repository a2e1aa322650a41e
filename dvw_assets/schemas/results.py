"""Vote scores and the result tables. Accuracies and shares are fractions, and intervals are 95%."""

import pandera.polars as pa
import polars as pl

from dvw_assets.schemas.columns import ARM_COLUMNS, PROBLEM_COLUMNS, column, invariant, table

_ROUNDING = 1e-9
Columns = dict[str, pa.Column]


def _fraction(description: str, nullable: bool = False) -> pa.Column:
    return column(pl.Float64, description, pa.Check.in_range(-_ROUNDING, 1 + _ROUNDING), nullable=nullable)


def _number(description: str, nullable: bool = False) -> pa.Column:
    return column(pl.Float64, description, nullable=nullable)


def _count(description: str) -> pa.Column:
    return column(pl.Int32, description)


def _text(description: str) -> pa.Column:
    return column(pl.String, description)


def _estimate(name: str, description: str) -> Columns:
    return {
        name: _number(description),
        f"{name}_low": _number("The lower end of its 95% interval"),
        f"{name}_high": _number("The upper end of its 95% interval"),
    }


def _contrast(description: str) -> Columns:
    return {
        **_PROBLEMS,
        **_estimate("delta", description),
        "p": column(pl.Float64, "Two-sided p-value of this row alone", pa.Check.gt(0)),
        "p_adjusted": column(pl.Float64, "The same, under family-wise control", pa.Check.gt(0)),
        "significant": column(pl.Boolean, "The adjusted p-value is under 0.05"),
    }


def _result(name: str, row: str, key: Columns, values: Columns) -> pa.DataFrameSchema:
    held = [
        invariant(f"{low[:-4]} lies in its interval", pl.col(low[:-4]).is_between(low, f"{low[:-4]}_high"))
        for low in values
        if low.endswith("_low")
    ]
    return table(name, row, {**key, **values}, list(key), *held)


_CAP = {"cap": _count("Each chain's token limit; 0 if the source does not say")}
_SPLIT = {"n": _count("Chains in the vote"), **_CAP}
_GROUP = {**ARM_COLUMNS, "difficulty": _text("A named group of levels, or `all`")}
_BUDGET = {"budget": _count("Tokens allowed for one problem")}
_PROBLEMS = {"problems": _count("Problems behind the row")}
_TOKENS = {"tokens": _number("Mean tokens that the n chains spend, forcing included", nullable=True)}
_CUT_SHARE = {"cut_share": _fraction("Share of chains cut off by the cap", nullable=True)}
_MAJ = _estimate("maj", "Accuracy of the plurality vote")
_PAIR = {
    **ARM_COLUMNS,
    "other_model": _text("The model of the arm that is subtracted"),
    "other_mode": _text("The mode of the arm that is subtracted"),
}
_SUBJECT = {"subject": _text("The problems' subject")}
_FACTOR = {"factor": _text("What differs between the two sides")}
_WINNER = {"winner": _text("`vote`, `one chain` or `unclear`, under family-wise control")}
_ONE_CHAIN = {"one_chain": _fraction("Accuracy of one chain with the whole budget")}
_SIDES = {"maj": _fraction("The arm's accuracy"), "other_maj": _fraction("The other arm's accuracy")}

VOTE_SCORES = table(
    "vote_scores",
    "One row per problem, cap and vote size: exact means over all subsets of that many chains.",
    {
        **ARM_COLUMNS,
        **PROBLEM_COLUMNS,
        **_SPLIT,
        "samples": _count("Chains that the subsets are drawn from"),
        "maj": _fraction("Chance that the plurality vote is right"),
        "pass": _fraction("Chance that at least one chain is right"),
        **_TOKENS,
        **_CUT_SHARE,
    },
    ["model", "mode", "problem_id", "cap", "n"],
    invariant("a vote is right only if one of its chains is", pl.col("maj") <= pl.col("pass") + _ROUNDING),
    invariant("a vote has no more chains than were sampled", pl.col("n").is_between(1, "samples")),
)

_RESULTS = [
    _result(
        "scope",
        "One row: what the results rest on.",
        {"partial": column(pl.Boolean, "Some of the study's problems are missing from the results")},
        {
            "compared_problems": _count("Problems behind the figures that are set side by side"),
            "known_problems": _count("Problems that the study has"),
            "widening": _number("The factor by which intervals are widened to allow for stopping early"),
            "sentence": _text("What every output leads with; empty if the study is whole"),
        },
    ),
    _result(
        "coverage",
        "One row per arm and level: how much of it was analysed.",
        {**ARM_COLUMNS, "level": PROBLEM_COLUMNS["level"]},
        {
            "problems": _count("Problems that have all their chains at every cap"),
            "known_problems": _count("Problems that the arm should have at this level"),
            "compared_problems": _count("Problems behind the figures that are set side by side"),
            "fewest_chains": _count("Chains of the problem that has fewest"),
            "most_chains": _count("Chains of the problem that has most"),
        },
    ),
    _result(
        "compared", "One row per problem behind the figures that are set side by side.", PROBLEM_COLUMNS, {}
    ),
    _result(
        "left_out",
        "One row per result table that the data cannot support.",
        {"table": _text("The table's name")},
        {"reason": _text("What it would need")},
    ),
    _result(
        "surface",
        "One row per arm, difficulty, vote size and cap.",
        {**_GROUP, **_SPLIT},
        {
            **_PROBLEMS,
            **_MAJ,
            **_estimate("pass", "Chance that at least one of the n chains is right"),
            **_estimate("selection_gap", "pass minus maj: right answers that the vote misses"),
            **_TOKENS,
            **_CUT_SHARE,
        },
    ),
    _result(
        "splits",
        "One row per arm, difficulty and split of the main budget, on the problems that have every split.",
        {**_GROUP, **_BUDGET, **_SPLIT},
        {**_PROBLEMS, **_MAJ, **_TOKENS, "chance_best": _fraction("Share of resamples that the split wins")},
    ),
    _result(
        "best_vote",
        "One row per arm and difficulty: the best vote, chosen in each resample, against one chain.",
        {**_GROUP, **_BUDGET},
        {
            **_SPLIT,
            **_PROBLEMS,
            "maj": _fraction("Accuracy of the best vote"),
            **_ONE_CHAIN,
            **_estimate("delta", "The best vote minus one chain"),
            "delta_corrected": _number("The same, less the luck of having been picked as best"),
            **_WINNER,
        },
    ),
    _result(
        "same_budget",
        "One row per arm, difficulty, budget and split: the split against one chain.",
        {**_GROUP, **_BUDGET, **_SPLIT},
        {"maj": _fraction("The split's accuracy"), **_ONE_CHAIN, **_contrast("Width minus depth"), **_WINNER},
    ),
    _result(
        "verdicts",
        "One row per hypothesis and arm.",
        {"hypothesis": _text("H1 or H2"), **_GROUP},
        {
            "claim": _text("What the hypothesis says"),
            **_PROBLEMS,
            **_estimate("delta", "The best vote minus one chain"),
            "verdict": column(
                pl.String, "What the data say", pa.Check.isin(["supported", "refuted", "inconclusive"])
            ),
        },
    ),
    _result(
        "by_level",
        "One row per arm, level and split of the main budget: the split against one chain.",
        {**ARM_COLUMNS, "level": PROBLEM_COLUMNS["level"], **_SPLIT},
        _contrast("Width minus depth"),
    ),
    _result(
        "subjects",
        "One row per arm, subject and split.",
        {**ARM_COLUMNS, **_SUBJECT, **_SPLIT},
        {**_PROBLEMS, **_MAJ, **_TOKENS},
    ),
    _result(
        "by_subject",
        "One row per arm, subject and split: the split against one chain.",
        {**ARM_COLUMNS, **_SUBJECT, **_SPLIT},
        {"maj": _fraction("The split's accuracy"), **_ONE_CHAIN, **_contrast("The split minus one chain")},
    ),
    _result(
        "by_score",
        "One row per arm, number of chains and way to use the chains' scores: it against the plain vote.",
        {**ARM_COLUMNS, "selection": _text("`best of n` or `weighted vote`"), **_SPLIT},
        {
            **_estimate("accuracy", "Accuracy when the scores choose the answer"),
            "maj": _fraction("Accuracy of the plain vote of as many chains"),
            **_contrast("accuracy minus maj"),
        },
    ),
    _result(
        "decisions",
        "One row per arm of a study run until decided: the best vote against one chain, at its last look.",
        ARM_COLUMNS,
        {
            **_BUDGET,
            **_SPLIT,
            **_PROBLEMS,
            **_estimate("delta", "The best vote minus one chain; the interval holds for all arms and looks"),
            "margin": _fraction("A difference that is too small to spend more problems on"),
            "decision": _text("`vote`, `one chain`, `within margin` or `undecided`"),
        },
    ),
    _result(
        "own_problems",
        "One row per arm and split, on all of that arm's problems. These differ, so do not compare arms.",
        {**ARM_COLUMNS, **_SPLIT},
        {**_PROBLEMS, **_MAJ, **_TOKENS},
    ),
    _result(
        "effects",
        "One row per change of difficulty, model or mode, and split: how it moves width minus depth.",
        {**_FACTOR, "comparison": _text("The two sides, and what is held fixed"), **_SPLIT},
        _contrast("Width minus depth on the first side, minus the same on the second"),
    ),
    _result(
        "vote_gains",
        "One row per arm and vote size at the longest cap: the vote against one chain of that cap.",
        {**ARM_COLUMNS, **_SPLIT},
        {
            "maj": _fraction("The vote's accuracy"),
            "one_chain": _fraction("Accuracy of one chain"),
            **_contrast("The vote minus one chain"),
        },
    ),
    _result(
        "arm_gaps",
        "One row per pair of arms, difficulty and split, on the problems that both have.",
        {**_PAIR, "difficulty": _GROUP["difficulty"], **_SPLIT},
        {**_SIDES, **_contrast("The arm minus the other arm")},
    ),
    _result(
        "gap_drivers",
        "One row per pair of arms, split and problem, for the problems on which the two differ most.",
        {**_PAIR, **_SPLIT, **PROBLEM_COLUMNS},
        {
            **_SIDES,
            "contribution": _number("What the problem adds to the gap"),
            **{
                f"{side}cut_{place}": _fraction(f"Share of the {arm}'s chains cut {words}", nullable=True)
                for side, arm in (("", "arm"), ("other_", "other arm"))
                for place, words in (("in_thinking", "inside thinking"), ("after_thinking", "outside it"))
            },
        },
    ),
    _result(
        "told",
        "One row per told arm, vote size and cap: chains told their cap against chains cut at it.",
        {**_PAIR, **_SPLIT},
        {
            **_SIDES,
            **_contrast("Told minus cut"),
            **_TOKENS,
            "other_tokens": _number("The same for the cut chains", nullable=True),
        },
    ),
    _result(
        "front",
        "One row per arm, vote size and cap that no cheaper choice in its arm matches.",
        {**ARM_COLUMNS, **_SPLIT},
        {**_PROBLEMS, **_MAJ, **_TOKENS, "overall": column(pl.Boolean, "Nor does any in another arm")},
    ),
    _result(
        "outcomes",
        "One row per arm, difficulty, cap and way in which a chain can end.",
        {**_GROUP, **_CAP, "outcome": _text("How the chain ended, and whether it was right")},
        {**_PROBLEMS, **_estimate("share", "Share of the chains")},
    ),
    _result(
        "answer_accuracy",
        "One row per arm, cap and kind of answer.",
        {**ARM_COLUMNS, **_CAP, "ending": _text("`finished`, `no box` (finished, then forced) or `ran out`")},
        {"chains": _count("Chains of this kind"), **_estimate("accuracy", "Share of them that are right")},
    ),
    _result(
        "transitions",
        "One row per arm, doubling of the cap and direction in which a chain's answer can change.",
        {**ARM_COLUMNS, **_CAP, "next_cap": _count("The longer cap"), "change": _text("The direction")},
        {"chains": _count("Chains that could change so"), **_estimate("rate", "Share of them that did")},
    ),
    _result(
        "vote_share",
        "One row per arm, cap and band of agreement, for the vote of all of a problem's chains.",
        {**ARM_COLUMNS, **_CAP, "band": _text("The range of the winning answer's share of the chains")},
        {**_PROBLEMS, "share": _fraction("Its mean share"), **_estimate("accuracy", "How often it is right")},
    ),
    _result(
        "lengths",
        "One row per arm and length: the distribution of chain lengths.",
        {**ARM_COLUMNS, "length_tokens": _count("A length")},
        {
            "chains": _count("Chains that were allowed to get this long"),
            "finished_share": _fraction("Share of them that had ended by then"),
        },
    ),
    _result(
        "published",
        "One row per arm and split: this study beside the figures that the original's authors published.",
        {**ARM_COLUMNS, **_SPLIT},
        {
            **_PROBLEMS,
            **_MAJ,
            **_TOKENS,
            **_estimate("published_maj", "The published accuracy; not measured here"),
            "published_tokens": _number("The published mean tokens; not measured here"),
        },
    ),
]
RESULT_SCHEMAS: dict[str, pa.DataFrameSchema] = {str(schema.name): schema for schema in _RESULTS}
