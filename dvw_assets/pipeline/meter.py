"""Generation's progress in words."""

import time
from abc import ABC, abstractmethod
from datetime import timedelta

from dvw_assets.study import Partition

_ACTIVITY_CHARACTERS = 60


class Meter(ABC):
    """Hears how one model after another is getting on, and says so now and then."""

    def __init__(self, seconds_between_lines: float) -> None:
        self._seconds_between_lines = seconds_between_lines
        self._reset("", 0, 0)

    @abstractmethod
    def say(self, message: str) -> None: ...

    def begin(self, model: str, problems: int, chains: int) -> None:
        self._reset(model, problems, chains)

    def _reset(self, model: str, problems: int, chains: int) -> None:
        self._model, self._problems, self._chains = model, problems, chains
        self._began = self._said = time.monotonic()
        self._problems_done = self._tokens = 0
        self.chains_done = self._least_seconds = 0.0
        self._loading, self._over, self._activity = True, False, ""

    def waiting(self, activity: str) -> None:
        """Nothing has come from the engine. `activity` is the last line of its log."""
        self._activity = activity[:_ACTIVITY_CHARACTERS]
        self.show()

    def advanced(self, tokens: int, chains: float, seconds_left: float = 0) -> None:
        """`seconds_left` is what the running chains need, however little other work is left."""
        if self._loading:
            self._loading, self._began = False, time.monotonic()
            self._said = self._began
        self._tokens += tokens
        self.chains_done += chains
        self._least_seconds = seconds_left
        self.show()

    def stored(self) -> None:
        self._problems_done += 1
        self.show()

    def completed(self, partition: Partition) -> None:  # noqa: B027
        """Its last missing problem is now on disk. Called from the thread that writes."""

    def end(self) -> None:
        self._over = True
        self.show()

    def show(self) -> None:
        now = time.monotonic()
        if self._problems_done if self._over else now - self._said > self._seconds_between_lines:
            self._said = now
            self.say(f"{self._model}: {self.words()}")

    def words(self) -> str:
        seconds = max(time.monotonic() - self._began, 1e-9)
        if self._loading:
            return f"loading for {_clock(seconds)}" + (f" ({self._activity})" if self._activity else "")
        words = f"{self._problems_done}/{self._problems} problems, {self._tokens / seconds:,.0f} tokens/s"
        if self._over:
            return f"{words}, took {_clock(seconds)}"
        return f"{words}, {_clock(self.seconds_left())} left" if self.chains_done > 0 else words

    def seconds_left(self) -> float:
        """A batch that is emptying gets few tokens a second, so in the end its longest chain decides."""
        pace = (time.monotonic() - self._began) / self.chains_done
        return max(pace * (self._chains - self.chains_done), self._least_seconds)


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
