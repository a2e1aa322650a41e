"""Depth versus width: how a small model should spend a fixed token budget."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dvw_assets.errors import UserError
    from dvw_assets.grading import cluster_answers, same_answer
    from dvw_assets.results import open_study
    from dvw_assets.solving import Solver
    from dvw_assets.stats import maj_at_n

__all__ = ["Solver", "UserError", "cluster_answers", "maj_at_n", "open_study", "same_answer"]
_HOMES = {
    "Solver": "solving",
    "UserError": "errors",
    "cluster_answers": "grading",
    "maj_at_n": "stats",
    "open_study": "results",
    "same_answer": "grading",
}


def __getattr__(name: str) -> Any:
    # Deferred so that `dvw --help` pays for neither NumPy nor the grader.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
