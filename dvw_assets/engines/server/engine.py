"""Keeps a server busy, and carries each sequence on from its last token whenever a call ends early."""

import math
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue
from random import Random
from threading import Thread

from dvw_assets.engines.finish import finish_after
from dvw_assets.engines.protocol import EngineSpec, Request, Update
from dvw_assets.engines.server.connection import PAUSE_SECONDS, Connection, Outage
from dvw_assets.engines.server.dialect import Dialect, Piece, changed_model
from dvw_assets.engines.server.llama import LlamaDialect
from dvw_assets.engines.server.ollama import OllamaDialect
from dvw_assets.engines.server.openai import OpenAiDialect
from dvw_assets.engines.server.served import file_checksum, find_model, last_part, list_models
from dvw_assets.errors import UserError

_STEP_SECONDS = 0.02
# A server can be given other weights between two calls, so new calls wait for a check this fresh.
_RECHECK_SECONDS = 2.0


@dataclass(eq=False)
class _Job:
    request: Request
    generated: list[int] = field(default_factory=list)
    call: Request | None = None  # the latest
    over: bool = False  # finished or cancelled; its thread hangs up on seeing this


class ServerEngine:
    """Each call runs in a thread that only posts what it hears. All decisions are made in `step`."""

    def __init__(self, spec: EngineSpec) -> None:
        self._connection = Connection(spec.server or "", spec.patience_seconds)
        self._served = self._connection.at_start(lambda: find_model(self._connection, spec.model))
        self._dialect = self._connection.at_start(lambda: self._choose_dialect(spec))
        self._check_server(spec)
        self.capacity, self.context_tokens = self._dialect.capacity, self._dialect.context_tokens
        self.provenance = {"engine": "server", "weights": last_part(self._served.id), **self._dialect.facts}
        if checksum := file_checksum(self._dialect.path):
            self.provenance["file_checksum"] = checksum
        self._jobs: dict[int, _Job] = {}
        self._calling: dict[_Job, int] = {}  # the cache tokens that each open call may fill
        # A call posts its pieces, then None or what stopped it.
        self._heard: SimpleQueue[tuple[_Job, Piece | Exception | None]] = SimpleQueue()
        self._failing_since: float | None = None
        self._retry_at = 0.0
        self._silent_since = self._checked_at = time.monotonic()

    def submit(self, request: Request) -> None:
        if not self._jobs:
            self._silent_since, self._failing_since = time.monotonic(), None
        self._jobs[request.id] = _Job(request)

    def cancel(self, request_id: int) -> None:
        if job := self._jobs.pop(request_id, None):
            job.over = True

    def step(self) -> list[Update]:
        if time.monotonic() >= self._retry_at:
            try:
                self._start_calls()
            except Outage as outage:
                self._wait_out(outage)
        updates = []
        with suppress(Empty):
            job, news = self._heard.get(timeout=_STEP_SECONDS)
            while True:
                if not isinstance(news, Piece):
                    self._end_call(job, news)
                elif not job.over:
                    updates.append(self._take(job, news))
                job, news = self._heard.get_nowait()
        if time.monotonic() - self._silent_since > self._connection.patience_seconds:
            raise self._connection.given_up(self._connection.patience_seconds, "it gives no tokens")
        return updates

    def close(self) -> None:
        for request_id in list(self._jobs):
            self.cancel(request_id)
        self._connection.close()

    def _choose_dialect(self, spec: EngineSpec) -> Dialect:
        if self._served.program == "ollama":
            return OllamaDialect(self._connection, self._served, spec)
        dialect = LlamaDialect if self._served.program == "llamacpp" else OpenAiDialect
        return dialect(self._connection, self._served)

    def _check_server(self, spec: EngineSpec) -> None:
        offered = self._dialect.context_tokens
        if offered is not None and offered < spec.context_tokens:
            raise UserError(
                f"{self._connection.name} has a context of {offered:,} tokens per chain, and dvw needs "
                f"{spec.context_tokens:,}. Lower the largest cap, or restart it with more: --max-model-len "
                f"{spec.context_tokens} in vLLM; in llama-server, --ctx-size of {spec.context_tokens + 1} "
                "times --parallel."
            )
        # A trial, so that a server that cannot give ids is refused before any work.
        trial = Request(0, [10, 11, 12], 2, frozenset())
        self._connection.at_start(lambda: list(self._dialect.complete(trial)))

    def _check_weights(self) -> None:
        if time.monotonic() - self._checked_at > _RECHECK_SECONDS:
            same_file = file_checksum(self._dialect.path) in (self.provenance.get("file_checksum"), None)
            if self._served not in list_models(self._connection) or not same_file:
                raise changed_model(self._connection)
            self._checked_at = time.monotonic()

    def _start_calls(self) -> None:
        by_urgency = sorted(self._jobs.values(), key=lambda job: job.request.priority)
        for rank, job in enumerate(by_urgency):
            if len(self._calling) >= self.capacity.sequences:
                return
            if job in self._calling or any(_borrows_cache(other, job) for other in by_urgency[:rank]):
                continue
            call = self._next_call(job)
            tokens = len(call.prompt) + call.max_tokens
            if (
                self._calling
                and self._dialect.fails_when_full
                and (sum(self._calling.values()) + tokens > self.capacity.cache_tokens)
            ):
                return
            self._check_weights()
            job.call, self._calling[job] = call, tokens
            Thread(target=self._listen, args=(job, call), daemon=True).start()

    def _next_call(self, job: _Job) -> Request:
        request, done = job.request, len(job.generated)
        return replace(
            request,
            prompt=[*request.prompt, *job.generated],
            max_tokens=self._dialect.call_tokens(request, done),
            # The same seed again would repeat the chain's first random numbers. A call that brought
            # nothing is retried with its own seed, so that failures do not select among outcomes.
            seed=Random(f"{request.seed} {done}").getrandbits(31) if done else request.seed,
        )

    def _listen(self, job: _Job, call: Request) -> None:
        try:
            with closing(self._dialect.complete(call)) as pieces:
                for piece in pieces:
                    self._heard.put((job, piece))
                    if job.over:
                        break
        except Exception as error:  # noqa: BLE001 - raised again in `step`
            self._heard.put((job, error))
        else:
            self._heard.put((job, None))

    def _take(self, job: _Job, piece: Piece) -> Update:
        self._silent_since, self._failing_since = time.monotonic(), None
        request, before = job.request, len(job.generated)
        finish = None
        for token in piece.tokens:
            job.generated.append(token)
            if finish := finish_after(request, token, len(job.generated)):
                self.cancel(request.id)
                break
        taken = len(job.generated) - before
        return Update(request.id, piece.tokens[:taken], piece.logprobs[:taken], finish)

    def _end_call(self, job: _Job, failure: Exception | None) -> None:
        del self._calling[job]
        if isinstance(failure, Outage):
            self._wait_out(failure)
        elif failure:
            raise failure
        elif (
            not job.over and job.call and len(job.call.prompt) == len(job.request.prompt) + len(job.generated)
        ):
            raise UserError(
                f"{self._connection.name} returns no tokens. See its log, and check its context size."
            )

    def _wait_out(self, outage: Outage) -> None:
        self.capacity = self._dialect.capacity  # which may have been what failed
        now = time.monotonic()
        self._retry_at, self._checked_at = now + PAUSE_SECONDS, -math.inf
        if self._failing_since is None:
            self._failing_since = now
            self._connection.warn(outage)
        if now - self._failing_since + PAUSE_SECONDS >= self._connection.retry_seconds:
            raise self._connection.given_up(self._connection.retry_seconds, outage) from None


def _borrows_cache(other: _Job, job: _Job) -> bool:
    """Whether `other` is a forced answer that branches off the piece that `job` has just received.

    llama-server reuses a prefix only from an idle slot, so the chain waits for its forced answer.
    """
    if job.call is None or not job.generated or other.request.temperature:
        return False
    cached, prompt = job.call.prompt, other.request.prompt
    return len(prompt) > len(cached) and list(prompt[: len(cached)]) == cached
