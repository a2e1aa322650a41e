"""Continuous batching: the model's own layers, with only the attention and the cache replaced."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from dvw_assets.engines.finish import finish_after, require_finite
from dvw_assets.engines.protocol import Capacity, Request, Update
from dvw_assets.engines.transformers import device as hardware
from dvw_assets.engines.transformers.attention import Batch, Cache, Span, packed_attention
from dvw_assets.engines.transformers.model import LoadedModel
from dvw_assets.engines.transformers.sampling import Draw, sample
from dvw_assets.engines.transformers.slots import SlotTree

_ATTENTION = "dvw_packed"
AttentionInterface.register(_ATTENTION, packed_attention)

_SEQUENCES = 128
_STEP_TOKENS = 640
# Free slots per decoding sequence that a new prompt must leave, or it would soon be evicted again.
_HEADROOM = 32


@dataclass
class _Decoding:
    request: Request
    tokens: list[int]
    generator: Random
    path: list[int] = field(default_factory=list)  # the slots of the tokens read so far


class PackedEngine:
    """When the cache is full, the least urgent sequences give way and are read again later.

    Raises NotImplementedError for a model that keeps more of the past than keys and values.
    """

    def __init__(self, model: LoadedModel, *, cache_tokens: int | None = None) -> None:
        self._model, self._spec, self.provenance = model, model.spec, model.provenance
        self._windows = _windows(model)
        self._bytes_per_token = self._switch_attention()
        most = _SEQUENCES * self._spec.context_tokens
        self.capacity = Capacity(
            _SEQUENCES, cache_tokens or min(model.cache_tokens(self._bytes_per_token), most)
        )
        self._cache = Cache(self.capacity.cache_tokens)
        self._slots = SlotTree(self.capacity.cache_tokens)
        self._unfinished: dict[int, _Decoding] = {}
        # The paths of sequences that have ended, kept for the prompts that will continue them.
        self._ended: deque[list[int]] = deque()

    def submit(self, request: Request) -> None:
        if len(request.prompt) + request.max_tokens > self._spec.context_tokens:
            raise ValueError(
                f"request {request.id} is longer than the context that the engine was opened for"
            )
        sequence = _Decoding(request, list(request.prompt), Random(request.seed))
        self._slots.follow(sequence.path, sequence.tokens, len(sequence.tokens) - 1)
        self._unfinished[request.id] = sequence

    def cancel(self, request_id: int) -> None:
        if sequence := self._unfinished.pop(request_id, None):
            self._ended.append(sequence.path)

    @torch.inference_mode()
    def step(self) -> list[Update]:
        while len(self._ended) > _SEQUENCES:
            self._slots.release(self._ended.popleft())
        spans, draws = self._schedule()
        try:
            drawn = sample(self.read(spans, self._cache), draws)
        except torch.OutOfMemoryError as error:
            needed = self._cache.size * self._bytes_per_token
            raise self._model.out_of_memory("decoding needs more than", needed) from error
        require_finite([logprob for _, logprob in drawn], self.provenance)
        return [self._advance(draw.request, *pair) for draw, pair in zip(draws, drawn, strict=True)]

    def close(self) -> None:
        self._cache.layers.clear()
        self._model.close()

    def read(self, spans: list[Span], cache: Cache) -> Tensor:
        """Write the spans to the cache, and return the logits that follow each, [span, vocabulary]."""
        batch = Batch(spans, cache, self._windows, self._model.device)
        logits: Tensor = self._model.module(
            input_ids=batch.tokens[None],
            position_ids=batch.positions[None],
            logits_to_keep=batch.last_rows,
            use_cache=False,
            packed_batch=batch,
        ).logits[0]
        return logits

    def _switch_attention(self) -> int:
        """Put our attention in, and prove it on a trial, which also shows the cache's bytes per token."""
        module, cache, seen = self._model.module, Cache(_HEADROOM), list[int]()

        def read(tokens: Sequence[int]) -> Tensor:
            seen.extend(tokens)
            return self.read([Span(tokens, np.arange(len(seen)))], cache)[0]

        if self._model.device.type == "cpu":
            hardware.pack_linear_layers(module, self._model.dtype)
        own = self._model.config._attn_implementation
        module.set_attn_implementation(_ATTENTION)
        try:
            if not self._model.agrees_with(read) or len(cache.layers) != len(self._windows):
                raise NotImplementedError("it keeps more of the past than each layer's keys and values")
        except NotImplementedError:
            module.set_attn_implementation(own)
            raise
        return cache.bytes_per_token

    def _schedule(self) -> tuple[list[Span], list[Draw]]:
        """Give slots to this step's tokens, most urgent first, and oldest first among equals."""
        waiting = deque(sorted(self._unfinished.values(), key=lambda sequence: sequence.request.priority))
        spans: list[Span] = []
        draws: list[Draw] = []
        span_ending_at: dict[int, int] = {}
        budget = _STEP_TOKENS
        while waiting and budget and len(draws) < _SEQUENCES:
            sequence = waiting.popleft()
            tokens, path = sequence.tokens, sequence.path
            # The last token is read even if it is cached, for its logits.
            self._slots.follow(path, tokens, len(tokens) - 1)
            start = len(path)
            unread = len(tokens) - start
            if not self._make_room(unread + (_HEADROOM * len(draws) if unread > 1 else 0), waiting):
                break
            self._slots.grow(path, tokens, start + min(unread, budget))
            # Sequences that are the same so far, as the chains of a problem are at first, are read once.
            row = span_ending_at.setdefault(path[-1], len(spans))
            if row == len(spans):
                spans.append(Span(tokens[start : len(path)], np.array(path)))
                budget -= len(path) - start
            if len(path) == len(tokens):
                draws.append(Draw(row, sequence.request, sequence.generator))
        return spans, draws

    def _make_room(self, needed: int, less_urgent: deque[_Decoding]) -> bool:
        while self._slots.free < needed and (self._ended or less_urgent):
            self._slots.release(self._ended.popleft() if self._ended else less_urgent.pop().path)
        return self._slots.free >= needed

    def _advance(self, request: Request, token: int, logprob: float) -> Update:
        tokens = self._unfinished[request.id].tokens
        tokens.append(token)
        if finish := finish_after(request, token, len(tokens) - len(request.prompt)):
            self.cancel(request.id)
        return Update(request.id, [token], [logprob] if request.logprobs else [], finish)


def _windows(model: LoadedModel) -> list[int | None]:
    """Each layer's sliding window, by the rule of transformers' own caches."""
    config = model.config
    window = getattr(config, "sliding_window", None)
    usual = "sliding_attention" if window else "full_attention"
    kinds = getattr(config, "layer_types", None) or [usual] * config.num_hidden_layers
    if set(kinds) - {"full_attention", "sliding_attention"} or not model.module.is_backend_compatible():
        raise NotImplementedError("not every layer of it has attention that can be replaced")
    return [window if kind == "sliding_attention" else None for kind in kinds]
