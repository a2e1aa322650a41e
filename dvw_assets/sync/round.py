"""One round of syncing a study: fetch, bring the folder up to date, push, and update the checkout."""

import random
import time
from collections.abc import Callable
from contextlib import suppress

from dvw_assets.errors import UserError
from dvw_assets.store.apart import separate_chains, studies_apart
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.census import Census
from dvw_assets.store.layout import StudyFolder, arm_folders, digest
from dvw_assets.store.trace_files import TraceFile, set_aside
from dvw_assets.sync.branch import catch_up, hide_from_commits
from dvw_assets.sync.checkout import Checkout
from dvw_assets.sync.edits import Edits, Side, has_secrets
from dvw_assets.sync.fit import census_of, contradicted, unfit_to_push
from dvw_assets.sync.git import GitError
from dvw_assets.sync.objects import Changes, Entry, Tree, common_ancestor, find_commit, make_commit, read_tree
from dvw_assets.sync.paths import is_study_name, refuse_links, travels
from dvw_assets.sync.traces import TraceSync
from dvw_assets.wording import counted

Prepare = Callable[[StudyFolder], None]
_MOST_RACES = 20


def list_studies(checkout: Checkout) -> list[str]:
    """The folder names of the studies here or on the remote."""
    with checkout.turn():
        checkout.fetch()
    remote = read_tree(checkout.git, checkout.tip, checkout.path_of(checkout.data))
    files = [*checkout.data.glob("*/*"), *(checkout.top / path for path in remote)]
    names = {
        file.parent.name
        for file in files
        if file == StudyFolder(checkout.data / file.parent.name).study_file
        and is_study_name(file.parent.name)
    }
    return sorted(names)


