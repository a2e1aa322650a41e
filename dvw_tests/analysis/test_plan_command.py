import json

import pytest
from typer.testing import CliRunner

from dvw_assets.cli import app
from dvw_assets.errors import UserError


def dvw(data, *arguments):
    result = CliRunner().invoke(app, [*arguments, "--data", str(data)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.stdout.split())


def test_a_plan_needs_no_chains_and_writes_nothing(tmp_path):
    full, tapered = json.loads(
        dvw(tmp_path, "plan", "qwen3_math500", "--tokens-per-second", "1000", "--json")
    )
    assert (full["tokens"], full["sessions"]) == (13_760 * (8000 + 5 * 24), 3)
    assert tapered["taper"] == {"1000": 8, "2000": 4}
    assert all(30 < arm["problems"] < 215 for arm in full["until_decided"])
    assert not list(tmp_path.iterdir())


def test_a_plan_from_another_study(shared, tmp_path):
    dvw(tmp_path, "import", str(shared / "traces" / "math500_k8"), "--name", "real")
    words = dvw(tmp_path, "plan", "qwen3_math500", "--pilot", "real")
    assert "DeepSeek-R1-Distill-Qwen-7B think of real stands in for Qwen3-4B think" in words
    assert "Accuracy intervals widen by" in words
    assert "With --until-decided" in words
    assert "published 110-246" in words


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [("--session-hours 0", "above zero"), ("--pilot qwen3_math500", "Run or import it first")],
)
def test_mistakes_get_their_cure(tmp_path, arguments, cure):
    with pytest.raises(UserError, match=cure):
        dvw(tmp_path, "plan", "quickstart", *arguments.split())
