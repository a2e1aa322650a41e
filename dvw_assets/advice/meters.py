"""What chains cost in seconds, on a profiled engine."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from dvw_assets.advice.chains import Ints, Reals
from dvw_assets.strategies import Strategy

# About the length of the suffix that forces an answer. It is read, not generated.
SUFFIX_TOKENS = 10
_GRID_POINTS = 257


class TimeMeter:
    """Seconds, from one model's rows of the profile. Step times are linear between measured points."""

    def __init__(self, profile: pl.DataFrame, prompt_tokens: int, longest: int) -> None:
        rows = profile.sort("width", "context_tokens")
        by_width = rows.partition_by("width")
        measured = [part["width"][0] for part in by_width]
        widths = np.arange(1, min(measured[-1], rows["max_width"][0]) + 1)
        self._grid = np.linspace(0, longest, _GRID_POINTS)
        at_measured = np.array([_step_seconds(part, prompt_tokens + self._grid) for part in by_width])
        steps = np.array([np.interp(widths, measured, column) for column in at_measured.T]).T
        spans = (steps[:, 1:] + steps[:, :-1]) / 2 * self._grid[1]
        self._elapsed = np.pad(spans.cumsum(axis=1), ((0, 0), (1, 0)))

        self.prompt_tokens = prompt_tokens
        self.measured_context = int(rows["context_tokens"].to_numpy().max())
        self.cache_bytes_per_token: int = rows["cache_bytes_per_token"][0]
        # The profile leaves out the pairs that do not fit the engine's cache.
        fits = [part["context_tokens"][-1] for part in by_width]
        self._reach = [
            np.inf if context == self.measured_context else context - prompt_tokens
            for context in np.array(fits)[np.searchsorted(measured, widths)]
        ]
        alone = by_width[0]
        prefill = float(np.interp(prompt_tokens, alone["context_tokens"], alone["prefill_tokens_per_second"]))
        # Reading the prompt: once for chains one by one, and for each of those side by side.
        self.opening = prompt_tokens / prefill
        self._suffix = SUFFIX_TOKENS / prefill

    def cost(self, width: ArrayLike, position: ArrayLike) -> Reals:
        """The time to decode `width` chains side by side from their start up to `position`."""
        row, place = np.asarray(width) - 1, np.asarray(position) / self._grid[1]
        left = np.minimum(place.astype(np.intp), _GRID_POINTS - 2)
        before, after = self._elapsed[row, left], self._elapsed[row, left + 1]
        return np.asarray(before + (after - before) * (place - left))

    def reach(self, width: int) -> float:
        """The length up to which so many chains can run side by side."""
        return float(self._reach[width - 1]) if width <= len(self._reach) else 0.0

    def seconds(self, tokens: Ints, forcings: Ints, side_by_side: bool) -> Reals:
        """The time of each column of (chains, plays) arrays, in which a chain that is not run has 0."""
        reading = self._suffix * forcings.sum(axis=0)
        if not side_by_side:
            return np.asarray(self.opening + reading + self.cost(1, tokens).sum(axis=0))
        # The width falls as chains end.
        ends, widths = np.sort(tokens, axis=0), np.arange(len(tokens), 0, -1)[:, None]
        spans = self.cost(widths, ends) - self.cost(widths, np.insert(ends[:-1], 0, 0, axis=0))
        return np.asarray(len(tokens) * self.opening + reading + spans.sum(axis=0))

    def highest_limit(self, strategy: Strategy, seconds: float) -> int:
        """The most tokens that the strategy can be given, and still be sure to end in time."""
        width, longest = strategy.width, strategy.cap + strategy.forcing_tokens
        if not self.reach(width):
            return 0
        suffixes = self._suffix * width * (len(strategy.cuts) if strategy.steady else 1)
        left = seconds - width * self.opening
        whole, left = (0, left) if width > 1 else divmod(left, float(self.cost(1, longest)) + suffixes)
        length = np.interp(left - suffixes, self._elapsed[width - 1], self._grid)
        return width * int(whole * longest + min(length, self.reach(width) + strategy.forcing_tokens))

    def longest_seconds(self, single: Strategy) -> float:
        """Of one chain that runs to its limit."""
        return self.opening + self._suffix + float(self.cost(1, single.limit + 1))

    def peak_cache_bytes(self, strategy: Strategy) -> int:
        """The most that the strategy can hold at once, if each chain keeps its own copy of the prompt."""
        length = min(strategy.cap, strategy.limit // strategy.width)
        return strategy.width * (self.prompt_tokens + length) * self.cache_bytes_per_token


def _step_seconds(rows: pl.DataFrame, contexts: Reals) -> Reals:
    """At one width. Past the longest context measured, steps slow down at the rate seen so far."""
    known, seconds = rows["context_tokens"].to_numpy(), rows["step_seconds"].to_numpy()
    slope = max(0.0, (seconds[-1] - seconds[0]) / max(1, known[-1] - known[0]))
    return np.asarray(np.interp(contexts, known, seconds) + slope * np.maximum(0, contexts - known[-1]))
