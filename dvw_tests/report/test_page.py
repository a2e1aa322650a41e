"""The page in a real browser, opened from a folder as a reader opens it."""

import json
import re
import shutil
from urllib.parse import urlencode

import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from dvw_assets.analysis.grades import grade_tables
from dvw_assets.pipeline.overrides import read_overrides
from dvw_assets.report.contents import findings_of
from dvw_assets.report.figures import draw_figures
from dvw_assets.report.problems import StoredChains
from dvw_assets.schemas.answers import GRADE_SCHEMAS
from dvw_assets.schemas.columns import dtypes
from dvw_tests.analysis.simulated import make_study, simulate
from dvw_tests.report.made_up import MadeUpReport

pytestmark = pytest.mark.slow

HOSTILE = (
    r"</script><img src=x onerror='window.hit=1'> $\href{javascript:window.hit=1}{go}$ "
    r"$\includegraphics{x.png}$ $\htmlClass{hit}{x}$ $\phantom{hidden}$ $\def\a{\a\a}\a$ [a](b)"
)
ODD_ID = "<b>7 & 8</b>?id=1#x %20"
SOME_ID = "test/algebra/3.json"
THOUGHT = "😀 Try $x^2$. " + "Count on. " * 8
CAPS = [500, 1000, 2000, 4000]
VIEWS = ["answer", "evidence", "problems", "grading", "about", f"problem?{urlencode({'id': SOME_ID})}"]


def chains_of(graded):
    """Chains that say whose they are, and are cut after 20 characters for each doubling of the cap."""
    rows = []
    for (problem, sample), cuts in graded.group_by("problem_id", "sample"):
        reply = HOSTILE if problem == ODD_ID else f"Chain {sample} of {problem} gives $\\frac{{1}}{{2}}$."
        stored = [
            {
                **{name: cut[name] for name in ("cap", "finished", "excerpt")},
                "characters": 20 * (CAPS.index(cut["cap"]) + 1),
                "forced_text": f"forced at {cut['cap']}",
            }
            for cut in cuts.to_dicts()
        ]
        chain = {"problem_id": problem, "sample": sample, "told_cap": 0, "length_tokens": 9, "prompt": "Ask"}
        rows.append(chain | {"text": f"<think>{THOUGHT}</think>{reply}", "cuts": stored})
    return pl.DataFrame(rows)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    study = make_study(["通义-DeepSeek-R1-Distill-Qwen-7B"], levels=2, caps=CAPS, samples=8)
    problems, graded = simulate(study, per_level=15)
    renamed = pl.col("problem_id").replace("test/algebra/0.json", ODD_ID)
    problems = problems.with_columns(
        renamed,
        question=pl.when(renamed == ODD_ID).then(pl.lit(HOSTILE)).otherwise("question"),
        subject=pl.Series(["sums", "<i>shapes</i>", "sums"] * 10),
    )
    odd = pl.col("problem_id") == ODD_ID
    graded = graded.with_columns(renamed).with_columns(
        answer=pl.when(odd).then(pl.lit(HOSTILE)).otherwise("answer"),
        cluster=pl.when(odd).then(1).otherwise("cluster"),
        correct=pl.col("correct") & ~odd,
    )
    distinct = graded.group_by(
        "model", "mode", "level", "problem_id", "answer", "correct", maintain_order=True
    )
    distinct = distinct.agg(count=pl.len()).with_columns(gold=pl.lit("0"), undecided=odd, overridden=False)
    distinct = pl.concat(
        [pl.DataFrame(schema=dtypes(GRADE_SCHEMAS["distinct_answers"])), distinct], how="diagonal_relaxed"
    )
    folder = tmp_path_factory.mktemp("report")
    grades = grade_tables("math", graded, distinct, read_overrides(folder / "none.csv"))
    report = MadeUpReport(study, problems, graded, **grades)
    stored = [
        StoredChains(arm, {each: each for each in problems["problem_id"]}, lambda _, own=own: chains_of(own))
        for arm in study.arms
        for own in [graded.filter(**arm._asdict())]
    ]
    report.folder = report.write(folder, stored)
    (folder / "figures").mkdir()
    for name, content in draw_figures(findings_of(study, report.shown)[:1]):
        (folder / name).write_bytes(content)
    return report


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, made):
    """Opens a view in a new tab. No tab may throw, or ask for anything outside its folder."""
    pages, faults = [], []

    def visit(view="", folder=made.folder, width=1280, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, **options))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on(
            "request", lambda sent: sent.url.startswith((folder.as_uri(), "data:")) or faults.append(sent)
        )
        page.goto(f"{(folder / 'index.html').as_uri()}#{view}")
        return loaded(page)

    yield visit
    for page in pages:
        page.close()
    assert not faults


def loaded(page):
    expect(page.locator("h1").first).to_be_visible()
    expect(page.locator(".loading")).to_have_count(0)
    return page


def go(page, view):
    page.evaluate("(view) => { location.hash = view; draw(); }", view)
    return loaded(page)


def listed(page):
    return loaded(page).locator("td.problem a").all_inner_texts()


