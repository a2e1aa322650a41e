"""A chain's cuts, from what its source says, mended where they break the study's invariants."""

import re
from typing import NamedTuple

from dvw_assets.grading import box_is_closed, final_answer, forced_answer, last_box
from dvw_assets.schemas.stored import EXCERPT_CHARACTERS
from dvw_assets.sources.columns import MAX_ANSWER_CHARACTERS
from dvw_assets.sources.imports.source import Chain, Source, SourceCut

THINKING_START, THINKING_END = "<think>", "</think>"
_ANNOUNCED = re.compile(
    r"(?:^####|\banswer is\b:?|\banswer\**:)[ \t*]*(?=[^\s*:])", re.IGNORECASE | re.MULTILINE
)
_SENTENCE_END = re.compile(r"[.*]*(?:\n|\Z)|\**\.\**\s")
_BARE_ANSWER = re.compile(r"(?=\S{0,40}\d)\S{1,40}|\(?[A-Z]\)?")
_ANNOUNCED_ANSWER_CHARACTERS = 200


class Cut(NamedTuple):
    """The fields are described in schemas.answers.FORCED_ANSWERS."""

    cap: int
    tokens: int | None
    forced_tokens: int
    finished: bool | None
    forced: bool
    in_thinking: bool | None
    answer: str | None
    excerpt: str | None
    forced_text: str | None


def whole_chain_cut(chain: Chain, cap: int, source: Source) -> Cut:
    """The one cut of a chain whose source has none."""
    answer = (last_box(chain.answer) or chain.answer) if chain.answer else _answer_in_text(chain, source)
    answer = _bounded(answer, chain, source)
    if answer is None:
        source.count("Chains with no answer, which abstain", chain.place)
    excerpt, in_thinking = _view_at(chain, None)
    return Cut(cap, chain.length_tokens, 0, chain.stopped, False, in_thinking, answer, excerpt, None)


def stated_cuts(chain: Chain, stated: dict[int, SourceCut], source: Source) -> list[Cut]:
    cuts: list[Cut] = []
    for cap in sorted(stated):
        given = stated[cap]
        answer = _bounded(given["answer"], chain, source)
        if cuts and cuts[-1].finished:
            if given["truncated"] or answer != cuts[-1].answer:
                source.count("Cuts that changed a finished chain's answer, set to its first", chain.place)
            cuts.append(Cut(cap, *cuts[-1][1:]))
            continue
        finished, tokens = not given["truncated"], given.get("tokens")
        forced = given.get("forced", not finished)
        length = tokens if chain.length_tokens is None and finished else chain.length_tokens
        kept = cap if length is None else min(length, cap)
        if finished and max(length or 0, 0 if forced else tokens or 0) > cap:
            source.count("Cuts called finished though longer than their cap, left unanswered", chain.place)
            finished, forced, tokens, answer, kept = False, False, cap, None, cap
        if tokens is not None and not forced:
            tokens = min(tokens, cap)
        forced_tokens = max((tokens or 0) - kept, 0) if forced else 0
        forced_text = given.get("forced_text")
        if forced_text and (first := _first_of_two_boxes(forced_text)) and first != answer:
            source.count("Forced answers that a second box had replaced, restored", chain.place)
            answer = _bounded(first, chain, source)
        excerpt, in_thinking = _view_at(chain, None if finished else cap)
        cuts.append(
            Cut(cap, tokens, forced_tokens, finished, forced, in_thinking, answer, excerpt, forced_text)
        )
    return cuts


def _first_of_two_boxes(forced_text: str) -> str | None:
    if "\\boxed" not in forced_text or not box_is_closed(forced_text):
        return None
    return forced_answer(forced_text)


def _bounded(answer: str | None, chain: Chain, source: Source) -> str | None:
    if answer and len(answer) > MAX_ANSWER_CHARACTERS:
        source.count(f"Answers of over {MAX_ANSWER_CHARACTERS:,} characters, which abstain", chain.place)
        return None
    return (answer or "").strip() or None


def _answer_in_text(chain: Chain, source: Source) -> str | None:
    """The last box. Other harnesses also ask for `#### 18`, `The answer is 18.` or a bare `18`."""
    text = chain.text or ""
    reply = text.rpartition(THINKING_END)[2].strip()
    if "\\boxed" in reply or THINKING_START in reply or chain.stopped is False:
        return final_answer(text)
    if starts := [match.end() for match in _ANNOUNCED.finditer(reply)]:
        rest = reply[starts[-1] : starts[-1] + _ANNOUNCED_ANSWER_CHARACTERS]
        reply = _SENTENCE_END.split(rest, maxsplit=1)[0]
    elif not _BARE_ANSWER.fullmatch(reply):
        return None
    source.count("Answers read from text that has no box", chain.place)
    return reply


def _view_at(chain: Chain, cap: int | None) -> tuple[str | None, bool | None]:
    """The excerpt, and whether thinking is open, after `cap` tokens or at the chain's end."""
    text = chain.text
    if not text or (cap and not chain.length_tokens):
        return None, None
    end = min(len(text), len(text) * cap // chain.length_tokens) if cap and chain.length_tokens else len(text)
    excerpt = text[max(end - EXCERPT_CHARACTERS, 0) : end]
    if (closes := text.find(THINKING_END)) >= 0:
        return excerpt, end < closes + len(THINKING_END)
    if THINKING_START in text:
        return excerpt, True
    # The prompt may have opened a block that a chain which ran out never closed.
    return excerpt, False if chain.stopped else None
