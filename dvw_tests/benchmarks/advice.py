"""The advice's targets.

python -m dvw_tests.benchmarks.advice gains                  on replays of the reference traces
python -m dvw_tests.benchmarks.advice coverage [--studies N]  on simulated studies whose arms tie
python -m dvw_tests.benchmarks.advice speed
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from dvw_assets import open_study
from dvw_assets.advice import Budget, advice_tables, advise_on, advisers_of
from dvw_assets.pipeline.catalog import open_project
from dvw_tests import SHARED_DATA
from dvw_tests.advice.held_out import cross_validate
from dvw_tests.advice.simulated import WORLDS, trial

# The gain in points that each model should have over the best fixed split.
GAINS = {
    "aime_k128": {
        "Qwen3-1.7B": {Budget("hard", 64_000): 4, Budget("average", 64_000): 5},
        "Qwen3-4B": {Budget("hard", 64_000): 4, Budget("average", 64_000): 2},
    },
    "math500_k3": {
        "DeepSeek-R1-Distill-Qwen-7B": {Budget("average", 2000): 4},
        "Qwen3-8B": {Budget("average", 2000): 4},
    },
}
WIDE_VOTE = Budget("hard", 64 * 32_000)


def verdict(met):
    return "met" if met else "MISSED"


def dvw(data, *arguments):
    began = time.perf_counter()
    command = [sys.executable, "-m", "dvw_assets", *arguments, "--data", data]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def imported(data, name):
    dvw(data, "import", str(SHARED_DATA / "traces" / name), "--name", name)
    return open_project(name, Path(data)).study, open_study(name, data=data).table("answer_clusters")


def gains(data):
    print("Points over the baseline: as quoted, and when the whole advice is cross-validated in 10 folds")
    for name, models in GAINS.items():
        study, graded = imported(data, name)
        for model, targets in models.items():
            rows = graded.filter(model=model)
            advisers = advisers_of(study, rows)
            goals = {each: (advise_on(advisers, each)[0], target) for each, target in targets.items()}
            if name == "aime_k128":
                (wide,) = advise_on(advisers, WIDE_VOTE)
                goals[Budget("average", int(wide.baseline_tokens / 6))] = wide, -0.5
            for budget, unseen in cross_validate(study, rows, list(goals)).items():
                (advice,), (rival, target) = advise_on(advisers, budget), goals[budget]
                quoted, real = (100 * (each.accuracy - rival.baseline_accuracy) for each in (advice, unseen))
                print(
                    f"{model}, {budget.limit} {budget.amount:,}: {advice.strategy}\n"
                    f"  {advice.accuracy:.1%} for {advice.tokens:,.0f} tokens; {rival.baseline} gets "
                    f"{rival.baseline_accuracy:.1%} for {rival.baseline_tokens:,.0f}\n"
                    f"  {quoted:+.1f} and {real:+.1f} (for {unseen.tokens:,.0f} tokens); "
                    f"target {target:+}: {verdict(min(quoted, real) >= target)}\n"
                    f"  calibration error {unseen.calibration_error:.3f}; "
                    f"target 0.05: {verdict(unseen.calibration_error <= 0.05)}",
                    flush=True,
                )


def coverage(studies, sizes):
    print("Simulated studies: false leaders (target 5%), coverage (target 93%), and quoted minus true points")
    for problems in sizes:
        by_world = {world: [trial(world, problems, seed) for seed in range(studies)] for world in WORLDS}
        cases = {f"{each.arms} {each.name}, {each.budget.limit}": found for each, found in by_world.items()}
        for case, trials in {**cases, "all": [each for found in cases.values() for each in found]}.items():
            leaders, held, errors = (np.hstack(each).mean() for each in zip(*trials, strict=True))
            print(
                f"{problems:>4} problems  {case:<20}{leaders:6.1%}{held:8.1%}{100 * errors:+6.1f}", flush=True
            )


def speed(data):
    study, graded = imported(data, "aime_k128")
    began = time.process_time()
    advice_tables(study, graded)
    print(f"The report's advice tables: {time.process_time() - began:.1f} s of CPU")
    for budget in (
        ["--budget", "8000"],
        ["--budget", "64000"],
        ["--budget", "2048000"],
        ["--average", "64000"],
    ):
        seconds = dvw(data, "advise", "aime_k128", *budget)
        print(f"dvw advise {' '.join(budget)}: {seconds:.1f} s; target 5: {verdict(seconds <= 5)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["gains", "coverage", "speed"])
    parser.add_argument("--studies", type=int, default=30, help="for each kind and size")
    parser.add_argument("--problems", type=int, nargs="+", default=[10, 30, 100, 500])
    arguments = parser.parse_args()
    if arguments.part == "coverage":
        return coverage(arguments.studies, arguments.problems)
    with tempfile.TemporaryDirectory() as data:
        return {"gains": gains, "speed": speed}[arguments.part](data)


if __name__ == "__main__":
    main()
