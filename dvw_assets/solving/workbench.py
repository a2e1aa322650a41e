"""Many attempts on one engine, oldest first."""

from collections import OrderedDict
from itertools import count

from dvw_assets.engines.protocol import Engine
from dvw_assets.solving.attempt import Attempt


class Workbench:
    """Driven from one thread."""

    def __init__(self, engine: Engine) -> None:
        self.tokens = 0  # received so far
        self._engine = engine
        self._ids = count(1)
        self._waiting: OrderedDict[Attempt, None] = OrderedDict()
        self._running: dict[Attempt, int] = {}  # with its priority
        self._owners: dict[int, Attempt] = {}  # of each open request

    def __len__(self) -> int:
        return len(self._waiting) + len(self._running)

    @property
    def open_requests(self) -> int:
        return len(self._owners)

    def add(self, attempt: Attempt) -> None:
        self._waiting[attempt] = None

    def cancel(self, attempt: Attempt) -> None:
        self._waiting.pop(attempt, None)
        self._running.pop(attempt, None)
        for request_id in attempt.open_requests:
            if self._owners.pop(request_id, None):
                self._engine.cancel(request_id)

    def step(self) -> list[Attempt]:
        """Decodes a little, and returns the attempts that have come to their solution."""
        self._admit()
        ready = []
        for update in self._engine.step() if self._owners else ():
            if not (attempt := self._owners.get(update.id)):
                continue
            self.tokens += len(update.tokens)
            if update.finish:  # first, since hearing may fail, and the engine has already dropped it
                del self._owners[update.id]
            if attempt.hear(update, self._engine):
                self._owners.pop(update.id, None)
                if not attempt.open_requests:
                    ready.append(attempt)
        for attempt in ready:
            self._advance(attempt)
        return [attempt for attempt in ready if attempt.solution]

    def _admit(self) -> None:
        if not self._waiting:
            return
        sequences, cache_tokens = self._engine.capacity
        # An overfull cache evicts chains, which are then read again from their start.
        free = cache_tokens - sum(attempt.cache_tokens for attempt in self._running)
        while self._waiting and len(self._owners) < sequences:
            if self._running and next(iter(self._waiting)).cache_tokens > free:
                return
            attempt, _ = self._waiting.popitem(last=False)
            self._running[attempt] = next(self._ids)
            self._advance(attempt)
            free -= attempt.cache_tokens

    def _advance(self, attempt: Attempt) -> None:
        for request in attempt.advance(self._ids, self._running[attempt]):
            self._engine.submit(request)
            self._owners[request.id] = attempt
        if attempt.solution:
            del self._running[attempt]
