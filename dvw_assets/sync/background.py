"""Syncing a study with a git remote while it is being generated."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Self

from dvw_assets.errors import UserError
from dvw_assets.store.layout import StudyFolder
from dvw_assets.sync.checkout import Checkout
from dvw_assets.sync.git import TOKEN_VARIABLE, GitError
from dvw_assets.sync.round import Prepare, Syncer

_FINAL_PAUSES_SECONDS = (0, 1, 2, 4)
_REFUSALS = ("could not read Username", "Authentication failed", "error: 403")


def explain_failure(checkout: Checkout, error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    refused = any(sign in str(error) for sign in _REFUSALS)
    cure = f" Set {TOKEN_VARIABLE} to a token that may write to the repository." if refused else ""
    return f"Could not sync with {checkout.name}: {error}.{cure}"


class BackgroundSync:
    """Pulls on entry, syncs in a thread from then on, and tries a last time on exit.

    Entering raises UserError for want of a repository or remote. A failure to sync goes to `report`,
    which is called from the thread too. After exit, `unpushed` counts the files left behind.
    """

    def __init__(
        self,
        folder: StudyFolder,
        report: Callable[[str], None],
        prepare: Prepare,
        *,
        gap_seconds: float = 10,
        poll_seconds: float = 60,
        final_seconds: float = 90,
    ) -> None:
        """Rounds are at least `gap_seconds` apart, and without a nudge `poll_seconds` more."""
        self.unpushed = 0
        self._folder = folder
        self._report = report
        self._prepare = prepare
        self._gap_seconds = gap_seconds
        self._poll_seconds = poll_seconds
        self._final_seconds = final_seconds
        self._wanted = threading.Event()
        self._leaving = threading.Event()
        self._has_stored = False
        self._failure: str | None = None
        self._thread = threading.Thread(target=self._keep_syncing, name="dvw-sync", daemon=True)

    def __enter__(self) -> Self:
        self._checkout = Checkout(self._folder.root.parent)
        self._syncer = Syncer(self._checkout, self._folder.root.name, self._report, self._prepare)
        self._attempt(push=False)
        self._syncer.has_separated = False  # the run has yet to read the study
        self._thread.start()
        return self

    def nudge(self) -> None:
        """Says that a problem was stored. Raises UserError once the run's chains no longer fit the study."""
        self._has_stored = True
        self._wanted.set()
        if self._syncer.has_separated:
            raise UserError(
                f"{self._folder.root.name} has other settings or weights on {self._checkout.name} than this "
                "run began with. Its chains are kept in a study apart. Run the same command again."
            )

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        git = self._checkout.git
        # A study that was refused here would be refused in every other session too.
        refused = isinstance(error, UserError) and not self._has_stored
        git.deadline = 0 if refused else time.monotonic() + self._final_seconds
        self._leaving.set()
        self._wanted.set()
        try:
            self._thread.join()
            for pause in _FINAL_PAUSES_SECONDS:
                if time.monotonic() + pause >= git.deadline:
                    break
                time.sleep(pause)
                if self._attempt():
                    break
        finally:
            git.deadline = 0  # a second Ctrl-C ends the thread's transfer too
            self.unpushed = 1  # never claim that all is pushed without having counted
            with contextlib.suppress(GitError, OSError):
                self.unpushed = self._syncer.count_unpushed()

    def _keep_syncing(self) -> None:
        pause = self._gap_seconds
        while True:
            self._wanted.wait(self._poll_seconds)
            self._wanted.clear()
            if self._leaving.is_set():
                return
            if self._attempt():
                pause = self._gap_seconds
            else:
                pause = min(2 * pause, self._poll_seconds)
                self._wanted.set()
            if self._leaving.wait(pause):
                return

    def _attempt(self, *, push: bool = True) -> bool:
        try:
            self._syncer.sync(push=push)
        except (GitError, OSError, UserError) as error:
            # Git's wording varies from try to try, so one outage is reported once.
            kind = str(error) if isinstance(error, UserError) else type(error).__name__
            if kind != self._failure:
                self._report(f"{explain_failure(self._checkout, error)} Nothing is lost; sync keeps trying.")
            self._failure = kind
            return False
        if self._failure:
            self._report(f"Syncing with {self._checkout.name} works again.")
        self._failure = None
        return True
