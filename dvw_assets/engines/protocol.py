"""What the generation loop asks of an engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

PATIENCE_SECONDS = 300.0


@dataclass(frozen=True)
class Request:
    """One sequence to decode. Only these settings shape it, never a model's own defaults."""

    id: int
    prompt: Sequence[int]
    max_tokens: int
    # Any of these ends the sequence, and is returned as its last token. Nothing else does.
    stop_tokens: frozenset[int]
    temperature: float = 0.0  # 0 is greedy. Applied first, then top-k, then top-p.
    top_p: float = 1.0
    top_k: int = 0  # 0 is no limit
    seed: int = 0  # below 2**31
    logprobs: bool = False
    priority: int = 0  # lower goes first
    # If there are any, no other token is chosen. A server that cannot see to this decodes freely.
    allowed_tokens: frozenset[int] = frozenset()


class Update(NamedTuple):
    """The tokens that one request has gained since its last update."""

    id: int
    tokens: Sequence[int]
    # Of each token, before temperature and truncation. Empty unless asked for.
    logprobs: Sequence[float]
    finish: Literal["stop", "length"] | None


class Capacity(NamedTuple):
    sequences: int  # decoded at once
    cache_tokens: int  # held at once, over all sequences


@dataclass(frozen=True)
class EngineSpec:
    """What to load."""

    model: str  # a hub id or a folder
    context_tokens: int  # the longest prompt plus output that will be asked for
    revision: str | None = None
    dtype: str = "auto"
    trust_remote_code: bool = False
    tensor_parallel: int = 1
    server: str | None = None
    vllm: dict[str, Any] = field(default_factory=dict)
    long_run: bool = False  # enough to repay minutes of compiling on a CPU
    patience_seconds: float = PATIENCE_SECONDS  # with a server that gives no token


class Engine(Protocol):
    """Driven from one thread. Requests that share a prefix should share the work of reading it."""

    capacity: Capacity
    # Stored with every trace: `engine`, `weights` (the id or name of what decodes), `dtype`,
    # `device` and library versions, as far as they are known.
    provenance: dict[str, str]

    def submit(self, request: Request) -> None:
        """Queue a request without waiting, even past the capacity."""

    def cancel(self, request_id: int) -> None:
        """Drop an unfinished request. Updates already under way may still arrive."""

    def step(self) -> list[Update]:
        """Decode a little. Called only while some request is unfinished; may return nothing."""

    def close(self) -> None:
        """Give back the memory."""
