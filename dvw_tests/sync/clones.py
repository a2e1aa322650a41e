"""Scratch repositories, and a study's files in them."""

import os
import subprocess

import polars as pl

from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.trace_files import write_trace_file
from dvw_assets.study import Partition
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


def git(directory, *arguments):
    user = ("-c", "user.name=Someone", "-c", "user.email=someone@example.invalid")
    done = subprocess.run(["git", *user, *arguments], cwd=directory, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.rstrip()


def remote_files(remote, branch="main"):
    return set(git(remote, "ls-tree", "-r", "--name-only", branch).splitlines())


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
        pl.DataFrame({"problem_id": ids}).write_parquet(self.folder.problems_file)
        return self.folder.problems_file.read_bytes()

    def store(self, key, parent=None, content=None):
        directory = self.folder.traces_of(PARTITION)
        return write_trace_file(directory, key, parent, content or os.urandom(64), durable=False)

    def sync(self, **options):
        syncer = Syncer(Checkout(self.folder.root.parent), self.folder.root.name, self.messages.append)
        syncer.sync(**options)
        return syncer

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
        return self.git("status", "--porcelain", "--untracked-files=all").splitlines()
