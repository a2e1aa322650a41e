"""One chain as it grows, and the cuts that fall due."""

from collections import deque
from collections.abc import Iterator, Sequence
from statistics import fmean

from dvw_assets.generation.forcing import Forcer, Forcing
from dvw_assets.generation.tasks import ChainTask, Row
from dvw_assets.schemas.stored import EXCERPT_CHARACTERS, SURPRISAL_STEPS_PER_NAT, TAIL_TOKENS


class Chain:
    def __init__(self, task: ChainTask, forcer: Forcer) -> None:
        self.task = task
        self.tokens = list(task.tokens)
        self.cuts: list[Row] = []
        self._surprisal = list(task.surprisal)
        self._caps = deque(task.caps)
        self._forcer = forcer

    @property
    def stopped(self) -> bool:
        return self._forcer.vocabulary.has_stopped(self.tokens)

    @property
    def tokens_to_go(self) -> int:
        return 0 if self.stopped else max(0, self.task.caps[-1] - len(self.tokens))

    def extend(self, tokens: Sequence[int], logprobs: Sequence[float]) -> None:
        self.tokens += tokens
        self._surprisal += (round(min(255, max(0, -each * SURPRISAL_STEPS_PER_NAT))) for each in logprobs)

    def take_cuts(self) -> Iterator[tuple[list[Row], Forcing]]:
        """Make every cut that is now due. Yields those that must be forced, each with its forcing."""
        while self._caps and (len(self.tokens) >= self._caps[0] or self.stopped):
            caps = [self._caps.popleft()]
            kept = self.tokens[: caps[0]]
            finished = self._forcer.vocabulary.has_stopped(kept)
            while finished and self._caps:
                caps.append(self._caps.popleft())
            # Forcing a stored chain again could answer differently: the cache changes greedy output.
            stored = self.task.finished_cut if finished else None
            cut = stored or self._describe(kept, finished)
            self.cuts += (cuts := [{**cut, "cap": cap} for cap in caps])
            if cut["forced"] and not stored:
                yield cuts, self._forcer.force(self.task.prompt, kept)

    def row(self) -> Row:
        """The chain's row in a trace file."""
        row = {
            **self.task.id._asdict(),
            "length_tokens": len(self.tokens),
            "stopped": self.stopped,
            "cuts": self.cuts,
        }
        if len(self.tokens) == len(self.task.tokens):
            return row
        text = self._forcer.text_of(self.tokens)
        return {**row, "token_ids": self.tokens, "surprisal": self._whole_surprisal(), "text": text}

    def _whole_surprisal(self) -> list[int]:
        return self._surprisal if len(self._surprisal) == len(self.tokens) else []

    def _describe(self, tokens: list[int], finished: bool) -> Row:
        text = self._forcer.text_of(tokens)
        answer = self._forcer.read(text) if finished else None
        surprisal = self._whole_surprisal()[: len(tokens)]
        return {
            "tokens": len(tokens),
            "forced_tokens": 0,
            "finished": finished,
            "forced": answer is None,
            "in_thinking": self._forcer.is_thinking(text),
            "answer": answer,
            "mean_logprob": _mean_logprob(surprisal),
            "tail_logprob": _mean_logprob(surprisal[-TAIL_TOKENS:]),
            "excerpt": text[-EXCERPT_CHARACTERS:],
            "characters": len(text),
        }


def answer_cut(cut: Row, forcing: Forcing) -> None:
    cut.update(
        tokens=cut["tokens"] + len(forcing.tokens),
        forced_tokens=len(forcing.tokens),
        answer=forcing.answer,
        answer_logprob=forcing.logprob,
        forced_text=forcing.text,
    )


def _mean_logprob(surprisal: Sequence[int]) -> float | None:
    return -fmean(surprisal) / SURPRISAL_STEPS_PER_NAT if surprisal else None
