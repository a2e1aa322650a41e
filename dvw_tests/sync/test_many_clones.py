"""Clones that edit, run, die and sync at random, against what must hold whatever they do."""

import json
import os
import random
import shutil
import tomllib
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import pytest
import tomlkit

from dvw_assets.cli.separate import separate
from dvw_assets.errors import UserError
from dvw_assets.identity import Identity, study_identities
from dvw_assets.pipeline.catalog import open_project
from dvw_assets.pipeline.problem_subset import current_problems, ensure_problems
from dvw_assets.pipeline.sharing import prepare_to_share
from dvw_assets.pipeline.stored_study import StoredStudy
from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.ledger import NewTraces, examine, store_traces
from dvw_assets.store.trace_files import all_trace_files
from dvw_assets.sync.git import Git
from dvw_tests.sync.clones import Clone, chain_rows, git, remote_objects

SECRET = "planted-password"
STUDY = """samples = 1

caps = [8, 16]

seed = 0

[problems]
source = "mine.jsonl"

[[models]]
id = "some/model"

[modes.plain]
temperature = 0.7

[modes.other]
temperature = 0.7
"""
SETTINGS = {
    ("samples",): [1, 2, 3],
    ("seed",): [0, 0, 1],
    ("modes", "plain", "temperature"): [0.6, 0.7, 0.8],
    ("modes", "other", "temperature"): [0.6, 0.7, 0.8],
}
PROBLEMS = [f"p{number}" for number in range(4)]


class Killed(BaseException):
    pass


def table_of(fields, keys):
    for key in keys[:-1]:
        fields = fields[key]
    return fields


