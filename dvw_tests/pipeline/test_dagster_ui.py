"""The real Dagster, in a real browser."""

import shutil
import sys
from contextlib import contextmanager, suppress
from itertools import count

import dagster as dg
import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect, sync_playwright

from dvw_assets.pipeline.graph import STAGES
from dvw_tests import REPOSITORY
from dvw_tests.lab import Lab, serving, wait_until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH"),
]
PATIENCE_MS = 90_000


def dagster_dev(checkout):
    """As a user starts it: from a shell, in a checkout, with nothing set."""
    for name in ("workspace.yaml", ".env", "data/.dagster/dagster.yaml"):
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, checkout / name)
    return serving(f"{sys.executable} -m dagster dev -h 127.0.0.1 -p", checkout)


@contextmanager
def browser_page(url):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(base_url=url, viewport={"width": 1400, "height": 700})
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield page


def eventually(page, path, text):
    """The UI polls slowly, so load the page again until the sensor's work shows."""

    def shows():
        page.goto(path)
        with suppress(PlaywrightTimeoutError):
            page.get_by_text(text).first.wait_for(timeout=5000)
            return True

    wait_until(shows)


def backfill_what_is_missing(page, study):
    dialog = page.get_by_role("dialog")
    launch = dialog.get_by_role("button", name="Launch")

    def select():
        """On a busy machine the dialog can miss these clicks, which leaves nothing to launch."""
        page.goto(f"/assets/{study}/raw_traces")
        page.get_by_role("button", name="Materialize").first.click()
        expect(launch).to_be_visible()
        page.wait_for_timeout(next(pauses))
        for dimension in range(2):  # a warning that it "may fail" would be here instead
            dialog.get_by_role("button", name="All", exact=True).nth(dimension).click()
        dialog.get_by_text("Backfill only failed and missing partitions").click()
        with suppress(PlaywrightTimeoutError):
            launch.click(timeout=5000, trial=True)
            return True

    pauses = count(0, 2000)
    wait_until(select)
    launch.click()
    expect(dialog).to_be_hidden()


def metadata(page, label):
    return page.get_by_role("row").filter(has=page.get_by_text(label, exact=True)).first


def test_a_kill_more_samples_a_backfill_and_the_way_from_a_figure_to_a_chain(tmp_path, tiny_folder):
    lab = Lab(tmp_path, tiny_folder, problems=40)
    lab.fill(lab.pipeline().study.partitions[2:])
    process = lab.start("--mode", "think", "--level", "1", environment={"SCRIPTED_STEP_SECONDS": "0.05"})
    wait_until(lambda: lab.stored_count() > 40)
    process.kill()
    process.communicate()
    survivors = lab.trace_files()
    done = len(survivors) - 40
    assert 0 < done < 20
    partitions, checks = (f"/assets/small/raw_traces?view={view}" for view in ("partitions", "checks"))

    with dagster_dev(tmp_path) as url, browser_page(url) as page:
        eventually(page, checks, f"{done} of 20 problems are complete.")
        page.get_by_role("tab", name="Partitions").last.click()
        expect(page.get_by_text("Failed (1)")).to_be_visible()
        eventually(page, partitions, "Materialized (2)")
        eventually(page, "/assets/small/figures", "Partial: ")

        lab.edit(samples=5)
        eventually(page, partitions, "Missing (4)")
        backfill_what_is_missing(page, "small")
        eventually(page, partitions, "Materialized (4)")
        eventually(page, "/assets/small/report?view=checks", "It rests on all 40 problems.")
        assert lab.dvw("status", "small").count("20/20") == 4
        with dg.DagsterInstance.from_config(str(lab.data / ".dagster")) as instance:
            [backfill] = instance.get_backfills()
            its_runs = dg.RunsFilter(tags={"dagster/backfill": backfill.backfill_id})
            wait_until(lambda: all(run.is_success for run in instance.get_runs(its_runs)))
            [run] = instance.get_runs(its_runs)
            logs = instance.all_logs(run.run_id)
        assert sum(each.user_message.startswith("Loading tiny") for each in logs) == 1

        page.goto("/assets/small/figures")
        metadata(page, "figure splits").get_by_text("Show Markdown").click()
        expect(page.get_by_role("dialog").get_by_role("img", name="splits")).to_be_visible()
        page.get_by_role("button", name="Close").click()
        for stage in (
            "bootstrap_intervals",
            "vote_scores",
            "answer_clusters",
            "forced_answers",
            "raw_traces",
        ):
            page.locator(f"a[href^='/assets/small/{stage}']").first.click()
            expect(page.get_by_text(STAGES[stage].build.__doc__.splitlines()[0])).to_be_visible()
        expect(metadata(page, "its prompt")).to_contain_text("What is")
        shown = metadata(page, "its chain").get_by_role("cell").last.text_content()
        assert shown.strip() in {text.strip() for text in lab.chains()["text"].drop_nulls()}
    assert survivors.items() < lab.trace_files().items()
