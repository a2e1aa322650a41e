"""From logits to tokens. Each sequence draws from its own generator, whatever else is in the batch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor

from dvw_assets.engines.protocol import Request

# So that each pass over them stays in the processor's cache.
_LOGITS_AT_ONCE_ON_CPU = 400_000


class Draw(NamedTuple):
    row: int  # of the logits
    request: Request
    generator: Random


def sample(logits: Tensor, draws: Sequence[Draw]) -> list[tuple[int, float]]:
    """A token for each draw, and its log-probability before temperature and truncation."""
    alike = defaultdict(list)
    for draw in draws:
        request = draw.request
        alike[request.temperature, request.top_k, request.top_p, request.allowed_tokens].append(draw)
    at_once = max(1, _LOGITS_AT_ONCE_ON_CPU // logits.shape[-1]) if logits.is_cpu else len(logits)
    drawn: dict[int, tuple[int, float]] = {}
    for group in alike.values():
        for start in range(0, len(group), at_once):
            some = group[start : start + at_once]
            rows = torch.tensor([draw.row for draw in some], device=logits.device)
            logprobs = logits.index_select(0, rows).float().log_softmax(-1)
            tokens = _choose(logprobs, some[0].request, [draw.generator for draw in some])
            pairs = zip(tokens.tolist(), logprobs.gather(1, tokens[:, None])[:, 0].tolist(), strict=True)
            drawn.update(zip((draw.request.id for draw in some), pairs, strict=True))
    return [drawn[draw.request.id] for draw in draws]


def _choose(logprobs: Tensor, settings: Request, generators: Sequence[Random]) -> Tensor:
    if settings.allowed_tokens:
        allowed = torch.tensor(sorted(settings.allowed_tokens), device=logprobs.device)
        return allowed[
            _choose(logprobs[:, allowed], replace(settings, allowed_tokens=frozenset()), generators)
        ]
    if settings.temperature == 0:
        return logprobs.argmax(-1)
    if 0 < settings.top_k < logprobs.shape[-1]:
        best, candidates = logprobs.topk(settings.top_k)
        chosen = _from_nucleus((best / settings.temperature).softmax(-1), settings.top_p, generators)
        return candidates.gather(1, chosen[:, None])[:, 0]
    return _from_nucleus((logprobs / settings.temperature).softmax(-1), settings.top_p, generators)


def _from_nucleus(weights: Tensor, mass: float, generators: Sequence[Random]) -> Tensor:
    """Top-p by rejection, since sorting a vocabulary can cost more than the model does.

    A token is in the nucleus if the likelier ones weigh less than `mass`. When the token drawn is not,
    the whole nucleus is among those likelier ones, so the next try draws from them alone.
    """
    cumulative = weights.cumsum(-1)
    shares = torch.tensor([[1 - generator.random()] for generator in generators], device=weights.device)
    chosen = torch.searchsorted(cumulative, shares * cumulative[:, -1:]).clamp_(max=weights.shape[-1] - 1)
    if mass < 1:
        likelier = (
            (weights - weights.gather(1, chosen)).sign_().relu_().mul_(weights)
        )  # vectorised, unlike `>`
        outside = (likelier.sum(-1) >= mass).nonzero()[:, 0].tolist()
        if outside:
            chosen[outside, 0] = _from_nucleus(likelier[outside], mass, [generators[row] for row in outside])
    return chosen[:, 0]
