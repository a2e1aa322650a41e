"""Accuracy against cost."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def pareto_front(cost: ArrayLike, accuracy: ArrayLike, step: float = 1e-9) -> NDArray[np.bool_]:
    """Marks the choices that beat every cheaper marked one by more than `step`. NaN is never marked."""
    costs, accuracies = np.asarray(cost, dtype=np.float64), np.asarray(accuracy, dtype=np.float64)
    on_front, best = np.zeros(len(costs), dtype=bool), -np.inf
    for choice in np.lexsort((-accuracies, costs)).tolist():
        if accuracies[choice] > best + step and not np.isnan(costs[choice]):
            on_front[choice], best = True, accuracies[choice]
    return on_front