def everything(page, most_tables=None):
    """Each view in turn, with its tables unfolded."""
    for view in VIEWS:
        if view == "evidence":
            data = json.loads(page.locator("#report").text_content())
            ids = [
                table if table == each["name"] else f"{each['name']}-{table}"
                for each in data["findings"]
                for table in each["tables"]
            ][:most_tables]
            go(
                page,
                f"evidence?{urlencode({**dict.fromkeys(ids, 'open'), **{f'{id}.rows': 3 for id in ids}})}",
            )
            expect(page.locator(".folded .table")).to_have_count(len(ids))
        yield page if view == "evidence" else go(page, view)


def test_the_answer_and_the_figure_follow_the_budget_and_the_address_keeps_it(visit, made):
    def expect_advice(limit, budget):
        row = made.tables["advice_by_budget"].filter(limit=limit, budget=budget, rank=1).row(0, named=True)
        expect(page.locator("h1")).to_contain_text(re.compile(f"{budget:,} tokens.* {row['mode']}: "))
        expect(page.locator(".command code")).to_contain_text(str(budget))
        shown = page.locator(".figures b").first.inner_text()
        assert float(shown[:-1]) == pytest.approx(100 * row["accuracy"], abs=0.0501)
        expect(page.locator(".budget svg")).to_contain_text(shown)

    page = visit()
    expect_advice("hard", 4000)
    page.get_by_role("slider").press("ArrowLeft")
    expect_advice("hard", 2000)
    page.get_by_role("button", name="On average").click()
    expect_advice("average", 2000)
    page.reload()
    expect_advice("average", 2000)
    page.go_back()
    expect_advice("hard", 2000)


def test_a_number_leads_to_the_problems_whose_mean_it_is(visit):
    page = visit()
    _, one, _, vote, *_ = (row := page.locator("#duel tbody tr").first).locator("td").all_inner_texts()
    row.locator("a").first.click()
    loaded(page).get_by_role("button", name="Show more").click()
    for column, figure in ((2, one), (3, vote)):
        cells = page.locator(f"tbody td:nth-child({column})").all_inner_texts()
        assert len(cells) == 30
        assert sum(float(cell[:-1]) for cell in cells) / 30 == pytest.approx(float(figure), abs=0.5)


def test_a_problem_that_a_sentence_names_is_a_link(visit):
    page = visit("arm_gaps")
    name = (link := page.locator("#about-arm_gaps .sentences a").first).inner_text()
    link.click()
    expect(page.locator("h1")).to_have_text(name.removeprefix("problem "))


def test_back_from_a_figure_restores_filters_with_their_rows(visit):
    page = visit("splits?splits=open")
    page.get_by_role("combobox", name="Chains").select_option("4")
    before = page.locator("#about-splits .table").inner_text()
    page.locator("#about-splits").get_by_role("link", name="PNG").click()
    page.wait_for_url(re.compile("png$"))
    page.go_back()
    expect(page.get_by_role("combobox", name="Chains")).to_have_value("4")
    assert page.locator("#about-splits .table").inner_text() == before
    assert page.locator("#about-splits tbody tr").count() == 2


def test_a_problem_survives_reload_a_new_tab_and_back(visit):
    page = visit("problems")
    page.get_by_label("Find").fill("algebra/3.")
    assert listed(page) == [SOME_ID]
    page.get_by_role("link", name=SOME_ID).click()
    page.get_by_role("link", name="Chain 5").click()
    page.reload()
    for each in (page, visit(page.url.partition("#")[2])):
        expect(each.locator("h1")).to_have_text(SOME_ID)
        expect(each.locator(".reply")).to_contain_text(f"Chain 5 of {SOME_ID}")
    page.go_back()
    page.go_back()
    expect(page.get_by_label("Find")).to_have_value("algebra/3.")
    assert listed(page) == [SOME_ID]


def test_a_search_with_no_match_shows_nothing_and_recovers(visit):
    page = visit("problems")
    page.get_by_label("Find").fill("no such words")
    page.get_by_label("Their cap").select_option("500")
    expect(page.get_by_role("status")).to_contain_text("No problem matches")
    assert listed(page) == []
    page.get_by_role("link", name="Show all problems").click()
    assert len(listed(page)) == 25
    expect(page.locator("thead")).to_contain_text("500")
    for view in (
        "problem?id=none",
        "problem",
        "problems?cap=x&n=-1&arm=?&show=toString",
        "answer?budget=x",
        "%",
    ):
        go(page, view)


