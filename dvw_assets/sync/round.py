"""One round of syncing a study: fetch, bring the folder up to date, push, and update the checkout."""

import random
import time
from collections.abc import Callable

from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import StudyFolder, digest
from dvw_assets.sync.branch import catch_up
from dvw_assets.sync.checkout import Checkout
from dvw_assets.sync.git import GitError
from dvw_assets.sync.objects import Changes, Tree, common_ancestor, find_commit, make_commit, read_tree
from dvw_assets.sync.paths import is_study_name, refuse_links, travels
from dvw_assets.sync.study import Side, StudySync
from dvw_assets.sync.traces import TraceSync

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
    def __init__(self, checkout: Checkout, name: str, report: Callable[[str], None]) -> None:
        self.checkout = checkout
        self.folder = StudyFolder(checkout.data / name)
        self.pushed = 0
        self._report = report
        self._study = StudySync(checkout, self.folder, report)
        self._traces = TraceSync(checkout, self.folder, report)
        self._path = checkout.path_of(self.folder.root)
        # Holds the remote's commit that the folder last took in, which tells who changed a file since.
        self._bookmark = checkout.state / f"synced-{digest(checkout.name, self._path)}"

    @property
    def pulled(self) -> int:
        return self._study.pulled + self._traces.pulled

    def count_unpushed(self) -> int:
        """How many files the remote lacked when it was last seen."""
        intact, _ = self._traces.intact_files()
        local = {self.checkout.path_of(file.path): oid for file, oid in intact.items()}
        remote = {path: entry.oid for path, entry in self._tree(self.checkout.tip).items()}
        return len((local | self._study.local_files()).items() - remote.items())

    def sync(self, *, push: bool = True, keep: Side | None = None) -> None:
        """Raises GitError if trying again may help, and UserError if the user must act."""
        with self.checkout.turn():
            refuse_links(self.folder)
            self.checkout.fetch()
            races = 0
            while (changes := self._pull(keep)) and push:
                try:
                    won = self._push(changes)
                except GitError:
                    self._catch_up()
                    raise
                if not won:
                    races += 1
                    if races == _MOST_RACES:
                        raise GitError(f"other sessions pushed first {races} times in a row")
                    time.sleep(random.SystemRandom().uniform(0, 0.1 * races))
                    self.checkout.fetch()
            self._catch_up()

    def _pull(self, keep: Side | None) -> Changes:
        """Returns what is left to push."""
        git, tip = self.checkout.git, self.checkout.starting_point()
        bookmarked = self._bookmark.exists() and find_commit(git, self._bookmark.read_text(encoding="utf-8"))
        base = common_ancestor(git, tip, find_commit(git, "HEAD"), bookmarked or None)
        remote, last_synced = self._tree(tip), self._tree(base)
        changes = {
            **self._study.reconcile(remote, last_synced, keep),
            **self._traces.reconcile(remote, last_synced),
        }
        if tip:
            write_atomically(self._bookmark, tip.encode())
        return changes

    def _push(self, changes: Changes) -> bool:
        start = self.checkout.starting_point()
        count = sum(entry is not None for entry in changes.values())
        message = f"Store {count} file{'s' * (count != 1)} of {self.folder.root.name}\n\n[skip ci]"
        commit = make_commit(self.checkout.git, start, changes, [start] if start else [], message)
        if not self.checkout.push(commit):
            return False
        write_atomically(self._bookmark, commit.encode())
        self.pushed += count
        return True

    def _catch_up(self) -> None:
        try:
            catch_up(self.checkout, lambda path: travels(self.folder, self.checkout.top / path))
        except GitError as error:
            self._report(
                f"The files are synced, but git will list them as changed until the next sync: {error}."
            )

    def _tree(self, commit: str | None) -> Tree:
        return read_tree(self.checkout.git, commit, self._path)
