"""What the report says, in the page, in FINDINGS.md and in the terminal."""

import csv
import io
import json
import re

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

from dvw_assets.advice import FEWEST_PROBLEMS
from dvw_assets.report.answer import advised
from dvw_assets.report.contents import findings_of
from dvw_assets.report.words import percent, signed
from dvw_assets.stats.order import balanced_order
from dvw_tests.analysis.simulated import SHAPES, make_study, simulate
from dvw_tests.lab import Lab, engine_on_a_thread
from dvw_tests.report.made_up import MadeUpReport
from dvw_tests.scripted_engine import NAME as SCRIPTED

FORMULA = r"=SUM(1) $\nope{$ <b>x</b>|*y*"


def paragraphs(folder):
    blocks = MarkdownIt().enable("table").parse((folder / "FINDINGS.md").read_text())
    return ["".join(part.content for part in block.children) for block in blocks if block.children]


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def two_modes():
    study = make_study(["one"], levels=1, samples=8)
    return MadeUpReport(study, *simulate(study, per_level=60))


def test_the_first_statement_has_the_arm_the_advice_its_range_its_cost_and_the_command(two_modes, tmp_path):
    best = two_modes.tables["advice"].filter(goal="best", rank=1).row(0, named=True)
    _, statement, promise, *_ = paragraphs(two_modes.write(tmp_path))
    assert re.match(f"With at most 8,000 tokens a problem, (use|start with) one {best['mode']}: ", statement)
    assert promise.startswith(
        f"Expect {100 * best['accuracy']:.1f}% right (95% range {100 * best['accuracy_low']:.1f}% to "
        f"{100 * best['accuracy_high']:.1f}%), for {best['tokens']:,.0f} tokens a problem on average. "
        "This rests on 60 problems, graded as mathematics."
    )
    assert "dvw serve trial --budget 8000" in (tmp_path / "FINDINGS.md").read_text()
    assert " ".join(two_modes.answer.in_brief()["statement"]) == f"{statement} {promise}".strip()


def test_depth_against_width_names_each_arms_winner():
    study = make_study(["one"])
    duel = MadeUpReport(study, *simulate(study, per_level=30), advise=False).answer.duel
    assert "ne long chain wins for one think" in duel.sentence
    assert " vote wins for one nothink" in duel.sentence


def test_a_gain_comes_with_both_sides_spending_and_a_close_race_names_no_leader(two_modes):
    rung = two_modes.tables["advice_by_budget"].filter(limit="average", budget=4000)
    close = rung.with_columns(clear=False, strategy=pl.lit("other"), baseline_tokens=1234.0, tokens=3456.0)
    said = advised(two_modes.study, close)
    assert said.title.startswith("start with") and "not clearly ahead" in said.comparisons
    assert "for 1,234 tokens" in said.comparisons and "for 3,456 tokens" in said.promise
    assert said.command == "dvw serve trial --average 4000"
    assert advised(two_modes.study, close.with_columns(clear=True)).title.startswith("use")


def test_too_few_problems_for_the_advice_yield_no_promise(tmp_path):
    study = make_study(["one"], ["think"], levels=1, samples=2)
    problems, graded = simulate(study, per_level=FEWEST_PROBLEMS - 1)
    report = MadeUpReport(study, problems, graded.with_columns(correct=True, cluster=pl.lit(0, pl.Int32)))
    _, statement, promise, *_ = paragraphs(report.write(tmp_path))
    assert statement.startswith("Too few problems") and promise.startswith("Anywhere from")
    assert b"Expect " not in (tmp_path / "FINDINGS.md").read_bytes() + (tmp_path / "index.html").read_bytes()
    enough = report.tables["advice_by_budget"].head(1).with_columns(problems=FEWEST_PROBLEMS)
    assert advised(study, enough).promise.startswith("Expect ")


@pytest.mark.parametrize("fraction", [347 / 400, sum([0.8675 / 50] * 50), float(np.float32(0.8675))])
def test_one_quantity_reads_one_way_however_it_was_summed(fraction):
    assert (percent(fraction), signed(-fraction), signed(-fraction / 1e4)) == ("86.8%", "−86.8", "0.0")


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        ("no data", "there are no graded chains"),
        ("one problem", "Too few problems to be sure"),
        ("half done", "cannot be compared with each other"),
        ("unequal samples", "two-chain split therefore measures the shorter cap"),
        ("one cap", "cannot weigh one long chain against short ones"),
        ("one chain", "It needs two chains or more per problem"),
        ("answers only", "The source counts no tokens."),
        ("told", "telling one chain its cap"),
    ],
)
def test_any_shape_of_study_gets_a_report_that_says_what_it_has(shape, words, tmp_path):
    report = MadeUpReport(*SHAPES[shape](), advise=shape in ("no data", "one problem", "answers only"))
    said = paragraphs(report.write(tmp_path))
    assert words in " ".join(said)
    assert words in (tmp_path / "index.html").read_text()
    assert {path.stem for path in tmp_path.glob("tables/*.csv")} == report.tables.keys()
    partial = report.tables["scope"]["sentence"].item()
    assert bool(partial) == (shape in ("no data", "one problem", "half done", "unequal samples"))
    assert said[1] == (partial or report.answer.statement.sentence)


