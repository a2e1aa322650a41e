"""A chain's cuts, from what its source says, mended where they break the study's invariants."""

from typing import NamedTuple

from dvw_assets.schemas.stored import EXCERPT_CHARACTERS
from dvw_assets.sources.golds import MAX_STATED_CHARACTERS
from dvw_assets.sources.imports.source import THINKING_END, THINKING_START, ImportedChain, Source, SourceCut


class ImportedCut(NamedTuple):
    """The fields are described in schemas.answers.FORCED_ANSWERS."""

    cap: int
    tokens: int | None
    forced_tokens: int
    finished: bool | None
    forced: bool
    answer: str | None
    forced_text: str | None
    characters: int | None
    excerpt: str | None
    in_thinking: bool | None


def whole_chain_cut(chain: ImportedChain, cap: int, source: Source) -> ImportedCut:
    """The one cut of a chain whose source has none."""
    answer = _bounded(chain.answer, chain, source)
    return ImportedCut(
        cap, chain.length_tokens, 0, chain.stopped, False, answer, None, *_view_at(chain, None)
    )


def stated_cuts(chain: ImportedChain, stated: dict[int, SourceCut], source: Source) -> list[ImportedCut]:
    cuts: list[ImportedCut] = []
    for cap in sorted(stated):
        given = stated[cap]
        answer = _bounded(given["answer"], chain, source)
        if cuts and cuts[-1].finished:
            if given["truncated"] or answer != cuts[-1].answer:
                source.notes.count(
                    "Cuts that changed a finished chain's answer, set to its first", chain.place, serious=True
                )
            cuts.append(ImportedCut(cap, *cuts[-1][1:]))
            continue
        finished, tokens = not given["truncated"], given.get("tokens")
        forced = given.get("forced", not finished)
        length = tokens if chain.length_tokens is None and finished else chain.length_tokens
        kept = cap if length is None else min(length, cap)
        if finished and max(length or 0, 0 if forced else tokens or 0) > cap:
            source.notes.count(
                "Cuts called finished though longer than their cap, left unanswered",
                chain.place,
                serious=True,
            )
            finished, forced, tokens, answer, kept = False, False, cap, None, cap
        if tokens is not None and not forced:
            tokens = min(tokens, cap)
        forced_tokens = max((tokens or 0) - kept, 0) if forced else 0
        forced_text = given.get("forced_text")
        view = _view_at(chain, None if finished else cap)
        cuts.append(ImportedCut(cap, tokens, forced_tokens, finished, forced, answer, forced_text, *view))
    return cuts


def _bounded(answer: str | None, chain: ImportedChain, source: Source) -> str | None:
    if answer and len(answer) > MAX_STATED_CHARACTERS:
        source.notes.count(
            f"Stated answers of over {MAX_STATED_CHARACTERS:,} characters, ignored", chain.place
        )
        return None
    return (answer or "").strip() or None


def _view_at(chain: ImportedChain, cap: int | None) -> tuple[int | None, str | None, bool | None]:
    """The offset, the excerpt and whether thinking is open, after `cap` tokens or at the chain's end."""
    text = chain.text
    if not text or (cap and not chain.length_tokens):
        return None, None, None
    end = min(len(text), len(text) * cap // chain.length_tokens) if cap and chain.length_tokens else len(text)
    excerpt = text[max(end - EXCERPT_CHARACTERS, 0) : end]
    if (closes := text.find(THINKING_END)) >= 0:
        return end, excerpt, end < closes + len(THINKING_END)
    if THINKING_START in text:
        return end, excerpt, True
    # The prompt may have opened a block that a chain which ran out never closed.
    return end, excerpt, False if chain.stopped else None
