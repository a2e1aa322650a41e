"""What a budget is counted in: generated tokens, or seconds on a profiled engine."""

from collections.abc import Hashable, Sequence
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from dvw_assets.advice.chains import Floats

# About the length of the suffix that forces an answer. It is read, not generated.
SUFFIX_TOKENS = 10
_GRID_POINTS = 257


class Meter(Hashable, Protocol):
    opening: float  # reading the prompt: once for chains one by one, and for each of those side by side
    suffix: float  # paid each time that an answer is forced, on top of its tokens

    def cost(self, width: ArrayLike, position: ArrayLike) -> Floats:
        """The cost of decoding `width` chains side by side from their start up to `position`."""

    def position(self, width: ArrayLike, cost: ArrayLike) -> Floats:
        """The inverse of `cost`."""

    def reach(self, width: int) -> float:
        """The length up to which so many chains can run side by side."""


class TokenMeter:
    opening = 0.0
    suffix = 0.0

    def cost(self, width: ArrayLike, position: ArrayLike) -> Floats:
        return np.asarray(np.multiply(width, position), np.float64)

    def position(self, width: ArrayLike, cost: ArrayLike) -> Floats:
        return np.asarray(np.divide(cost, width), np.float64)

    def reach(self, width: int) -> float:
        return np.inf


TOKENS = TokenMeter()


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
        self.opening = prompt_tokens / prefill
        self.suffix = SUFFIX_TOKENS / prefill

    def cost(self, width: ArrayLike, position: ArrayLike) -> Floats:
        row, place = np.asarray(width) - 1, np.asarray(position) / self._grid[1]
        left = np.minimum(place.astype(np.intp), _GRID_POINTS - 2)
        before, after = self._elapsed[row, left], self._elapsed[row, left + 1]
        return np.asarray(before + (after - before) * (place - left))

    def position(self, width: ArrayLike, cost: ArrayLike) -> Floats:
        # Laid end to end, the rows make one rising curve that a single look-up inverts.
        row, ends = np.asarray(width) - 1, self._elapsed[:, -1]
        shift = ends.max() + 1
        curve = self._elapsed + shift * np.arange(len(ends))[:, None]
        wanted = np.clip(cost, 0, ends[row]) + shift * row
        return np.asarray(np.interp(wanted, curve.ravel(), np.tile(self._grid, len(ends))))

    def reach(self, width: int) -> float:
        return float(self._reach[width - 1]) if width <= len(self._reach) else 0.0


def predict_seconds(
    profile: pl.DataFrame, lengths: Sequence[int], prompt_tokens: int, *, side_by_side: bool
) -> float:
    """How long one model takes to read a prompt and decode chains of these lengths from it."""
    meter = TimeMeter(profile, prompt_tokens, max(lengths))
    if not side_by_side:
        return meter.opening + float(meter.cost(1, lengths).sum())
    ends = np.sort(lengths)
    spans = spans_side_by_side(meter, np.arange(len(ends), 0, -1), ends)
    return len(ends) * meter.opening + float(spans.sum())


def spans_side_by_side(meter: Meter, widths: ArrayLike, ends: ArrayLike) -> Floats:
    """The cost from one chain's end to the next. `ends` rises along axis 0, as `widths` falls."""
    starts = np.zeros_like(ends)
    starts[1:] = np.asarray(ends)[:-1]
    return meter.cost(widths, ends) - meter.cost(widths, starts)


def _step_seconds(rows: pl.DataFrame, contexts: Floats) -> Floats:
    """At one width. Past the longest context measured, steps slow down at the rate seen so far."""
    known, seconds = rows["context_tokens"].to_numpy(), rows["step_seconds"].to_numpy()
    slope = max(0.0, (seconds[-1] - seconds[0]) / max(1, known[-1] - known[0]))
    return np.asarray(np.interp(contexts, known, seconds) + slope * np.maximum(0, contexts - known[-1]))
