"""Engines that hang, crash or overflow, in real child processes."""

import os
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from dvw_assets.generation.engine_log import EngineLog
from dvw_assets.pipeline.generate import ModelsFailedError, Options, generate
from dvw_tests.lab import Lab, Silent, engine_on_a_thread
from dvw_tests.scripted_engine import ScriptedEngine

ENGINE = f"{__name__}:FaultyEngine"


class FaultyEngine(ScriptedEngine):
    """Its model's folder is named after its fault."""

    def __init__(self, spec):
        super().__init__(spec)
        folder = Path(spec.model)
        self.fault, self.failed = folder.name, folder.parent / "failed"
        if self.fault == "never-loads":
            print("Waiting for rank 1", file=sys.stderr, flush=True)
            time.sleep(600)

    def step(self):
        late = len(self.batch_sizes) > 20  # past the trial
        if self.fault == "idles" and late:
            return []
        if self.fault == "hangs" and late:
            time.sleep(600)
        if self.fault == "killed-once" and late and not self.failed.exists():
            self.failed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault == "aborts":
            print("RuntimeError: CUDA error: an illegal memory access", file=sys.stderr, flush=True)
            os.abort()
        updates = super().step()
        if self.fault == "overflows":
            return [each._replace(logprobs=[float("nan")] * len(each.logprobs)) for each in updates]
        return updates


def lab_with(tmp_path, tiny_folder, *faults, **changes):
    for fault in faults:
        (tmp_path / fault).symlink_to(tiny_folder)
    return Lab(tmp_path, tiny_folder, models=[{"id": str(tmp_path / each)} for each in faults], **changes)


def run(lab, meter, **options):
    pipeline = lab.pipeline()
    generate(pipeline, pipeline.study.partitions, Options(ENGINE, try_first=True, **options), meter)


def stored(lab):
    return Counter(path.parts[-4] for path in lab.trace_files())


@pytest.mark.slow
def test_a_hung_model_is_tried_twice_and_the_run_goes_on_and_exits_with_an_error(tmp_path, tiny_folder):
    lab = lab_with(tmp_path, tiny_folder, "hangs", "sound")
    process = lab.start("--patience=8s", engine=ENGINE)
    output = process.communicate(timeout=400)[0]
    assert process.returncode == 1
    assert output.count("Loading hangs") == 2
    assert "The engine for hangs hung: it gave no token" in output
    assert stored(lab)["sound"] == 12
    assert (lab.root / "report/index.html").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "patience", "cause"),
    [
        ("never-loads", 0.5, "had not loaded after"),
        ("aborts", 60, r"(?s)died.*CUDA error: an illegal memory access.*SIGABRT"),
    ],
)
def test_a_failure_names_its_cause(tmp_path, tiny_folder, fault, patience, cause):
    with pytest.raises(ModelsFailedError, match=cause):
        run(lab_with(tmp_path, tiny_folder, fault), Silent(), patience=patience)


@pytest.mark.slow
def test_one_crash_costs_only_a_restart(tmp_path, tiny_folder):
    lab, meter = lab_with(tmp_path, tiny_folder, "killed-once"), Silent()
    run(lab, meter)
    assert stored(lab) == {"killed-once": 12}
    assert "as the system does when memory runs out" in "".join(meter.messages)


def test_an_engine_that_answers_with_no_tokens_has_hung_too(tmp_path, tiny_folder, monkeypatch):
    monkeypatch.setattr("dvw_assets.generation.coordinator.LOADING_PATIENCE", 1000)
    with engine_on_a_thread(), pytest.raises(ModelsFailedError, match="gave no token"):
        run(lab_with(tmp_path, tiny_folder, "idles"), Silent(), patience=0.2)


def test_the_last_model_is_tried_before_the_first_generates(tmp_path, tiny_folder):
    lab, meter = lab_with(tmp_path, tiny_folder, "sound", "overflows", confidence=False, problems=2), Silent()
    with engine_on_a_thread(), pytest.raises(ModelsFailedError, match="not finite"):
        run(lab, meter)
    said = "".join(meter.messages)
    assert said.index("not finite") < said.index("Loading sound")
    assert stored(lab) == {"sound": 4}


def test_a_workers_first_error_is_shown_with_the_last_ones(tmp_path):
    log = EngineLog(tmp_path / "engine.log")
    log.path.write_text("ValueError: of an earlier model\n")
    log.begin("model")
    prefix = "\x1b[36m(Worker_TP1 pid=7)\x1b[0m ERROR 01-04 13:00:00 [executor.py:9] "
    with log.path.open("a") as file:
        file.write(f"{prefix}torch.OutOfMemoryError: CUDA out of memory\n")
        file.writelines(f'  File "x.py", line {n}\nRuntimeError: lost {n}\n' for n in range(9))
    lines = [line.strip() for line in log.causes().splitlines()[1:]]
    assert (lines[0], lines[-1]) == ("torch.OutOfMemoryError: CUDA out of memory", "RuntimeError: lost 8")