def test_an_import_has_its_warnings_first_and_no_made_up_names(tmp_path):
    imported = {"format": "table", "warnings": ["Two temperatures."], "notes": ["Read a column."]}
    study = make_study(["model"], ["default"], levels=1, caps=[100_000], samples=4, imported=imported)
    problems, graded = simulate(study, per_level=24)
    graded = graded.with_columns(score=np.random.default_rng(0).random(graded.height))
    problems = problems.with_columns(subject=pl.Series(["sums", "shapes"] * 12))
    said = paragraphs(MadeUpReport(study, problems, graded, advise=False).write(tmp_path))
    assert (said[1], said.count("Read a column.")) == ("Two temperatures.", 1)
    assert not re.search("model default|100,?000", " ".join(said))
    assert any("best of n scores" in each for each in said)
    assert any(re.search(r"1 chain scores from .* on (sums|shapes) to", each) for each in said)
    assert pl.read_csv(tmp_path / "tables/surface.csv")["cap"].unique().to_list() == [100_000]


def test_a_study_that_stopped_once_decided_gives_that_decision():
    study = make_study(["one"], ["think"])
    problems, graded = simulate(study, per_level=40)
    order = [problem for _, problem in balanced_order(problems.select("level", "problem_id").rows())]
    first = graded.filter(pl.col("problem_id").is_in(order[:120]))
    report = MadeUpReport(study, problems, first, advise=False, until_decided=True)
    brief, decision = report.answer.in_brief(), report.tables["decisions"].row(0, named=True)
    assert brief["alerts"][0].startswith("Stopped once decided")
    assert brief["depth_or_width"].endswith("One long chain wins.")
    arm, problems, _, difference = brief["table"][1]
    assert (arm, int(problems), difference) == ("one think", decision["problems"], signed(decision["delta"]))
    assert findings_of(study, report.shown)


def test_names_stay_text_and_nothing_of_this_machine_is_shown(tmp_path):
    study = make_study(modes=["think"], levels=1, caps=[1000, 2000, 4000], samples=4)
    secrets = {"server": "http://user:secret@127.0.0.1", "vllm": {"hf_token": "secret"}}
    models = [{"id": "/home/secret/tuned", "name": FORMULA, **secrets}, {"id": r"C:\secret\b", "name": "_b"}]
    problems = {"source": "https://user:secret@example.com/quiz.csv?key=secret", "levels": [1]}
    study = study.model_validate({**study.model_dump(), "models": models, "problems": problems})
    report = MadeUpReport(study, *simulate(study, per_level=8), advise=False)
    provenance = {"weights": "~/secret/w.gguf", "url": "http://secret:1", "vllm": "0.32"}
    report.write(tmp_path, provenance=json.dumps(provenance))
    assert b"w.gguf" in everything_in(tmp_path) and b"vllm 0.32" in everything_in(tmp_path)
    assert b"secret" not in everything_in(tmp_path)
    assert any(each.startswith(f"{FORMULA} think: ") for each in paragraphs(tmp_path))
    rows = list(csv.DictReader(io.StringIO((tmp_path / "tables/same_budget.csv").read_text())))
    assert {row["model"] for row in rows} == {f"'{FORMULA}", "_b"}
    deltas = report.tables["same_budget"]["delta"].to_list()
    assert [float(row["delta"]) for row in rows] == pytest.approx(deltas, abs=1e-8)
    assert "- `delta` (a fraction): " in (tmp_path / "tables/README.md").read_text()


@pytest.mark.slow
def test_a_run_prints_the_findings_and_writes_each_chain_once(tmp_path, tiny_folder):
    lab = Lab(tmp_path, tiny_folder, problems=4, modes={"think": {"temperature": 1.0}}, caps=[16, 32])
    lab.write_problems(4, gold="12345")
    (lab.root / "overrides.csv").write_text("problem_id,answer,correct\np0,3,false\n")
    with engine_on_a_thread():
        printed = " ".join(lab.dvw("run", "small", "--engine", SCRIPTED, "--level", "1").split())
    folder = lab.root / "report"
    partial, *rest = paragraphs(folder)[1:]
    alarm, statement = (
        next(each for each in rest if "No answer of" in each),
        next(each for each in rest if "no strategy gets" in each),
    )
    assert partial.startswith("Partial") and '"12345"' in alarm and "Check the grading" in statement
    assert printed.index(partial) < printed.index(alarm) < printed.index(statement)
    disclosure = next(each for each in rest if "overrides.csv" in each)
    assert printed.index(statement) < printed.index(disclosure)
    assert disclosure.replace("'", "\\u0027") in (folder / "index.html").read_text()
    assert str(tiny_folder.parent).encode() not in everything_in(folder)

    before = {path: path.stat().st_mtime_ns for path in folder.glob("chains/*")}
    (folder / "chains/left-over.js").touch()
    lab.fill()
    lab.pipeline().ensure("report")
    after = {path: path.stat().st_mtime_ns for path in folder.glob("chains/*")}
    assert (len(before), len(after)) == (2, 4) and before.items() < after.items()
    written = [chain for path in after for chain in json.loads(path.read_text().partition("(")[2][:-1])]
    assert sorted((each["prompt"], each["text"]) for each in written) == sorted(
        lab.chains().select("prompt", "text").rows()
    )
