"""Ollama, which takes text and returns text.

Its log-probabilities show where each token ends, and its vocabulary gives their ids, so chains are counted
and cut exactly. A prefix goes back as text, which Ollama may split otherwise than the model wrote it.
"""

import json
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from dvw_assets.engines.protocol import Capacity, EngineSpec, Request
from dvw_assets.engines.server.connection import Connection, Outage
from dvw_assets.engines.server.dialect import UNLIMITED_CACHE, Piece, inexact, sampling
from dvw_assets.engines.server.served import Served, last_part, words_of
from dvw_assets.engines.server.spelling import Spelling
from dvw_assets.errors import UserError

# Hanging up on a stream can cost Ollama a slot until it is restarted. So every call is read to its end,
# and asks for no more than this, which bounds what a dropped chain or forced answer goes on to spend.
_PIECE, _GREEDY_PIECE = 512, 8
_MOST_SLOTS, _COUNTING_TOKENS = 16, 16
_PROMPT_ROOM = 3072  # for questions that are longer than the study's
_LOST_BYTE = b"\x80"  # stands for part of a character that was cut off, which Ollama does not send
_NO_PENALTIES = {
    "min_p": 0,
    "typical_p": 1,
    "repeat_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
}


class OllamaDialect:
    fails_when_full = False
    path = ""  # its digest covers the weights

    def __init__(self, connection: Connection, served: Served, spec: EngineSpec) -> None:
        self._connection, self._model = connection, served.id
        shown = show_model(connection, served)
        metadata = shown["model_info"]
        _refuse_variant(connection, served, metadata, spec.model)
        self._spelling = Spelling(metadata)
        self._end = metadata["tokenizer.ggml.eos_token_id"]
        adds_start = metadata.get("tokenizer.ggml.add_bos_token")
        self._added_start = metadata.get("tokenizer.ggml.bos_token_id") if adds_start else None
        # Any change of context reloads the model, so one that is loaded and large enough stays.
        roomy = 1024 * ((spec.context_tokens * 9 // 8 + _PROMPT_ROOM) // 1024)
        trained = metadata[f"{metadata['general.architecture']}.context_length"]
        self._context = min(max(roomy, loaded_context(connection, served.id) or 0), trained)
        # Ollama may split a prompt into more tokens than we do.
        self.context_tokens: int | None = self._context * 15 // 16
        self.facts = {
            "server": f"ollama {connection.get('/api/version')['version']}",
            "checksum": served.fingerprint[:16],
            "tokens": "text",
        }
        if (precision := shown["details"]["quantization_level"]) != "unknown":
            self.facts["precision"] = precision
        self.capacity = Capacity(self._count_slots(), UNLIMITED_CACHE)

    def call_tokens(self, request: Request, generated: int) -> int:
        piece = _PIECE if request.temperature else min(max(_GREEDY_PIECE, 2 * generated), _PIECE)
        return min(request.max_tokens - generated, piece)

    def complete(self, request: Request) -> Generator[Piece]:
        prompt = request.prompt[1:] if request.prompt[0] == self._added_start else request.prompt
        options = {**sampling(request), **_NO_PENALTIES, "stop": [], "num_predict": request.max_tokens}
        body = {
            "model": self._model,
            "prompt": self._spelling.decode(prompt).decode(errors="ignore"),
            "raw": True,
            "logprobs": True,
            "truncate": False,
            "shift": False,
            "options": {**options, "num_ctx": self._context},
        }
        events = self._connection.stream("/api/generate", body)
        try:
            yield from self._read(request, events)
        finally:
            for _ in events:
                pass

    def _read(self, request: Request, events: Iterator[Any]) -> Generator[Piece]:
        received = 0
        for event in events:
            scored = event.get("logprobs") or []
            if event["response"] and not scored:
                raise inexact(self._connection, "does not say where each token ends")
            tokens = self._identify(event["response"].encode(), [each["token"] for each in scored])
            # The token that ends a turn is never sent, and neither is its log-probability.
            if event.get("done_reason") == "stop":
                tokens.append(min(request.stop_tokens, default=self._end))
            elif event["done"]:
                unsent = min(event.get("eval_count", 0), request.max_tokens) - received - len(tokens)
                tokens += [self._spelling.ids[_LOST_BYTE]] * unsent
            received += len(tokens)
            if tokens:
                logprobs = [each["logprob"] for each in scored] + [0.0] * (len(tokens) - len(scored))
                yield Piece(tokens, logprobs if request.logprobs else [])
        if not received:  # Ollama also breaks off a model that repeats a token, which then goes on
            raise Outage("the reply broke off")

    def _identify(self, text: bytes, shown: list[str]) -> list[int]:
        """Each token is shown with U+FFFD for every byte of a split character, which gives its length."""
        tokens, ids = [], self._spelling.ids
        for token in shown:
            size = len(
                token.encode() if text.startswith(token.encode()) else token.replace("\ufffd", "?").encode()
            )
            piece, text = text[:size], text[size:]
            tokens.append(ids.get(piece, ids[_LOST_BYTE]))
        return tokens

    def _count_slots(self) -> int:
        """Nothing tells OLLAMA_NUM_PARALLEL, so see how many calls get tokens at the same time."""
        request = Request(0, self._spelling.encode(b"1, 2, 3, 4, 5, 6, 7,"), _COUNTING_TOKENS, frozenset())

        def token_times(_: int) -> list[float]:
            return [time.monotonic() for _ in self.complete(request)]

        slots = width = 1
        with ThreadPoolExecutor(_MOST_SLOTS) as pool:
            while slots == width < _MOST_SLOTS:
                width *= 2
                calls = list(pool.map(token_times, range(width)))
                slots = max(sum(each[0] <= call[0] <= each[-1] for each in calls) for call in calls)
        return slots


def show_model(connection: Connection, served: Served) -> dict[str, Any]:
    shown: dict[str, Any] = connection.post("/api/show", {"model": served.id, "verbose": True})
    if not (shown.get("model_info") or {}).get("tokenizer.ggml.tokens"):
        raise UserError(f"{connection.name} has no vocabulary for {served.id}. Use a local GGUF model.")
    return shown


def loaded_context(connection: Connection, model: str) -> int | None:
    running = connection.get("/api/ps")["models"]
    return next((each.get("context_length") for each in running if each["name"] == model), None)


def _refuse_variant(connection: Connection, served: Served, metadata: dict[str, Any], model: str) -> None:
    """A tag such as qwen3:4b moves on to later variants, and only the file says which it is."""
    variant = " ".join(filter(None, (metadata.get(f"general.{key}") for key in ("finetune", "version"))))
    if served.id not in (model, f"{model}:latest") and set(words_of(variant)) - set(
        words_of(f"{model} {served.id}")
    ):
        raise UserError(
            f"{connection.name} has the variant {json.dumps(variant)} under the name {served.id}, and dvw "
            f"needs {last_part(model)}. To use it all the same, write {served.id} as the model's `id`."
        )
