"""Speed of the exact vote, in CPU seconds.

Run as `python -m dvw_tests.benchmarks.votes`. The chains are simulated.
"""

import time

import numpy as np

from dvw_assets.stats import exact_majority, maj_at_n
from dvw_assets.stats.votes import _majority_curve
from dvw_tests.stats.test_votes import enumerated


def timed(work, *arguments):
    _majority_curve.cache_clear()
    start = time.process_time()
    result = work(*arguments)
    return result, time.process_time() - start


def pools(count, chains):
    """Class 0 is right. Pools range from near unanimity to a long tail of wrong answers."""
    rng = np.random.default_rng(chains)
    wrong = rng.geometric(rng.uniform(0.03, 0.7, (count, 1)), (count, chains))
    clusters = np.where(rng.random((count, chains)) < rng.beta(0.8, 0.8, (count, 1)), 0, wrong)
    return np.where(rng.random((count, chains)) < 0.03, -1, clusters)


def call_by_call(clusters, ns):
    graded = zip(clusters.tolist(), (clusters == 0).tolist(), strict=True)
    return [[maj_at_n(pool, correct, n) for n in ns] for pool, correct in graded]


def time_votes():
    ns, clusters = [1, 2, 4, 8, 16], pools(200, 16)
    slow, enumerating = timed(lambda: [[enumerated(pool, {0}, n) for n in ns] for pool in clusters.tolist()])
    for name, work in (
        ("maj_at_n", call_by_call),
        ("exact_majority", lambda rows, ns: exact_majority(rows, rows == 0, ns)),
    ):
        fast, counting = timed(work, clusters, ns)
        error = np.abs(np.array(fast) - slow).max()
        print(
            f"K=16, 200 pools, {name}: {enumerating / counting:,.0f}x enumeration, largest error {error:.0e}"
        )
    for count, chains in ((500, 128), (20, 1024)):
        ns, clusters = range(1, chains + 1), pools(count, chains)
        batched, single = (
            timed(exact_majority, clusters, clusters == 0, ns)[1],
            timed(call_by_call, clusters, ns)[1],
        )
        print(f"K={chains}, {count} pools, every N: {batched:.2f} s batched, {single:.2f} s through maj_at_n")


if __name__ == "__main__":
    time_votes()
