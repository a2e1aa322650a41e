"""What Dagster's log says after runs of the CLI, backfills and the sensor."""

import errno
import json
import shutil

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest
from dagster._core.storage.dagster_run import RunOpConcurrency
from dagster._daemon.run_coordinator.queued_run_coordinator_daemon import QueuedRunCoordinatorDaemon

from dvw_assets.assets import runs
from dvw_assets.assets.instance import INSTANCE_SETTINGS, instance_home
from dvw_assets.assets.specs import partition_key
from dvw_assets.assets.wiring import build_defs, follow_files
from dvw_assets.cli.refresh import refresh_all
from dvw_assets.pipeline import watch
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.study import Partition
from dvw_tests import REPOSITORY, scripted_engine
from dvw_tests.lab import edited_source, wait_until

RUN = ("run", "small", "--engine", scripted_engine.NAME)
THINK_1, COMPLETE = "tiny/think|1", "every_problem_has_its_samples_once_each"
PARTITIONED = [name for name, stage in STAGES.items() if stage.partitioned]
SUMS = ["bootstrap_intervals", "figures", "report"]


def key(stage, study="small"):
    return dg.AssetKey([study, stage])


class View:
    """The questions that the UI asks of an instance."""

    def __init__(self, lab, instance):
        self.lab, self.instance, self.cursor = lab, instance, None

    def definitions(self):
        return build_defs(self.lab.data, scripted_engine.NAME)

    def green(self, stage):
        return self.instance.get_materialized_partitions(key(stage))

    def event(self, stage):
        return self.instance.get_latest_materialization_event(key(stage)).asset_materialization

    def shown(self, stage):
        return {label: entry.value for label, entry in self.event(stage).metadata.items()}

    def check(self, stage, name):
        """The result that heads the check."""
        return self.instance.get_latest_asset_check_evaluation_record(
            dg.AssetCheckKey(key(stage), name)
        ).evaluation

    def stale(self):
        graph = self.definitions().resolve_asset_graph()
        resolver = CachingStaleStatusResolver(self.instance, graph, LoadingContextForTest(self.instance))
        return {
            name
            for name, stage in STAGES.items()
            if resolver.get_status(key(name), THINK_1 if stage.partitioned else None).name != "FRESH"
        }

    def materialize(self, stages, first=THINK_1, last=THINK_1):
        definitions = self.definitions()
        return dg.materialize(
            definitions.assets,
            selection=[key(stage) for stage in stages],
            tags={"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last},
            resources=definitions.resources,
            instance=self.instance,
            raise_on_error=False,
        )

    def let_the_sensor_work(self):
        """Returns the studies that it refreshed."""
        definitions, refreshed = self.definitions(), []
        for _ in range(2):
            context = dg.build_sensor_context(self.instance, self.cursor, resources=definitions.resources)
            result = follow_files(context)
            self.cursor = result.cursor
            for request in result.run_requests:
                job = definitions.resolve_job_def("refresh")
                job.execute_in_process(request.run_config, self.instance, raise_on_error=False)
                refreshed.append(request.tags["study"])
        return refreshed

    def assert_agrees_with_status(self):
        status = json.loads(self.lab.dvw("status", "small", "--json"))["partitions"]
        complete = {
            partition_key(Partition(each["model"], each["mode"], each["level"]))
            for each in status
            if each["state"] == "complete"
        }
        assert [self.green(stage) for stage in PARTITIONED] == [complete] * len(PARTITIONED)
        whole = len(complete) == len(status)
        assert [self.check(stage, "rests_on_every_problem").passed for stage in SUMS] == [whole] * 3
        return complete


@pytest.fixture
def view(lab, in_process):
    lab.edit(modes={"think": lab.fields["modes"]["think"]})
    with dg.DagsterInstance.from_config(str(instance_home(lab.data))) as instance:
        yield View(lab, instance)


def test_a_run_shows_its_data_and_nothing_is_stale(lab, view):
    lab.dvw(*RUN)
    assert len(view.assert_agrees_with_status()) == 2
    assert not view.stale()
    with edited_source("pipeline/stages/vote_scores.py"):
        assert view.stale() == {"vote_scores"}  # Dagster marks the dependants once it has been rebuilt
    traces = view.shown("raw_traces")
    assert (traces["dagster/row_count"], traces["dagster/partition_row_count"]) == (24, 12)
    assert (traces["its prompt"], traces["its chain"]) in lab.chains().select("prompt", "text").rows()
    assert traces["settings"]["modes"]["think"]["temperature"] == 1.0
    assert len(view.shown("answer_clusters")["first rows"].records) == 10
    surface = lab.pipeline().tables("bootstrap_intervals")["surface"]
    assert f"surface: {surface.height:,} rows" in view.shown("bootstrap_intervals")
    assert "dagster/row_count" not in view.shown("bootstrap_intervals")
    pictures = [text for text in view.shown("figures").values() if "data:image/png" in str(text)]
    assert len(pictures) == len(list(lab.root.glob("report/figures/*.png"))) > 0
    assert all(picture.partition("\n\n")[2] for picture in pictures)
    assert view.shown("report")["findings"].startswith("# ")
    assert "tiny think" in view.shown("report")["answer"]
    assert view.let_the_sensor_work() == ["quickstart"]
    assert view.instance.get_latest_materialization_event(key("problem_subset", "quickstart"))
    assert not (lab.data / "quickstart").exists()


@pytest.mark.slow
def test_green_means_complete(lab, view):
    lab.dvw(*RUN)
    lab.edit(samples=5)
    view.let_the_sensor_work()
    assert not view.assert_agrees_with_status()

    lab.edit(samples=4)
    view.let_the_sensor_work()
    assert len(view.assert_agrees_with_status()) == 2
    assert view.shown("raw_traces")["problems"] == 3
    assert view.check("raw_traces", COMPLETE).passed

    next(lab.root.glob("traces/tiny/think/level1/*.parquet")).unlink()
    view.let_the_sensor_work()
    assert view.assert_agrees_with_status() == {"tiny/think|2"}
    failed = view.check("raw_traces", COMPLETE)
    assert (failed.partition, failed.description) == (THINK_1, "2 of 3 problems are complete.")
    assert not view.materialize(["answer_clusters"]).success

    shutil.rmtree(lab.root / "traces")
    view.let_the_sensor_work()
    assert not view.assert_agrees_with_status()


@pytest.mark.slow
def test_a_backfill_loads_the_model_once_and_records_each_partition_as_it_completes(lab, view, monkeypatch):
    second = shutil.copytree(lab.fields["models"][0]["id"], lab.folder / "second")
    lab.edit(models=[*lab.fields["models"], {"id": str(second)}])
    loads, start = [], scripted_engine.ScriptedEngine.__init__

    def load(engine, spec, *arguments, **options):
        loads.append(spec.model)
        if spec.model == str(second):
            wait_until(lambda: len(view.green("raw_traces")) == 2)
        start(engine, spec, *arguments, **options)

    monkeypatch.setattr(scripted_engine.ScriptedEngine, "__init__", load)
    assert view.materialize(PARTITIONED, last="second/think|2").success
    assert len(loads) == len(set(loads)) == 2
    assert len(view.assert_agrees_with_status()) == 4
    assert not view.stale()
    records = view.instance.fetch_materializations(key("raw_traces"), 10).records
    assert len({record.asset_materialization.tags["dagster/data_version"] for record in records}) == 4
    [op] = [each for each in view.definitions().assets if key("raw_traces") in getattr(each, "keys", ())]
    assert (op.backfill_policy, op.op.pool) == (dg.BackfillPolicy.single_run(), "generation")


@pytest.mark.slow
def test_the_sensor_sees_an_edited_gold_and_shows_a_typo(lab, view, monkeypatch):
    lab.dvw(*RUN)
    view.let_the_sensor_work()
    lab.write_problems(6, gold="3")
    assert view.let_the_sensor_work() == ["small"]
    assert {row.data["gold"] for row in view.shown("problem_subset")["first rows"].records} == {"3"}
    assert not view.let_the_sensor_work()

    lab.edit(sample=3)
    assert view.let_the_sensor_work() == ["small"]
    monkeypatch.setattr(watch, "_SECONDS_BETWEEN_FULL_LOOKS", 0)
    assert not view.let_the_sensor_work()  # a failure waits for an edit
    assert "Did you mean `samples`?" in view.check("problem_subset", "the_study_can_be_built").description
    graph = view.definitions().resolve_asset_graph()
    assert "Did you mean `samples`?" in " ".join(graph.get(key("problem_subset")).description.split())
    assert graph.has(key("report", "quickstart"))

    del lab.fields["sample"]
    lab.edit()
    view.let_the_sensor_work()
    assert view.check("problem_subset", "the_study_can_be_built").passed


def test_nothing_that_only_looks_runs_a_studys_own_grader(lab, view, monkeypatch):
    lab.fill()
    (lab.folder / "their_grader.py").write_text("open(__file__ + '.ran', 'w')")
    monkeypatch.syspath_prepend(lab.folder)
    lab.edit(answers={"kind": "their_grader:Grader"})
    assert "small" in view.let_the_sensor_work()
    assert "DVW_GRADER" in view.check("problem_subset", "the_study_can_be_built").description
    assert refresh_all(lab.data, print) == []
    lab.dvw("status", "small")
    assert not (lab.folder / "their_grader.py.ran").exists()


@pytest.mark.slow
def test_a_log_that_is_damaged_or_full_costs_no_result(lab, fill, monkeypatch):
    fill()
    history = instance_home(lab.data) / "history"
    history.mkdir()
    (history / "runs.db").write_bytes(b"not a database" * 100)
    output = lab.dvw(*RUN)
    assert "could not be updated" in output
    assert "index.html" in output

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    shutil.rmtree(history)
    with monkeypatch.context() as patch:
        patch.setattr(runs.EventLog, "check", full)
        assert "No space left" in lab.dvw(*RUN)
    assert "could not be updated" not in lab.dvw(*RUN)
    with dg.DagsterInstance.from_config(str(history.parent)) as instance:
        view = View(lab, instance)
        assert len(view.assert_agrees_with_status()) == 4
        assert view.check("problem_subset", "schema").passed


def test_the_checkout_has_the_settings_of_any_data_folder():
    assert (REPOSITORY / "data/.dagster/dagster.yaml").read_text() == INSTANCE_SETTINGS


def test_the_queue_starts_one_run_of_a_backfill_even_on_first_meeting_its_pool(tmp_path, monkeypatch):
    pooled = RunOpConcurrency(root_key_counts={}, has_unconstrained_root_nodes=False, all_pools={"pool"})
    queued = [dg.DagsterRun("job", tags={"dagster/backfill": "a"}, run_op_concurrency=pooled) for _ in "123"]
    with dg.DagsterInstance.from_config(str(instance_home(tmp_path))) as instance:
        monkeypatch.setattr(instance, "get_runs", lambda *_, **__: list(queued))
        queue = QueuedRunCoordinatorDaemon(interval_seconds=1)
        assert len(queue._get_runs_to_dequeue(instance, instance.get_concurrency_config(), None)) == 1
