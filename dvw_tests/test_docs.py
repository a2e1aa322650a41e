"""The manual's links, examples and commands."""

import doctest
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import contextmanager

import pytest
import tomlkit
import typer
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from dvw_assets.cli import app
from dvw_assets.pipeline.catalog import BUILT_IN, TEMPLATE
from dvw_assets.study_file import parse_study
from dvw_tests import REPOSITORY
from dvw_tests.synthetic import write_original_format

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
SERVED_AT = "http://127.0.0.1:8000"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language=None):
    tokens = MarkdownIt().parse(page.read_text())
    code = [token for token in tokens if token.type in ("fence", "code_block")]
    return [token.content for token in code if language in (None, token.info)]


def commands(page, language=None):
    lines = (line for block in blocks(page, language) for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("dvw ")]


@contextmanager
def served(arguments):
    command = [sys.executable, "-m", "dvw_assets", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(found[0] for line in process.stdout if (found := re.search(r"http://[\d.:]+", line)))
        finally:
            process.terminate()


@each_page
def test_links_examples_and_options_are_right(page, tmp_path, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    for target in re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)[#)]", page.read_text()):
        assert (page.parent / target).exists(), target
    for block in blocks(page, "python"):
        if block.startswith(">>>"):
            example = doctest.DocTestParser().get_doctest(block, {}, page.name, None, 0)
            assert not doctest.DocTestRunner().run(example).failed
        elif SERVED_AT not in block:
            exec(block, {})
    for block in blocks(page, "toml"):
        parse_study(
            tomlkit.dumps(tomllib.loads(TEMPLATE.read_text()) | tomllib.loads(block)), "example", page
        )
    monkeypatch.chdir(tmp_path)
    for name in ("quiz.csv", "questions.csv"):
        (tmp_path / name).touch()
    for name, *arguments in commands(page):
        typer.main.get_command(app).commands[name].make_context(name, arguments)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page, "sh")], ids=lambda page: page.stem)
def test_the_commands_run_as_typed(page, tiny_folder, tmp_path, monkeypatch):
    """In a checkout with a local remote, where each model's id is a folder that holds the tiny model."""
    remote, checkout = tmp_path / "remote.git", tmp_path / "checkout"
    subprocess.run(["git", "init", "-q", "--bare", remote], check=True)
    subprocess.run(["git", "clone", "-q", remote, checkout], check=True)
    (checkout / "dvw_assets").mkdir()  # as in a fork
    monkeypatch.chdir(checkout)
    write_original_format(checkout / "outputs", scale=0.05)
    for name, file in {**BUILT_IN, "mine": TEMPLATE, "quiz": TEMPLATE}.items():
        study, home = tomllib.loads(file.read_text()), checkout / "data" / name
        for model in study["models"]:
            (home / model["id"]).parent.mkdir(parents=True, exist_ok=True)
            if name != "qwen3_math500":  # never generated, and Kaggle takes no folder
                (home / model["id"]).symlink_to(tiny_folder)
        if name in BUILT_IN:
            (home / "study.toml").write_text(
                tomlkit.dumps(study | {"problems": {"source": "starter", "per_level": 2}})
            )
    (checkout / "quiz.csv").write_text(*blocks(REPOSITORY / "docs/tutorial.md", "csv"))
    for arguments in commands(page, "sh"):
        if arguments[0] == "serve":
            with served(arguments) as url:
                for block in (block for block in blocks(page, "python") if SERVED_AT in block):
                    exec(block.replace(SERVED_AT, url), {})
            continue
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
