import csv
import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import matplotlib.style
import polars as pl
import pytest
from markdown_it import MarkdownIt
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from playwright.sync_api import expect, sync_playwright

from dvw_assets.advice import advice_tables
from dvw_assets.analysis import analyse, score_votes
from dvw_assets.report import draw_figures, explorer, headline, render_report
from dvw_assets.report.canvas import STYLE, canvas, double_positions
from dvw_assets.report.contents import sections_for
from dvw_tests.analysis.simulated import SHAPES, make_study, provenance_of, simulate

FORMULA = r"=SUM(1) $\nope{$ <b>x</b>|*y*"
MARKUP = "</script><img src=x onerror=\"document.title='broken'\"> & <!-- $x$"


def results(study, graded):
    return analyse(study, graded, score_votes(study, graded))


@pytest.fixture(scope="module")
def marked_up():
    """A report whose names, questions, answers and excerpts all look like markup."""
    models = [{"id": "a", "name": FORMULA, "server": "http://user:secret@127.0.0.1"}, {"id": "_plain"}]
    study = make_study(modes=["think"], levels=1, caps=[1000, 2000, 4000], samples=4)
    study = study.model_validate({**study.model_dump(), "models": models})
    problems, graded = simulate(study, per_level=24)
    problems = problems.with_columns(question=pl.col("question") + MARKUP)
    graded = graded.with_columns(pl.col("answer", "excerpt") + MARKUP)
    tables = results(study, graded)
    with ThreadPoolExecutor(1) as other_thread:
        figures = other_thread.submit(draw_figures, study, tables).result()
    return (
        graded,
        tables,
        figures,
        render_report(study, tables, figures, problems, graded, provenance_of(graded)),
    )


def test_each_figure_comes_as_png_and_pdf(marked_up):
    figures = marked_up[2]
    names = {name.partition(".")[0] for name in figures}
    assert {"splits", "cost", "outcomes"} <= names
    assert all(
        figures[f"{name}.png"][1:4] == b"PNG" and figures[f"{name}.pdf"][1:4] == b"PDF" for name in names
    )


def test_csv_cells_stay_text_and_numbers_stay_numbers(marked_up):
    _, tables, _, files = marked_up
    rows = list(csv.DictReader(io.StringIO(files["tables/same_budget.csv"].decode())))
    assert {row["model"] for row in rows} == {f"'{FORMULA}", "_plain"}
    assert [float(row["delta"]) for row in rows] == pytest.approx(
        tables["same_budget"]["delta"].to_list(), abs=1e-8
    )


def test_findings_show_names_as_typed_and_no_file_has_the_servers_address(marked_up):
    files = marked_up[3]
    blocks = MarkdownIt().enable("table").parse(files["FINDINGS.md"].decode())
    texts = [
        "".join(part.content for part in block.children if part.type == "text")
        for block in blocks
        if block.children
    ]
    assert FORMULA in texts
    assert texts[2].startswith(f"{FORMULA} think: ")
    assert not any(b"secret" in content for content in files.values())


def test_the_page_works_offline_in_a_browser(marked_up, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    graded, tables, _, files = marked_up
    (tmp_path / "index.html").write_bytes(files["index.html"])
    faults, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        page = browser.new_page(offline=True)
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "index.html").as_uri())
        expect(page.locator(".answer li").nth(1)).to_contain_text(FORMULA)
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")

        page.fill("#find", "algebra/7.")
        page.select_option("#cap", "2000")
        expect(page.locator("#question")).to_have_text(f"What is asked in test/algebra/7.json?{MARKUP}")
        expect(page.locator(".arm").first.locator("[aria-pressed=true]")).to_contain_text("2,000")
        pool = graded.filter(model=FORMULA, problem_id="test/algebra/7.json", cap=2000)
        classes = pool.group_by("answer", "correct").len().rows()
        assert sorted(page.locator(".arm").first.locator("summary").all_text_contents()) == sorted(
            f"{'✓' if right else '✗'} {size} of 4: {answer or 'no answer'}" for answer, right, size in classes
        )
        assert sorted(page.locator(".arm").first.locator("pre").all_text_contents()) == sorted(
            "…" + pool["excerpt"]
        )

        drivers = page.locator("#arm_gaps details").last
        drivers.locator("summary").click()
        drivers.get_by_label("cap").select_option("1000")
        expected = tables["gap_drivers"].filter(cap=1000)
        expect(drivers.locator("tbody tr:visible")).to_have_count(expected.height)
        drivers.locator("tbody tr:visible a").first.click()
        expect(page.locator("#question")).to_contain_text(expected["problem_id"][0])
        expect(page.locator("#cap")).to_have_value("1000")
        assert page.title().startswith("trial")
    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == [(tmp_path / "index.html").as_uri()]


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        ("no data", "no graded chains yet"),
        ("one problem", "no clear winner"),
        ("half done", "The study is incomplete"),
        ("unequal samples", "two-chain split therefore measures the shorter cap"),
        ("one cap", "cannot weigh one long chain against short ones"),
        ("one chain", "It needs two chains or more per problem"),
        ("answers only", "The source counts no tokens."),
        ("told", "telling one chain its cap"),
    ],
)
def test_any_shape_of_study_gets_a_report_that_says_what_it_has(shape, words):
    study, problems, graded = SHAPES[shape]()
    tables = results(study, graded)
    files = render_report(study, tables, {}, problems, graded, provenance_of(graded))
    assert words in files["FINDINGS.md"].decode()
    assert words in files["index.html"].decode()
    assert {f"tables/{name}.csv" for name in tables} <= files.keys()


