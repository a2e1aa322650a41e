"""Exact votes and the paired bootstrap, on NumPy arrays. The methods are in docs/statistics.md."""

from dvw_assets.stats.bootstrap import ACCURACY, DIFFERENCE, RESAMPLES, Resampled, bootstrap_means
from dvw_assets.stats.comparisons import ALPHA, Best, best_of, chance_of_best, familywise_p_values, p_values
from dvw_assets.stats.front import pareto_front
from dvw_assets.stats.votes import exact_majority, exact_pass, maj_at_n

__all__ = [
    "ACCURACY",
    "ALPHA",
    "DIFFERENCE",
    "RESAMPLES",
    "Best",
    "Resampled",
    "best_of",
    "bootstrap_means",
    "chance_of_best",
    "exact_majority",
    "exact_pass",
    "familywise_p_values",
    "maj_at_n",
    "p_values",
    "pareto_front",
]
