"""The checkout that holds a data folder, and the remote branch that it syncs with."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from filelock import FileLock, Timeout

from dvw_assets.errors import UserError
from dvw_assets.store.atomic import write_atomically
from dvw_assets.sync.git import Git, GitError
from dvw_assets.sync.objects import common_ancestor, find_commit, read_blobs

_GREETING_SECONDS = 30
_TRANSFER_SECONDS = 1800
_TURN_SECONDS = 600
_LOCK_GRACE_SECONDS = 2
_ALONE = ("--quiet", "--recurse-submodules=no")


class Checkout:
    """Raises UserError if the data folder cannot be synced. Making one does not contact the remote."""

    def __init__(self, data: Path) -> None:
        self.data = data.resolve()
        git = self.git = Git(next(path for path in (self.data, *self.data.parents) if path.is_dir()))
        try:
            top, git_dir = git.text("rev-parse", "--show-toplevel", "--absolute-git-dir").split("\n")
        except GitError as error:
            raise UserError(
                f"{data} is not inside a git checkout ({error}). Keep it in a clone of a repository that "
                "you can push to, or run `git init` and `git remote add origin URL` in it."
            ) from error
        self.top = git.directory = Path(top)
        self.git_dir = Path(git_dir)
        self.state = self.git_dir / "dvw"
        self.local_ref = self._current_ref()
        self.remote, self.remote_ref = self._upstream()
        self.branch = self.remote_ref.removeprefix("refs/heads/")
        self.name = f"{self.remote}/{self.branch}"
        self.tracking_ref = f"refs/remotes/{self.name}"
        self.url = git.text("remote", "get-url", self.remote)
        git.offer_token_to([self.url, git.text("remote", "get-url", "--push", self.remote)])
        self._refuse_filters()
        # The remote branch's commit when last seen; None if there is no such branch.
        self.tip = find_commit(git, self.tracking_ref)
        self._remote_heads: dict[str, str] = {}
        self.read_blob = lru_cache(8)(lambda oid: next(read_blobs(git, [oid])))

    def path_of(self, file: Path) -> str:
        return file.relative_to(self.top).as_posix()

    def _current_ref(self) -> str:
        if ref := self.git.ask("symbolic-ref", "--quiet", "HEAD"):
            return ref
        raise UserError(f"{self.top} is on no branch, so there is none to sync. Run `git switch BRANCH`.")

    def _upstream(self) -> tuple[str, str]:
        branch = self.local_ref.removeprefix("refs/heads/")
        remotes = self.git.text("remote").split()
        remote = self.git.ask("config", f"branch.{branch}.remote")
        if remote in remotes:
            return remote, self.git.ask("config", f"branch.{branch}.merge") or self.local_ref
        if "origin" in remotes or len(remotes) == 1:
            return "origin" if "origin" in remotes else remotes[0], self.local_ref
        raise UserError(f"{self.top} has no git remote to sync with. Run `git remote add origin URL` there.")

    def _refuse_filters(self) -> None:
        example = self.path_of(self.data / "study/traces/model/mode/level1/problem.parquet")
        if self.git.text("check-attr", "-z", "filter", example).split("\0")[2] not in (
            "unspecified",
            "unset",
        ):
            raise UserError(
                f"{self.top} passes Parquet files through a git filter such as LFS, and sync keeps them in "
                f"git itself. Add the line `*.parquet -filter` to {self.data / '.gitattributes'}."
            )

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One dvw process at a time syncs a checkout."""
        self.state.mkdir(exist_ok=True)
        limit = time.monotonic() + _TURN_SECONDS
        lock = FileLock(self.state / "turn")
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.2)
            except Timeout:
                if time.monotonic() > min(limit, self.git.deadline):
                    raise GitError("another dvw process is still syncing this checkout") from None
        try:
            self._clear_abandoned_locks()
            if self._current_ref() != self.local_ref:
                raise GitError(f"{self.top} has left the branch {self.local_ref.removeprefix('refs/heads/')}")
            yield
        finally:
            lock.release()

    @contextmanager
    def locking(self, *names: str) -> Iterator[None]:
        """Notes which locks git is about to take, in case the machine dies while it holds them."""
        note = self.state / "locking"
        write_atomically(note, "\n".join(names).encode())
        try:
            yield
        finally:
            note.unlink(missing_ok=True)

    def _clear_abandoned_locks(self) -> None:
        note = self.state / "locking"
        if not note.exists():
            return
        for name in note.read_text(encoding="utf-8").splitlines():
            lock = self.top / self.git.text("rev-parse", "--git-path", f"{name}.lock")
            if lock.exists():
                time.sleep(_LOCK_GRACE_SECONDS)  # a git that outlived its dvw releases it by itself
                lock.unlink(missing_ok=True)
        note.unlink()

    def fetch(self) -> None:
        listing = self.git.run("ls-remote", "--heads", self.remote, transfer_seconds=_GREETING_SECONDS)
        rows = (line.split("\t") for line in listing.decode(errors="replace").splitlines())
        self._remote_heads = {ref: commit for commit, ref in rows}
        tip = self._remote_heads.get(self.remote_ref)
        if tip and tip != find_commit(self.git, self.tracking_ref):
            options = (*_ALONE, "--no-tags", "--no-write-fetch-head")
            refs = f"+{self.remote_ref}:{self.tracking_ref}"
            with self.locking(self.tracking_ref):
                self.git.run("fetch", *options, self.remote, refs, transfer_seconds=_TRANSFER_SECONDS)
            tip = find_commit(self.git, self.tracking_ref)
        self.tip = tip

    def starting_point(self) -> str | None:
        """What a new commit builds on: never anything that the remote does not have already."""
        if self.tip:
            return self.tip
        published = (find_commit(self.git, commit) for commit in set(self._remote_heads.values()))
        return common_ancestor(self.git, find_commit(self.git, "HEAD"), *published)

    def push(self, commit: str) -> bool:
        """False if another session pushed first; `tip` is then its commit."""
        options = (*_ALONE, "--no-follow-tags", "--no-signed")
        refs = f"{commit}:{self.remote_ref}"
        try:
            with self.locking(self.tracking_ref):
                self.git.run("push", *options, self.remote, refs, transfer_seconds=_TRANSFER_SECONDS)
                self.git.run("update-ref", self.tracking_ref, commit)
        except GitError:
            built_on = self.tip
            self.fetch()
            if self.tip == built_on:
                raise
            return self.tip == commit
        self.tip = commit
        return True
