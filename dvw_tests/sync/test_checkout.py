import pytest

from dvw_assets.errors import UserError
from dvw_assets.sync.checkout import Checkout
from dvw_tests.sync.clones import Clone, git, remote_files


@pytest.mark.parametrize(
    ("unpushed_commit", "code_moved", "pull"),
    [
        (False, False, []),
        (False, True, []),
        (True, False, ["--no-rebase"]),
        (True, True, ["--no-rebase"]),
        (True, True, ["--rebase"]),
    ],
)
def test_git_pull_and_push_work_afterwards(remote, clone, unpushed_commit, code_moved, pull):
    other, here = clone("other"), clone("here")
    if code_moved:
        other.commit("code.py", "second")
        other.git("push")
    if unpushed_commit:
        here.commit("mine.txt", "mine")
    other.write_study()
    other.store("theirs")
    other.sync()
    for key in "ab":
        here.store(key)
        here.sync()
    assert all(line.startswith("A  data/") for line in here.status)
    assert bool(here.status) == (code_moved and not unpushed_commit)
    assert here.git("rev-list", "--count", "origin/main..main") == ("2" if unpushed_commit else "0")
    other.store("later")
    other.sync()

    here.git("pull", *pull)
    here.git("push")
    assert here.status == []
    assert len(here.traces) == 4
    assert ("mine.txt" in remote_files(remote)) == unpushed_commit
    assert (here.top / "code.py").read_text() == ("second" if code_moved else "first")


def test_a_data_folder_that_is_itself_the_clone_of_an_empty_remote(empty_remote, clone):
    first, second = clone("first", data="."), clone("second", data=".", study="study")
    files = [first.store("p"), second.store("q")]
    for side in (first, second, first):
        side.sync()
    assert first.traces == second.traces == {file.path.name for file in files}
    assert first.status == second.status == []


def test_an_empty_remote_gets_none_of_the_users_commits(empty_remote, clone):
    here = clone("here")
    here.commit("private.txt", "mine")
    file = here.store("p")
    here.sync()
    assert remote_files(empty_remote) == {here.path_of(file)}
    here.git("push")
    assert "private.txt" in remote_files(empty_remote)


def test_a_new_branch_starts_from_what_is_published(remote, clone):
    here = clone("here")
    here.git("switch", "-c", "trial")
    here.commit("private.txt", "mine")
    file = here.store("p")
    here.sync()
    assert remote_files(remote, "trial") == {"code.py", here.path_of(file)}


def test_a_shallow_clone_continues(remote, clone):
    first = clone("first", study="my study é")
    first.store("p")
    first.sync()
    shallow = clone("shallow", "--depth", "1", study="my study é")
    for side, key in ((first, "q"), (shallow, "r"), (first, "s"), (shallow, "t")):
        side.store(key)
        side.sync()
    assert len(shallow.traces) == 5
    assert shallow.status == []


def test_the_users_own_lock_is_left_alone(remote, clone):
    here = clone("here")
    file = here.store("p")
    lock = here.top / ".git/index.lock"
    lock.touch()
    here.sync()
    assert lock.exists()
    assert here.path_of(file) in remote_files(remote)
    lock.unlink()
    here.sync()
    assert here.status == []


def test_a_wrong_set_up_is_explained(remote, clone, tmp_path):
    with pytest.raises(UserError, match="not inside a git checkout"):
        Checkout(tmp_path / "founder/../remote.git/data")
    git(tmp_path, "init", "alone")
    with pytest.raises(UserError, match="git remote add"):
        Clone(tmp_path / "alone").sync()
    here = clone("here")
    here.write(".gitattributes", "*.parquet filter=lfs")
    with pytest.raises(UserError, match="LFS"):
        here.sync()
    here.write("data/.gitattributes", "*.parquet -filter")
    here.sync()
    here.git("switch", "--detach")
    with pytest.raises(UserError, match="no branch"):
        here.sync()
