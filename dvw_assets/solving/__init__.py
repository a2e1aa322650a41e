"""Runs a recipe on an engine, for many questions at once. See docs/solving.md."""

from dvw_assets.solving.query import Query, Solution, TooLongError
from dvw_assets.solving.solver import Solver

__all__ = ["Query", "Solution", "Solver", "TooLongError"]
