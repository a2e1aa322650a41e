"""The advice tables. Accuracies are fractions, and intervals are 95%."""

import pandera.polars as pa
import polars as pl

from dvw_assets.schemas.columns import ARM_COLUMNS, column, invariant, table

_ROUNDING = 1e-6
_FRACTION = pa.Check.in_range(-_ROUNDING, 1 + _ROUNDING)
_AMOUNT = pa.Check.ge(0)


def _estimate(name: str, description: str, nullable: bool = False) -> dict[str, pa.Column]:
    words = {
        "": description,
        "_low": "The lower end of its interval",
        "_high": "The upper end of its interval",
    }
    return {name + end: column(pl.Float64, text, nullable=nullable) for end, text in words.items()}


_STRATEGY = column(pl.String, "The strategy's short name; NxL is a fixed split with a plain vote")
_TOKENS = column(pl.Float64, "Mean tokens that it spends on a problem, forcing and probes included", _AMOUNT)
_ERROR = column(pl.Float64, "Standard error that replaying adds to the accuracy", pa.Check.in_range(0, 0.001))
_ADVICE_COLUMNS = {
    **ARM_COLUMNS,
    "goal": column(
        pl.String,
        "best: the advice; cheapest: the cheapest near it; matching: the cheapest near the baseline",
        pa.Check.isin(["best", "cheapest", "matching"]),
    ),
    "budget": column(pl.Int64, "The tokens that one problem may take", pa.Check.gt(0)),
    "problems": column(pl.Int32, "Problems that the figures rest on"),
    "strategy": _STRATEGY,
    **_estimate("accuracy", "To expect on new problems: seen_accuracy, less the luck of the choice"),
    "seen_accuracy": column(pl.Float64, "On the problems that chose it, which flatters it", _FRACTION),
    "tokens": _TOKENS,
    "held_out_tokens": column(pl.Float64, "The same for the strategies chosen in cross-validation", _AMOUNT),
    "baseline": column(
        pl.String, "The best fixed split within the budget; for an average, perhaps a mix of two"
    ),
    "baseline_accuracy": column(pl.Float64, "Its exact accuracy on all problems", _FRACTION),
    "baseline_tokens": column(pl.Float64, "Mean tokens that it spends", _AMOUNT),
    **_estimate("gain", "accuracy minus baseline_accuracy, paired by problem"),
    "rank": column(pl.Int32, "For the goal `best`, the arm's place by accuracy", nullable=True),
    **_estimate("delta", "Its accuracy minus the first arm's; the first is set against the second", True),
    "replay_error": _ERROR,
    "instructions": column(pl.String, "The strategy in plain words"),
    "notes": column(pl.String, "What limits this advice; often empty"),
}
_WITHIN = invariant(
    "the budget holds", pl.max_horizontal("tokens", "baseline_tokens") <= pl.col("budget") + _ROUNDING
)
_HELD = invariant(
    "accuracy lies in its interval", pl.col("accuracy").is_between("accuracy_low", "accuracy_high")
)

ADVICE = table(
    "advice",
    "One row per arm and goal: a strategy for the budget.",
    _ADVICE_COLUMNS,
    ["model", "mode", "goal"],
    _HELD,
    _WITHIN,
)

ADVICE_BY_BUDGET = table(
    "advice_by_budget",
    "One row per budget and arm: what `dvw advise` says at that budget.",
    {
        "limit": column(
            pl.String,
            "hard: no problem passes the budget; average: the mean over problems does not",
            pa.Check.isin(["hard", "average"]),
        ),
        "recommended": column(pl.Boolean, "The arm to use at this budget"),
        "clear": column(pl.Boolean, "The recommended arm is shown to beat every other", nullable=True),
        "summary": column(pl.String, "The strategy in a few words"),
        **{name: field for name, field in _ADVICE_COLUMNS.items() if name != "goal"},
    },
    ["limit", "budget", "model", "mode"],
    _HELD,
    _WITHIN,
)

STRATEGY_FRONT = table(
    "strategy_front",
    "One row per arm and strategy that is among the best of its family for its cost.",
    {
        **ARM_COLUMNS,
        "family": column(pl.String, "How the strategy hands out the budget"),
        "strategy": _STRATEGY,
        "accuracy": column(pl.Float64, "On all problems; not cross-validated", _FRACTION),
        "tokens": _TOKENS,
        "on_front": column(pl.Boolean, "No cheaper row of any family is as accurate"),
        "replay_error": _ERROR,
    },
    ["model", "mode", "strategy"],
)

ADVICE_SCHEMAS = {"advice": ADVICE, "advice_by_budget": ADVICE_BY_BUDGET, "strategy_front": STRATEGY_FRONT}
