"""Made-up graded chains of any size and shape. They test the analysis and say nothing of real models."""

import numpy as np
import polars as pl

from dvw_assets.analysis import Scope, analyse, score_votes
from dvw_assets.schemas.answers import ANSWER_CLUSTERS
from dvw_assets.schemas.columns import conform
from dvw_assets.study import UNKNOWN_CAP, Study

WORDS = ("so then wait let me check the sum of both roots is equal to hence we get maybe 12 7 x y").split()  # noqa: SIM905
_PLAIN = {
    "options": pl.lit(None, pl.List(pl.String)),
    "aliases": pl.lit(None, pl.List(pl.String)),
    "subject": pl.lit(None, pl.String),
}


def make_study(models=("small", "large"), modes=("think", "nothink"), levels=5, **fields):
    return Study.model_validate(
        {
            "name": "trial",
            "problems": {"source": "made-up", "levels": list(range(1, levels + 1))},
            "models": [{"id": model} for model in models],
            "modes": modes if isinstance(modes, dict) else {mode: {} for mode in modes},
            "caps": [500, 1000, 2000, 4000, 8000],
            **fields,
        }
    )


def simulate(study, per_level=8, seed=0):
    """Problems and graded chains. Thinking is long and good; other modes are short and noisy."""
    rng = np.random.default_rng(seed)
    levels = np.repeat(study.levels, per_level)
    ids = [f"test/algebra/{number}.json" for number in range(len(levels))]
    problems = pl.DataFrame(
        {"level": levels, "problem_id": ids}, schema_overrides={"level": pl.Int32}
    ).with_columns(question=pl.format("What is asked in {}?", "problem_id"), gold=pl.lit("0"), **_PLAIN)
    hardness = rng.normal(0.5 * (levels - 3), 1)[:, None]
    excerpts = pl.Series([" ".join(rng.choice(WORDS, 45))[:160] for _ in range(2000)])
    tables = []
    for number, (model, mode) in enumerate(study.arms):
        shape, thinks = (len(ids), study.samples), mode.startswith("think")
        length = np.exp(rng.normal((8 if thinks else 6.3) + 0.35 * hardness, 0.3, shape)).astype(int)
        luck, guess = rng.logistic(size=shape), rng.geometric(0.35, shape)
        skill = 2 + thinks + 0.2 * number - 1.5 * hardness + rng.normal(0, 0.5, hardness.shape)
        for cap in study.caps:
            done = length <= cap
            right = luck < skill - np.where(done, 0, 5 * (1 - cap / length))
            cluster = np.where(right, 0, np.where(guess > 8, -1, guess))
            columns = {
                "length_tokens": np.minimum(length, study.caps[-1]),
                "finished": done,
                "cluster": cluster,
            }
            tables.append(
                problems.select("level", "problem_id")
                .join(
                    pl.DataFrame({"sample": range(study.samples)}), how="cross", maintain_order="left_right"
                )
                .hstack([pl.Series(name, values.ravel()) for name, values in columns.items()])
                .with_columns(
                    model=pl.lit(model),
                    mode=pl.lit(mode),
                    cap=cap,
                    told_cap=cap * study.modes[mode].told,
                    excerpt=excerpts.gather(rng.integers(2000, size=done.size)),
                )
                .filter(pl.col("sample") < study.samples_at(cap))
            )
    cut = ~pl.col("finished")
    graded = pl.concat(tables).with_columns(
        tokens=pl.min_horizontal("length_tokens", "cap") + 5 * cut,
        forced_tokens=5 * cut,
        forced=cut,
        in_thinking=cut & pl.col("mode").str.starts_with("think"),
        answer=pl.when(pl.col("cluster") >= 0).then(pl.col("cluster").cast(pl.String)),
        correct=pl.col("cluster") == 0,
        **dict.fromkeys(["mean_logprob", "tail_logprob", "answer_logprob", "score", "source_correct"]),
    )
    return problems, conform(graded, ANSWER_CLUSTERS)


def scope_of(study, graded, problems=None, until_decided=False):
    """Of a study that should have `problems`; by default, those that some arm has."""
    if problems is None:
        problems = graded.select("level", "problem_id").unique().with_columns(**_PLAIN)
    expected = {partition: problems.filter(level=partition.level).height for partition in study.partitions}
    return Scope(study, problems, graded, score_votes(study, graded), expected, until_decided)


def results(study, graded, problems=None, until_decided=False):
    return analyse(scope_of(study, graded, problems, until_decided))


def provenance_of(graded):
    return graded.group_by("model", "mode", "level", maintain_order=True).agg(
        problems=pl.col("problem_id").n_unique(),
        expected_problems=pl.col("problem_id").n_unique(),
        chains=pl.struct("problem_id", "sample").n_unique(),
        provenance=pl.concat_list(pl.lit('{"engine": "simulated"}')),
    )


def _shape(keep=True, per_level=8, blank=(), **fields):
    def build():
        study = make_study(**fields)
        made = study if study.caps != [UNKNOWN_CAP] else study.model_copy(update={"caps": [8000]})
        problems, graded = simulate(made, per_level)
        graded = graded.filter(keep).with_columns(
            pl.col("cap").clip(0, study.caps[-1]), **dict.fromkeys(blank)
        )
        return (
            study,
            problems.with_columns(question=None) if blank else problems,
            conform(graded, ANSWER_CLUSTERS),
        )

    return build


_NUMBER = pl.col("problem_id").str.extract(r"(\d+)").cast(int)
_TOLD = {"instruction": "Use at most {cap} tokens."}
_ONE_ARM = {"models": ["one"], "modes": ["think"], "levels": 1}
# Studies as they really arrive. Each builds (study, problems, graded).
SHAPES = {
    "no data": _shape(keep=False),
    "one problem": _shape(keep=(_NUMBER == 0) & (pl.col("model") == "small") & (pl.col("mode") == "think")),
    "half done": _shape(
        keep=pl.when(pl.col("model") == "small")
        .then(_NUMBER < 25)
        .otherwise((_NUMBER > 14) & (pl.col("mode") == "think"))
    ),
    "unequal samples": _shape(keep=(_NUMBER > 0) | (pl.col("sample") < 2), **_ONE_ARM),
    "one cap": _shape(caps=[2000], levels=2),
    "one chain": _shape(samples=1, **_ONE_ARM),
    "answers only": _shape(
        caps=[UNKNOWN_CAP],
        samples=3,
        levels=1,
        imported={"format": "table", "notes": ["The source counts no tokens."]},
        blank=["tokens", "length_tokens", "finished", "in_thinking", "excerpt"],
    ),
    "tapered": _shape(taper={1000: 8, 2000: 4}, levels=3),
    "told": _shape(
        models=["one"],
        levels=1,
        modes={
            "warm": {"temperature": 0.9},
            "cut": {},
            "told": _TOLD,
            "told warm": {**_TOLD, "temperature": 0.9},
            "told hot": {**_TOLD, "temperature": 1.5, "compare_with": "cut"},
        },
    ),
}
