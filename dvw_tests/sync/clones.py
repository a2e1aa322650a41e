"""Scratch repositories, and a study's files in them."""

import os
import subprocess

import polars as pl
from typer.testing import CliRunner

from dvw_assets.cli import app
from dvw_assets.identity import Identity
from dvw_assets.schemas.stored import TRACE_FILE
from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.ledger import NewTraces, store_traces
from dvw_assets.study import Partition
from dvw_assets.sync.background import BackgroundSync
from dvw_assets.sync.checkout import Checkout
from dvw_assets.sync.round import Syncer

PARTITION = Partition("model", "plain", 1)
STUDY = """samples = 4
caps = [8, 16]

[problems]
source = "starter"

[[models]]
id = "some/model"

[modes.plain]
temperature = 0.7
"""


def chain_rows(problem_id, identity, samples=(0,), caps=(8, 16)):
    cut = {"tokens": 2, "forced_tokens": 0, "finished": True, "forced": False, "answer": "2"}
    chain = {
        "settings": identity.model_dump_json(exclude_none=True),
        "provenance": "{}",
        "problem_id": problem_id,
        "told_cap": 0,
        "length_tokens": 2,
        "stopped": True,
        "cuts": [{**cut, "cap": cap} for cap in caps],
        "token_ids": [5, 7],
        "text": f"{os.urandom(8).hex()} \\boxed{{2}}",
    }
    return pl.from_dicts([{**chain, "sample": sample} for sample in samples], TRACE_FILE)


def git(directory, *arguments):
    user = ("-c", "user.name=Someone", "-c", "user.email=someone@example.invalid")
    done = subprocess.run(["git", *user, *arguments], cwd=directory, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.rstrip()


def dvw(clone, *arguments):
    return CliRunner().invoke(app, [*arguments, "--data", str(clone.top / "data")], catch_exceptions=False)


def edit(clone, old, new):
    clone.write_study(clone.folder.study_file.read_text().replace(old, new))


def remote_files(remote, branch="main"):
    return set(git(remote, "ls-tree", "-r", "--name-only", branch).splitlines())


def remote_objects(remote):
    """All that was ever pushed."""
    return subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=remote)


class Clone:
    def __init__(self, top, data="data", study="study"):
        self.top = top
        self.folder = StudyFolder(top / data / study)
        self.messages = []

    def git(self, *arguments):
        return git(self.top, *arguments)

    def write(self, path, text):
        (self.top / path).parent.mkdir(parents=True, exist_ok=True)
        (self.top / path).write_text(text)

    def commit(self, path, text):
        self.write(path, text)
        self.git("add", path)
        self.git("commit", "-m", f"Change {path}")

    def write_study(self, text=STUDY):
        self.write(self.folder.study_file, text)

    def write_problems(self, *ids):
        table = pl.DataFrame({"problem_id": ids}).with_columns(
            level=pl.lit(1, pl.Int32), question=pl.lit("?"), gold=pl.lit("2")
        )
        table.write_parquet(self.folder.problems_file)
        return self.folder.problems_file.read_bytes()

    def store(self, key, parent=None, **facts):
        """A trace file that no other is like."""
        rows = chain_rows(key, Identity(**facts))
        return store_traces(self.folder, [NewTraces(PARTITION, key, parent, rows)], bulk=True)[0]

    def sync(self, prepare=lambda _: None, **options):
        syncer = Syncer(
            Checkout(self.folder.root.parent), self.folder.root.name, self.messages.append, prepare
        )
        syncer.sync(**options)
        return syncer

    def in_background(self, **seconds):
        return BackgroundSync(self.folder, self.messages.append, lambda _: None, **seconds)

    def path_of(self, file):
        return file.path.relative_to(self.top).as_posix()

    @property
    def traces(self):
        return {path.name for path in self.folder.traces.rglob("*.parquet")}

    @property
    def set_aside(self):
        return {path.name for path in self.folder.set_aside.rglob("*.parquet")}

    @property
    def status(self):
        lines = self.git("status", "--porcelain", "--untracked-files=all").splitlines()
        return [line for line in lines if "/derived/" not in line]
