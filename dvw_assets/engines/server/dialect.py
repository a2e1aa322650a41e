"""What the engine needs of each kind of server: token ids, with none of its own sampling defaults."""

from collections.abc import Generator
from typing import Any, NamedTuple, Protocol

from dvw_assets.engines.protocol import Capacity, Request
from dvw_assets.engines.server.connection import Connection
from dvw_assets.errors import UserError

UNLIMITED_CACHE = 2**31


class Piece(NamedTuple):
    tokens: list[int]
    logprobs: list[float]


class Dialect(Protocol):
    capacity: Capacity
    fails_when_full: bool  # rather than making some sequences wait
    context_tokens: int | None
    facts: dict[str, str]  # for the provenance: `server`, and what is known of the weights
    path: str  # of the weights, on the server's machine; empty if it does not say

    def call_tokens(self, request: Request, generated: int) -> int:
        """How many of the tokens still wanted to ask for in one call."""

    def complete(self, request: Request) -> Generator[Piece]:
        """One call. The server may end it early, or run past a stop token."""


def sampling(request: Request) -> dict[str, Any]:
    return {
        "temperature": request.temperature,
        "top_k": request.top_k,
        "top_p": request.top_p,
        "seed": request.seed if request.temperature else None,
    }


def inexact(connection: Connection, fault: str) -> UserError:
    return UserError(
        f"{connection.name} {fault}, so chains cannot be cut exactly. "
        "Serve the model with a current `vllm serve`, `llama-server` or Ollama."
    )


def changed_model(connection: Connection) -> UserError:
    return UserError(f"{connection.name} now serves another model. Restart it as it was.")
