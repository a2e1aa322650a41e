"""Fixed splits with a plain vote, scored by counting."""

import numpy as np

from dvw_assets.advice.allocations import SideBySide
from dvw_assets.advice.chains import Chains, Floats
from dvw_assets.stats import exact_majority

_HOPELESS = 0.05


def worth_counting(chains: Chains, splits: list[SideBySide]) -> list[SideBySide]:
    """Counting is slowest where answers scatter, so it skips votes that cannot come near one longer chain."""
    caps = {split.cap for split in splits}
    single = max(
        np.mean(chains.correct[pool.ends].sum(axis=1) / np.maximum(pool.counts, 1))
        for pool in map(chains.pools.__getitem__, caps)
    )
    hopeful = {cap for cap in caps if vote_ceiling(chains, cap) >= single - _HOPELESS}
    return [split for split in splits if split.width == 1 or split.cap in hopeful]


def vote_ceiling(chains: Chains, cap: int) -> float:
    """No plain vote at this cap is more accurate: a class wins no more often than any as large as itself."""
    cut = chains.pools[cap].ends
    answer, correct, problems = chains.cuts.answer[cut], chains.correct[cut], len(cut)
    classes = int(chains.classes.max())
    slot = answer + classes * np.arange(problems)[:, None]
    sizes = np.bincount(slot[answer > 0], minlength=problems * classes).reshape(problems, classes)
    problem, right = np.divmod(np.unique(slot[correct]), classes)
    return float((1 / (sizes[problem] >= sizes[problem, right, None]).sum(axis=1)).sum() / problems)


def score_splits(chains: Chains, splits: list[SideBySide], most_tokens: float) -> Floats:
    """(2, splits, problems): credit and tokens. A problem that is short of chains uses all that it has."""
    cuts, scores = chains.cuts, np.zeros((2, len(splits), len(chains.levels)))
    for cap, pool in chains.pools.items():
        rows = [row for row, split in enumerate(splits) if split.cap == cap]
        for count in np.unique(pool.counts[pool.counts > 0]).tolist() if rows else []:
            problems = np.flatnonzero(pool.counts == count)
            cut, block = pool.ends[problems, :count], np.ix_(np.array(rows), problems)
            widths, correct = [min(splits[row].width, count) for row in rows], chains.correct[cut]
            if widths == [1]:
                scores[0][block] = correct.mean(axis=1)
            else:
                scores[0][block] = exact_majority(cuts.answer[cut] - 1, correct, widths).T
            each = cuts.length[cut] + cuts.forcing[cut]
            scores[1][block] = [np.minimum(width * each, most_tokens).mean(axis=1) for width in widths]
    return scores
