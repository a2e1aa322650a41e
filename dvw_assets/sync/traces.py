"""Reconciling a study's trace files with the remote's. The remote decides which rival fills a slot."""

import tempfile
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

from dvw_assets.identity import Identity
from dvw_assets.store.apart import was_separated
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.ledger import examine
from dvw_assets.store.trace_files import TraceFile, all_trace_files, files_in_force, set_aside
from dvw_assets.sync.checkout import Checkout
from dvw_assets.sync.objects import Changes, Entry, Tree, read_blobs, store_files
from dvw_assets.sync.paths import as_trace_file

# Each push is this small, so that a slow line still makes progress.
PUSH_BYTES = 20_000_000
_DAMAGED = "its bytes do not match its name"


class TraceSync:
    """`look` sorts the files of both sides, and `reconcile` acts on what it saw."""

    def __init__(self, checkout: Checkout, folder: StudyFolder, report: Callable[[str], None]) -> None:
        self._checkout = checkout
        self._folder = folder
        self._report = report
        self.pulled = 0
        # Sound files, with their identities.
        self.here: dict[TraceFile, Identity] = {}
        self.there: dict[TraceFile, Identity] = {}
        self.removed: set[TraceFile] = set()  # here, and taken off the remote on purpose
        self._separated: set[TraceFile] = set()  # on the remote, and moved to another study here
        self._listed: dict[TraceFile, str] = {}
        self._oids: dict[TraceFile, str] = {}
        # What has been read once is not read again in each round.
        self._local_oids: dict[tuple[TraceFile, int, int], str] = {}
        self._offers: dict[tuple[TraceFile, str], Identity | None] = {}

    def intact_files(self) -> tuple[dict[TraceFile, str], list[TraceFile]]:
        """The intact local files with their object ids, and the damaged ones."""
        files = (as_trace_file(self._folder, file.path) for file in all_trace_files(self._folder.traces))
        versions = [(file, (stat := file.path.stat()).st_mtime_ns, stat.st_size) for file in files if file]
        new = [version for version in versions if version not in self._local_oids and version[0].is_intact()]
        oids = store_files(self._checkout.git, [self._checkout.path_of(file.path) for file, *_ in new])
        self._local_oids |= zip(new, oids, strict=True)
        intact = {each[0]: self._local_oids[each] for each in versions if each in self._local_oids}
        return intact, [file for file, *_ in versions if file not in intact]

    def look(self, remote_tree: Tree, last_synced: Tree) -> None:
        self._oids, damaged = self.intact_files()
        self.here, faults = examine(self._folder, self._oids)
        for file, fault in (dict.fromkeys(damaged, _DAMAGED) | faults).items():
            self._set_aside([file], fault)
        self._listed, known = self._trace_files(remote_tree), self._trace_files(last_synced)
        self.removed = {file for file in self.here if file not in self._listed and file in known}
        self._separated = was_separated(self._folder, (self._listed.keys() & known.keys()) - self.here.keys())
        self._offers |= {(file, self._oids[file]): identity for file, identity in self.here.items()}
        offered = {file: oid for file, oid in self._listed.items() if file not in self._separated}
        self._examine_offers({file: oid for file, oid in offered.items() if (file, oid) not in self._offers})
        self.there = {file: found for file, oid in offered.items() if (found := self._offers[file, oid])}

    def pull(self, files: Collection[TraceFile]) -> None:
        # A problem never shows without its additions.
        wanted = sorted((file for file in files if file not in self.here), key=lambda file: not file.parent)
        for file, content in zip(wanted, self._contents(wanted), strict=True):
            write_atomically(file.path, content)
            self.here[file] = self.there[file]
            self.pulled += 1

    def note_separated(self) -> None:
        """Call it once files have moved to another study."""
        gone = {file for file in self.here if not file.path.exists()}
        self._separated |= gone & self._listed.keys()
        self.here = {file: identity for file, identity in self.here.items() if file not in gone}
        self.there = {file: identity for file, identity in self.there.items() if file not in gone}

    def reconcile(self) -> Changes:
        """Brings the folder up to date, and returns the next changes to push."""
        self.pull(self.there)
        self._set_aside(self.removed & self.here.keys(), f"removed from {self._checkout.name}")
        unpushed = self.here.keys() - self.there.keys() - self.removed
        in_force = files_in_force([*sorted(self.there, key=_path), *sorted(unpushed, key=_path)])
        accepted = [file for files in in_force for file in files if file in unpushed]
        self._set_aside(unpushed - set(accepted), "a rival of it, or of what it builds on, came first")

        batch = _first_push(accepted)
        slots, path_of = {file.slot for file in batch}, self._checkout.path_of
        replaced = {file for file in self._listed.keys() - self.there.keys() if file.slot in slots}
        gone = dict.fromkeys(path_of(file.path) for file in replaced | self._separated)
        return {**gone, **{path_of(file.path): Entry(self._oids[file]) for file in batch}}

    def _trace_files(self, tree: Tree) -> dict[TraceFile, str]:
        return {
            file: entry.oid
            for path, entry in tree.items()
            if entry.is_file and (file := as_trace_file(self._folder, self._checkout.top / path))
        }

    def _contents(self, files: Iterable[TraceFile]) -> Iterable[bytes]:
        return read_blobs(self._checkout.git, [self._listed[file] for file in files])

    def _examine_offers(self, offers: dict[TraceFile, str]) -> None:
        """Outside the study, so that nothing unchecked is ever in it."""
        if not offers:
            return
        with tempfile.TemporaryDirectory() as scratch:
            copies = {
                file: file._replace(path=Path(scratch, str(n), file.path.name))
                for n, file in enumerate(offers)
            }
            for copy, content in zip(copies.values(), self._contents(offers), strict=True):
                write_atomically(copy.path, content)
            intact = [copy for copy in copies.values() if copy.is_intact()]
            identities, faults = examine(self._folder, intact)
        for file, copy in copies.items():
            self._offers[file, offers[file]] = identities.get(copy)
            if copy not in identities and file not in self.here:
                self._report(
                    f"{self._checkout.path_of(file.path)} is damaged on {self._checkout.name}: "
                    f"{faults.get(copy, _DAMAGED)}. `dvw run --sync` generates it again and replaces it."
                )

    def _set_aside(self, files: Iterable[TraceFile], reason: str) -> None:
        moved = []
        for file in sorted(files, key=_path):
            with suppress(FileNotFoundError):  # a run may have done it meanwhile
                moved.append(set_aside(self._folder, file))
        if moved:
            others = f", and {len(moved) - 1} more" if len(moved) > 1 else ""
            self._report(f"Set aside as {moved[0]}{others}: {reason}.")


def _path(file: TraceFile) -> Path:
    return file.path


def _first_push(files: list[TraceFile]) -> list[TraceFile]:
    size = 0
    for count, file in enumerate(files):
        if size >= PUSH_BYTES:
            return files[:count]
        size += file.path.stat().st_size
    return files
