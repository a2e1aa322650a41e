"""Each chain's answer at each cap, read from its stored text."""

import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import polars as pl

from dvw_assets.grading import BOX_FORCING, AnswerKind, Question, answer_kind, has_marked_answer, reply_in
from dvw_assets.pipeline.stage import Inputs, Product, Stage
from dvw_assets.schemas.stored import CHAIN_KEY
from dvw_assets.store.layout import content_digest
from dvw_assets.store.traces import ID_COLUMNS

_CHAINS_AT_A_TIME = 4096  # whose text is in memory


def forced_answers(inputs: Inputs) -> Product:
    """The answer that a chain gives within a token limit, its cap. One row per chain and cap.

    A chain that ends in time is graded by what it says. One that runs past the cap, or ends without an
    answer, is made to answer at once: that answer is forced.
    """
    cuts, readers = inputs.traces().cuts, _Readers(inputs)
    # The cut that holds all of a chain: it ended there, or an import cut it off and forced nothing.
    is_whole = pl.col("finished").fill_null(True) | ~pl.col("forced")
    cuts = cuts.with_columns(is_whole=is_whole).join(
        _read_replies(inputs, cuts.filter(is_whole), readers), on=CHAIN_KEY, how="left", maintain_order="left"
    )
    forcing = ["problem_id", "forced_text", "answer", "forced_tokens"]
    continuations = cuts.filter("forced").select(forcing).unique()
    read = pl.Series([readers.forced(*row) for row in continuations.iter_rows()], dtype=pl.String)
    cuts = cuts.join(
        continuations.with_columns(when_forced=read),
        on=forcing,
        how="left",
        nulls_equal=True,
        maintain_order="left",
    )
    # An earlier reader may have had a chain forced in which this one finds an answer. Its tokens stay spent.
    forced = pl.col("forced") & ~(pl.col("is_whole") & pl.col("said").is_not_null())
    cuts = cuts.with_columns(
        forced=forced,
        answer=pl.when(forced).then("when_forced").otherwise("said"),
        answer_logprob=pl.when(forced).then("answer_logprob"),
    )
    inputs.traces().release()  # no later stage reads the cuts
    metadata = {
        "kind": inputs.study.answers.kind,
        "forced": cuts["forced"].sum(),
        "without_answer": cuts["answer"].null_count(),
    }
    return Product({"forced_answers": cuts}, metadata=metadata)


def questions_of(problems: pl.DataFrame) -> dict[str, Question]:
    rows = problems.select("problem_id", "question", "options").iter_rows()
    return {problem_id: Question(text or "", tuple(options or ())) for problem_id, text, options in rows}


def grader_source(inputs: Inputs) -> str | None:
    """A digest of the file that holds a study's own grader. It is found without being run."""
    module, is_own, _ = (inputs.study.answers.kind or "").partition(":")
    spec, places = None, sys.path
    for name in module.split(".") if is_own else ():
        spec = PathFinder.find_spec(name, places)
        places = list(spec.submodule_search_locations or []) if spec else []
    return content_digest(Path(spec.origin).read_bytes()) if spec and spec.origin else None


class _Readers:
    """Text comes first. The answer that is stored with a cut counts where an import states it."""

    def __init__(self, inputs: Inputs) -> None:
        study, identity = inputs.study, inputs.traces().identity
        model = study.model_named(inputs.partition.model)
        self._is_imported = study.imported is not None
        self._phrase = BOX_FORCING if study.imported else study.modes[inputs.partition.mode].forcing
        self._forcing_tokens = 0 if study.imported else study.forcing_tokens
        self._thinking = (
            identity.thinking_start or model.thinking_start,
            identity.thinking_end or model.thinking_end,
        )
        self._kind = study.answers.kind
        self._questions = questions_of(inputs.problems())
        self._stated = cache(self._read_stated)

    def whole(self, cut: dict[str, Any]) -> str | None:
        kind, question = self._for(cut["problem_id"])
        stated = None if cut["forced"] else cut["answer"]
        if not cut["text"]:
            return self._stated(cut["problem_id"], stated)
        reply = reply_in(cut["text"], self._thinking, opened=bool(cut["in_thinking"])) or ""
        if self._is_imported and (stated or cut["finished"] is False):
            # The source's reading stands unless the reply leaves no doubt.
            marked = kind.read(reply, question) if has_marked_answer(reply) else None
            return marked or self._stated(cut["problem_id"], stated)
        return kind.read(reply, question) if reply else None

    def forced(self, problem_id: str, text: str | None, stated: str | None, tokens: int) -> str | None:
        kind, question = self._for(problem_id)
        # A model that stopped with the last token allowed left only its answer to show for it.
        stopped = tokens < self._forcing_tokens or (stated is not None and not self._is_imported)
        answer = kind.read_forced(text, self._phrase, question, stopped=stopped) if text else None
        return answer or (self._stated(problem_id, stated) if self._is_imported or text is None else None)

    def _read_stated(self, problem_id: str, stated: str | None) -> str | None:
        kind, question = self._for(problem_id)
        return kind.read_stated(stated, question) if stated else None

    def _for(self, problem_id: str) -> tuple[AnswerKind, Question]:
        return answer_kind(self._kind, self._questions[problem_id]), self._questions[problem_id]


def _read_replies(inputs: Inputs, whole_cuts: pl.DataFrame, readers: _Readers) -> pl.DataFrame:
    """One row per chain, with what it `said`."""
    facts = whole_cuts.select(*CHAIN_KEY, "finished", "forced", "in_thinking", "answer")
    chains = facts.unique(CHAIN_KEY, keep="first", maintain_order=True)
    said = [readers.whole(chain) for chain in _with_text(inputs, chains)]
    return chains.select(*CHAIN_KEY, said=pl.Series(said, dtype=pl.String))


def _with_text(inputs: Inputs, chains: pl.DataFrame) -> Iterator[dict[str, Any]]:
    for batch in chains.iter_slices(_CHAINS_AT_A_TIME):
        stored = inputs.traces().whole_chains(set(batch["problem_id"]), without=(*ID_COLUMNS, "prompt"))
        texts = stored.select(*CHAIN_KEY, "text")
        yield from batch.join(texts, on=CHAIN_KEY, how="left", maintain_order="left").iter_rows(named=True)


ANSWERS_STAGE = Stage(
    forced_answers,
    reads=("problem_subset", "raw_traces"),
    settings=("answers", "models", "modes", "forcing_tokens", "imported"),
    partitioned=True,
    schemas=("dvw_assets.schemas.answers:FORCED_ANSWERS",),
    fingerprint=grader_source,
)
