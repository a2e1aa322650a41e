"""Studies drawn from a known population, so that the true accuracy of any advice is known too."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from dvw_assets.advice import Budget, advise_on, advisers_of
from dvw_assets.advice.scores import Scorebook
from dvw_tests.advice.made_up import chains_of, study_of

CAPS = np.array([200, 400, 800, 1600])
SAMPLES = 8


class World(NamedTuple):
    """All arms of a world are equally good, so any leader is a false one."""

    name: str
    arms: int
    budget: Budget


WORLDS = [
    World("coins", 2, Budget("hard", 3200)),
    World("coins", 4, Budget("hard", 1600)),
    World("flat", 2, Budget("average", 2000)),
    World("thinking", 2, Budget("hard", 4800)),
    World("thinking", 2, Budget("average", 900)),
    World("easy", 2, Budget("hard", 3200)),
    World("hasty", 2, Budget("average", 3000)),
]


def draw(name, problems, arms, random):
    """`coins`: every cut is a toss, so all strategies tie. `flat`: problems differ, and length is no help.
    `thinking`: answers get better and steadier with length. `easy`: the same, with nearly all right.
    `hasty`: short chains are wrong more often, so that weighting by length loses."""
    shape = (arms, problems, SAMPLES, len(CAPS))
    skill = random.normal({"easy": 4.0}.get(name, 0.5), 2.0, (1, problems, 1, 1))
    length = random.lognormal(np.log(800) - 0.1 * skill, 0.6, (*shape[:3], 1)).astype(int) + 1
    finished, progress = length <= CAPS, np.minimum(CAPS / length, 1)
    odds = {"coins": 0 * skill, "flat": skill, "hasty": skill + 2 * np.log(length / 800)}.get(
        name, skill + 4 * (progress - 1)
    )
    luck = random.random(shape if name in ("coins", "flat") else (*shape[:3], 1))
    wrong = random.integers(1, 2 if name == "coins" else 4, shape)
    cluster = np.where(luck < 1 / (1 + np.exp(-odds)), 0, wrong)
    cluster = np.where(finished, cluster[..., -1:], cluster)
    arm, problem, sample, column = np.indices(shape).reshape(4, -1)
    forcing = 3 * ~finished.ravel()
    return pl.DataFrame(
        {
            "model": arm,
            "problem_id": problem,
            "sample": sample,
            "cap": CAPS[column],
            "tokens": np.minimum(length, CAPS).ravel() + forcing,
            "forced_tokens": forcing,
            "finished": finished.ravel(),
            "cluster": cluster.ravel(),
        }
    ).with_columns(
        pl.col("model", "problem_id").cast(pl.String),
        mode=pl.lit("think"),
        answer=pl.col("cluster").cast(pl.String),
        level=1,
        told_cap=0,
        forced=~pl.col("finished"),
        correct=pl.col("cluster") == 0,
    )


def study_with(arms):
    return study_of(CAPS.tolist(), SAMPLES, models=[str(arm) for arm in range(arms)])


@cache
def _population(name, problems):
    return Scorebook(chains_of(study_with(1), draw(name, problems, 1, np.random.default_rng(1))), 0)


def true_accuracy(name, blend, population):
    if name == "coins" and all(strategy.cuts for strategy in blend):
        return 0.5  # under any rule that is blind to gold and always answers
    scores = _population(name, population)
    scores.add(blend)
    return sum(share * scores[strategy].credit.mean() for strategy, share in blend.items())


class Trial(NamedTuple):
    leader: bool  # whether one arm was said to beat the next
    held: list[bool]  # for each arm, whether its interval held the truth
    errors: list[float]  # and its quoted accuracy minus the truth


def trial(world, problems, seed):
    graded = draw(world.name, problems, world.arms, np.random.default_rng([problems, seed]))
    study = study_with(world.arms).model_copy(update={"seed": seed})
    arms = advise_on(advisers_of(study, graded), world.budget)
    truths = [true_accuracy(world.name, arm.blend, max(2000, 20 * problems)) for arm in arms]
    return Trial(
        any(arm.delta_low > 0 for arm in arms),
        [arm.accuracy_low <= truth <= arm.accuracy_high for arm, truth in zip(arms, truths, strict=True)],
        [arm.accuracy - truth for arm, truth in zip(arms, truths, strict=True)],
    )
