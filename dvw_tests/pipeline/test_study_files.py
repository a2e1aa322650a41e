import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import BUILT_IN, TEMPLATE, open_project, register
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.layout import safe_name
from dvw_assets.store.trace_files import parse_trace_file, problem_key
from dvw_assets.study_file import parse_study

ORIGINAL = BUILT_IN["qwen3_math500"].read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("top_p = 0.8", "topp = 0.8", "modes.nothink.topp: unknown key. Did you mean `top_p`"),
        ("caps =", "Caps =", "Did you mean `caps`"),
        ("per_level = 43", "seed = 43", "Move it above the first"),
        ("samples = 16", "samples = 5000", "less than or equal to 1024"),
        ("samples = 16", "taper = { 700 = 2 }", "taper: 700 is not one of 500, 1000"),
        ("caps = [500,", "caps = [0,", "between 1 and"),
        ("Qwen/Qwen3-4B", "other/qwen3-1.7b", "two are named"),
        ("top_k = 20", 'instruction = "In \\Box"', "single quotes"),
        ("top_k = 20", 'instruction = "In \\boxed{}"', "single quotes"),
        ('id = "Qwen/Qwen3-4B"', "", r"models\[2\].id is missing"),
    ],
)
def test_a_mistake_names_the_file_the_place_and_the_cure(old, new, message):
    with pytest.raises(UserError, match=f"^mine.toml.*{message}"):
        parse_study(ORIGINAL.replace(old, new), "mine", Path("mine.toml"))


def test_every_commented_key_of_the_template_is_valid():
    text = re.sub(r"(?m)^# (?=\w+ =|\[)", "", TEMPLATE.read_text())
    study = parse_study(text, "all", TEMPLATE)
    assert study.modes["told"].told
    assert [study.samples_at(cap) for cap in study.caps] == [8, 4, 2]


def test_init_writes_a_study_and_never_overwrites_one(lab):
    lab.dvw("init", "fresh")
    assert open_project("fresh", lab.data).study.levels == [1, 2, 3]
    lab.dvw("init", "copy", "--from", "small")
    assert Pipeline(open_project("copy", lab.data)).problems().height == 6
    for name in ("Fresh", "quickstart", "../x"):
        with pytest.raises(UserError, match=r"already a study|cannot name a study"):
            lab.dvw("init", name)


def test_a_file_elsewhere_is_copied_home_and_needs_its_source_no_more(lab):
    outside = lab.folder / "mine.toml"
    outside.write_text((lab.root / "study.toml").read_text())
    source = (lab.root / "problems.jsonl").rename(lab.folder / "problems.jsonl")
    register(open_project(str(outside), lab.data))
    problems = Pipeline(open_project("mine", lab.data)).problems()
    source.unlink()
    assert Pipeline(open_project("mine", lab.data)).problems().equals(problems)
    with pytest.raises(UserError, match="already a study named small"):
        open_project(str(outside.rename(lab.folder / "small.toml")), lab.data)


@settings(max_examples=200, derandomize=True, database=None)
@given(st.lists(st.text(max_size=80) | st.text("./\\aA-", max_size=6), min_size=2, max_size=2, unique=True))
def test_names_stay_in_their_folder_and_never_share_a_file(names):
    folders, keys = [safe_name(name) for name in names], [problem_key(name, "") for name in names]
    assert all(re.fullmatch(r"[A-Za-z0-9][\w.-]*", name) and ".." not in name for name in folders + keys)
    assert folders[0] != folders[1]
    assert keys[0].lower() != keys[1].lower()
    assert parse_trace_file(Path(f"{keys[0]}.{'0' * 16}.parquet")).key == keys[0]
