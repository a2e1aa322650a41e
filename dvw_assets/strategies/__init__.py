"""A way to spend a budget, as plain data, and its rules. They are described in docs/recipe.md."""

from dvw_assets.strategies.confidence import Confidence, Support
from dvw_assets.strategies.play import Compare, Force, Order, Outcome, Reply, Sample, play
from dvw_assets.strategies.strategy import Strategy, Weights

__all__ = [
    "Compare",
    "Confidence",
    "Force",
    "Order",
    "Outcome",
    "Reply",
    "Sample",
    "Strategy",
    "Support",
    "Weights",
    "play",
]
