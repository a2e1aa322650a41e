"""The order in which problems are taken, so that any first few are a fair sample of all."""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import sha256


def balanced_order(problems: Iterable[tuple[int, str]], salt: str = "") -> list[tuple[int, str]]:
    """(level, id) pairs, shuffled by a hash within each level, with the levels dealt in proportion."""

    def shuffled(name: object) -> bytes:
        return sha256(f"{salt}\n{name}".encode()).digest()

    levels: dict[int, list[str]] = defaultdict(list)
    for level, problem_id in problems:
        levels[level].append(problem_id)
    places = [
        ((rank + 0.5) / len(ids), shuffled((rank, level)), level, problem_id)
        for level, ids in levels.items()
        for rank, problem_id in enumerate(sorted(ids, key=shuffled))
    ]
    return [(level, problem_id) for _, _, level, problem_id in sorted(places)]
