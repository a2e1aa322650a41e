"""Decodes with the model's own attention and cache, so that it suits any, hybrids included."""

from dataclasses import dataclass, field
from inspect import signature
from random import Random
from typing import Any

import torch
from torch import Tensor

from dvw_assets.engines.finish import finish_after, require_finite
from dvw_assets.engines.placement import cache_bytes_per_token
from dvw_assets.engines.protocol import Capacity, Request, Update
from dvw_assets.engines.transformers.model import LoadedModel
from dvw_assets.engines.transformers.sampling import Draw, sample
from dvw_assets.errors import UserError

_MOST_ROWS = 32
_PROMPT_TOKENS_AT_ONCE = 2048


@dataclass
class _Cohort:
    """Requests that began together with equally long prompts, and so need no padding."""

    draws: list[Draw]  # each with its row of the cache
    unread: list[list[int]]  # by row
    cache: Any = None
    length: int = 0  # of each row of the cache
    steps: int = 0
    tokens: dict[int, int] = field(default_factory=dict)  # each request's latest


class CohortEngine:
    """Each step serves the most urgent cohort alone: a problem's chains, say, or its cuts at one cap.

    A recurrent state cannot be cut back to a prefix, so forcing reads the chain again.
    """

    def __init__(self, model: LoadedModel) -> None:
        self._model, self.provenance = model, model.provenance
        # Newer versions of transformers have renamed it.
        self._cache_name = (
            "cache" if "cache" in signature(model.module.forward).parameters else "past_key_values"
        )
        trial = _Cohort([], [])
        if not model.agrees_with(lambda tokens: self._read(trial, [list(tokens)])[0]) or trial.cache is None:
            raise UserError(
                f"{model.spec.model}: the transformers engine cannot run this model, because its cache "
                "does not reproduce it. Use --engine vllm, or serve the model and use --server."
            )
        context = model.spec.context_tokens
        contexts = model.cache_tokens(cache_bytes_per_token(model.config, model.dtype.itemsize)) // context
        self._rows = min(max(1, contexts // 2), _MOST_ROWS)  # a chain's cohort waits while its cuts' runs
        # What waits holds no memory, and lets the next cohort begin whole.
        self.capacity = Capacity(2 * _MOST_ROWS, 2 * _MOST_ROWS * context)
        self._waiting: dict[int, Request] = {}
        self._running: set[int] = set()
        self._cohorts: list[_Cohort] = []  # the most urgent last

    def submit(self, request: Request) -> None:
        self._waiting[request.id] = request

    def cancel(self, request_id: int) -> None:
        self._waiting.pop(request_id, None)
        self._running.discard(request_id)

    @torch.inference_mode()
    def step(self) -> list[Update]:
        for cohort in self._cohorts:
            cohort.draws = [draw for draw in cohort.draws if draw.request.id in self._running]
        self._cohorts = [cohort for cohort in self._cohorts if cohort.draws]
        queue = sorted(self._waiting.values(), key=lambda request: request.priority)
        if queue and all(queue[0].priority < each.draws[0].request.priority for each in self._cohorts):
            self._cohorts.append(self._gather(queue))
        cohort = self._cohorts[-1]
        if cohort.steps:
            self._give_each_its_row(cohort)
        drawn = sample(self._read(cohort, cohort.unread), cohort.draws)
        require_finite([logprob for _, logprob in drawn], self.provenance)
        cohort.steps += 1
        updates = []
        for (_, request, _), (token, logprob) in zip(cohort.draws, drawn, strict=True):
            cohort.tokens[request.id] = token
            if finish := finish_after(request, token, cohort.steps):
                self.cancel(request.id)
            updates.append(Update(request.id, [token], [logprob] if request.logprobs else [], finish))
        return updates

    def close(self) -> None:
        self._cohorts.clear()
        self._model.close()

    def _gather(self, queue: list[Request]) -> _Cohort:
        """The first request, and those like it. Equal prompts are read once."""
        length, rows, draws = len(queue[0].prompt), dict[tuple[int, ...], int](), list[Draw]()
        for request in (each for each in queue if len(each.prompt) == length):
            prompt = tuple(request.prompt)
            affordable = prompt in rows or not rows or (len(rows) + 1) * length <= _PROMPT_TOKENS_AT_ONCE
            if affordable and len(draws) < self._rows:
                draws.append(Draw(rows.setdefault(prompt, len(rows)), request, Random(request.seed)))
                self._running.add(self._waiting.pop(request.id).id)
        return _Cohort(draws, [list(prompt) for prompt in rows])

    def _give_each_its_row(self, cohort: _Cohort) -> None:
        rows = [draw.row for draw in cohort.draws]
        if rows != list(range(len(cohort.unread))):
            cohort.cache.reorder_cache(torch.tensor(rows, device=self._model.device))
        cohort.draws = [draw._replace(row=row) for row, draw in enumerate(cohort.draws)]
        cohort.unread = [[cohort.tokens[draw.request.id]] for draw in cohort.draws]

    def _read(self, cohort: _Cohort, rows: list[list[int]]) -> Tensor:
        """The logits that follow each row."""
        tokens = torch.tensor(rows, device=self._model.device)
        positions = cohort.length + torch.arange(tokens.shape[1], device=tokens.device).expand_as(tokens)
        output = self._model.module(
            input_ids=tokens,
            position_ids=positions,
            use_cache=True,
            logits_to_keep=1,
            **{self._cache_name: cohort.cache},
        )
        cohort.cache, cohort.length = output.get(self._cache_name), cohort.length + tokens.shape[1]
        logits: Tensor = output.logits[:, -1]
        return logits
