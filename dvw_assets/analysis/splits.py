"""Which splits of which budgets a study compares."""

from dvw_assets.study import UNKNOWN_CAP, Split, Study

# Two chains agree or tie, so a vote can outnumber a wrong answer only from three on.
SMALLEST_VOTE = 3


def splits_of(study: Study, budget: int) -> list[Split]:
    """One chain at the longest cap within the budget, then the ways to fill the budget with several.

    Every split that fills it exactly is kept. Each range of n (2, 3-4, 5-8, ...) with no such split gets
    the one that wastes least.
    """
    caps = [cap for cap in study.caps if UNKNOWN_CAP < cap <= budget]
    if not caps:
        return []
    ranges: dict[int, list[Split]] = {}
    for cap in reversed(caps):
        if 2 <= (n := budget // cap) <= study.samples_at(cap):
            ranges.setdefault((n - 1).bit_length(), []).append(Split(n, cap))
    splits = [Split(1, caps[-1])]
    for candidates in ranges.values():
        exact = [split for split in candidates if split.n * split.cap == budget]
        splits += exact or [max(candidates, key=lambda split: split.n * split.cap)]
    return splits


def compared_budgets(study: Study) -> list[int]:
    """The main budget and the caps of its splits, largest first, where they can be split in turn."""
    wholes = {study.main_budget, study.caps[-1]}
    budgets = wholes | {split.cap for whole in wholes for split in splits_of(study, whole)[1:]}
    return [budget for budget in sorted(budgets, reverse=True) if len(splits_of(study, budget)) > 1]


def vote_sizes(study: Study, cap: int, chains: int) -> list[int]:
    """The n that a pool of this many chains is scored at."""
    sizes = {2**power for power in range(chains.bit_length())} | {study.samples_at(cap)}
    for budget in compared_budgets(study):
        sizes |= {split.n for split in splits_of(study, budget) if split.cap == cap}
    return sorted(n for n in sizes if n <= chains)


def main_splits(study: Study) -> list[Split]:
    """Where arms are compared: the main budget's splits or, if it has none, votes at the longest cap."""
    splits = splits_of(study, study.main_budget)
    cap = study.caps[-1]
    if len(splits) > 1:
        return splits
    return [Split(n, cap) for n in vote_sizes(study, cap, study.samples_at(cap))]
