"""Top-k and top-p for vLLM on a CPU, where its own sorts the whole vocabulary for every token."""

from typing import Any

import torch
from vllm.v1.sample.logits_processor import LogitsProcessor
from vllm.v1.sample.logits_processor.builtin import process_dict_updates
from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p_pytorch


def truncate(logits: torch.Tensor, top_k: torch.Tensor, top_p: torch.Tensor) -> torch.Tensor:
    """vLLM's own rule, applied to the few tokens that top-k can keep. `logits` is [rows, vocabulary]."""
    width, vocabulary = int(top_k.max()), logits.shape[1]
    while True:  # tokens that tie with the k-th are kept, so widen until no tie is left outside
        width = min(2 * width, vocabulary)
        best, tokens = logits.topk(width)
        last, kth = best[:, -1], best.gather(1, top_k[:, None] - 1)[:, 0]
        if width == vocabulary or ((last < kth) | last.isinf()).all():
            return logits.fill_(-torch.inf).scatter_(1, tokens, apply_top_k_top_p_pytorch(best, top_k, top_p))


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
            top_k = torch.tensor([each["top_k"] for each in settings]).clamp(max=logits.shape[1])
            top_p = torch.tensor([each["top_p"] for each in settings])
            if len(rows) == len(logits):  # which spares two copies
                return truncate(logits, top_k, top_p)
            logits[rows] = truncate(logits[rows], top_k, top_p)
        return logits
