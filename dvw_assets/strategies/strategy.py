"""A strategy: how far chains run, what their votes weigh, and when to stop."""

from dataclasses import dataclass, replace
from typing import Literal, Self

Weights = Literal["equal", "ended", "short"]

# A chain may be cut early to leave room for its answer, if that takes less than this share of the cut.
ALLOWANCE = 0.02


@dataclass(frozen=True)
class Strategy:
    limit: int  # the most tokens for one question, forcing included
    cap: int  # and for one chain, without forcing
    chains: int  # the most that are run
    # Where an answer may be forced, rising. A chain that is stopped before the first abstains.
    cuts: tuple[int, ...]
    forcing_tokens: int  # the most that one forced answer may take
    side_by_side: bool = False  # all chains start at once, each with an equal part of the limit
    weights: Weights = "equal"
    mean_length: int = 1  # of the study's chains at this cap
    # The rest is for chains one after another, and is off at 0.
    steady: int = 0  # force an answer at every cut, and leave the chain when so many in a row agree
    guesses: tuple[str, ...] = ()  # answers that never count as steady
    lead: float = 0.0  # stop at this lead, which shrinks in step with what is left of the limit
    certainty: float = 0.0  # stop by Adaptive-Consistency

    def __post_init__(self) -> None:
        if min(self.cap, self.chains, self.mean_length) < 1:
            raise ValueError("cap, chains and mean_length must be 1 or more")
        if min(self.forcing_tokens, self.steady, self.lead) < 0 or not 0 <= self.certainty < 1:
            raise ValueError("forcing_tokens, steady and lead cannot be negative, and certainty is under 1")
        if list(self.cuts) != sorted({cut for cut in self.cuts if 0 < cut <= self.cap}):
            raise ValueError("cuts must rise, and lie between 1 and the cap")
        if self.cuts and not self.forcing_tokens:
            raise ValueError("cuts need forcing_tokens")
        if self.side_by_side and (self.steady or self.lead or self.certainty):
            raise ValueError("chains side by side have no steady, lead or certainty")
        if self.limit // self.width <= self.forcing_tokens:
            raise ValueError("the limit leaves no room for a chain and its answer")

    @property
    def width(self) -> int:
        """How many chains run at once."""
        return self.chains if self.side_by_side else 1

    def within(self, tokens: int) -> Self:
        """The nearest strategy that never passes a lower limit. Its accuracy has not been measured."""
        if tokens >= self.limit:
            return self
        least = room_for(self.cap, self.forcing_tokens)
        if tokens >= least:
            chains = min(self.chains, tokens // least) if self.side_by_side else self.chains
            return replace(self, limit=tokens, chains=chains)
        forcing = min(self.forcing_tokens, tokens // 2)
        cap = tokens - forcing
        return type(self)(tokens, cap, 1, (cap,) if forcing else (), forcing)


def room_for(cut: int, forcing_tokens: int) -> int:
    """The tokens that a chain needs in order to answer at this cut."""
    return cut if forcing_tokens < ALLOWANCE * cut else cut + forcing_tokens