def test_problems_that_no_arm_has_yet_make_a_study_incomplete():
    study, problems, graded = SHAPES["one chain"]()
    tables, stored = results(study, graded), provenance_of(graded)
    done, begun = (
        render_report(study, tables, {}, problems, graded, stored.with_columns(expected_problems=count))
        for count in (8, 9)
    )
    assert [b"is incomplete" in files["FINDINGS.md"] for files in (done, begun)] == [False, True]


def test_the_headline_names_each_arms_winner():
    study = make_study(["one"])
    summary, think, nothink = headline(study, results(study, simulate(study, per_level=30)[1]))
    assert summary.endswith("one long chain wins for one think; a vote wins for one nothink.")
    assert think.startswith("one think: think once, at length")
    assert nothink.startswith("one nothink: make several short attempts and vote")


def test_the_advice_opens_the_report_and_has_its_section():
    study, problems, graded = SHAPES["one chain"]()
    tables = results(study, graded) | advice_tables(study, graded)
    files = render_report(study, tables, {}, problems, graded, provenance_of(graded))
    assert tables["advice"].filter(goal="best")["instructions"].item() in headline(study, tables)[-1]
    assert b'<section id="advice">' in files["index.html"]
    assert "tables/advice.csv" in files


def test_a_large_study_keeps_one_excerpt_per_class(monkeypatch):
    study, problems, graded = SHAPES["tapered"]()
    whole = explorer.explorer_data(study, problems, graded)
    monkeypatch.setattr(explorer, "MOST_EXCERPT_BYTES", graded["excerpt"].str.len_bytes().sum() - 1)
    thinned = explorer.explorer_data(study, problems, graded)
    assert (whole.note, "first chain of each class" in thinned.note) == ("", True)
    assert len("".join(thinned.blocks)) < 0.7 * len("".join(whole.blocks))


@pytest.mark.parametrize(("low", "high"), [(0, 0), (12, 12), (7, 9), (3381, 7223), (500, 2_000_000)])
def test_a_token_axis_of_any_span_has_distinct_labels(low, high):
    _, (panel,), width = canvas([""], "x", "y")
    double_positions(panel, low, high, width)
    labels = [label.get_text() for label in panel.get_xticklabels()]
    assert len(set(labels)) == len(labels) > 0


def eight_arms():
    models = ["DeepSeek-R1-Distill-Qwen-7B", "SmolLM2-360M-Instruct", "Qwen3-1.7B", "a-very-long-name-" * 5]
    modes = {"think": {}, "told": {"instruction": "{cap}"}}
    study = make_study(models, modes, levels=2, caps=[500 * 2**power for power in range(7)], samples=64)
    return study, *simulate(study, per_level=2)


@pytest.mark.parametrize("build", [eight_arms, SHAPES["one problem"], SHAPES["answers only"]])
def test_no_label_overlaps_another_or_leaves_the_figure(build, monkeypatch):
    study, _, graded = build()
    tables = results(study, graded)
    drawn, draw = [], Text.draw
    monkeypatch.setattr(Text, "draw", lambda text, renderer: (drawn.append(text), draw(text, renderer)))
    with matplotlib.style.context(STYLE, after_reset=True):
        for section, _ in sections_for(study, tables):
            if not (section.figure and (figure := section.figure(study, tables))):
                continue
            drawn.clear()
            FigureCanvasAgg(figure).draw()
            labels = [text for text in drawn if text.get_visible() and text.get_text()]
            boxes = [(text.get_text(), text.get_window_extent().frozen().extents.tolist()) for text in labels]
            assert len(boxes) > 4
            for words, (left, bottom, right, top) in boxes:
                assert figure.bbox.contains(left, bottom) and figure.bbox.contains(right, top), (
                    section.name,
                    words,
                )
            for (first, a), (second, b) in combinations(boxes, 2):
                apart = a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
                assert apart, (section.name, first, second)
