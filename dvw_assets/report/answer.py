"""The study's answer, worded once for the page, the findings and the terminal."""

import re
import shlex
from typing import Any, NamedTuple

import polars as pl

from dvw_assets.report.section import Tables
from dvw_assets.report.tabular import Shown, shown
from dvw_assets.report.words import (
    SPLIT_NAME,
    TableRow,
    arm_name,
    difference,
    highest,
    overall,
    percent,
    span,
    split_name,
)
from dvw_assets.study import Study
from dvw_assets.wording import counted

# With fewer problems the range is so wide that its middle would mislead. The advice draws the same line.
_FEWEST_FOR_A_PROMISE = 10
_IMPORTED = (
    "These chains were imported. To serve with the model and prompt that made them, "
    "set those in a recipe from `dvw advise --save`."
)
_KINDS = {"math": "mathematics", "choice": "multiple choice", "text": "short text"}
_LIMITS = {"hard": ("With at most", "--budget"), "average": ("With an average of", "--average")}
_FIXED = re.compile(r"(([\d.]+% )?\d+x\d+( \+ )?)+")  # the name of a split, or of a mix of two
_VERDICTS = {
    "one chain": "one long chain wins",
    "vote": "a vote wins",
    "within margin": "the two are about equal",
    "unclear": "neither clearly wins",
    "undecided": "neither clearly wins yet",
}


class Statement(NamedTuple):
    setting: str  # the words before the title
    title: str
    promise: str = ""
    figures: tuple[tuple[str, str], ...] = ()  # the promise again, as numbers and what each is
    how: str = ""
    comparisons: str = ""
    limits: str = ""
    command: str = ""

    @property
    def sentence(self) -> str:
        return f"{self.setting}, {self.title}."


class Duel(NamedTuple):
    """One long chain against the best vote of the same budget."""

    sentence: str
    table: Shown | None = None
    note: str = ""


class Answer(NamedTuple):
    alerts: list[TableRow]  # what a reader must know first: `text`, and perhaps an example's arm and problem
    statement: Statement
    duel: Duel
    remarks: list[TableRow]

    def in_brief(self) -> dict[str, Any]:
        """As plain JSON, from which a terminal prints it without opening a table."""
        said, table = self.statement, self.duel.table
        columns = [
            [each["label"], *(cell + "%" * (each["unit"] == "%") for cell in each["cells"])]
            for each in (table["columns"] if table else [])
            if each["name"] != "winner"
        ]
        return {
            "alerts": [alert["text"] for alert in self.alerts],
            "statement": list(filter(None, [said.sentence, said.promise, said.comparisons])),
            "command": said.command,
            "limits": said.limits,
            "depth_or_width": self.duel.sentence,
            "table": [list(row) for row in zip(*columns, strict=True)],
            "note": self.duel.note,
            "remarks": [remark["text"] for remark in self.remarks],
        }

    def headline(self) -> list[str]:
        said = self.statement
        return [*(alert["text"] for alert in self.alerts), said.sentence, said.promise, self.duel.sentence]


def answer_of(study: Study, tables: Tables) -> Answer:
    notes = tables["grading_notes"].to_dicts() if "grading_notes" in tables else []
    warnings = study.imported.warnings if study.imported else []
    partial = tables["scope"]["sentence"][0]
    alerts = [{"text": partial}] * bool(partial) + [note for note in notes if note["leads"]]
    alerts += [{"text": warning} for warning in warnings]
    remarks = [note for note in notes if not note["leads"]]
    if "surface" not in tables:
        return Answer(alerts, Statement("So far", "there are no graded chains"), Duel(""), remarks)
    ladder = tables.get("advice_by_budget")
    if ladder is not None and "advice" in tables:
        statement = advised(study, ladder.filter(limit="hard", budget=tables["advice"]["budget"][0]))
    else:
        statement = _measured(study, tables)
    return Answer(alerts, statement, _duel(tables), remarks)


def graded_as(study: Study) -> str:
    kind = study.answers.kind or "math"
    return f"graded as {_KINDS[kind]}" if kind in _KINDS else f"graded by {kind}"


def advised(study: Study, rung: pl.DataFrame) -> Statement:
    """From every arm's advice at one budget."""
    best, *others = rung.sort("rank", nulls_last=True).to_dicts()
    opening, option = _LIMITS[best["limit"]]
    comparisons = []
    if not _FIXED.fullmatch(best["strategy"]):
        comparisons.append(
            "Unlike a fixed split, this adapts to each problem. Against the best fixed one, which gets "
            f"{percent(best['baseline_accuracy'])} for {best['baseline_tokens']:,.0f} tokens, that makes "
            f"{difference(best, 'gain')}."
        )
    if others and not best["clear"]:
        comparisons.append(
            f"It is not clearly ahead of all the others. Next is {arm_name(others[0])}, with "
            f"{percent(others[0]['accuracy'])} for {others[0]['tokens']:,.0f} tokens."
        )
    summary = best["summary"][0].lower() + best["summary"][1:]
    return _statement(
        study,
        f"{opening} {best['budget']:,} tokens a problem",
        f"{'start with' if others and not best['clear'] else 'use'} {arm_name(best)}: {summary}",
        best,
    )._replace(
        how=best["instructions"],
        comparisons=" ".join(comparisons),
        limits=" ".join(filter(None, [best["notes"], _IMPORTED * bool(study.imported)])),
        command=f"dvw serve {shlex.quote(study.name)} {option} {best['budget']}",
    )


