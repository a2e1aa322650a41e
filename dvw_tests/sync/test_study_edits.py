import pytest

from dvw_assets.errors import UserError
from dvw_tests.sync.clones import STUDY, edit


def test_edits_of_different_lines_are_both_kept(pair):
    first, second = pair
    edit(first, "samples = 4", "samples = 8")
    edit(second, "0.7", "0.6")
    for side in (first, second, first):
        side.sync()
    both = STUDY.replace("samples = 4", "samples = 8").replace("0.7", "0.6")
    assert first.folder.study_file.read_text() == second.folder.study_file.read_text() == both
    assert first.status == second.status == []


@pytest.mark.parametrize(("keep", "kept", "copied"), [("local", 6, 8), ("remote", 8, 6)])
def test_clashing_edits_hold_the_study_until_one_is_chosen(pair, keep, kept, copied):
    first, second = pair
    edit(first, "samples = 4", "samples = 8")
    edit(second, "samples = 4", "samples = 6")
    file = second.store("p")
    first.sync()
    for _ in range(2):
        with pytest.raises(UserError, match="--keep local"):
            second.sync()
    assert "samples = 6" in second.folder.study_file.read_text()

    second.sync(keep=keep)
    first.sync()
    assert f"samples = {kept}" in first.folder.study_file.read_text()
    assert any(f"samples = {copied}" in copy.read_text() for copy in second.folder.set_aside.iterdir())
    assert first.traces == {file.path.name}


def test_a_merge_that_is_no_valid_study_is_a_clash(pair):
    first, second = pair
    first.write_study("seed = 1\n" + STUDY)
    edit(second, "[8, 16]\n", "[8, 16]\nseed = 2\n")
    first.sync()
    with pytest.raises(UserError, match="edited both"):
        second.sync()


def test_a_broken_study_is_not_pushed(pair):
    first, _ = pair
    edit(first, "samples", "sampels")
    with pytest.raises(UserError, match="sampels"):
        first.sync()
    assert first.git("show", "origin/main:data/study/study.toml") == STUDY.rstrip()


def test_edits_are_told_apart_while_the_branch_stays_behind(pair):
    first, second = pair
    first.commit("code.py", "second")
    first.git("push")
    for samples in (5, 6):
        first.write_study(STUDY.replace("samples = 4", f"samples = {samples}"))
        first.sync()
        second.sync()
    assert "samples = 6" in second.folder.study_file.read_text()


def test_two_sessions_that_each_loaded_the_problems_agree(pair):
    first, second = pair
    one, two = first.write_problems("one"), second.write_problems("two")
    first.sync()
    assert second.sync().count_unpushed() == 0
    assert second.folder.problems_file.read_bytes() == one
    assert [copy.read_bytes() for copy in second.folder.set_aside.iterdir()] == [two]

    second.folder.problems_file.write_bytes(one[:-9])
    second.sync()
    assert "is damaged" in second.messages[-1]
    assert second.folder.problems_file.read_bytes() == one
