import os
import subprocess
from pathlib import Path

import pytest

from dvw_assets.errors import UserError
from dvw_tests.sources.conftest import write


@pytest.mark.parametrize(("pattern", "right", "chains"), [("*popularity*.eval", 8, 10), ("*.json", 2, 3)])
def test_real_logs_get_inspects_own_scores(shared, imported, pattern, right, chains):
    graded = imported(next((shared / "peer_formats/inspect").glob(pattern))).graded
    assert (graded["correct"].sum(), graded.height) == (right, chains)
    assert graded["correct"].equals(graded["source_correct"])


def test_a_log_that_was_cut_short_is_refused(shared, imported, tmp_path):
    content = (shared / "peer_formats/inspect/mmlu-summary-choices.eval").read_bytes()
    with pytest.raises(UserError, match="cannot be read"):
        imported(write(tmp_path / "log.eval", content[:3000]))


@pytest.fixture(scope="module")
def fresh_logs(tmp_path_factory):
    if not (python := os.environ.get("DVW_INSPECT_PYTHON")):
        pytest.skip("set DVW_INSPECT_PYTHON to a Python that has inspect-ai")
    folder = tmp_path_factory.mktemp("logs")
    subprocess.run(
        [python, "-I", Path(__file__).with_name("write_inspect_logs.py"), folder], check=True, cwd=folder
    )
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("format_", ["eval", "json"])
def test_epochs_of_the_installed_inspect_become_samples(fresh_logs, imported, format_):
    sums = imported(fresh_logs / f"sums_{format_}")
    assert sums.graded.select("answer", "tokens", "correct").rows() == [
        *[("42", 10, True), ("41", 12, False), ("42", 14, True)],
        *[("15", 11, True), ("15", 13, True), ("8", 15, False)],
    ]
    assert (sums.study.caps, sums.study.arms) == ([64], [("mockllm-model", "temperature-0.6")])
    assert sums.problems.select("level", "subject", "aliases").rows() == [
        (1, "products", ["fifteen"]),
        (2, "sums", None),
    ]
    assert sums.cuts["text"][0].startswith("<think>Let me add")
    colours = imported(fresh_logs / f"colours_{format_}")
    assert colours.problems["options"].to_list() == [["dog", "red", "ten"]]
    assert colours.graded["correct"].to_list() == [True, False]
