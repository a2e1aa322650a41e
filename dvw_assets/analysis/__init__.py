"""Graded tables in, result tables out. Their meanings are in docs/statistics.md."""

from dvw_assets.analysis.results import analyse
from dvw_assets.analysis.scope import Scope
from dvw_assets.analysis.scores import score_votes

__all__ = ["Scope", "analyse", "score_votes"]
