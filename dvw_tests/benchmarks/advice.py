"""The advice's targets, on replays of the reference traces `aime_k128`.

python -m dvw_tests.benchmarks.advice [--halves N]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from dvw_assets.advice import advice_by_tokens, advice_tables, choice
from dvw_assets.advice.advise import judge, verdicts
from dvw_assets.advice.allocations import Budget, SideBySide
from dvw_assets.advice.candidates import Candidates
from dvw_assets.advice.chains import arm_chains
from dvw_assets.advice.strategy import Strategy
from dvw_assets.pipeline.catalog import open_study
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.planning.plan import Planner, widening
from dvw_tests import SHARED_DATA

BUDGETS = [500, 2000, 8000, 16_000, 32_000, 64_000, 128_000, 256_000, 512_000, 1_024_000, 2_048_000]
MAJ_64 = Strategy(SideBySide(32_000, 64))
TOLERANCE = 0.005


def verdict(met):
    return "met" if met else "MISSED"


def dvw(data, *arguments):
    """Wall and CPU seconds."""
    command = [sys.executable, "-c", "from dvw_assets.cli import main; main()", *arguments, "--data", data]
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - began, sum(after[:2]) - sum(before[:2])


def by_budget(study, graded):
    advice = pl.concat(advice_by_tokens(study, graded, budget) for budget in BUDGETS)
    best = advice.filter(goal="best").sort("model", "budget")
    print("Advice by budget: accuracy (cross-validated), tokens, best fixed split, gain in points")
    for row in best.iter_rows(named=True):
        print(
            "  {model:<11}{budget:>10,} {accuracy:6.1%} {tokens:>9,.0f}  {baseline:>9} "
            "{baseline_accuracy:6.1%} {0:+5.1f} [{1:+5.1f}, {2:+5.1f}]  {strategy}".format(
                *(100 * row[name] for name in ("gain", "gain_low", "gain_high")), **row
            )
        )
    gains = best.filter(budget=64_000)["gain"]
    print(f"Gain at 64,000: {', '.join(f'{100 * gain:+.1f}' for gain in gains)}; target 4: ", end="")
    print(verdict(gains.min() >= 0.04))
    print(f"Worst gain: {100 * best['gain'].min():+.1f}; target -0.5 or better: ", end="")
    print(verdict(best["gain"].min() >= -TOLERANCE), "(the last fall-back all but ensures it; see --halves)")
    print(f"Largest replay error: {100 * advice['replay_error'].max():.3f} points; target 0.1")


def against_maj_64(study, graded):
    print("\nThe cheapest strategy near maj@64. `aim` is its bar on the problems that choose it.")
    for chains in arm_chains(study, graded):
        candidates = Candidates(chains, Budget(64 * 32_000), study.seed)
        deals = choice.deal(candidates.credit, candidates.cost, chains.levels, study.seed)
        index = candidates.strategies.index(MAJ_64)
        accuracy, tokens = candidates.credit[index].mean(), candidates.cost[index].mean()
        print(f"  {chains.arm.model}: maj@64 is {accuracy:.1%} for {tokens:,.0f} tokens")
        for allowance in (TOLERANCE, 0, -TOLERANCE, -2 * TOLERANCE, -3 * TOLERANCE):
            _, seen, held_out = judge(candidates, choice.cheapest(lambda _, at=index: at, allowance), deals)
            gap, saving = held_out.credit.mean() - accuracy, tokens / held_out.tokens.mean()
            target = f"; target -0.5 at 6x: {verdict(gap >= -TOLERANCE and saving >= 6)}"
            print(
                f"    aim {-100 * allowance:+z.1f}: cross-validated {100 * gap:+.1f} at {saving:.1f}x fewer "
                f"(not cross-validated {100 * (seen.credit.mean() - accuracy):+.1f} at "
                f"{tokens / seen.tokens.mean():.1f}x){target * (allowance == TOLERANCE)}"
            )


def on_unseen_halves(study, graded, halves):
    """The whole procedure sees half of the problems; its advice is then scored on the other half."""
    print(f"\nAdvice from 30 problems, scored on the other 30 (mean of {2 * halves}): gain over the baseline")
    random = np.random.default_rng(0)
    for chains in arm_chains(study, graded):
        rows = graded.filter(model=chains.arm.model)
        for budget in map(Budget, (64_000, 512_000)):
            whole, found = Candidates(chains, budget, study.seed), []
            for first in (random.permutation(len(chains.levels)) % 2 == 0 for _ in range(halves)):
                for seen in (first, ~first):
                    ids = np.array(chains.problem_ids)[seen].tolist()
                    (half,) = arm_chains(study, rows.filter(pl.col("problem_id").is_in(ids)))
                    goals = verdicts(Candidates(half, budget, study.seed), TOLERANCE)
                    best, split = goals["best"], goals["baseline"]
                    picks = [whole.strategies.index(each.strategy) for each in (best, split)]
                    unseen = [whole.measure(np.full((1, len(seen)), at)).credit[~seen].mean() for at in picks]
                    found.append([best.accuracy - split.seen.credit.mean(), unseen[0] - unseen[1]])
                    found[-1].append(best.accuracy - unseen[0])
            quoted, real, excess = 100 * np.mean(found, axis=0)
            print(
                f"  {chains.arm.model:<11}{budget.limit:>9,}: quoted {quoted:+.1f}, unseen {real:+.1f}; "
                f"quoted accuracy minus unseen {excess:+.1f}"
            )


def tapering(study, graded):
    print("\nSuggested tapers: tokens at the full design's accuracy-interval width")
    original = {"caps": [500, 1000, 2000, 4000, 8000], "samples": 16}
    for name, design in {"as stored": study, "16 chains to 8,000": study.model_copy(update=original)}.items():
        full, tapered = Planner(design, 60, arm_chains(study, graded), pl.DataFrame(), 1.0).designs()
        saving, wider = full.tokens / tapered.tokens, widening(full, tapered)
        print(
            f"  {name}, {tapered.taper}: {saving:.1f}x fewer tokens, accuracy intervals {wider - 1:+.0%}, "
            f"contrasts {widening(full, tapered, 'contrast_width') - 1:+.0%}; at equal width "
            f"{saving / wider**2:.1f}x; target 2: {verdict(saving / wider**2 >= 2)}"
        )


def speed(study, graded, data):
    print("\nSpeed")
    began = time.process_time()
    advice_tables(study, graded)
    print(f"  the report's advice tables: {time.process_time() - began:.1f} s of CPU")
    for budget in (8000, 64_000, 512_000, 2_048_000):
        wall, cpu = dvw(data, "advise", "aime", "--budget", str(budget))
        print(
            f"  dvw advise --budget {budget}: {wall:.1f} s ({cpu:.1f} of CPU); target 5: {verdict(wall <= 5)}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--halves", type=int, default=0, help="also check the advice on so many unseen halves"
    )
    halves = parser.parse_args().halves
    with tempfile.TemporaryDirectory() as data:
        dvw(data, "import", str(SHARED_DATA / "traces" / "aime_k128"), "--name", "aime")
        project = open_study("aime", Path(data))
        study, graded = project.study, Pipeline(project).graded()
        speed(study, graded, data)
        by_budget(study, graded)
        against_maj_64(study, graded)
        tapering(study, graded)
        if halves:
            on_unseen_halves(study, graded, halves)


if __name__ == "__main__":
    main()