def test_filters_and_sorting_agree_with_the_graded_chains(visit, made):
    short = made.graded.filter(cap=500)
    right = short.group_by("problem_id").agg(pl.col("correct").sum())
    page = visit("problems?cap=500&list.rows=99&show=wrong")
    assert set(listed(page)) == set(right.filter(correct=0)["problem_id"]) != set()
    page.get_by_label("Show").select_option("")
    page.get_by_label("Level").select_option("2")
    page.get_by_label("Subject").select_option("sums")
    assert listed(page) == made.problems.filter(level=2, subject="sums")["problem_id"].to_list()
    page.locator("th button").nth(1).click()
    scores = [int(cell[:-1]) for cell in page.locator("tbody td:nth-child(2)").all_inner_texts()]
    assert scores == sorted(scores, reverse=True) != sorted(scores)
    by_arm = short.group_by("problem_id", "mode").agg(pl.col("correct").sum())
    differ = by_arm.filter(pl.col("correct").n_unique().over("problem_id") > 1)["problem_id"]
    assert set(listed(go(page, "problems?cap=500&n=1&list.rows=99&show=arms"))) == set(differ)
    votes = made.scope.scores.filter(pl.col("n").is_in([1, 8]), cap=500)
    differ = votes.filter(pl.col("maj").round(4).n_unique().over("problem_id", "mode") > 1)["problem_id"]
    assert set(listed(go(page, "problems?cap=500&list.rows=99&show=vote"))) == set(differ)


def test_a_chain_is_whole_with_its_thinking_cuts_and_formulas_and_loads_on_demand(visit, made):
    cut = made.graded.filter(pl.col("problem_id") != ODD_ID, cap=1000, finished=False).row(0, named=True)
    page, asked = visit("problems"), []
    page.on("request", lambda sent: asked.append(sent.url))
    arm = f"{cut['model']} {cut['mode']}"
    go(page, f"problem?{urlencode({'id': cut['problem_id'], 'arm': arm, 'chain': cut['sample']})}")
    expect(page.locator(".thinking .katex")).to_have_count(1)
    expect(page.locator(".reply .katex .mfrac")).to_have_count(1)
    expect(page.locator(".thinking .cut").nth(1)).to_contain_text(
        re.compile("Cut at 1,000.*forced at 1000", re.S)
    )
    assert sum("/chains/" in url for url in asked) == 1
    page.get_by_role("button", name="As written").click()
    pieces = page.locator(".chain .prose").all_text_contents()
    whole = chains_of(made.graded.filter(problem_id=cut["problem_id"], sample=cut["sample"], cap=500))[
        "text"
    ][0]
    assert "".join(pieces) == whole and pieces[:2] == [whole[:20], whole[20:40]]


def test_the_keyboard_reaches_a_chain_and_keeps_its_place(visit):
    def tab_to(words):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent").startswith(words):
                return page.keyboard.press("Enter"), loaded(page)
        pytest.fail(f"Tab does not reach {words}")

    page = visit()
    for words in ("Problems", SOME_ID, "1,000"):
        tab_to(words)
    expect(page.locator(".caps [aria-pressed=true]")).to_be_focused()
    expect(page.locator(".answers .label")).to_contain_text("at 1,000 tokens")
    tab_to("Chain 2")
    expect(page.locator(".reply")).to_contain_text(f"Chain 2 of {SOME_ID}")


_MISFITS = """() => [...document.querySelectorAll("main :is(td, th, text, button, p)")].filter((each) => {
    const [box, edge] = [each, each.closest("main")].map((part) => part.getBoundingClientRect());
    const tiny = each.matches("text") && box.height < 11;
    const clipped = each.matches("td") && each.clientWidth && each.scrollWidth > each.clientWidth + 1;
    return box.width && (tiny || clipped || box.right > edge.right + 1 || box.left < edge.left);
}).map((each) => each.outerHTML.slice(0, 200))"""


@pytest.mark.parametrize(("width", "paper"), [(390, False), (1280, False), (1280, True)])
def test_nothing_is_hidden_clipped_or_tiny_on_a_phone_a_laptop_or_paper(visit, width, paper):
    page = visit(width=width)
    if paper:
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
    for each in everything(page):
        assert each.evaluate("document.documentElement.scrollWidth") <= width, each.url
        assert each.evaluate(_MISFITS) == [], each.url


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_axe_finds_nothing_serious_in_light_or_dark(visit, scheme, width):
    page = visit(color_scheme=scheme, width=width)
    red = int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])
    assert (red < 60) == (scheme == "dark")
    for each in everything(page, most_tables=2):
        found = Axe().run(each, options={"resultTypes": ["violations"]}).response["violations"]
        serious = [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]
        assert serious == [], each.url


def test_hostile_text_stays_text_inside_formulas_too(visit):
    page = visit(f"problem?{urlencode({'id': ODD_ID})}")
    expect(page.locator(".thinking .katex")).to_have_count(1)
    expect(page.locator("h1")).to_have_text(ODD_ID)
    for place in ("#question", ".reply .prose", ".answers .value"):
        expect(page.locator(place).first).to_have_text(HOSTILE)
    for view in (page.url.partition("#")[2], *VIEWS):
        go(page, view)
        assert page.locator("main :is(img, script, .hit, a[href^=javascript])").count() == 0
    assert page.evaluate("window.hit") is None


def test_the_page_alone_says_what_it_lacks_and_has_no_dead_link(visit, made, tmp_path):
    shutil.copy(made.folder / "index.html", tmp_path)
    page = visit(folder=tmp_path)
    expect(page.locator(".alone")).to_contain_text("without the rest of its folder")
    for view in VIEWS:
        assert go(page, view).locator('main a:not([href^="#"]), main a[href^="#problem?"]').count() == 0
    expect(page.get_by_role("status")).to_contain_text("whole report folder")
