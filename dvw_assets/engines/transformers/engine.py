"""Chooses what each step reads, and turns its logits into updates."""

import gc
from collections import deque
from dataclasses import dataclass, field
from random import Random

import numpy as np
import torch
import transformers

from dvw_assets.engines.finish import finish_after, require_finite
from dvw_assets.engines.protocol import Capacity, EngineSpec, Request, Update
from dvw_assets.engines.transformers import device as hardware
from dvw_assets.engines.transformers.attention import Cache, Span
from dvw_assets.engines.transformers.model import PackedModel
from dvw_assets.engines.transformers.sampling import Draw, sample
from dvw_assets.engines.transformers.slots import SlotTree

_SEQUENCES = 128
_STEP_TOKENS = 640
# Of the memory left after loading. Only a CUDA device's memory is not shared with other programs.
_CACHE_SHARE = {"cuda": 0.8, "mps": 0.5, "cpu": 0.5}
# Free slots per decoding sequence that a new prompt must leave, or it would soon be evicted again.
_HEADROOM = 32


@dataclass
class _Decoding:
    request: Request
    tokens: list[int]
    generator: Random
    path: list[int] = field(default_factory=list)  # the slots of the tokens read so far


class TransformersEngine:
    """When the cache is full, the least urgent sequences give way and are read again later."""

    def __init__(self, spec: EngineSpec, *, cache_tokens: int | None = None) -> None:
        self._spec = spec
        self._model = PackedModel(spec)
        self.capacity = Capacity(_SEQUENCES, cache_tokens or self._affordable_cache_tokens())
        self.provenance = {
            "engine": "transformers",
            "weights": spec.model,
            "dtype": str(self._model.dtype).removeprefix("torch."),
            "device": hardware.device_name(self._model.device),
            "transformers": transformers.__version__,
            "torch": str(torch.__version__),
        }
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
            drawn = sample(self._model.read(spans, self._cache), draws)
        except torch.OutOfMemoryError as error:
            needed = self._cache.size * self._model.cache_bytes_per_token
            raise self._model.out_of_memory("decoding needs more than", needed) from error
        require_finite([logprob for _, logprob in drawn], self.provenance)
        return [self._advance(draw.request, *pair) for draw, pair in zip(draws, drawn, strict=True)]

    def close(self) -> None:
        if hasattr(self, "_model"):
            on_accelerator = self._model.device.type != "cpu"
            del self._model, self._cache
            gc.collect()
            if on_accelerator:
                torch.get_device_module().empty_cache()

    def _affordable_cache_tokens(self) -> int:
        device, per_token = self._model.device, self._model.cache_bytes_per_token
        affordable = int(hardware.free_bytes(device) * _CACHE_SHARE[device.type]) // per_token
        context = self._spec.context_tokens
        if affordable < context:
            needed = int(context * per_token / _CACHE_SHARE[device.type])
            raise self._model.out_of_memory(
                f"beside the weights, a context of {context:,} tokens needs", needed
            )
        return min(affordable, _SEQUENCES * context)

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
