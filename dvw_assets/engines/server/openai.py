"""vLLM, SGLang, and any other server that returns token ids from OpenAI's completions endpoint."""

import re
from collections.abc import Generator

from dvw_assets.engines.protocol import Capacity, Request
from dvw_assets.engines.server.connection import Connection, Outage
from dvw_assets.engines.server.dialect import UNLIMITED_CACHE, Piece, inexact, sampling
from dvw_assets.engines.server.served import Served


class OpenAiDialect:
    """Streams /v1/completions, with the `return_token_ids` extension that vLLM introduced."""

    fails_when_full = False
    _SEQUENCES = 256  # no endpoint tells; this is vLLM's smallest default on a GPU
    # A long chain is sent in batches of tokens, which spares both ends most of their work per token.
    _LONG_CHAIN, _TOKENS_PER_EVENT = 32, 8

    def __init__(self, connection: Connection, served: Served) -> None:
        self._connection, self._model = connection, served.id
        self.context_tokens, self.path = served.context_tokens, served.origin
        version = re.search(r'"version":\s*"([^"]+)"', connection.get_if_offered("/version"))
        self.facts = {"server": f"{served.program} {version[1] if version else ''}".strip()}
        cache = re.search(r'kv_cache_size_tokens="(\d+)"', connection.get_if_offered("/metrics"))
        self.capacity = Capacity(self._SEQUENCES, int(cache[1]) if cache else UNLIMITED_CACHE)

    def call_tokens(self, request: Request, generated: int) -> int:
        return request.max_tokens - generated

    def complete(self, request: Request) -> Generator[Piece]:
        body = {
            **sampling(request),
            "model": self._model,
            "prompt": list(request.prompt),
            "top_k": request.top_k or -1,  # SGLang rejects 0
            "max_tokens": request.max_tokens,
            "allowed_token_ids": sorted(request.allowed_tokens) or None,
            "logprobs": 0 if request.logprobs else None,
            "min_p": 0,
            "repetition_penalty": 1,
            "presence_penalty": 0,
            "frequency_penalty": 0,
            "watermarking": False,
            "ignore_eos": True,
            "stop_token_ids": sorted(request.stop_tokens),
            "return_token_ids": True,
            "return_tokens_as_token_ids": True,
            "stream": True,
            "stream_options": {"include_usage": True, "continuous_usage_stats": True},
            "stream_interval": self._TOKENS_PER_EVENT if request.max_tokens > self._LONG_CHAIN else 1,
        }
        received, finished = 0, False
        for event in self._connection.stream("/v1/completions", body):
            choice = (event.get("choices") or [{}])[0]
            tokens = choice.get("token_ids") or []
            logprobs = (choice.get("logprobs") or {}).get("token_logprobs") or []
            received += len(tokens)
            finished |= choice.get("finish_reason") in ("stop", "length")
            usage = event.get("usage") or {}
            if (choice.get("text") and not tokens) or usage.get("completion_tokens", received) != received:
                raise inexact(self._connection, "does not return the id of every token")
            if usage.get("prompt_tokens", len(request.prompt)) != len(request.prompt):
                raise inexact(self._connection, "adds tokens to the prompt, or drops some")
            if request.logprobs and len(logprobs) != len(tokens):
                raise inexact(self._connection, "does not return the log-probability of every token")
            if tokens:
                yield Piece(tokens, logprobs)
        if not finished:
            raise Outage("the reply broke off")
