"""Makes a chain answer: it ends the thinking, adds the mode's forcing phrase, and reads what follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from dvw_assets.engines.protocol import Request
from dvw_assets.generation.vocabulary import Vocabulary
from dvw_assets.grading import AnswerKind, Question, forced_is_complete

FORCING_PRIORITY = 0  # ahead of every chain, while the prefix is still cached


@dataclass(frozen=True)
class Forcer:
    """Gets answers out of the chains of one question in one mode."""

    vocabulary: Vocabulary
    kind: AnswerKind
    phrase: str
    max_tokens: int
    opens_thinking: bool  # whether the prompt does
    question: Question

    def read(self, text: str) -> str | None:
        """The answer of a chain that ended by itself. With none, the chain is to be forced."""
        markers = self.vocabulary.thinking_start, self.vocabulary.thinking_end
        return self.kind.read_finished(text, self.question, markers, opened=self.opens_thinking)

    def text_of(self, tokens: Sequence[int]) -> str:
        return self.vocabulary.decode(self.vocabulary.without_stop(tokens))

    def is_thinking(self, text: str) -> bool:
        return self.vocabulary.is_thinking(text, opened=self.opens_thinking)

    def force(self, prompt: Sequence[int], tokens: Sequence[int]) -> "Forcing":
        """`tokens` are the chain's, up to its cut."""
        suffix = self.vocabulary.forcing_suffix(self.phrase, self.is_thinking(self.text_of(tokens)))
        return Forcing(self, [*prompt, *self.vocabulary.without_stop(tokens), *suffix])

    @cached_property
    def choice_tokens(self) -> frozenset[int]:
        """Each option's letter, with and without a space. Empty if the answer is free."""
        vocabulary, tokens = self.vocabulary, set()
        for letter in self.kind.forced_choices(self.question):
            # Some tokenizers put a space before any text, so the bare letter is taken from a second line.
            endings = {vocabulary.encode(before + letter)[-1] for before in "\n "}
            if not (own := {token for token in endings if vocabulary.decode([token]).strip() == letter}):
                return frozenset()
            tokens |= own
        return frozenset(tokens)


class Forcing:
    """One forced answer, as its tokens come."""

    def __init__(self, forcer: Forcer, prompt: list[int]) -> None:
        self.prompt = prompt
        self.tokens: list[int] = []
        self.logprob: float | None = None
        self.text = ""
        self._forcer = forcer

    def request(self, request_id: int, logprobs: bool) -> Request:
        choices = self._forcer.choice_tokens
        return Request(
            request_id,
            self.prompt,
            self._forcer.max_tokens,
            self._forcer.vocabulary.stop_tokens | choices,
            logprobs=logprobs,
            priority=FORCING_PRIORITY,
            allowed_tokens=choices,
        )

    def extend(self, tokens: Sequence[int], logprobs: Sequence[float]) -> bool:
        """Take tokens up to the one that completes the answer, and say whether it has come."""
        for token, logprob in zip_longest(tokens, logprobs):
            self.tokens.append(token)
            if logprob is not None:
                self.logprob = (self.logprob or 0.0) + logprob
            self.text = self._forcer.text_of(self.tokens)
            if token in self._forcer.choice_tokens or forced_is_complete(self.text, self._forcer.phrase):
                return True
        return False

    @property
    def answer(self) -> str | None:
        forcer = self._forcer
        ended = forcer.vocabulary.has_stopped(self.tokens) or not forcer.choice_tokens.isdisjoint(self.tokens)
        return forcer.kind.read_forced(self.text, forcer.phrase, forcer.question, stopped=ended)
