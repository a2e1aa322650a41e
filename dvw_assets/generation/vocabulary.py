"""A model's tokenizer, with what cutting and forcing must know of its turns and its thinking."""

from collections.abc import Sequence
from dataclasses import dataclass

from dvw_assets.engines.tokenizer import Tokenizer
from dvw_assets.generation.markers import USUAL_MARKERS, find_markers
from dvw_assets.study import Model


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: Tokenizer
    thinking_start: str
    thinking_end: str

    @classmethod
    def of(cls, model: Model, tokenizer: Tokenizer) -> "Vocabulary":
        """The markers come from the template, unless the model's settings name others than the usual."""
        given = (model.thinking_start or USUAL_MARKERS.start, model.thinking_end or USUAL_MARKERS.end)
        return cls(tokenizer, *(find_markers(tokenizer, model.name) if given == USUAL_MARKERS else given))

    @property
    def stop_tokens(self) -> frozenset[int]:
        return self.tokenizer.stop_tokens

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text)

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(tokens)

    def has_stopped(self, tokens: Sequence[int]) -> bool:
        return bool(tokens) and tokens[-1] in self.stop_tokens

    def without_stop(self, tokens: Sequence[int]) -> Sequence[int]:
        return tokens[:-1] if self.has_stopped(tokens) else tokens

    def is_thinking(self, text: str, *, opened: bool = False) -> bool:
        """Whether thinking is open after `text`. `opened` says whether it was open before."""
        start, end = text.rfind(self.thinking_start), text.rfind(self.thinking_end)
        return opened if start == end == -1 else start > end

    def forcing_suffix(self, phrase: str, in_thinking: bool) -> list[int]:
        """What is put after a chain's cut to make it answer."""
        closing = f"\n{self.thinking_end}" if in_thinking else ""
        return self.encode(f"{closing}\n\n{phrase}")
