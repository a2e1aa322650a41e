"""llama.cpp's server."""

from collections import Counter, defaultdict, deque
from collections.abc import Generator, Sequence
from typing import Any

from dvw_assets.engines.protocol import Capacity, Request
from dvw_assets.engines.server.connection import Connection, Outage
from dvw_assets.engines.server.dialect import Piece, changed_model, inexact, sampling
from dvw_assets.engines.server.served import Served, last_part, precision_in


class LlamaDialect:
    """Asks llama-server's own /completion for a chain piece by piece, without streaming.

    Its streams, and its /v1/completions, leave out every token that ends inside a UTF-8 character.
    """

    fails_when_full = True
    # Pieces double in length. Greedy ones start shortest, since a forced answer is soon dropped.
    _FIRST_GREEDY_PIECE, _FIRST_PIECE, _LONGEST_PIECE = 4, 32, 256
    _RESCORED_CANDIDATES = 1000
    # Some builds parse every reply as chat, and fail on one that begins inside a character.
    # This parser accepts anything.
    _NO_PARSER = '{"parsers": [{"type": "epsilon"}], "rules": {}, "root": 0}'

    def __init__(self, connection: Connection, served: Served) -> None:
        self._connection, self._model = connection, served.id
        properties = connection.get("/props", model=self._model)
        slots, context = properties["total_slots"], properties["default_generation_settings"]["n_ctx"]
        # It stops a chain one token before its context is full.
        self.context_tokens: int | None = context - 1
        self.facts = {"server": f"llama.cpp {properties['build_info']}", "checksum": served.fingerprint}
        self.path: str = properties.get("model_path", "")
        if precision := precision_in(last_part(self.path)):
            self.facts["precision"] = precision
        self.capacity = Capacity(slots, slots * context)

    def call_tokens(self, request: Request, generated: int) -> int:
        first = self._FIRST_PIECE if request.temperature else self._FIRST_GREEDY_PIECE
        return min(request.max_tokens - generated, max(first, generated), self._LONGEST_PIECE)

    def complete(self, request: Request) -> Generator[Piece]:
        try:
            tokens, scored = self._ask(request, n_predict=request.max_tokens, n_probs=int(request.logprobs))
        except Outage as outage:
            # With --kv-unified, the default, all slots share one context. Nothing says so until it is full.
            if "Context size has been exceeded" in str(outage) and self.context_tokens:
                self.capacity = self.capacity._replace(cache_tokens=self.context_tokens)
            raise
        yield Piece(tokens, self._logprobs(request, tokens, scored) if request.logprobs else [])

    def _logprobs(self, request: Request, tokens: list[int], scored: list[Any]) -> list[float]:
        """Tokens that end inside a character have no score, so those are scored by a call of their own."""
        scores: defaultdict[int, deque[float]] = defaultdict(deque)
        for entry in scored:
            scores[entry["id"]].append(entry["logprob"])
        unscored = Counter(tokens) - Counter(entry["id"] for entry in scored)
        return [
            self._rescore(request, tokens[:place], token) if token in unscored else scores[token].popleft()
            for place, token in enumerate(tokens)
        ]

    def _rescore(self, request: Request, before: Sequence[int], token: int) -> float:
        # Steering to a whole character gets the candidates reported. Their scores ignore the bias.
        _, scored = self._ask(
            Request(request.id, [*request.prompt, *before], 1, request.stop_tokens),
            n_predict=1,
            n_probs=self._RESCORED_CANDIDATES,
            logit_bias=[["a", 1000.0]],
        )
        candidates: dict[int, float] = {each["id"]: each["logprob"] for each in scored[0]["top_logprobs"]}
        return candidates.get(token, min(candidates.values()))

    def _ask(self, request: Request, **settings: Any) -> tuple[list[int], list[Any]]:
        body = {
            **sampling(request),
            "model": self._model,
            "prompt": list(request.prompt),
            # Only the samplers listed run. Top-k and temperature commute, and this order is faster.
            "samplers": ["top_k", "temperature", "top_p"],
            "mirostat": 0,
            "dynatemp_range": 0,
            "min_keep": 0,
            "logit_bias": [[token, 100.0] for token in sorted(request.allowed_tokens)],
            "grammar": "",
            "ignore_eos": False,  # true would forbid the end tokens, rather than pass over them
            "backend_sampling": False,
            "post_sampling_probs": False,
            "chat_parser": self._NO_PARSER,
            "cache_prompt": True,
            "return_tokens": True,
            "response_fields": ["model", "tokens", "tokens_predicted", "completion_probabilities"],
            **settings,
        }
        reply = self._connection.post("/completion", body)
        if reply["model"] != self._model:
            raise changed_model(self._connection)
        if len(reply.get("tokens", ())) != reply["tokens_predicted"]:
            raise inexact(self._connection, "does not return the id of every token")
        return reply["tokens"], reply.get("completion_probabilities", [])
