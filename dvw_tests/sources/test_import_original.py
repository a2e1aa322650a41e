import gzip
import json
import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from dvw_assets.cli import app
from dvw_assets.errors import UserError
from dvw_assets.pipeline.importing import import_study
from dvw_tests.synthetic import write_original_format

TEXT = "<think>" + "a" * 285 + "</think>" + "b" * 91 + r"\boxed{4}"  # 400 characters


def cut(tokens, answer, truncated, **more):
    return {"tokens": tokens, "truncated": truncated, "forced": truncated, "answer": answer, **more}


def line(problem="p", sample=0, **changes):
    cuts = {"100": cut(100, "4", False), "50": cut(53, "5", True), "80": cut(83, "4", True)}
    fields = {"unique_id": problem, "level": 2, "gold": "4", "sample": sample, "full_tokens": 100}
    fields |= {"finish_reason": "stop", "text": TEXT, "by_L": cuts}
    return json.dumps(fields | changes, ensure_ascii=False).encode() + b"\n"


@pytest.fixture
def write(tmp_path):
    def write(content, name="m/think/level2.jsonl"):
        path = tmp_path / "outputs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return tmp_path / "outputs"

    return write


def cuts_in(folder):
    """Each cut of a source, read with none of the importer's code."""
    for path in folder.glob("*/*/level*"):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
            for chain in map(json.loads, file):
                for cap, own in chain["by_L"].items():
                    key = (*path.parts[-3:-1], chain["unique_id"], chain["sample"], int(cap), chain["level"])
                    yield *key, own["tokens"], not own["truncated"], own["answer"] or None, chain["text"]


@pytest.mark.parametrize("source", ["real", "simulated"])
def test_every_cut_arrives_unchanged(source, imported, request, tmp_path):
    if source == "real":
        folder = request.getfixturevalue("shared") / "traces/math500_k8"
    else:
        folder = write_original_format(tmp_path, scale=0.02)
    fields = ["model", "mode", "problem_id", "sample", "cap", "level", "tokens", "finished", "answer", "text"]
    assert imported(folder).cuts.select(fields).rows() == sorted(cuts_in(folder))


def test_cuts_are_placed_in_the_text_by_proportion(write, imported):
    stored = imported(write(line()))
    assert stored.cuts.select("cap", "forced_tokens", "in_thinking", "excerpt").rows() == [
        (50, 3, True, TEXT[40:200]),
        (80, 3, False, TEXT[160:320]),
        (100, 0, False, TEXT[240:]),
    ]
    assert "share of the chain's length" in stored.notes


@pytest.mark.parametrize("torn", [line(sample=9)[:70], line(text="é").partition(b"\xa9")[0]])
def test_a_torn_line_a_duplicate_and_a_short_problem_are_reported(write, imported, torn):
    stored = imported(
        write(line(sample=7) + line(sample=3) + line(sample=7, text="again") + line("q") + torn)
    )
    chains = stored.cuts.filter(cap=100).select("problem_id", "sample", "text")
    assert chains.rows() == [("p", 0, TEXT), ("p", 1, TEXT), ("q", 0, TEXT)]
    assert stored.study.samples == 2
    assert "m/think/level2.jsonl is torn, and was dropped" in stored.warnings
    assert "dropped: 1 (first: m/think/level2.jsonl, line 3)" in stored.warnings
    assert "fewer than 2 chains" in stored.warnings


@pytest.mark.parametrize(
    ("cuts", "answers", "note"),
    [
        ({100: cut(100, "4", False), 200: cut(100, "6", False)}, ["4", "4"], "changed a finished chain"),
        ({100: cut(100, "4", False), 200: cut(103, "4", True)}, ["4", "4"], "changed a finished chain"),
        ({50: cut(100, "4", False), 200: cut(100, "4", False)}, [None, "4"], "longer than their cap"),
        ({50: cut(53, "9" * 3000, True)}, [None], "over 2,000 characters"),
    ],
)
def test_broken_cuts_are_mended_openly(write, imported, cuts, answers, note):
    stored = imported(write(line(by_L=cuts)))
    assert stored.cuts["answer"].to_list() == answers
    assert note in stored.account


def test_a_second_box_in_the_forced_text_does_not_replace_the_first(write, imported):
    stored = imported(write(line(by_L={50: cut(74, "12", True, forced_text=r"125}. So \boxed{12")})))
    assert stored.graded["answer"].to_list() == ["125"]


def test_arms_need_not_fill_a_grid_and_other_files_are_passed_over(write, imported):
    write(b'{"ids": [1]}', "m/think/level2_problems.json")
    write(line(), "m/think/level2.jsonl")
    write(line(), "m/nothink/level2.jsonl")
    stored = imported(write(gzip.compress(line()), "n/think/level2.jsonl.gz"))
    assert sorted(stored.study.arms) == [("m", "nothink"), ("m", "think"), ("n", "think")]


def test_a_lone_file_is_not_named_after_the_users_folders(write, imported):
    folder = write(line())
    assert imported(folder / "m/think/level2.jsonl").study.arms == [("m", "think")]
    lone = write(line(), "alice/level2.jsonl") / "alice/level2.jsonl"
    assert imported(lone, model="mine").study.arms == [("mine", "default")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (line()[:70] + b"\n" + line(sample=1), "line 1 is not valid JSON"),
        (line() + line(sample=1, gold="5"), "line 2: problem 'p' has the gold answer '5', but '4'"),
        (line() + line(sample=1, level=3), "has level 3, but 2"),
        (line(by_L={"50": {"truncated": True}}), "line 1: by_L.50.answer: Field required"),
        (line(full_tokens=-1), "full_tokens"),
        (b"".join(line(sample=n, text="") for n in range(1025)), "at most 1,024 chains of one problem"),
        (b"", "no file of chains"),
    ],
    ids=range(7),
)
def test_a_failed_import_leaves_nothing(write, tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        import_study([write(content)], "new", tmp_path / "data")
    assert [path.name for path in tmp_path.iterdir()] == ["outputs"]


KILLED_WHILE_WRITING = """
import os, pathlib, signal, sys
from dvw_assets.pipeline import importing

def die(folder, *_):
    assert any(folder.traces.rglob("*.parquet"))
    os.kill(os.getpid(), signal.SIGKILL)

importing.write_problems_file = die
importing.import_study([pathlib.Path(sys.argv[1])], "new", pathlib.Path(sys.argv[2]))
"""


def test_a_killed_import_leaves_nothing(write, tmp_path):
    (data := tmp_path / "data").mkdir()
    # The pipe closes only when the process that sweeps up has ended too.
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_WRITING, write(line()), data], stdout=subprocess.PIPE
    )
    assert killed.returncode == -signal.SIGKILL
    assert not list(data.iterdir())


@pytest.mark.parametrize("name", ["Mine", "QuickStart", "qwen3_math500", "../x", ".x", "a b", "a\n", ""])
def test_a_taken_or_unsafe_name_is_refused(write, tmp_path, name):
    (tmp_path / "data/mine").mkdir(parents=True)
    with pytest.raises(UserError, match=r"already|cannot name"):
        import_study([write(line())], name, tmp_path / "data")
    assert [path.name for path in (tmp_path / "data").rglob("*")] == ["mine"]


def test_the_command_prints_its_notes_and_the_next_step(write, tmp_path):
    arguments = ["import", str(write(line() + line())), "--name", "new", "--data", str(tmp_path / "data")]
    output = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    assert "Duplicates" in output
    assert "dvw run new --data" in output
    assert (tmp_path / "data/new/study.toml").is_file()
