"""Which columns of a table hold the chains and which the gold: guessed by name, checked by value."""

from functools import partial
from typing import NamedTuple

from dvw_assets.sources import problem_columns as usual
from dvw_assets.sources.cells import is_prose, last_number, read_verdict
from dvw_assets.sources.columns import Column, Roles, alike, keys_of
from dvw_assets.sources.imports import chain_names as names
from dvw_assets.sources.imports.chain_values import (
    ChainSurvey,
    holds_lists,
    holds_scores,
    holds_text,
    holds_verdicts,
    items_of,
    reply_text,
    spelt,
)
from dvw_assets.sources.imports.source import has_stopped
from dvw_assets.sources.notes import Notes, quoted
from dvw_assets.sources.problem_columns import ProblemColumns
from dvw_assets.sources.records import column_key

_MAYBE_ROW_IDS = ("id", "uid", "idx", "sampleid")
_NEEDED = {
    ("id", "question"): "the problem's id or question",
    ("text", "answer"): "the model's text or answer",
    ("gold", "correct"): "the gold answer (--problems FILE can give it) or a verdict",
}


class ChainColumns(NamedTuple):
    problem: ProblemColumns
    lists: bool  # a row has all of a problem's chains
    ids_may_number_rows: bool  # so the question decides which rows are one problem
    asks_by_prompt: bool


def find_chain_columns(roles: Roles, notes: Notes, *, golds_elsewhere: bool) -> ChainColumns:
    """Gives out all roles."""
    templated = usual.is_template(roles)
    asked = [] if templated else roles.candidates("question", usual.QUESTION_NAMES, usual.could_ask)
    if [own.key for own in asked[:2]] == ["problem", "question"] and not alike(asked[0], asked[1]):
        roles.named = {"context": asked.pop(0).name, **roles.named}
    question = asked[0] if asked else None
    last_resort = () if question else ("problem", "question", "custom_id", "sample_id")
    ids = roles.guess("id", (*usual.ID_NAMES, *last_resort), lambda column: column.texts)
    row_ids = ids is None or (ids.key in _MAYBE_ROW_IDS and "id" not in roles.named)
    context = roles.candidates("context", usual.CONTEXT_NAMES)
    survey = ChainSurvey(roles, [question, *context] if question and row_ids else [ids])
    text = _find_text(survey)
    survey.guess("answer", holds_text)
    survey.guess(
        "thinking", lambda own: text and any(is_prose(reply_text(each) or "") for each in own.values)
    )
    golds = _find_golds(survey, text, golds_elsewhere)
    survey.guess("correct", holds_verdicts)
    survey.guess("score", holds_scores)
    survey.guess("tokens", lambda own: any(last_number(value) != 0 for value in own.values))
    survey.guess("finish_reason", lambda own: any(has_stopped(item) is not None for item in items_of(own)))
    for role in names.ARM_NAMES:
        survey.guess(role, lambda own: own.texts)
    # A `seed` that stays the same does not tell a problem's chains apart.
    few_repeats = 2 * sum(map(len, survey.repeats)) <= len(roles.rows)
    roles.guess("sample", names.SAMPLE_NAMES, lambda own: own.texts and (few_repeats or survey.varies(own)))
    stated = roles.chosen.get("answer", [])
    if golds and stated and min(own.share(str.isdigit) for own in (golds[0], stated[0])) > 0.9:
        roles.named = {"choices": "", **roles.named}  # both are positions, and need no letters
    problem = ProblemColumns(roles, question, golds, notes)
    for needed, what in _NEEDED.items():
        if not roles.chosen.keys() & needed and not (golds_elsewhere and "gold" in needed):
            raise roles.missing(what, needed[0])
    prompted = question is not None and question.key in ("prompt", "input", "messages", "conversation")
    return ChainColumns(problem, survey.lists, row_ids, prompted)


def _find_text(survey: ChainSurvey) -> Column | None:
    found = survey.candidates("text", holds_text)
    if "text" not in survey.roles.named:
        # A data set's own `output` is the same in each row of a problem.
        found = [column for column in found if survey.varies(column)] or found
        plain = [column for column in found if column.key not in keys_of(names.VAGUE_TEXT_NAMES)]
        found = plain or [column for column in found if not _is_asked(survey, column)]
    if rivals := [other for other in found[1:] if not alike(found[0], other, reply_text)]:
        raise survey.roles.doubt("text", [found[0], *rivals])
    return survey.roles.give("text", found[:1])


