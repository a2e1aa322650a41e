from pathlib import Path

from typer.testing import CliRunner

from dvw_assets.cli import app
from dvw_assets.pipeline.catalog import open_project
from dvw_assets.pipeline.problem_subset import current_problems


def test_a_new_study_takes_the_whole_file_and_the_models_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("weights").mkdir()
    Path("towns.csv").write_text(
        "question,answer\n" + "".join(f"Who lives at no. {n}?,Ada\n" for n in range(50))
    )
    for name, start in {"fresh": [], "copy": ["--from", "qwen3_math500"]}.items():
        arguments = [
            "init",
            name,
            *start,
            "--problems",
            "towns.csv",
            "--model",
            "weights",
            "--model",
            "org/b",
        ]
        said = CliRunner().invoke(app, arguments, catch_exceptions=False).output
        assert "Who lives at no. 0?" in said
        project = open_project(name, Path("data"))
        assert current_problems(project).height == 50
        assert [model.id for model in project.study.models] == ["../../weights", "org/b"]
        assert project.study.answers.kind == "text"
        assert all("boxed" not in mode.instruction for mode in project.study.modes.values())
