"""One question under way: it turns its strategy's orders into requests, and their tokens into replies."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from dvw_assets.engines.protocol import Engine, Request, Update
from dvw_assets.generation.forcing import Forcer, Forcing
from dvw_assets.solving.query import Solution
from dvw_assets.solving.transcript import LiveText, TextListener, split_thinking
from dvw_assets.strategies import Compare, Confidence, Force, Outcome, Reply, Sample, Strategy, play
from dvw_assets.study import Mode

_GROWTH = 1 / 8  # the share of its cap that each running chain may grow before the cache fills


@dataclass(frozen=True)
class Brief:
    """All that is settled about a question before its first token."""

    prompt: list[int]
    strategy: Strategy
    mode: Mode
    forcer: Forcer
    confidence: Confidence | None
    seed: str


@dataclass
class _Draft:
    tokens: list[int] = field(default_factory=list)
    text: str | None = None  # once it has ended by itself
    forcing: Forcing | None = None  # its latest, unless it then ended with an answer of its own
    forced_at: int = 0


@dataclass
class _Errand:
    """One request of the current order."""

    draft: _Draft
    start: int | None  # the chain's length when its sampling began; None for a forced answer
    reply: Reply | None = None


class Attempt:
    def __init__(self, brief: Brief, at_once: int, listener: TextListener | None = None) -> None:
        self.brief = brief
        self.solution: Solution | None = None
        self._game = play(brief.strategy, at_once)
        self._drafts: defaultdict[int, _Draft] = defaultdict(_Draft)
        self._errands: dict[int, _Errand] = {}
        self._text = LiveText(brief.forcer, listener) if listener else None

    @property
    def open_requests(self) -> list[int]:
        return [number for number, errand in self._errands.items() if errand.reply is None]

    @property
    def cache_tokens(self) -> float:
        """What its running chains hold of the engine's cache, with some room to grow."""
        strategy, held = self.brief.strategy, sum(len(each.draft.tokens) for each in self._errands.values())
        return len(self.brief.prompt) + held + (len(self._errands) or strategy.width) * strategy.cap * _GROWTH

    def advance(self, ids: Iterator[int], priority: int) -> list[Request]:
        """Once no request is open: the requests of the next order. With none, `solution` is set."""
        forcer = self.brief.forcer
        replies: Any = [errand.reply for errand in self._errands.values()] or None
        self._errands = {}
        try:
            order = self._game.send(replies)
            while isinstance(order, Compare):
                order = self._game.send(forcer.kind.classes(order.answers, forcer.question))
        except StopIteration as over:
            self.solution = self._conclude(over.value)
            self._drafts.clear()
            return []
        if isinstance(order, Sample):
            return [self._sample(next(ids), chain, order.length, priority) for chain in order.chains]
        return [self._force(next(ids), chain, order) for chain in order.lengths]

    def hear(self, update: Update, engine: Engine) -> bool:
        """Says whether the request is over."""
        errand, forcer = self._errands[update.id], self.brief.forcer
        draft = errand.draft
        if errand.start is None and draft.forcing:
            complete = draft.forcing.extend(update.tokens, ())
            if complete and not update.finish:
                engine.cancel(update.id)
            if complete or update.finish:
                errand.reply = Reply(len(draft.forcing.tokens), draft.forcing.answer)
            return errand.reply is not None
        draft.tokens += update.tokens
        if self._text and self.brief.strategy.chains == 1:
            self._text.grow(draft.tokens)
        gained = len(draft.tokens) - (errand.start or 0)
        if update.finish == "stop":
            draft.text, draft.forcing = forcer.text_of(draft.tokens), None
            errand.reply = Reply(gained, forcer.read(draft.text), ended=True)
        elif update.finish:
            errand.reply = Reply(gained)
        return errand.reply is not None

    def _sample(self, request_id: int, chain: int, length: int, priority: int) -> Request:
        brief, draft = self.brief, self._drafts[chain]
        start = len(draft.tokens)
        self._errands[request_id] = _Errand(draft, start)
        return Request(
            request_id,
            [*brief.prompt, *draft.tokens],
            length - start,
            brief.forcer.vocabulary.stop_tokens,
            temperature=brief.mode.temperature,
            top_p=brief.mode.top_p,
            top_k=brief.mode.top_k,
            seed=Random(f"{brief.seed} {chain} {start}").getrandbits(31),
            priority=priority,
        )

    def _force(self, request_id: int, chain: int, order: Force) -> Request:
        draft = self._drafts[chain]
        draft.forced_at = order.lengths[chain]
        draft.forcing = self.brief.forcer.force(self.brief.prompt, draft.tokens[: draft.forced_at])
        self._errands[request_id] = _Errand(draft, None)
        return replace(draft.forcing.request(request_id, logprobs=False), max_tokens=order.most_tokens)

    def _conclude(self, outcome: Outcome) -> Solution:
        brief = self.brief
        text = self._whole_text(self._drafts[outcome.chain or 0])
        thinking, reply = split_thinking(brief.forcer, text)
        if self._text:
            self._text.tell(thinking, reply)
        confidence = float(brief.confidence.of(outcome.support)) if brief.confidence else None
        return Solution(
            outcome.answer,
            confidence,
            outcome.tokens,
            outcome.chains,
            len(brief.prompt),
            text,
            thinking,
            reply,
        )

    def _whole_text(self, draft: _Draft) -> str:
        forcer = self.brief.forcer
        if not draft.forcing:
            return draft.text or forcer.text_of(draft.tokens)
        # A lone chain may have been shown as it grew, and so keeps what lies past the cut.
        kept = draft.tokens if self.brief.strategy.chains == 1 else draft.tokens[: draft.forced_at]
        text = forcer.text_of(forcer.force([], kept).prompt + draft.forcing.tokens)
        # A forced choice stops at its letter.
        return (
            text + ")"
            if forcer.choice_tokens and forcer.phrase.endswith("(") and ")" not in draft.forcing.text
            else text
        )
