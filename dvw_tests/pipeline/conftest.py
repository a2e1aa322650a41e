import pytest

from dvw_tests.lab import Lab, engine_on_a_thread


@pytest.fixture
def lab(tmp_path, tiny_folder):
    return Lab(tmp_path, tiny_folder)


@pytest.fixture
def in_process():
    with engine_on_a_thread():
        yield


@pytest.fixture
def fill(lab, in_process, monkeypatch):
    """Generates what the lab's study lacks, and returns how many chains it had to sample."""
    log = lab.folder / "sampled"
    monkeypatch.setenv("SCRIPTED_LOG", str(log))

    def fill(*arguments, **options):
        log.write_text("")
        lab.fill(*arguments, **options)
        return len(log.read_text().split())

    return fill
