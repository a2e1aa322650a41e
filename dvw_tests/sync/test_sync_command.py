from dvw_tests.sync.clones import STUDY, dvw, remote_files


def test_sync_finds_studies_that_are_only_on_the_remote(remote, clone):
    first, second = clone("first"), clone("second")
    first.write_study()
    assert dvw(first, "sync", "qwen3_math500").exit_code == 0
    assert remote_files(remote) == {"code.py", "data/qwen3_math500/study.toml"}
    dvw(first, "sync")

    result = dvw(second, "sync")
    assert (result.exit_code, result.output.count("(0 pushed, 1 pulled)")) == (0, 2)
    assert second.folder.study_file.read_text() == STUDY
    assert second.status == []


def test_one_studys_clash_fails_the_command_but_holds_up_no_other(remote, clone):
    first, second = clone("first"), clone("second")
    first.write_study()
    first.sync()
    second.write_study(STUDY.replace("0.7", "0.2"))
    second.write("data/the-other/study.toml", STUDY)
    assert dvw(second, "sync").exit_code == 1
    assert "data/the-other/study.toml" in remote_files(remote)
    assert dvw(second, "sync", "--keep", "remote").exit_code == 0
