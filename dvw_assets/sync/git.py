"""Running the git program: never a prompt, never a hang, and the token only in its environment."""

import contextlib
import math
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from dvw_assets.errors import UserError
from dvw_assets.study.secrets import without_credentials
from dvw_assets.wording import one_line

TOKEN_VARIABLE = "DVW_GIT_TOKEN"
# The shell expands the variable inside a built-in, so no command line holds its value.
TOKEN_HELPER = rf'!f() {{ printf "username=x-access-token\npassword=%s\n" "${TOKEN_VARIABLE}"; }}; f'
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.compression=0",  # traces are compressed already, and none resembles another
    "pack.window=0",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
)
_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
}
# These would aim git at another repository, or log its requests.
_NOT_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_TRACE", "GIT_CURL_VERBOSE")
_LOCAL_SECONDS = 300
_POLL_SECONDS = 0.1


class GitError(Exception):
    """Git failed or ran out of time. Trying again may help."""


class Git:
    """Any thread may lower `deadline`, a `time.monotonic` value, to cut transfers short."""

    def __init__(self, directory: Path) -> None:
        if not shutil.which("git"):
            raise UserError("Syncing needs the git program, which is not on the PATH. Install git.")
        self.directory = directory
        self.deadline = math.inf
        self._settings = list(_SETTINGS)
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()

    def offer_token_to(self, urls: Sequence[str]) -> None:
        """Only these hosts get the token, and none of the user's credential helpers sees it to save it."""
        if not self._token:
            return
        self._settings.append("credential.helper=")
        for url in (urlsplit(without_credentials(url)) for url in urls if re.match("https?://", url)):
            self._settings.append(f"credential.{url.scheme}://{url.netloc}.helper={TOKEN_HELPER}")

    def text(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin, env=env)).removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """For a question that git answers with a failure when there is no such thing."""
        try:
            return self.text(*arguments) or None
        except GitError:
            return None

    def run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        transfer_seconds: float | None = None,
    ) -> bytes:
        """`transfer_seconds` marks a command that talks to the remote, and limits it."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        with tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            # In a session of its own git has no terminal to prompt on, and when dvw is killed
            # it lives on to release its locks.
            with subprocess.Popen(
                ["git", *(part for setting in self._settings for part in ("-c", setting)), *arguments],
                cwd=self.directory,
                env={**inherited, **_UNATTENDED, TOKEN_VARIABLE: self._token, **(env or {})},
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            ) as process:
                try:
                    output, complaint = self._wait(process, arguments[0], transfer_seconds)
                finally:
                    _stop(process)
        if process.returncode:
            raise GitError(f"git {arguments[0]}: {self._fit_to_show(complaint)}")
        return output

    def _wait(
        self, process: subprocess.Popen[bytes], command: str, transfer_seconds: float | None
    ) -> tuple[bytes, bytes]:
        limit = time.monotonic() + (transfer_seconds or _LOCAL_SECONDS)
        while time.monotonic() < (min(limit, self.deadline) if transfer_seconds else limit):
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_POLL_SECONDS)
        raise GitError(f"git {command}: no answer in time")

    def _fit_to_show(self, complaint: bytes) -> str:
        text = without_credentials(complaint.decode(errors="replace"))
        if self._token:
            text = text.replace(self._token, "***")
        lines = (line for line in text.splitlines() if not line.startswith("hint:"))
        return one_line(" ".join(lines))[:600].rstrip(".")


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With its helpers, which would hold its pipes open."""
    if process.poll() is not None:
        return
    if hasattr(os, "killpg"):
        os.killpg(process.pid, signal.SIGTERM)  # on which git removes its lock files
    elif taskkill := shutil.which("taskkill"):
        subprocess.run([taskkill, "/T", "/F", "/PID", str(process.pid)], capture_output=True, check=False)
    try:
        process.wait(timeout=2)
    except subprocess.TimeoutExpired:
        process.kill()
