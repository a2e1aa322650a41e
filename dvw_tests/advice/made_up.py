"""Made-up graded answers and profiles. No model wrote them."""

import random

import polars as pl

from dvw_assets.advice.chains import arm_chains
from dvw_assets.recipe import Recipe
from dvw_assets.schemas.answers import ANSWER_CLUSTERS
from dvw_assets.schemas.columns import conform, dtypes
from dvw_assets.schemas.profile import PROFILE
from dvw_assets.study import Imported, Study

CAPS = [10, 20, 30, 40, 80]


def study_of(caps=CAPS, samples=4, told=False, models=("m",), **fields):
    return Study(
        name="made-up",
        problems={"source": "none"},
        models=[{"id": name} for name in models],
        modes={"think": {"instruction": "Use {cap} tokens."} if told else {}},
        caps=caps,
        samples=samples,
        forcing_tokens=3,
        **fields,
    )


def messy(rng, problem, sample):
    """A chain: its length, its final answer, and what it says when forced at a cap. Class 0 is right."""
    answers = [0, 0, 1, 1, 2, -1]
    return rng.randrange(3, 110), rng.choice(answers), lambda cap: rng.choice(answers)


def graded_of(study, problems, chain=messy, seed=0):
    rng, rows, told = random.Random(seed), [], study.modes["think"].told
    for model, problem, sample in (
        (model.name, problem, sample)
        for model in study.models
        for problem in range(problems)
        for sample in range(study.samples)
    ):
        for caps in [[cap] for cap in study.caps] if told else [study.caps]:
            length, final, guess = chain(rng, problem, sample)
            boxless = rng.random() < 0.15
            for cap in (cap for cap in caps if sample < study.samples_at(cap)):
                finished = length <= cap
                forcing = 2 * boxless if finished else rng.randint(1, 3)
                cluster = final if finished else guess(cap)
                rows.append(
                    {
                        "model": model,
                        "mode": "think",
                        "level": 1,
                        "problem_id": f"p{problem:03}",
                        "sample": sample,
                        "told_cap": cap * told,
                        "cap": cap,
                        "tokens": min(length, cap) + forcing,
                        "forced_tokens": forcing,
                        "finished": finished,
                        "forced": forcing > 0,
                        "answer": None if cluster < 0 else str(cluster),
                        "cluster": cluster,
                        "correct": cluster == 0,
                    }
                )
    return pl.DataFrame(rows, schema=dtypes(ANSWER_CLUSTERS))


def chains_of(study, graded):
    (chains,) = arm_chains(study, graded)
    return chains


def uncut(study, graded):
    """The same chains as an import that has no cuts."""
    whole = graded.filter(cap=study.caps[-1]).with_columns(
        tokens=pl.col("tokens") - pl.col("forced_tokens"),
        forced_tokens=0,
        forced=False,
        cluster=pl.when("finished").then("cluster").otherwise(-1),
        correct=pl.col("correct") & pl.col("finished"),
    )
    return study.model_copy(update={"caps": study.caps[-1:], "imported": Imported(format="table")}), whole


def recipe_of(strategy, **fields):
    return Recipe.model_validate(
        {
            "format": 1,
            "study": "made-up",
            "summary": "",
            "expected": {"accuracy": 0.5, "accuracy_low": 0, "accuracy_high": 1, "tokens": 1, "problems": 10},
            "strategy": strategy,
            "confidence": {"bias": 0},
            "model": {"id": "m", "name": "m"},
            "mode_name": "think",
            "mode": {},
            "answers": {"kind": "math"},
            **fields,
        }
    )


def profile_of(step, widths=(1, 2, 4, 8), contexts=(8, 200), model="m", prefill=1000.0):
    """`step(width, context)` is a step's seconds, or None where the cache has no room."""
    rows = [
        (model, width, context, seconds, prefill, 1000, max(widths), "made up")
        for width in widths
        for context in contexts
        if (seconds := step(width, context))
    ]
    return conform(pl.DataFrame(rows, schema=dtypes(PROFILE), orient="row"), PROFILE)
