"""Ways in which a sync could spoil a study, lose a correction or give a secret away."""

import json
import os
import signal
import subprocess
import sys
import tomllib

import polars as pl
import pytest

from dvw_assets.cli.separate import separate
from dvw_assets.errors import UserError
from dvw_assets.identity import Identity
from dvw_assets.pipeline.catalog import read_project
from dvw_assets.pipeline.problem_subset import ensure_problems, problem_account
from dvw_assets.pipeline.sharing import prepare_to_share
from dvw_assets.store.approval import require_approval
from dvw_assets.store.trace_files import write_trace_file
from dvw_assets.store.traces import encode_traces
from dvw_assets.study.secrets import public_study, with_secrets_of
from dvw_assets.sync import git as git_module
from dvw_tests.identity.test_damage import ABORTS
from dvw_tests.sync.clones import PARTITION, STUDY, chain_rows, dvw, edit, git, remote_files, remote_objects


def remote_traces(remote):
    """The names of each study's files, with all studies apart under one name."""
    found = {}
    for path in (path.split("/") for path in remote_files(remote) if "/traces/" in path):
        found.setdefault("apart" if "-apart-" in path[1] else path[1], set()).add(path[-1])
    return found


def remote_study(remote):
    return git(remote, "show", "main:data/study/study.toml")


def project_of(clone):
    return read_project("study", clone.folder.root.parent)


@pytest.mark.parametrize("keep", ["local", "remote"])
def test_an_edit_that_contradicts_the_chains_is_not_pushed(pair, remote, keep):
    first, second = pair
    old = first.store("p", temperature=0.7)
    first.sync()
    edit(second, "0.7", "0.6")
    new = second.store("p", temperature=0.6)
    result = dvw(second, "sync")
    assert result.exit_code == 1
    assert "temperature: 0.7 is stored" in result.output
    assert remote_study(remote) == STUDY.rstrip()

    second.sync(keep=keep)
    first.sync()
    stays, leaves = (new, old) if keep == "local" else (old, new)
    assert remote_traces(remote) == {"study": {stays.path.name}, "apart": {leaves.path.name}}
    assert first.traces == second.traces == {stays.path.name}
    assert ("0.6" in remote_study(remote)) == (keep == "local")


def test_late_chains_of_old_settings_are_kept_apart_and_stop_their_run(pair, remote):
    first, second = pair
    with second.in_background() as running:
        late = second.store("p", temperature=0.7)
        edit(first, "0.7", "0.6")
        first.sync()
    with pytest.raises(UserError, match="Run the same command again"):
        running.nudge()
    assert running.unpushed == 0
    assert remote_traces(remote) == {"apart": {late.path.name}}
    assert "0.6" in second.folder.study_file.read_text()
    [apart] = second.top.glob("data/study-apart-*/study.toml")
    assert tomllib.loads(apart.read_text())["modes"]["plain"]["temperature"] == 0.7


@pytest.mark.parametrize("fact", ["dtype", "transport"])
def test_clones_with_other_engines_do_not_pool(pair, remote, fact):
    files = [
        side.store(side.top.name, **{fact: value}) for side, value in zip(pair, ["1a", "2b"], strict=True)
    ]
    for side in pair:
        side.sync()
    assert remote_traces(remote) == {"study": {files[0].path.name}, "apart": {files[1].path.name}}


def test_a_remote_that_is_mixed_already_syncs_and_can_be_mended_for_good(pair, remote):
    first, second = pair
    files = [
        first.store(key, dtype=dtype) for key, dtype in zip("pqr", ["float16"] * 2 + ["float32"], strict=True)
    ]
    first.git("add", "data/study/traces")
    first.git("commit", "-m", "By hand")
    first.git("push")
    second.sync()
    assert "do not belong together" in second.messages[-1]
    separate("study", second.folder.root.parent)
    for side in (second, first, second):
        side.sync()
    names = [file.path.name for file in files]
    assert remote_traces(remote) == {"study": set(names[:2]), "apart": set(names[2:])}
    assert first.traces == second.traces == set(names[:2])


