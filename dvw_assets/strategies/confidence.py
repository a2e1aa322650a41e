"""The chance that an answer is right, from how it won."""

from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dvw_assets.strategies.rules import Numbers


class Support(NamedTuple):
    agreeing: Numbers  # chains that gave the winning answer
    ended: Numbers  # those of them that ended by themselves
    others: Numbers  # chains that gave another answer, or none
    length: Numbers  # tokens spent, over the number of chains

    def terms(self) -> NDArray[np.float64]:
        """What `Confidence` weighs, on the last axis."""
        return np.stack([np.ones_like(self.length, float), *np.log1p(self)], axis=-1)


@dataclass(frozen=True)
class Confidence:
    """A logistic regression on log(1 + x) of each field of `Support`."""

    bias: float
    agreeing: float = 0.0
    ended: float = 0.0
    others: float = 0.0
    length: float = 0.0

    def of(self, support: Support) -> Numbers:
        """No answer is never right."""
        odds = support.terms() @ astuple(self)
        return (1 + np.tanh(odds / 2)) / 2 * (support.agreeing > 0)