def _measured(study: Study, tables: Tables) -> Statement:
    """For chains that cannot be held to a budget: the most accurate arm, and whether to vote."""
    cells = overall(tables["surface"]).filter(pl.col("cap") == pl.col("cap").max())
    best, what = highest(cells.filter(n=1), "maj"), "one chain"
    arm = {"model": best["model"], "mode": best["mode"]}
    if "vote_gains" in tables and (gains := tables["vote_gains"].filter(**arm)).height:
        gain = highest(gains, "n")
        if gain["significant"] and gain["delta"] > 0:
            best, what = highest(cells.filter(**arm), "n"), f"a vote of {gain['n']} chains"
    scores = {f"accuracy{end}": best[f"maj{end}"] for end in ("", "_low", "_high")}
    setting = f"With chains of up to {best['cap']:,} tokens" if best["cap"] else "With whole chains"
    verb = "start with" if cells.filter(n=1).height > 1 else "use"
    return _statement(study, setting, f"{verb} {arm_name(best)}: take {what}", best | scores)


def _statement(study: Study, setting: str, title: str, row: TableRow) -> Statement:
    reach, problems = span(row, "accuracy"), counted(row["problems"], "problem")
    if row["problems"] < _FEWEST_FOR_A_PROMISE:
        setting = f"Too few problems to be sure. {setting}"
        promise, accuracy = f"Anywhere from {reach} may be right", (reach, "may be right (95% range)")
    else:
        promise = f"Expect {percent(row['accuracy'])} right (95% range {reach})"
        accuracy = (percent(row["accuracy"]), f"right (95% range {reach})")
    if row["accuracy"] == 0:
        title = "no strategy gets a right answer. Check the grading before you choose one"
    cost = [(f"{row['tokens']:,.0f}", "tokens a problem, on average")] if row["tokens"] is not None else []
    spending = "".join(f", for {tokens} tokens a problem on average" for tokens, _ in cost)
    basis = (f"{row['problems']:,}", f"{problems.partition(' ')[2]}, {graded_as(study)}")
    promise += f"{spending}. This rests on {problems}, {graded_as(study)}."
    return Statement(setting, title, promise, (accuracy, *cost, basis))


def _without_splits(tables: Tables) -> Duel:
    sentence = "These data cannot weigh one long chain against short ones that share its tokens."
    if "vote_gains" not in tables:
        return Duel(sentence)
    widest = tables["vote_gains"].filter(pl.col("n") == pl.col("n").max().over("model", "mode"))
    table = shown(
        widest.sort("maj", descending=True, maintain_order=True),
        only=["model", "one_chain", "n", "maj", "delta", "significant"],
        labels={"n": "Vote of", "maj": "Its accuracy"},
    )
    note = "A chain is one attempt, and a vote takes the commonest answer."
    return Duel(f"{sentence} They do show what a vote adds, at a higher cost.", table, note)


def _duel(tables: Tables) -> Duel:
    if "decisions" in tables:
        rows, columns = tables["decisions"].rename({"decision": "winner"}), ["problems", "split"]
    elif "best_vote" in tables:
        rows = overall(tables["best_vote"]).sort(
            pl.max_horizontal("maj", "one_chain"), descending=True, maintain_order=True
        )
        columns = ["one_chain", "split", "maj"]
    else:
        return _without_splits(tables)
    arms: dict[str, list[str]] = {}
    for row in rows.to_dicts():
        arms.setdefault(_VERDICTS[row["winner"]], []).append(arm_name(row))
    if len(arms) == 1:
        clauses = [f"{next(iter(arms))}{' for each model and mode' * (rows.height > 1)}"]
    else:
        clauses = [f"{verdict} for {' and '.join(names)}" for verdict, names in arms.items()]
    voting, first = bool((rows["n"] > 2).any()), rows.row(0, named=True)
    table = shown(
        rows.with_columns(pl.col("winner").replace(_VERDICTS), split=SPLIT_NAME),
        only=["model", *columns, "delta", "winner"],
        labels={"maj": "Its accuracy", "split": "Best vote" if voting else "Split"},
    )
    return Duel(
        f"Spend {first['budget']:,} tokens on one long chain, or split them evenly among short ones that "
        f"vote? {clauses[0][0].upper()}{'; '.join(clauses)[1:]}.",
        table,
        f"A chain is one attempt, and {split_name(first)} is {first['n']} of them with up to "
        f"{first['cap']:,} tokens each. Two can only agree or tie, so a real vote needs three.",
    )
