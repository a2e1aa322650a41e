"""What running until decided saves, and how often it errs. All of it is simulated or replayed.

Run as `python -m dvw_tests.benchmarks.stopping`. It needs the reference data in ../shared/data.
"""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from typer.testing import CliRunner

from dvw_assets import open_study
from dvw_assets.cli import app
from dvw_assets.stats import bootstrap_means
from dvw_assets.stats.sequential import decide, looks_for, widening_for
from dvw_tests import SHARED_DATA
from dvw_tests.benchmarks.published_population import PROBLEMS, PublishedArm

DESIGNS = {"all 16 chains": lambda cap: 16, "tapered": lambda cap: {500: 16, 1000: 8}.get(cap, 4)}
MARGIN = 0.05


def draw(population, problems, rng):
    return population[rng.integers(len(population), size=problems)]


def is_wrong(decision, truth, margin=MARGIN):
    claims = {"vote": truth > 1e-9, "one chain": truth < -1e-9, "within margin": abs(truth) < margin - 1e-9}
    return not claims.get(decision.outcome, True)


def run_studies(populations, problems, rng, studies, margin=MARGIN):
    """Each arm's decisions, and the share of studies with any wrong one."""
    looks, arms = looks_for(problems), len(populations)
    made = [
        [decide(draw(gains, problems, rng), looks, arms, margin) for _ in range(studies)]
        for gains in populations
    ]
    wrong = [
        [is_wrong(decision, gains.mean(axis=0).max(), margin) for decision in decisions]
        for gains, decisions in zip(populations, made, strict=True)
    ]
    return made, np.any(wrong, axis=0).mean()


def outcomes(decisions):
    counts = Counter(decision.outcome for decision in decisions).most_common()
    return ", ".join(f"{outcome} {count / len(decisions):.0%}" for outcome, count in counts)


def published(rng, studies):
    folder = SHARED_DATA / "published"
    arms = [
        PublishedArm(folder, model, mode)
        for model in ("Qwen3-1.7B", "Qwen3-4B")
        for mode in ("think", "nothink")
    ]
    full = PROBLEMS * sum(arm.tokens(DESIGNS["all 16 chains"]) for arm in arms)
    for name, samples_at in DESIGNS.items():
        scores = [arm.scores(10_000, samples_at, rng) for arm in arms]
        gains = [maj[:, 2:] - maj[:, :1] for maj in scores]
        for margin in (MARGIN, 0.1):
            made, wrong = run_studies(gains, PROBLEMS, rng, studies, margin)
            used = [np.mean([decision.problems for decision in decisions]) for decisions in made]
            tokens = sum(problems * arm.tokens(samples_at) for problems, arm in zip(used, arms, strict=True))
            print(f"{name}, margin {margin:.0%}: {full / tokens:.1f}x fewer tokens; {wrong:.1%} wrong")
            for arm, problems, decisions in zip(arms, used, made, strict=True):
                print(f"  {arm.name}: {problems:.0f} problems; {outcomes(decisions)}")
        print(f"  one chain's coverage at the stop, plain / widened: {covered(scores[0], rng, studies)}")
        cases = {"three votes tie": (0, 3), "one vote ties": (0, 1), "one vote at the margin": (MARGIN, 1)}
        for label, (truth, votes) in cases.items():
            shifted = [shifted_to(each[:, :votes], truth) for each in gains]
            rates = (run_studies(chosen, PROBLEMS, rng, 3 * studies)[1] for chosen in (shifted, shifted[:1]))
            print(f"  {label}: {' / '.join(f'{rate:.1%}' for rate in rates)} wrong, 4 arms / 1")


def extreme_ties(rng, studies):
    ties = {"+1 or -1": [1, -1], "a rare large loss": [-0.9] + [0.1] * 9}
    for name, values in ties.items():
        gains = np.array(values, float)[:, None]
        rates = (run_studies([gains], problems, rng, 10 * studies)[1] for problems in (40, 100, PROBLEMS))
        print(
            f"a tie of {name}: {' / '.join(f'{rate:.1%}' for rate in rates)} wrong, 40 / 100 / 215 problems"
        )


def shifted_to(gains, truth):
    """The same spread and lopsidedness, about another mean, still within [-1, 1]."""
    centred = gains - gains.mean(axis=0)
    return truth + centred * (1 - truth) / np.abs(centred).max(axis=0).clip(1)


def covered(maj, rng, studies):
    looks, hits = looks_for(PROBLEMS), []
    for _ in range(3 * studies):
        drawn = draw(maj, PROBLEMS, rng)
        seen = drawn[: decide(drawn[:, 2:] - drawn[:, :1], looks, 4, MARGIN).problems, :1]
        means = (
            bootstrap_means(seen, np.ones(len(seen), int), widening=each) for each in (1, widening_for(looks))
        )
        hits.append(
            [low[0] <= maj[:, 0].mean() <= high[0] for low, high in (each.interval() for each in means)]
        )
    return " / ".join(f"{share:.1%}" for share in np.mean(hits, axis=0))


def replayed(name, rng, studies):
    """Real chains, in many orders. The truth is taken to be what all of their problems give."""
    with TemporaryDirectory() as data:
        arguments = ["import", str(SHARED_DATA / "traces" / name), "--name", name, "--data", data]
        assert CliRunner().invoke(app, arguments).exit_code == 0
        study = open_study(name, Path(data))
        scores, splits = study.table("vote_scores"), study.table("splits").filter(difficulty="all")
    arms = splits.partition_by("model", "mode", as_dict=True)
    for (model, mode), ladder in arms.items():
        maj = np.array(
            [
                scores.filter(model=model, mode=mode, n=n, cap=cap).sort("problem_id")["maj"]
                for n, cap in ladder.select("n", "cap").rows()
                if n != 2
            ]
        ).T
        gains, looks = maj[:, 1:] - maj[:, :1], looks_for(len(maj))
        made = [decide(rng.permutation(gains), looks, len(arms), MARGIN) for _ in range(studies)]
        used = np.mean([decision.problems for decision in made])
        print(
            f"{name}, {model}: best vote {100 * gains.mean(axis=0).max():+.1f} on {len(maj)} problems; "
            f"{used:.0f} used, {len(maj) / used:.1f}x fewer; {outcomes(made)}"
        )


def main(studies=200):
    rng = np.random.default_rng(0)
    published(rng, studies)
    extreme_ties(rng, studies)
    for name in ("math500_k3", "aime_k128", "math500_k8"):
        replayed(name, rng, studies)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
