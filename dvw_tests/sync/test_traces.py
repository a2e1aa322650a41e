import io

import pytest

from dvw_assets.errors import UserError
from dvw_assets.identity import Identity
from dvw_assets.store.trace_files import set_aside, write_trace_file
from dvw_assets.sync import traces as sync_traces
from dvw_tests.sync.clones import PARTITION, STUDY, chain_rows, remote_files


def test_only_the_study_and_its_intact_traces_travel(remote, clone):
    here = clone("here")
    here.commit("private.txt", "committed, not pushed")
    here.write("staged.txt", "staged")
    here.git("add", "staged.txt")
    here.write("code.py", "edited")
    here.write_study()
    here.write_problems("good")
    good, damaged = here.store("good"), here.store("damaged")
    damaged.path.write_bytes(b"torn")
    for path in ("derived/a.parquet", "report/index.html", "notes.txt", "../.dagster/runs.db"):
        here.write(here.folder.root / path, "local")
    good.path.with_name(".abc.partial").write_text("half")

    assert here.sync().count_unpushed() == 0

    travelled = {"data/study/study.toml", "data/study/problems.parquet", here.path_of(good)}
    assert remote_files(remote) == {"code.py", *travelled}
    assert "private.txt" not in here.git("log", "--name-only", "origin/main")
    assert here.git("show", "origin/main:code.py") == "first"
    assert {line for line in here.status if not line.startswith("??")} == {"A  staged.txt", " M code.py"}
    assert here.set_aside == {damaged.path.name}


def test_a_rival_is_set_aside_with_what_builds_on_it(remote, clone):
    first, second = clone("first"), clone("second")
    winner = first.store("p")
    loser = second.store("p")
    addition = second.store("p", loser.digest)
    other = second.store("q")
    first.sync()
    second.sync()
    late = second.store("p", addition.digest)
    second.sync()
    first.sync()

    assert first.traces == second.traces == {winner.path.name, other.path.name}
    assert second.set_aside == {loser.path.name, addition.path.name, late.path.name}


def test_of_local_rivals_the_one_in_force_is_pushed_with_its_additions(remote, clone, monkeypatch):
    monkeypatch.setattr(sync_traces, "PUSH_BYTES", 1)
    here = clone("here")
    in_force = min(here.store("p"), here.store("p"), key=lambda file: file.digest)
    addition = here.store("p", in_force.digest)
    here.sync()
    newest_first = here.git("log", "--name-only", "--format=", "origin/main").split()
    assert newest_first == [here.path_of(addition), here.path_of(in_force), "code.py"]


def test_a_damaged_local_copy_is_restored(remote, clone):
    here = clone("here")
    noticed, unnoticed = here.store("p"), here.store("q")
    here.sync()
    for file in (noticed, unnoticed):
        file.path.write_bytes(b"rot")
    set_aside(here.folder, noticed)
    here.store("p")

    assert here.sync().pushed == 0
    assert here.traces == {noticed.path.name, unnoticed.path.name}
    assert noticed.is_intact() and unnoticed.is_intact()


def test_a_damaged_remote_file_is_not_pulled_and_gets_replaced(remote, clone):
    careless, here = clone("careless"), clone("here")
    damaged = careless.store("p")
    careless.commit(careless.path_of(damaged), "torn")
    careless.git("push")

    syncer = here.sync()
    syncer.sync()
    assert here.traces == set()
    assert [damaged.path.name in message for message in here.messages] == [True]

    again = here.store("p")
    here.sync()
    assert remote_files(remote) == {"code.py", here.path_of(again)}
    assert here.status == []


def test_traces_removed_on_purpose_are_not_pushed_back(remote, clone):
    first, second = clone("first"), clone("second")
    file = first.store("p")
    first.sync()
    second.sync()
    first.git("rm", first.path_of(file))
    first.git("commit", "-m", "Start again")
    first.git("push")
    second.sync()
    assert remote_files(remote) == {"code.py"}
    assert second.set_aside == {file.path.name}


def test_a_remote_that_lost_its_history_is_filled_again(remote, clone):
    here = clone("here")
    file = here.store("p")
    here.sync()
    here.git("push", "--force", "origin", "HEAD~1:main")
    here.sync()
    assert here.path_of(file) in remote_files(remote)


def test_links_and_strange_paths_on_the_remote_are_not_written(remote, clone, tmp_path):
    other, here = clone("other"), clone("here")
    outside = tmp_path / "outside"
    outside.mkdir()
    other.write_study()
    file = other.store("p")
    other.write("data/study/traces/.hidden/mode/level1/" + file.path.name, "x")
    other.write("data/study/report/index.html", "x")
    other.folder.problems_file.symlink_to(outside / "target")
    (other.folder.traces / "linked").symlink_to(outside)
    other.git("add", ".")
    other.commit("code.py", "second")
    other.git("push")

    here.sync()
    written = {path for path in (here.top / "data").rglob("*") if not path.is_dir() or path.is_symlink()}
    assert written == {here.folder.study_file, here.top / other.path_of(file)}
    assert (here.top / "code.py").read_text() == "first"
    assert here.folder.study_file.read_text() == STUDY

    with pytest.raises(UserError, match="is a link"):
        clone("fresh").sync()
    assert list(outside.iterdir()) == []


def test_line_ending_rules_do_not_touch_traces(remote, clone):
    here, there = clone("here"), clone("there")
    here.write(".gitattributes", "* text eol=lf")
    buffer = io.BytesIO()
    chain_rows("p", Identity()).write_parquet(buffer, metadata={"note": "one\r\ntwo"})
    file = write_trace_file(here.folder.traces_of(PARTITION), "p", None, buffer.getvalue())
    here.sync()
    there.sync()
    assert there.traces == {file.path.name}