class World:
    def __init__(self, remote, clone, scratch, seed):
        self.remote, self.scratch, self.chance = remote, scratch, random.Random(seed)
        self.clones = [clone(name) for name in "abc"]
        self.precisions = dict(zip(self.clones, ["bfloat16", "bfloat16", "float16"], strict=True))
        self.golds = {each: dict.fromkeys(PROBLEMS, "0") for each in self.clones}
        self.new_golds = count(1)
        self.edits = {each: {} for each in self.clones}  # what each has made, and not yet had accepted
        self.stored = {}
        self.overrides = set()
        self.history = []
        for each in self.clones:
            self.write_source(each)
        self.clones[0].write_study(STUDY)
        for each in self.clones:
            each.sync(prepare_to_share)
        self.accepted = self.read_remote()
        self.last_seen = dict.fromkeys(self.clones, self.accepted)

    def write_source(self, clone):
        rows = ({"id": key, "question": f"{key}?", "answer": gold} for key, gold in self.golds[clone].items())
        clone.write(clone.folder.root / "mine.jsonl", "".join(json.dumps(row) + "\n" for row in rows))

    def step(self):
        clone = self.chance.choice(self.clones)
        edits = [self.edit, self.correct, self.override, self.add_secret]
        actions = [*edits, self.run, self.sync, self.die, self.separate]
        [action] = self.chance.choices(actions, [3, 2, 1, 1, 5, 6, 3, 1])
        self.history.append((clone.top.name, action.__name__))
        action(clone)

    def edit(self, clone):
        keys = self.chance.choice(list(SETTINGS))
        fields = tomlkit.parse(clone.folder.study_file.read_text())
        table_of(fields, keys)[keys[-1]] = self.edits[clone][keys] = self.chance.choice(SETTINGS[keys])
        clone.write_study(tomlkit.dumps(fields))

    def correct(self, clone):
        problem = self.chance.choice(PROBLEMS)
        self.golds[clone][problem] = self.edits[clone][problem] = str(next(self.new_golds))
        self.write_source(clone)

    def override(self, clone):
        file, row = clone.folder.overrides_file, f"p0,{next(self.new_golds)},true"
        file.write_text((file.read_text() if file.exists() else "problem_id,answer,correct\n") + f"{row}\n")
        self.overrides.add(row)

    def add_secret(self, clone):
        fields = tomlkit.parse(clone.folder.study_file.read_text())
        fields["models"][0]["server"] = f"http://me:{SECRET}@localhost:1"
        clone.write_study(tomlkit.dumps(fields))

    def run(self, clone):
        """Like a real run, it refuses a misfit and takes the precision of the chains that are there."""
        project = open_project("study", clone.folder.root.parent)
        try:
            store = StoredStudy(project, ensure_problems(project), print)
        except UserError:
            return
        for _ in range(self.chance.randint(1, 3)):
            stored = store.partitions[self.chance.choice(project.study.partitions)]
            problem, arm = self.chance.choice(PROBLEMS), stored.partition.arm
            files = stored.files.get(problem, [])
            have = stored.rows.filter(problem_id=problem).height
            if samples := range(have, project.study.samples):
                precision = Identity(dtype=store.identity(arm).dtype or self.precisions[clone])
                identity = study_identities(project.study)[arm].completed_by(precision)
                rows = chain_rows(problem, identity, samples)
                new = NewTraces(
                    stored.partition, stored.keys[problem], files[-1].digest if files else None, rows
                )
                [file] = store_traces(clone.folder, [new], bulk=True)
                self.stored[file] = identity
                store = StoredStudy(project, ensure_problems(project), print)

    def separate(self, clone):
        separate("study", clone.folder.root.parent)

    def sync(self, clone):
        try:
            clone.sync(prepare_to_share)
        except UserError as refusal:
            assert "--keep local" in str(refusal)
            self.check_remote(clone)
            keep = self.chance.choice(["local", "remote"])
            self.history.append(keep)
            if keep == "local":  # the user stands by the whole file
                fields = tomllib.loads(clone.folder.study_file.read_text())
                self.edits[clone] |= {keys: table_of(fields, keys)[keys[-1]] for keys in SETTINGS}
            clone.sync(prepare_to_share, keep=keep)
        self.check_remote(clone)
        for problem in self.edits[clone].keys() & PROBLEMS:
            before = self.last_seen[clone][problem]
            assert self.accepted[problem] != before, f"a correction was dropped: {self.history}"
        self.edits[clone].clear()
        self.last_seen[clone] = self.accepted

    def die(self, clone):
        """In the midst of a command: before it calls git, or before a file takes its name or goes."""
        sync = partial(Clone.sync, prepare=prepare_to_share)
        command, most = self.chance.choice([(sync, 45), (sync, 45), (self.run, 3), (self.separate, 6)])
        steps = iter(range(self.chance.randint(0, most), -1, -1))

        def mortal(function):
            def call(*arguments, **options):
                if next(steps, None) == 0:
                    raise Killed
                return function(*arguments, **options)

            return call

        with pytest.MonkeyPatch.context() as patch, suppress(Killed, UserError):
            for owner, name in [(Git, "run"), (Path, "replace"), (Path, "unlink")]:
                patch.setattr(owner, name, mortal(getattr(owner, name)))
            command(clone)
        self.check_remote(clone)

    def read_remote(self):
        """Opens every study there as a fresh clone would, with no source at hand."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        git(self.remote, "clone", "--quiet", ".", self.scratch)
        for file in sorted(self.scratch.glob("data/*/study.toml"), reverse=True):
            project = open_project(file.parent.name, self.scratch / "data")
            store = StoredStudy(project, problems := current_problems(project), print, read_only=True)
            assert not store.damaged
            if project.study.name == "study":
                fields, golds = (
                    tomllib.loads(project.text),
                    dict(problems.select("problem_id", "gold").rows()),
                )
        return {keys: table_of(fields, keys)[keys[-1]] for keys in SETTINGS} | golds

    def check_remote(self, clone):
        now = self.read_remote()
        changed = {key: value for key, value in now.items() if value != self.accepted[key]}
        assert changed.items() <= self.edits[clone].items(), f"an accepted edit was undone: {self.history}"
        self.accepted = now

    def check_the_end(self):
        for clone in self.clones * 2:
            self.sync(clone)
        for clone in self.clones:
            project = open_project("study", clone.folder.root.parent)
            problems = ensure_problems(project)
            StoredStudy(project, problems, print)
            assert dict(problems.select("problem_id", "gold").rows()).items() <= self.accepted.items()
            assert clone.traces == {path.name for path in self.scratch.glob("data/study/traces/*/*/*/*")}

        pushed = {}
        for root in self.scratch.glob("data/*"):
            pushed |= examine(StudyFolder(root), all_trace_files(root / "traces")).identities
        kept = {path.name for clone in self.clones for path in clone.top.glob("data/**/*.parquet")}
        for file, identity in self.stored.items():
            assert file.path.name in kept, f"a chain was lost: {self.history}"
            twins = (each for other, each in pushed.items() if (other.arm, other.key) == (file.arm, file.key))
            assert file.parent or identity in twins, f"a chain never reached the remote: {self.history}"
        corrections = self.scratch / "data/study/overrides.csv"
        assert not self.overrides or set(corrections.read_text().split()[1:]) == self.overrides
        assert SECRET.encode() not in remote_objects(self.remote)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("DVW_TEST_SEEDS", 2))))
def test_no_chain_is_lost_no_edit_undone_and_the_remote_always_runs(remote, clone, tmp_path, seed):
    world = World(remote, clone, tmp_path / "scratch", seed)
    for _ in range(40):
        world.step()
    world.check_the_end()
