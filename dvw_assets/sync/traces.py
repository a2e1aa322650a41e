"""Reconciling a study's trace files with the remote's. The remote decides which rival fills a slot."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import StudyFolder, content_digest
from dvw_assets.store.trace_files import TraceFile, set_aside
from dvw_assets.sync.checkout import Checkout
from dvw_assets.sync.objects import Changes, Entry, Tree, read_blobs, store_files
from dvw_assets.sync.paths import as_trace_file, travelling_files

# Each push is this small, so that a slow line still makes progress.
PUSH_BYTES = 20_000_000


class TraceSync:
    def __init__(self, checkout: Checkout, folder: StudyFolder, report: Callable[[str], None]) -> None:
        self._checkout = checkout
        self._folder = folder
        self._report = report
        self.pulled = 0
        # What has been read once is not read again in each round.
        self._local_oids: dict[tuple[TraceFile, int, int], str] = {}
        self._blob_digests: dict[str, str] = {}

    def intact_files(self) -> tuple[dict[TraceFile, str], list[TraceFile]]:
        """The intact local files with their object ids, and the damaged ones."""
        files = filter(None, (as_trace_file(self._folder, path) for path in travelling_files(self._folder)))
        versions = [(file, (stat := file.path.stat()).st_mtime_ns, stat.st_size) for file in files]
        new = [version for version in versions if version not in self._local_oids and version[0].is_intact()]
        oids = store_files(self._checkout.git, [self._checkout.path_of(file.path) for file, *_ in new])
        for version, oid in zip(new, oids, strict=True):
            self._local_oids[version] = oid
            self._blob_digests[oid] = version[0].digest
        intact = {
            version[0]: self._local_oids[version] for version in versions if version in self._local_oids
        }
        return intact, [file for file, *_ in versions if file not in intact]

    def reconcile(self, remote_tree: Tree, last_synced: Tree) -> Changes:
        """Brings the folder up to date, and returns the next changes to push."""
        local, damaged = self.intact_files()
        self._set_aside(damaged, "its bytes do not match its name")
        listed = self._trace_files(remote_tree)
        remote = self._pull(listed, local)

        known = self._trace_files(last_synced)
        removed = [file for file, oid in local.items() if file not in listed and known.get(file) == oid]
        self._set_aside(removed, f"it was removed from {self._checkout.name}")
        unpushed = local.keys() - remote - set(removed)
        accepted = _fitting(unpushed, remote)
        self._set_aside(unpushed - set(accepted), "a rival of it, or of what it builds on, came first")

        batch = _first_push(accepted)
        slots = {file.slot for file in batch}
        path_of = self._checkout.path_of
        replaced = {path_of(file.path): None for file in listed.keys() - remote if file.slot in slots}
        return {**replaced, **{path_of(file.path): Entry(local[file]) for file in batch}}

    def _trace_files(self, tree: Tree) -> dict[TraceFile, str]:
        return {
            file: entry.oid
            for path, entry in tree.items()
            if entry.is_file and (file := as_trace_file(self._folder, self._checkout.top / path))
        }

    def _pull(self, listed: dict[TraceFile, str], local: dict[TraceFile, str]) -> set[TraceFile]:
        """Returns the remote's intact files, all of which are then here."""
        wanted = [
            file
            for file, oid in listed.items()
            if local.get(file) != oid and self._blob_digests.get(oid, file.digest) == file.digest
        ]
        wanted.sort(key=lambda file: file.parent is None)  # a problem never shows without its additions
        contents = read_blobs(self._checkout.git, [listed[file] for file in wanted])
        for file, content in zip(wanted, contents, strict=True):
            digest = self._blob_digests[listed[file]] = content_digest(content)
            if digest == file.digest:
                write_atomically(file.path, content)
                self.pulled += 1
            elif file not in local:
                self._report(
                    f"{self._checkout.path_of(file.path)} is damaged on {self._checkout.name}. "
                    "`dvw run --sync` generates it again and replaces it."
                )
        return {file for file, oid in listed.items() if self._blob_digests[oid] == file.digest}

    def _set_aside(self, files: Iterable[TraceFile], reason: str) -> None:
        for file in sorted(files, key=lambda file: file.path):
            with suppress(FileNotFoundError):  # a run may have done it meanwhile
                self._report(f"Set aside as {set_aside(self._folder, file)}: {reason}.")


def _fitting(candidates: Iterable[TraceFile], remote: set[TraceFile]) -> list[TraceFile]:
    """The candidates that fill a free slot and build on a file that stays, parents first."""
    by_slot: dict[tuple[Path, str, str | None], list[TraceFile]] = defaultdict(list)
    for file in [
        *sorted(remote, key=lambda file: file.path),
        *sorted(candidates, key=lambda file: file.path),
    ]:
        by_slot[file.slot].append(file)
    accepted = []
    for directory, key, parent in [slot for slot in by_slot if slot[2] is None]:
        while rivals := by_slot.pop((directory, key, parent), None):
            parent = rivals[0].digest
            if rivals[0] not in remote:
                accepted.append(rivals[0])
    return accepted


def _first_push(files: list[TraceFile]) -> list[TraceFile]:
    size = 0
    for count, file in enumerate(files):
        if size >= PUSH_BYTES:
            return files[:count]
        size += file.path.stat().st_size
    return files
