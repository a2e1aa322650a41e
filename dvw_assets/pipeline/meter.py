"""Generation's progress in words."""

import time
from abc import ABC, abstractmethod
from datetime import timedelta


class Meter(ABC):
    """Hears how one model after another is getting on, and says so now and then."""

    def __init__(self, seconds_between_lines: float) -> None:
        self._seconds_between_lines = seconds_between_lines
        self._said = time.monotonic()
        self._model = ""
        self._problems = self._problems_done = self._chains = self._tokens = 0
        self.chains_done = 0.0
        self._loaded: float | None = None

    @abstractmethod
    def say(self, message: str) -> None: ...

    def begin(self, model: str, problems: int, chains: int) -> None:
        self._model, self._problems, self._chains = model, problems, chains
        self._problems_done = self.chains_done = self._tokens = 0
        self._loaded = None

    def advanced(self, tokens: int, chains: float) -> None:
        if self._loaded is None:
            self._loaded = self._said = time.monotonic()
        self._tokens += tokens
        self.chains_done += chains
        self.show()

    def stored(self) -> None:
        self._problems_done += 1
        self.show()

    def show(self) -> None:
        now = time.monotonic()
        if now - self._said > self._seconds_between_lines or self._problems_done == self._problems:
            self._said = now
            self.say(f"{self._model}: {self.words()}")

    def words(self) -> str:
        seconds = max(time.monotonic() - (self._loaded or 0.0), 1e-9)
        words = f"{self._problems_done}/{self._problems} problems, {self._tokens / seconds:,.0f} tokens/s"
        if self._problems_done == self._problems:
            return f"{words}, took {timedelta(seconds=round(seconds))}"
        if self.chains_done <= 0:
            return words
        left = seconds * max(self._chains - self.chains_done, 0) / self.chains_done
        return f"{words}, {timedelta(seconds=round(left))} left"
