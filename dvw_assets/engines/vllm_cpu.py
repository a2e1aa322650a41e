"""Top-k and top-p for vLLM on a CPU, where its own sorts the whole vocabulary for every token."""

from math import gcd
from typing import Any

import torch
from vllm.v1.sample.logits_processor import LogitsProcessor
from vllm.v1.sample.logits_processor.builtin import process_dict_updates
from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p_pytorch

_FIRST_NUCLEUS = 32  # tokens to try for top-p, where no top-k says how many


def truncate(logits: torch.Tensor, top_k: torch.Tensor, top_p: torch.Tensor) -> torch.Tensor:
    """vLLM's own rule, applied to the few tokens that it can keep. `logits` is [rows, vocabulary]."""
    vocabulary = logits.shape[1]
    no_top_k = top_k >= vocabulary
    chances = logits.softmax(-1) if no_top_k.any() else None
    width = min(2 * int(top_k.masked_fill(no_top_k, _FIRST_NUCLEUS).max()), vocabulary)
    while True:
        best, tokens = _highest(logits, width)
        kept = top_k.clamp(max=width)
        held = torch.tensor(1) if chances is None else chances.gather(1, tokens).sum(1).where(no_top_k, 1)
        last, kth = best[:, -1], best.gather(1, kept[:, None] - 1)[:, 0]
        # Tokens that tie with the k-th are kept, so no tie may be left outside.
        if width == vocabulary or (torch.where(no_top_k, held > top_p, last < kth) | last.isinf()).all():
            best = apply_top_k_top_p_pytorch(best, kept, (top_p / held).clamp(max=1))
            return logits.fill_(-torch.inf).scatter_(1, tokens, best)
        width = min(8 * width, vocabulary)


def _highest(logits: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """As `topk`, in under half its time: the highest lie in the columns whose maxima are highest."""
    table = logits.view(len(logits), gcd(logits.shape[1], 16), -1)
    _, height, width = table.shape
    columns = table.amax(1).topk(min(count, width), sorted=False).indices
    tokens = (columns[:, :, None] + width * torch.arange(height)).flatten(1)
    best, places = logits.gather(1, tokens).topk(count)
    return best, tokens.gather(1, places)


class TopKFirst(LogitsProcessor):  # type: ignore[misc]
    """Truncates the requests that have `top_k` and `top_p` in their `extra_args`, after temperature."""

    def __init__(self, *_: Any) -> None:
        self._settings: dict[int, dict[str, float]] = {}

    def is_argmax_invariant(self) -> bool:
        return True

    def update_state(self, batch_update: Any) -> None:
        process_dict_updates(self._settings, batch_update, lambda parameters, *_: parameters.extra_args)

    def apply(self, logits: torch.Tensor) -> torch.Tensor:
        if self._settings:
            rows = sorted(self._settings)
            settings = [self._settings[row] for row in rows]
            top_k = torch.tensor([each["top_k"] or logits.shape[1] for each in settings])
            top_p = torch.tensor([each["top_p"] for each in settings])
            if len(rows) == len(logits):  # which spares two copies
                return truncate(logits, top_k, top_p)
            logits[rows] = truncate(logits[rows], top_k, top_p)
        return logits
