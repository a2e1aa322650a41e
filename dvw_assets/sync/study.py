"""Reconciling the two files that can change, `study.toml` and `problems.parquet`, with the remote's."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import StudyFolder, content_digest
from dvw_assets.study_file import parse_study, read_study_text
from dvw_assets.sync.checkout import Checkout
from dvw_assets.sync.git import GitError
from dvw_assets.sync.objects import Changes, Entry, Tree, read_blobs, store_files

Side = Literal["local", "remote"]


class Versions(NamedTuple):
    """Object ids of one file; None where it is absent."""

    local: str | None
    base: str | None
    remote: str | None

    @property
    def newer(self) -> Side | None:
        """None if both sides have changed it."""
        if self.local is None or self.local == self.remote:
            return "remote"
        if self.remote in (None, self.base):
            return "local"
        return "remote" if self.local == self.base else None


class StudySync:
    def __init__(self, checkout: Checkout, folder: StudyFolder, report: Callable[[str], None]) -> None:
        self._checkout = checkout
        self._folder = folder
        self._report = report
        self.pulled = 0

    def local_files(self) -> dict[str, str]:
        files = (self._folder.study_file, self._folder.problems_file)
        paths = {self._checkout.path_of(file): file == files[0] for file in files if file.is_file()}
        git = self._checkout.git
        return {path: store_files(git, [path], as_text=is_study)[0] for path, is_study in paths.items()}

    def reconcile(self, remote_tree: Tree, last_synced: Tree, keep: Side | None) -> Changes:
        """Brings both files up to date and returns what to push. `keep` settles edits that clash.

        Raises UserError if the study's edits clash, or if a file to be pushed is not valid.
        """
        local = self.local_files()
        base, remote = (
            {path: entry.oid for path, entry in tree.items() if entry.is_file}
            for tree in (last_synced, remote_tree)
        )
        for file in (self._folder.study_file, self._folder.problems_file):
            path = self._checkout.path_of(file)
            self._settle(file, Versions(local.get(path), base.get(path), remote.get(path)), keep)
        return {path: Entry(oid) for path, oid in self.local_files().items() if oid != remote.get(path)}

    def _settle(self, file: Path, versions: Versions, keep: Side | None) -> None:
        is_study = file == self._folder.study_file
        # A broken file would stop every other session.
        if versions.newer == "local" and is_study:
            self._check(read_study_text(file))
        elif versions.newer == "local":
            _check_table(file)
        if versions.newer == "local" or versions.remote in (None, versions.local):
            return
        ours, base, theirs = (self._read(oid) for oid in versions)
        if versions.newer == "remote":
            self._take(file, theirs)
            if is_study and versions.local:
                self._report(f"{file} has taken the edits on {self._checkout.name}.")
        elif is_study and (merged := self._merge(ours, base, theirs)):
            self._take(file, merged)
            self._report(f"{file} now has both your edits and those on {self._checkout.name}.")
        elif keep == "local":
            self._report(f"Kept {file}. The remote's version is {self._keep_copy(file, theirs)}.")
        elif keep == "remote" or not is_study:
            # The problems follow from the study, so their clash need not hold up the traces.
            copy = self._keep_copy(file, ours)
            self._take(file, theirs)
            self._report(f"{file} now is the version on {self._checkout.name}. Yours is {copy}.")
        else:
            raise UserError(
                f"{file} was edited both here and on {self._checkout.name}, so this study is not synced. "
                f"The remote's version is {self._keep_copy(file, theirs)}. Put what you want in your file "
                "and run `dvw sync --keep local`, or take the remote's with `dvw sync --keep remote`."
            )

    def _read(self, oid: str | None) -> bytes:
        return next(read_blobs(self._checkout.git, [oid])) if oid else b""

    def _check(self, text: str) -> None:
        parse_study(text, self._folder.root.name, self._folder.study_file)

    def _merge(self, *contents: bytes) -> bytes | None:
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, name) for name in Versions._fields]
            for file, content in zip(files, contents, strict=True):
                file.write_bytes(content.replace(b"\r\n", b"\n"))
            try:
                merged = self._checkout.git.run("merge-file", "--stdout", *map(str, files))
                self._check(merged.decode("utf-8-sig"))
            except (GitError, UserError, UnicodeDecodeError):
                return None
        return merged

    def _take(self, file: Path, content: bytes) -> None:
        write_atomically(file, content, durable=True)
        self.pulled += 1

    def _keep_copy(self, file: Path, content: bytes) -> Path:
        copy = self._folder.set_aside / f"{file.stem}.{content_digest(content)}{file.suffix}"
        write_atomically(copy, content, durable=True)
        return copy


def _check_table(file: Path) -> None:
    try:
        pl.read_parquet(file, glob=False)
    except pl.exceptions.PolarsError as error:
        raise UserError(f"{file} is damaged. Delete it, and it is pulled or built again.") from error