def _is_asked(survey: ChainSurvey, text: Column) -> bool:
    """Beside a `prediction` that it does not give, `text` is what the model was asked to classify."""
    stated = survey.candidates("answer", holds_text)
    if not stated or holds_lists(text) or survey.varies(text):
        return False
    agreeing = sum(said == spelt(row, stated[0]) for row, said in survey.answers_in(text, stated[0]))
    return 2 * agreeing < len(stated[0].values)


def _find_golds(survey: ChainSurvey, text: Column | None, elsewhere: bool) -> list[Column]:
    roles = survey.roles
    plain = roles.candidates("gold", names.CHAIN_GOLD_NAMES)
    weak = [] if plain else roles.candidates("gold", names.WEAK_GOLD_NAMES, partial(_could_be_gold, survey))
    # These two are the data set's in some tables and the model's in others.
    unsure = [own for own in roles.free if own.key in ("answer", "finalanswer")]
    unsure.sort(key=lambda own: own.key)
    if "answer" not in roles.chosen and "answer" not in roles.named:
        if len(unsure) == 2 and not plain:
            plain, unsure = unsure[:1], unsure[1:]
        if unsure and _is_the_models(survey, unsure[0], text, next(iter(plain or weak), None), elsewhere):
            roles.give("answer", [unsure.pop(0)])
    # Qwen2.5-Math's `gt` is the data set's `answer` after a cleaning that can ruin it, as in "4:30p..".
    cleaned = "gtcot" in roles.columns and "gold" not in roles.named and plain and unsure
    if cleaned and unsure[0].filled == roles.height and alike(plain[0], unsure[0], usual.first_gold):
        plain = unsure[:1]
    ranked = plain or ([] if "gold" in roles.named else [*unsure[:1], *weak])
    golds = usual.agreeing_golds(roles, "gold", ranked, keys_of(names.WEAK_GOLD_NAMES))
    roles.give("gold", golds)
    return golds


def _could_be_gold(survey: ChainSurvey, column: Column) -> bool:
    if column.key == "solution":
        return not usual.is_worked_solution(column) and not survey.varies(column)
    if not holds_verdicts(column):
        return True
    # A `label` of 0 or 1 is a verdict, unless the answers are of that kind too.
    roles = survey.roles
    answers = [*roles.chosen.get("answer", []), *filter(None, [roles.columns.get(column_key("answer"))])]
    alike_in_kind = not answers or answers[0].share(lambda text: read_verdict(text) is not None) > 0.5
    return column.key != "correct" and not survey.varies(column) and not holds_lists(column) and alike_in_kind


def _is_the_models(
    survey: ChainSurvey, column: Column, text: Column | None, gold: Column | None, elsewhere: bool
) -> bool:
    """Whether a column is what the model answered. Where the model is wrong, it then follows the text."""
    roles = survey.roles
    if text is None:
        return True
    if holds_lists(text):
        return holds_lists(column) and (gold is not None or elsewhere)
    read = survey.answers_in(text, column)
    verdicts = next(iter(survey.candidates("correct", holds_verdicts)), None)
    if gold:
        wrong = [(row, said) for row, said in read if said != spelt(row, gold)]
    else:
        wrong = [
            (row, said) for row, said in read if verdicts and read_verdict(row.get(verdicts.key)) is False
        ]
    if wrong:
        return 2 * sum(said == spelt(row, column) for row, said in wrong) > len(wrong)
    if gold:
        differs = any(spelt(row, column) != spelt(row, gold) for row in roles.rows)
        return differs and (not read or survey.varies(column))
    untold = verdicts and not ((read and all(map(read_verdict, verdicts.values))) or survey.varies(verdicts))
    if untold and not (elsewhere or survey.varies(column)):
        raise roles.fault(
            f"has answers in {quoted([column.name])} that may be the gold or the model's. Choose with "
            f"{roles.option('gold', column.name)} or {roles.option('answer', column.name)}"
        )
    agreement = sum(said == spelt(row, column) for row, said in read) / max(len(read), 1)
    in_doubt = agreement == 1 or (agreement > 0.97 and not survey.repeats)
    if in_doubt and not (verdicts or elsewhere or survey.varies(column)):
        raise roles.fault(
            f"has no gold answers, or else they are in {quoted([column.name])} and all its chains are right. "
            f"If so, pass {roles.option('gold', column.name)}. If that column is the model's own answer, "
            "add a column `gold`, or pass --problems FILE"
        )
    return survey.varies(column) or (in_doubt and elsewhere)
