"""Reconciling the files that can change with the remote's: the study, its problems and its overrides."""

import tempfile
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from dvw_assets.errors import UserError
from dvw_assets.store.approval import hold_for_approval
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.problems import parse_problems, read_problems_file, write_problems_file
from dvw_assets.store.trace_files import keep_copy
from dvw_assets.study import Study
from dvw_assets.study.secrets import public_study, with_secrets_of
from dvw_assets.study_file import parse_study, read_study_text
from dvw_assets.sync.checkout import Checkout
from dvw_assets.sync.git import GitError
from dvw_assets.sync.merging import changed_golds, merge_corrections, merge_problems
from dvw_assets.sync.objects import Changes, Entry, Tree, store_content
from dvw_assets.sync.paths import changing_files

Side = Literal["local", "remote"]


class Versions(NamedTuple):
    """The contents of one file; None where it is absent."""

    local: bytes | None
    base: bytes | None
    remote: bytes | None

    @property
    def newer(self) -> Side | None:
        """None if both sides have changed it."""
        if self.local is None or self.local == self.remote:
            return "remote"
        if self.remote in (None, self.base):
            return "local"
        return "remote" if self.local == self.base else None


class Edits:
    """One round's view of the three files. The study is always handled without its secrets."""

    def __init__(
        self, checkout: Checkout, folder: StudyFolder, report: Callable[[str], None], remote: Tree, base: Tree
    ) -> None:
        self._checkout = checkout
        self._folder = folder
        self._report = report
        self._trees = base, remote
        self.pulled = 0
        self.study = self._versions(folder.study_file)

    def parse(self, content: bytes | None) -> Study | None:
        with suppress(UserError, UnicodeDecodeError):
            return self._parse(content.decode()) if content else None
        return None

    def propose_study(self, keep: Side | None) -> bytes | None:
        """What the study file is to be. Raises UserError if it is broken here, or if edits clash."""
        local, _, remote = self.study
        file = self._folder.study_file
        if self.study.newer == "remote":
            return remote
        if self.study.newer == "local":
            self._parse(read_study_text(file))  # a broken file would stop every other session
            return local
        if self.parse(merged := self._merge(self.study)):
            return merged
        assert local is not None and remote is not None
        if keep == "remote":
            return self.give_way()
        copy = keep_copy(self._folder, file.name, remote)
        if keep is None:
            raise UserError(
                f"{file} was edited both here and on {self._checkout.name}, so this study is not synced. "
                f"The remote's version is {copy}. Put what you want in your file "
                "and run `dvw sync --keep local`, or take the remote's with `dvw sync --keep remote`."
            )
        self._parse(read_study_text(file))
        self._report(f"Kept {file}. The remote's version is {copy}.")
        return local

    def give_way(self) -> bytes | None:
        """The remote's study file, in place of edits made here."""
        file = self._folder.study_file
        self._report(
            f"Your version of {file} is kept as {keep_copy(self._folder, file.name, file.read_bytes())}."
        )
        return self.study.remote

    def take_in(self, study: bytes | None) -> None:
        """Writes the study that was settled on, and brings the other two files up to date."""
        self._settle_problems()
        self._settle_overrides()
        if study is None or study == self.study.local:
            return
        file = self._folder.study_file
        if theirs := self.parse(study):
            hold_for_approval(self._folder, self.parse(self.study.local), theirs)
        if file.exists() and (own := _plain(file.read_bytes())) != self.study.local:
            keep_copy(self._folder, file.name, own)  # a secret in a comment has no place to go back to
            with suppress(ValueError):
                study = with_secrets_of(own.decode(), study.decode()).encode()
        self._take(file, study)
        if self.study.local:
            self._report(f"{file} has taken the edits on {self._checkout.name}.")

    def changes(self) -> Changes:
        """What the remote lacks."""
        changes = {}
        for file in changing_files(self._folder):
            local, stored = self._versions(file).local, self._stored(self._trees[1], file)
            if local is not None and local != (
                stored if file.suffix == ".parquet" else stored and _plain(stored)
            ):
                changes[self._checkout.path_of(file)] = Entry(store_content(self._checkout.git, local))
        return changes

    def secret_is_on_the_remote(self) -> bool:
        stored = self._stored(self._trees[1], self._folder.study_file)
        return stored is not None and _plain(stored) != self.study.remote

    def golds_to_push(self) -> str:
        """Those that differ from the remote's, in words."""
        local, _, remote = self._versions(self._folder.problems_file)
        if local == remote:
            return ""
        ours, theirs = (parse_problems(self._folder, content) for content in (local, remote))
        return changed_golds(theirs, ours) if ours and theirs else ""

    def _settle_problems(self) -> None:
        folder, file = self._folder, self._folder.problems_file
        ours = read_problems_file(folder)
        if file.exists() and not ours:
            self._report(f"{file} is damaged. It is now {keep_copy(folder, file.name, file.read_bytes())}.")
            file.unlink()
        local, base, remote = versions = self._versions(file)
        if versions.newer == "local" or remote is None or remote == local:
            return
        if not (merged := (theirs := parse_problems(folder, remote))):
            self._report(f"{file.name} is damaged on {self._checkout.name}. An intact one will replace it.")
            return
        if versions.newer is None and local and ours:
            keep_copy(folder, file.name, local)
            if before := parse_problems(folder, base):
                merged = merge_problems(ours, before, merged)
        if ours and (golds := changed_golds(ours, merged)):
            self._report(f"Took golds from {self._checkout.name}: {golds}.")
        if merged is theirs:
            self._take(file, remote)
        else:
            write_problems_file(folder, *merged)
            self.pulled += 1

    def _settle_overrides(self) -> None:
        file = self._folder.overrides_file
        local, base, remote = versions = self._versions(file)
        if versions.newer == "local" or remote is None or remote == local:
            return
        merged = merge_corrections(local, base, remote) if local and not versions.newer else remote
        if merged is None:
            copy = keep_copy(self._folder, file.name, file.read_bytes())
            self._report(
                f"{file} has other columns on {self._checkout.name}, and now is the remote's. "
                f"Add your corrections again from {copy}."
            )
        self._take(file, merged or remote)

    def _versions(self, file: Path) -> Versions:
        contents = [
            file.read_bytes() if file.is_file() else None,
            *(self._stored(t, file) for t in self._trees),
        ]
        if file == self._folder.problems_file:
            return Versions(*contents)
        plain = [content and _plain(content) for content in contents]
        if file != self._folder.study_file:
            return Versions(*plain)
        local, base, remote = (content and _public(content) for content in plain)
        # Putting secrets back and taking them out again may move a space, which is no edit.
        if local != plain[0]:
            local = next((other for other in (remote, base) if _same_settings(local, other)), local)
        return Versions(local, base, remote)

    def _stored(self, tree: Tree, file: Path) -> bytes | None:
        entry = tree.get(self._checkout.path_of(file))
        return self._checkout.read_blob(entry.oid) if entry and entry.is_file else None

    def _parse(self, text: str) -> Study:
        return parse_study(text, self._folder.root.name, self._folder.study_file)

    def _merge(self, versions: Versions) -> bytes | None:
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, name) for name in Versions._fields]
            for file, content in zip(files, versions, strict=True):
                file.write_bytes(content.removesuffix(b"\n") + b"\n" if content else b"")
            try:
                return self._checkout.git.run("merge-file", "--stdout", *map(str, files))
            except GitError:
                return None

    def _take(self, file: Path, content: bytes) -> None:
        write_atomically(file, content, durable=True)
        self.pulled += 1


def has_secrets(study_file: Path) -> bool:
    return study_file.is_file() and _public(text := _plain(study_file.read_bytes())) != text


def _plain(text: bytes) -> bytes:
    """Without what an editor on Windows adds."""
    return text.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


def _public(study: bytes) -> bytes:
    """One that is not TOML stays as it is, and is never pushed."""
    try:
        return public_study(study.decode()).encode()
    except ValueError:
        return study


def _same_settings(one: bytes | None, other: bytes | None) -> bool:
    try:
        return bool(one and other and tomllib.loads(one.decode()) == tomllib.loads(other.decode()))
    except ValueError:
        return False