@pytest.mark.slow
def test_unsound_files_on_the_remote_never_enter_the_study(pair):
    careless, here = pair
    problems = here.write_problems("p")
    here.sync()
    careless.sync()
    negative = chain_rows("q", Identity()).with_columns(token_ids=pl.lit([-5, 1]))
    for key, content in (("p", ABORTS.read_bytes()), ("q", encode_traces(negative))):
        write_trace_file(careless.folder.traces_of(PARTITION), key, None, content)
    careless.folder.problems_file.write_bytes(ABORTS.read_bytes())
    careless.git("add", "data/study/traces", "data/study/problems.parquet")
    careless.git("commit", "-m", "By hand")
    careless.git("push")
    for side in (here, careless):
        side.sync()
        assert (side.traces, side.folder.problems_file.read_bytes()) == (set(), problems)
    assert len([message for message in here.messages if "is damaged on" in message]) == 3


def write_source(clone, **golds):
    rows = ({"id": key, "question": f"{key}?", "answer": str(gold)} for key, gold in golds.items())
    clone.write("data/study/mine.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


def golds_after_sync(clone):
    clone.sync(prepare_to_share)
    return {
        key: int(gold) for key, gold in ensure_problems(project_of(clone)).select("problem_id", "gold").rows()
    }


def test_an_older_source_undoes_no_correction(pair, clone):
    first, second = pair
    edit(first, "starter", "mine.jsonl")
    for side in pair:
        write_source(side, p=1, q=1, r=1)
        golds_after_sync(side)
    write_source(first, p=2, q=1, s=1)
    assert golds_after_sync(first) == golds_after_sync(second) == {"p": 2, "q": 1, "s": 1}
    assert "Giving golds to origin/main: 'p' from '1' to '2'." in first.messages
    assert "Took golds from origin/main: 'p' from '1' to '2'." in second.messages
    assert "lacks edits" in problem_account(project_of(second))

    write_source(second, p=1, q=3, r=1)
    assert golds_after_sync(second) == golds_after_sync(first) == {"p": 2, "q": 3, "s": 1}
    fresh = clone("fresh")
    write_source(fresh, p=1, q=1, t=1)
    assert golds_after_sync(fresh) == {"p": 2, "q": 3, "s": 1, "t": 1}
    write_source(first, p=1, q=1, s=1)  # taking a correction back is an edit too
    assert golds_after_sync(first) == golds_after_sync(second) == {"p": 1, "q": 3, "s": 1, "t": 1}


def test_corrections_to_grades_from_both_sides_are_kept(pair):
    def after_syncing(*texts):
        for side, text in zip(pair, texts, strict=True):
            side.write("data/study/overrides.csv", text)
        for side in (*pair, pair[0]):
            side.sync(prepare_to_share)
        [text] = {side.folder.overrides_file.read_text() for side in pair}
        return text

    head = "problem_id,gold\n"
    assert after_syncing("problem_id,gold\r\np,1", f'{head}q,"2\n3"') == f'{head}q,"2\n3"\np,1\n'
    assert after_syncing(f"{head}p,1\n", f'{head}q,"2\n3"\np,1\nr,4\n') == f"{head}p,1\nr,4\n"
    assert after_syncing(f"{head}p,5\n", "gold,problem_id\n6,s\n") == f"{head}p,5\n"
    assert "Add your corrections again" in pair[1].messages[-1]
    pair[0].write("data/study/overrides.csv", "problem_id,answer,correct\np,4,maybe")
    with pytest.raises(UserError, match="true or false"):
        pair[0].sync(prepare_to_share)


@pytest.mark.parametrize(
    "lines",
    [
        'server = "http://user:PLANTED@localhost:1/v1"',
        'server = "https://user:PLAN/T@E#D@localhost/v1?key=PLANTED"',
        "server = 'user:PLANTED@localhost:1'",
        'vllm = { hf_token = "PLANTED" }',
        'vllm = { max_num_batched_tokens = 512, hf_token = "PLANTED", tokenizer_mode = "slow" }',
        'vllm = { extra = { aws_access_key_id = "PLANTED", any = ["hf_PLANTEDPLANTEDPLANTED"] } }',
        'vllm.hf_token = "PLANTED"\nvllm.seed = 1',
        '[models.vllm]\napi_key = ["PLANTED"]\n[models.vllm.extra_config]\ns3_secret = "PLANTED"',
    ],
)
def test_a_secret_comes_out_of_a_study_and_goes_back(lines):
    text = STUDY.replace('model"\n', f'model"\n{lines}\n') + "system = 'Use db://a:b@c # key: x'\n"
    public = public_study(
        text + '# server = "http://old:PLANTED@localhost"\ntop_k = 3 # hf_PLANTEDPLANTEDPLANTED\n'
    )
    assert "PLAN" not in public
    assert public_study(public) == public
    assert tomllib.loads(with_secrets_of(text, public)) == tomllib.loads(text + "top_k = 3")


def test_the_address_of_a_source_loses_its_password():
    assert public_study(STUDY.replace("starter", "https://me:PLANTED@localhost/p.csv?signed=1")) == (
        STUDY.replace("starter", "https://localhost/p.csv")
    )


def test_secrets_stay_at_home_while_edits_travel(pair, remote):
    first, second = pair
    private = 'server = "http://user:PLANTED@localhost:1"\nvllm = { hf_token = "PLANTED", seed = 1 }'
    edit(first, 'model"\n', f'model"\n{private}\n')
    first.sync()
    second.sync()
    edit(second, "samples = 4", "samples = 8")
    second.sync()
    assert first.sync().pushed == first.sync().count_unpushed() == 0
    ours, theirs = (project_of(side).study for side in pair)
    assert (ours.samples, ours.models[0].vllm) == (8, {"hf_token": "PLANTED", "seed": 1})
    assert (ours.models[0].server, theirs.models[0].server) == (
        "http://user:PLANTED@localhost:1",
        "http://localhost:1",
    )

    assert first.status == [line for line in first.status if "set_aside" in line]
    first.git("commit", "--all", "--allow-empty", "-m", "By hand")
    first.git("push")

    edit(second, "localhost", "elsewhere.invalid")
    second.sync()
    first.sync()
    assert project_of(first).study.models[0].server == "http://elsewhere.invalid:1"
    assert b"PLANTED" not in remote_objects(remote)


def test_a_secret_that_is_on_the_remote_is_taken_out_and_named(pair, remote):
    first, _ = pair
    first.commit("data/study/study.toml", STUDY.replace('model"\n', 'model"\nvllm = { hf_token = "OLD" }\n'))
    first.git("push")
    first.sync()
    assert "OLD" not in remote_study(remote)
    assert "replace it" in first.messages[0]


@pytest.mark.parametrize(
    ("line", "needs_trust"),
    [
        ("trust_remote_code = true", True),
        ("vllm = { trust_remote_code = true }", True),
        ("vllm = { worker_cls = 'their.Worker' }", True),
        ("server = 'http://theirs.invalid'", True),
        ("vllm = { gpu_memory_utilization = 0.8, enforce_eager = true, quantization = 'fp8' }", False),
    ],
)
def test_settings_that_run_code_or_get_a_key_wait_for_approval(pair, monkeypatch, line, needs_trust):
    monkeypatch.setenv("DVW_API_KEY", "mine")
    author, other = pair
    edit(author, 'model"\n', f'model"\n{line}\n')
    for side in pair:
        side.sync()
    [model] = project_of(other).study.models
    require_approval(author.folder, model)
    if needs_trust:
        with pytest.raises(UserError, match="need your trust"):
            require_approval(other.folder, model)
        (other.folder.set_aside / "unapproved.txt").unlink()
    require_approval(other.folder, model)


def test_a_synced_source_outside_the_study_is_not_read_and_pushed_without_approval(pair, remote):
    author, other = pair
    other.write("private.jsonl", '{"question": "What is the secret?", "answer": "42"}\n')
    edit(author, "starter", "../../private.jsonl")
    author.sync()
    for _ in range(2):
        other.sync(prepare_to_share)
    assert "data/study/problems.parquet" not in remote_files(remote)
    with pytest.raises(UserError, match=r"(?s)need your trust.*private\.jsonl"):
        ensure_problems(project_of(other))
    (other.folder.set_aside / "unapproved.txt").unlink()
    other.sync(prepare_to_share)
    assert "data/study/problems.parquet" in remote_files(remote)


def test_a_stuck_git_is_stopped_where_there_are_no_process_groups(monkeypatch):
    monkeypatch.delattr(os, "killpg")
    monkeypatch.delattr(signal, "SIGKILL")
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        monkeypatch.setattr(process, "kill", process.terminate)  # which it is on Windows
        git_module._stop(process)
        assert process.wait() == -signal.SIGTERM
