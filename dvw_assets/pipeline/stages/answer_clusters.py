"""Which answers are equal, and which are right."""

from collections import Counter
from typing import Any

import polars as pl

from dvw_assets.grading import NO_ANSWER, AnswerKind, Question, answer_kind
from dvw_assets.pipeline.overrides import OVERRIDES_FILE, read_overrides
from dvw_assets.pipeline.stage import Inputs, Product, Stage
from dvw_assets.pipeline.stages.forced_answers import grader_source, questions_of

_VERDICTS = {"cluster": pl.Int32, "correct": pl.Boolean, "overridden": pl.Boolean, "undecided": pl.Boolean}


def answer_clusters(inputs: Inputs) -> Product:
    """The answers, graded. One row per chain and cap: its class of equal answers, and its verdict."""
    cuts = inputs.table("forced_answers")  # sorted, so each problem's rows are together
    overrides = read_overrides(inputs.path(OVERRIDES_FILE))
    overrides = overrides.join(inputs.problems(), on="problem_id", how="semi", maintain_order="left")
    problems = _with_corrected_golds(inputs.problems(), overrides)
    questions = questions_of(problems)
    verdicts = overrides.drop_nulls("answer").group_by("problem_id").agg(given="answer", verdicts="correct")
    pools = (
        cuts.group_by("problem_id", maintain_order=True)
        .agg("answer", "source_correct")
        .join(problems, on="problem_id", maintain_order="left")
        .join(verdicts, on="problem_id", how="left", maintain_order="left")
    )
    columns: dict[str, list[Any]] = {name: [] for name in _VERDICTS}
    for pool in pools.iter_rows(named=True):
        question = questions[pool["problem_id"]]
        for name, values in _grade(pool, answer_kind(inputs.study.answers.kind, question), question).items():
            columns[name] += values
    graded = cuts.hstack(pl.DataFrame(columns, schema=_VERDICTS))
    distinct = _distinct(graded).join(
        problems.select("problem_id", "gold"), on="problem_id", maintain_order="left"
    )
    metadata = {
        "kind": inputs.study.answers.kind,
        "undecided_comparisons": distinct["undecided"].sum(),
        "overrides": overrides.height,
    }
    return Product({"answer_clusters": graded, "distinct_answers": distinct}, metadata=metadata)


def _with_corrected_golds(problems: pl.DataFrame, overrides: pl.DataFrame) -> pl.DataFrame:
    golds = overrides.drop_nulls("gold").select("problem_id", new_gold="gold")
    return problems.join(golds, on="problem_id", how="left").with_columns(
        gold=pl.coalesce("new_gold", "gold"), aliases=pl.when(pl.col("new_gold").is_null()).then("aliases")
    )


def _grade(pool: dict[str, Any], kind: AnswerKind, question: Question) -> dict[str, list[Any]]:
    from dvw_assets.schemas.problems import UNKNOWN_GOLD

    answers = pool["answer"]
    golds = [kind.read_stated(gold, question) or gold for gold in (pool["gold"], *(pool["aliases"] or ()))]
    clusters, correct, undecided = kind.grade(answers, golds, question)
    if pool["gold"] == UNKNOWN_GOLD:
        votes = Counter(zip(clusters, pool["source_correct"], strict=True))
        correct = [each != NO_ANSWER and votes[each, True] > votes[each, False] for each in clusters]
    class_of = dict(zip(answers, clusters, strict=True))
    given = {
        cluster: verdict
        for answer, verdict in zip(pool["given"] or (), pool["verdicts"] or (), strict=True)
        for cluster in _classes_of(answer, class_of, kind, question) - {NO_ANSWER}
    }
    return {
        "cluster": clusters,
        "correct": [given.get(each, verdict) for each, verdict in zip(clusters, correct, strict=True)],
        "overridden": [each in given or pool["new_gold"] is not None for each in clusters],
        "undecided": [answer in undecided for answer in answers],
    }


def _classes_of(
    answer: str, class_of: dict[str | None, int], kind: AnswerKind, question: Question
) -> set[int]:
    """The class of an answer as it is spelled, or else those of the answers that equal it."""
    if answer in class_of:
        return {class_of[answer]}
    return {
        cluster
        for other, cluster in class_of.items()
        if len(set(kind.classes([answer, other], question))) == 1
    }


def _distinct(graded: pl.DataFrame) -> pl.DataFrame:
    chain = ["problem_id", "sample", "told_cap"]
    is_last_cut = pl.col("cap") == pl.col("cap").max().over(chain)  # the source judged the whole chain
    key = ["model", "mode", "level", "problem_id", "answer", "source_correct"]
    return (
        graded.with_columns(source_correct=pl.when(is_last_cut).then("source_correct"))
        .unique([*chain, "answer"], keep="last", maintain_order=True)
        .group_by(key, maintain_order=True)
        .agg(pl.first("correct", "overridden", "undecided"), count=pl.len())
    )


CLUSTERS_STAGE = Stage(
    answer_clusters,
    reads=("problem_subset", "forced_answers"),
    settings=("answers",),
    files=(OVERRIDES_FILE,),
    partitioned=True,
    schemas=("dvw_assets.schemas.answers:ANSWER_CLUSTERS", "dvw_assets.schemas.answers:DISTINCT_ANSWERS"),
    origins={
        "cluster": ("forced_answers.answer",),
        "correct": ("forced_answers.answer", "problem_subset.gold", "problem_subset.aliases"),
    },
    fingerprint=grader_source,
)
