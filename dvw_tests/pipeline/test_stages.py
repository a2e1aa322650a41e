"""A stage's record is true: of what it reads, and of the code that shapes it."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

from dvw_assets.pipeline import code
from dvw_assets.pipeline.graph import STAGES, column_origins
from dvw_assets.pipeline.stage import Inputs, UndeclaredReadError
from dvw_tests import REPOSITORY
from dvw_tests.lab import Lab, edited_source

PACKAGE = REPOSITORY / "dvw_assets"
ORDER = list(STAGES)


@pytest.fixture(scope="module")
def built(tmp_path_factory, tiny_folder):
    lab = Lab(tmp_path_factory.mktemp("stages"), tiny_folder, modes={"plain": {}})
    lab.fill()
    lab.pipeline().ensure_all()
    return lab


def build(stage, pipeline):
    return stage.build(Inputs(stage, pipeline.partitions_of(stage.name, None)[0], pipeline))


def stale(lab):
    pipeline = lab.pipeline()
    return [
        name
        for name in STAGES
        if not all(pipeline.receipt(name, each) for each in pipeline.partitions_of(name, None))
    ]


@pytest.mark.parametrize(
    ("name", "read"), [(name, read) for name in ORDER[2:] for read in STAGES[name].reads]
)
def test_each_declared_read_is_needed_and_is_refused_once_undeclared(built, name, read):
    stage = replace(STAGES[name], reads=tuple(set(STAGES[name].reads) - {read}))
    with pytest.raises(UndeclaredReadError, match=f"{name} does not declare that it reads {read}"):
        list(build(stage, built.pipeline()).files)


def test_a_stage_sees_no_other_setting_or_file(built):
    pipeline = built.pipeline()
    inputs = Inputs(
        replace(STAGES["vote_scores"], settings=("caps",)), pipeline.study.partitions[0], pipeline
    )
    assert inputs.study.caps == [8, 16, 32]
    with pytest.raises(AttributeError, match="samples"):
        inputs.study.samples_at(8)
    with pytest.raises(UndeclaredReadError):
        inputs.path("study.toml")
    assert pipeline.study.samples == 4


@pytest.mark.parametrize(
    ("file", "first"),
    [
        *((f"pipeline/stages/{name}.py", name) for name in STAGES),
        ("study/design.py", "problem_subset"),
        ("store/traces.py", "raw_traces"),
        ("grading/worker.py", "forced_answers"),
        ("report/vendor/inter-400.ttf", "figures"),
        ("stats/votes.py", "vote_scores"),
        ("report/templates/index.html", "report"),
        ("assets/wiring.py", None),
        ("pipeline/generate.py", None),
        ("cli/run.py", None),
    ],
)
def test_changing_code_makes_just_its_stage_and_the_dependants_stale(built, file, first):
    with edited_source(file):
        assert stale(built) == (ORDER[ORDER.index(first) :] if first else [])
    assert not stale(built)


def test_all_the_code_that_a_stage_runs_is_in_its_version_or_in_that_of_one_before_it(built):
    pipeline, known = built.pipeline(), {PACKAGE / "pipeline/pipeline.py", PACKAGE / "pipeline/code.py"}
    pipeline.ensure_all()
    known |= {PACKAGE / "store/receipts.py", PACKAGE / "store/layout.py", PACKAGE / "pipeline/project.py"}
    for stage in STAGES.values():
        known |= set(code.code_files(stage.build.__module__))
        ran = set()
        sys.settrace(lambda frame, *_, ran=ran: ran.add(frame.f_code.co_filename))
        try:
            list(build(stage, pipeline).files)
        finally:
            sys.settrace(None)
        assert stage.build.__code__.co_filename in ran
        assert {Path(file) for file in ran if file.startswith(str(PACKAGE))} - known == set()


def test_all_of_grading_is_in_a_version_though_a_subprocess_runs_much_of_it():
    known = set(code.code_files(STAGES["answer_clusters"].build.__module__))
    assert set(PACKAGE.glob("grading/*.py")) - known == set()


def test_an_edit_leaves_other_levels_and_arms_as_they_are(lab, fill):
    fill()
    graded = [("answer_clusters", each) for each in lab.pipeline().study.partitions]
    for target in graded:
        lab.pipeline().ensure(*target)
    source = lab.root / "problems.jsonl"
    source.write_text(source.read_text().replace('"answer": "2"', '"answer": "3"', 1))
    lab.edit(modes=lab.fields["modes"] | {"third": {}})
    pipeline = lab.pipeline()
    assert [target[1].level for target in graded if not pipeline.receipt(*target)] == [1, 1]


@pytest.mark.parametrize("name", [name for name in ORDER[3:] if name in STAGES[name].tables])
def test_each_column_says_which_columns_it_comes_from(name):
    for column, sources in column_origins(STAGES[name]).items():
        assert sources, column
        for earlier, _, source in (each.partition(".") for each in sources):
            assert earlier in STAGES[name].reads
            assert source in STAGES[earlier].tables[earlier].columns
