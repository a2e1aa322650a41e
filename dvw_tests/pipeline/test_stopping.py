"""The order of generation, and running until decided."""

import random
from collections import Counter

import polars as pl
import pytest

from dvw_assets import UserError, open_study
from dvw_assets.pipeline.schedule import Schedule
from dvw_tests.lab import Lab
from dvw_tests.scripted_engine import ScriptedEngine

ENGINE = f"{__name__}:DeepThinker"


class DeepThinker(ScriptedEngine):
    """Without thinking it is right at once. With it, it is right in the end and wrong if cut short."""

    def reply(self, request):
        prompt = self._tokenizer.decode(request.prompt, skip_special_tokens=False)
        if prompt.endswith("\\boxed{") and not request.temperature:
            return "9}"
        noise = "".join(random.Random(request.seed).choices("abc", k=20))
        return (f"<think>{noise}</think>" if prompt.endswith("assistant\n") else "") + "\\boxed{2}<|end|>"


@pytest.fixture
def large(tmp_path, tiny_folder, in_process):
    return Lab(tmp_path, tiny_folder, problems=80, samples=3, caps=[16, 48], margin=10)


def stored(lab):
    return Counter(path.parts[-3] for path in lab.root.glob("traces/**/*.parquet"))


def test_each_arm_stops_when_it_is_decided_and_a_plain_run_completes_the_study(large):
    said = large.dvw("run", "small", "--engine", ENGINE, "--until-decided")
    study, counts = open_study("small", large.data), stored(large)
    decisions = {row["mode"]: row for row in study.table("decisions").to_dicts()}
    assert (decisions["think"]["decision"], decisions["think"]["problems"]) == ("one chain", 30)
    assert decisions["nothink"]["decision"] == "within margin"
    for mode, decision in decisions.items():
        assert decision["problems"] <= counts[mode] < min(decision["problems"] + 15, 80)
    assert "one chain wins, so this arm stops" in said
    assert study.table("scope")["sentence"].item().startswith("Stopped once decided")

    large.dvw("run", "small", "--engine", ENGINE, "--until-decided")
    assert stored(large) == counts
    large.dvw("run", "small", "--engine", ENGINE)
    assert stored(large) == {"think": 80, "nothink": 80}
    assert study.table("scope").select("partial", "widening").row(0) == (False, 1)


def test_models_take_turns_only_until_decided(large, tiny_folder):
    large.edit(models=[{"id": str(tiny_folder), "name": name} for name in "ab"])
    pipeline = large.pipeline()

    def visits(**options):
        schedule = Schedule(pipeline, pipeline.study.partitions, print, **options)
        return [(model, len(problems)) for model, problems in schedule.visits()]

    assert visits() == [("a", 160), ("b", 160)]
    assert visits(until_decided=True) == [("a", 60), ("b", 60), ("a", 100), ("b", 100)]
    with pytest.raises(UserError, match="all levels"):
        Schedule(pipeline, pipeline.study.partitions[:1], print, until_decided=True)


@pytest.mark.parametrize("salt", ["", "another session"])
def test_any_stop_leaves_the_levels_in_proportion_and_the_same_problems_in_both_modes(large, salt):
    pipeline = large.pipeline()
    [works] = Schedule(pipeline, pipeline.study.partitions, print, order_salt=salt).missing.values()
    for taken in range(2, 160, 2):
        modes = pl.DataFrame(
            [(each.mode, each.level, problem) for each, problem in works[:taken]], orient="row"
        )
        think, nothink = (part.drop("column_0") for part in modes.partition_by("column_0"))
        assert think.equals(nothink)
        assert abs(think["column_1"].eq(1).sum() - taken / 4) <= 1