class Syncer:
    """`prepare` brings a study's problems up to date with its file and source, or raises UserError."""

    def __init__(
        self, checkout: Checkout, name: str, report: Callable[[str], None], prepare: Prepare = lambda _: None
    ) -> None:
        self.checkout = checkout
        self.folder = StudyFolder(checkout.data / name)
        self.pushed = 0
        self.has_separated = False
        self._report = report
        self._prepare = prepare
        self._pulled_edits = 0
        self._said: set[str] = set()
        self._traces = TraceSync(checkout, self.folder, self._say_once)
        self._apart: dict[StudyFolder, Syncer] = {}
        self._path = checkout.path_of(self.folder.root)
        # Holds the remote's commit that the folder last took in, which tells who changed a file since.
        self._bookmark = checkout.state / f"synced-{digest(checkout.name, self._path)}"

    @property
    def pulled(self) -> int:
        return self._pulled_edits + self._traces.pulled

    def count_unpushed(self) -> int:
        """How many files the remote lacked when it was last seen, those of studies apart included."""
        remote = self._tree(self.checkout.tip)
        intact, _ = self._traces.intact_files()
        traces = sum(
            remote.get(self.checkout.path_of(file.path)) != Entry(oid) for file, oid in intact.items()
        )
        edits = Edits(self.checkout, self.folder, self._report, remote, remote).changes()
        return traces + len(edits) + sum(each.count_unpushed() for each in self._syncers_apart())

    def sync(self, *, push: bool = True, keep: Side | None = None) -> None:
        """Raises GitError if trying again may help, and UserError if the user must act."""
        with self.checkout.turn():
            self.checkout.fetch()
            self._exchange(push, keep)

    def _exchange(self, push: bool, keep: Side | None) -> None:
        refuse_links(self.folder)
        with suppress(UserError):  # it matters only if an edit is to be pushed, and is then raised again
            self._prepare(self.folder)
        races = 0
        try:
            while True:
                changes = self._pull(keep)
                judged_at = self.checkout.tip
                # Chains that have left this study reach the remote in theirs before they go from this one.
                for syncer in self._syncers_apart() if push else []:
                    syncer._exchange(push, None)
                if not (changes and push):
                    break
                if self.checkout.tip == judged_at and not self._push(changes):
                    races += 1
                    if races == _MOST_RACES:
                        raise GitError(f"other sessions pushed first {races} times in a row")
                    time.sleep(random.SystemRandom().uniform(0, 0.1 * races))
                    self.checkout.fetch()
        except GitError:
            self._catch_up()
            raise
        self._catch_up()

    def _pull(self, keep: Side | None) -> Changes:
        """Returns what is left to push."""
        git, tip = self.checkout.git, self.checkout.starting_point()
        bookmarked = self._bookmark.exists() and find_commit(git, self._bookmark.read_text(encoding="utf-8"))
        base = common_ancestor(git, tip, find_commit(git, "HEAD"), bookmarked or None)
        remote, last_synced = self._tree(tip), self._tree(base)
        edits = Edits(self.checkout, self.folder, self._say_once, remote, last_synced)
        self._traces.look(remote, last_synced)
        study = self._settle_study(edits, keep)
        edits.take_in(study)
        self._pulled_edits += edits.pulled
        changes = self._traces.reconcile()
        if tip:
            write_atomically(self._bookmark, tip.encode())
        try:
            self._prepare(self.folder)
        except UserError:
            if edits.changes():
                raise
        if golds := edits.golds_to_push():
            self._say_once(f"Giving golds to {self.checkout.name}: {golds}.")
        if edits.secret_is_on_the_remote():
            self._say_once(
                f"{self._path}/study.toml on {self.checkout.name} holds a password or token. Sync takes it "
                "out, but git's history keeps it: replace it with a new one."
            )
        return {**edits.changes(), **changes}

    def _settle_study(self, edits: Edits, keep: Side | None) -> bytes | None:
        """The study file to go on with. Chains that would not fit it on the remote move to a study apart."""
        traces, text = self._traces, edits.propose_study(keep)
        study, theirs = edits.parse(text), edits.parse(edits.study.remote)
        leaving: set[TraceFile] = set()
        if study and study != theirs and (census := contradicted(study, theirs, traces, self.folder.root)):
            if keep == "remote" and theirs:
                text, study = edits.give_way(), theirs
            elif keep == "local":
                leaving = census.misfits_in(study) - traces.removed
                keys = {file.slot[:2] for file in leaving}
                traces.pull([file for file in traces.there if file.slot[:2] in keys])
            else:
                raise UserError(self._explain(census, bool(theirs)))
        if not (study and text):
            return text
        unfit = unfit_to_push(study, traces)
        leaving |= (ours := {file for file in unfit if file.arm in map(arm_folders, study.arms)})
        if leaving:
            self._report(f"These chains leave {self._path}:\n{census_of(study, traces).explain(leaving)}")
            for line in separate_chains(self.folder, text.decode(), traces.here, leaving):
                self._report(line)
            self.has_separated = True
        for file in unfit - ours:  # of an arm that the study has dropped, so nothing describes them
            self._report(f"Set aside as {set_aside(self.folder, file)}: its arm is of another kind there.")
        if leaving or unfit:
            traces.note_separated()
        if (census := census_of(study, traces)).misfits_in(study) - traces.removed:
            self._say_once(
                f"On {self.checkout.name}, {self._path} holds chains that do not belong together:\n"
                f"{census.explain()}\nMend its study.toml or run `dvw separate`, then sync again."
            )
        return text

    def _explain(self, census: Census, is_on_the_remote: bool) -> str:
        name = self.folder.root.name
        undo = f"run `dvw sync {name} --keep remote`" if is_on_the_remote else "put the old values back"
        return (
            f"{self.folder.study_file} does not fit the study's chains, here or on {self.checkout.name}, "
            f"so it is not synced:\n{census.explain()}\nTo undo your edits, {undo}. To keep them, run "
            f"`dvw sync {name} --keep local`, which moves those chains to a study of their own."
        )

    def _syncers_apart(self) -> list["Syncer"]:
        for folder in (folders := studies_apart(self.folder)):
            if folder not in self._apart:
                self._apart[folder] = Syncer(self.checkout, folder.root.name, self._say_once)
        return [self._apart[folder] for folder in folders]

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._report(message)

    def _push(self, changes: Changes) -> bool:
        start = self.checkout.starting_point()
        count = sum(entry is not None for entry in changes.values())
        message = f"Store {counted(count, 'file')} of {self.folder.root.name}\n\n[skip ci]"
        commit = make_commit(self.checkout.git, start, changes, [start] if start else [], message)
        if not self.checkout.push(commit):
            return False
        write_atomically(self._bookmark, commit.encode())
        self.pushed += count
        return True

    def _catch_up(self) -> None:
        try:
            catch_up(self.checkout, lambda path: travels(self.folder, self.checkout.top / path))
            hide_from_commits(self.checkout, f"{self._path}/study.toml", has_secrets(self.folder.study_file))
        except GitError as error:
            self._report(
                f"The files are synced, but git will list them as changed until the next sync: {error}."
            )

    def _tree(self, commit: str | None) -> Tree:
        return read_tree(self.checkout.git, commit, self._path)
