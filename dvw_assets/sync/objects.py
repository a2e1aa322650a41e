"""Reading and writing git's objects without touching the user's index, branch or files."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from dvw_assets.sync.git import Git

FILE_MODE = "100644"
_BLOBS_PER_READ = 64
_STAND_IN_IDENTITY = {"name": "dvw", "email": "dvw@dvw.invalid"}


class Entry(NamedTuple):
    oid: str
    mode: str = FILE_MODE

    @property
    def is_file(self) -> bool:
        """As opposed to a link or a submodule."""
        return self.mode.startswith("100")


# Keys are paths from the top of the checkout. In changes, None removes a path.
Tree = dict[str, Entry]
Changes = Mapping[str, Entry | None]


def read_tree(git: Git, commit: str | None, under: str = ".") -> Tree:
    if commit is None:
        return {}
    rows = _rows(git.run("ls-tree", "-r", "-z", commit, "--", under))
    return {path: Entry(oid, mode) for (mode, _, oid), path in rows}


def read_index(git: Git) -> Tree:
    return {path: Entry(oid, mode) for (mode, oid, _), path in _rows(git.run("ls-files", "--stage", "-z"))}


def _rows(listing: bytes) -> Iterator[tuple[list[str], str]]:
    for row in os.fsdecode(listing).split("\0")[:-1]:
        fields, _, path = row.partition("\t")
        yield fields.split(), path


def read_blobs(git: Git, oids: Sequence[str]) -> Iterator[bytes]:
    for start in range(0, len(oids), _BLOBS_PER_READ):
        batch = oids[start : start + _BLOBS_PER_READ]
        output = git.run("cat-file", "--batch=%(objectsize)", stdin="\n".join(batch).encode())
        position = 0
        for _ in batch:
            body = output.index(b"\n", position) + 1
            end = body + int(output[position:body])
            yield output[body:end]
            position = end + 1


def store_files(git: Git, paths: Sequence[str]) -> list[str]:
    """The files' object ids."""
    listing = os.fsencode("\n".join(paths))
    return (
        git.text("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=listing).split() if paths else []
    )


def store_content(git: Git, content: bytes) -> str:
    return git.text("hash-object", "-w", "--stdin", stdin=content)


def update_index(git: Git, changes: Changes, env: Mapping[str, str] | None = None) -> None:
    kept = {path: entry for path, entry in changes.items() if entry}
    if removed := changes.keys() - kept.keys():
        listing = "".join(f"{path}\0" for path in removed)
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=os.fsencode(listing), env=env)
    if kept:
        listing = "".join(f"{entry.mode} {entry.oid}\t{path}\0" for path, entry in kept.items())
        git.run("update-index", "-z", "--index-info", stdin=os.fsencode(listing), env=env)


def make_commit(git: Git, start: str | None, changes: Changes, parents: Sequence[str], message: str) -> str:
    """A commit with the files of `start`, changed. No branch moves."""
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        git.run("read-tree", start or "--empty", env=env)
        update_index(git, changes, env)
        tree = git.text("write-tree", env=env)
    identity = {
        variable: value
        for field, value in _STAND_IN_IDENTITY.items()
        if not git.ask("config", f"user.{field}")
        for variable in (f"GIT_AUTHOR_{field.upper()}", f"GIT_COMMITTER_{field.upper()}")
        if variable not in os.environ
    }
    lineage = (part for parent in parents for part in ("-p", parent))
    return git.text("commit-tree", "--no-gpg-sign", *lineage, "-m", message, tree, env=identity)


def find_commit(git: Git, name: str) -> str | None:
    return git.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")


def common_ancestor(git: Git, commit: str | None, *others: str | None) -> str | None:
    """The newest ancestor of `commit` that any of the others has too."""
    known = [other for other in others if other]
    if commit is None or commit in known:
        return commit
    return git.ask("merge-base", commit, *known) if known else None
