"""HTTP to one server. Its failures are sorted into those worth waiting out and those to tell the user."""

import json
import logging
import os
import re
import time
from base64 import b64encode
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx

from dvw_assets.engines.protocol import PATIENCE_SECONDS
from dvw_assets.errors import UserError

KEY_VARIABLE = "DVW_API_KEY"
RETRY_VARIABLE = "DVW_RETRY_SECONDS"
PAUSE_SECONDS = 1.0  # between two tries
_START_SECONDS = 30.0  # before any work there is nothing to lose, so a failure is reported sooner
_LOOKUP_SECONDS = 10.0
_QUOTED_CHARACTERS = 300

_log = logging.getLogger(__name__)
_Reply = TypeVar("_Reply")


class Outage(Exception):
    """A failure that a later try may not meet."""


class NotListening(Outage):
    """Nothing accepts connections at the address."""


class ServerFailingError(UserError):
    """The server has failed for longer than is waited."""


class Connection:
    """Safe to share between threads, and to pickle."""

    def __init__(self, address: str, patience_seconds: float = PATIENCE_SECONDS) -> None:
        self._address, self.patience_seconds = address, patience_seconds
        self.retry_seconds = _retry_seconds(patience_seconds)
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UserError(f"{KEY_VARIABLE} has characters that no API key has. Set it again.")
        url = _parse_address(address)
        login = b64encode(f"{url.username}:{url.password}".encode()).decode() if url.userinfo else ""
        self._secrets = [each for each in (key, login, url.password) if each]
        # httpx logs every URL, so the password travels in a header alone.
        url = url.copy_with(userinfo=b"", query=None, fragment=None)
        self.name = f"The server at {url}"
        self._client = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Basic {login}" if login else f"Bearer {key}"} if login or key else {},
            timeout=httpx.Timeout(patience_seconds, connect=_LOOKUP_SECONDS),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=16),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Connection, (self._address, self.patience_seconds)

    def get(self, path: str, **query: str) -> Any:
        seconds = min(_LOOKUP_SECONDS, self.patience_seconds)
        with self._exchange("GET", path, params=query, timeout=seconds) as response:
            return self._parse(response.read())

    def get_if_offered(self, path: str) -> str:
        """The text of a page that a server need not have, or nothing."""
        try:
            with self._exchange("GET", path, timeout=_LOOKUP_SECONDS) as response:
                return "".join(response.iter_text())
        except (UserError, Outage):
            return ""

    def post(self, path: str, body: dict[str, Any]) -> Any:
        with self._exchange("POST", path, json=body) as response:
            return self._parse(response.read())

    def stream(self, path: str, body: dict[str, Any]) -> Generator[Any]:
        """Server-sent events, or lines of JSON. Closing the generator hangs up, which ends the request."""
        with self._exchange("POST", path, json=body) as response:
            rest = b""
            # Not iter_lines, which also splits at the Unicode line ends that a model may write.
            for chunk in response.iter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    if (data := line.removeprefix(b"data:").strip()).startswith(b"{"):
                        yield self._parse(data)

    def at_start(self, call: Callable[[], _Reply]) -> _Reply:
        """A first call. A busy server is tried again for a while, and an absent one is reported at once."""
        try:
            return self._retry(call, min(_START_SECONDS, self.retry_seconds), unless=NotListening)
        except Outage as outage:
            raise UserError(
                f"{self.name} is not ready ({outage}). Check the address, start the server, "
                "and wait until it has loaded the model."
            ) from None

    def insist(self, call: Callable[[], _Reply]) -> _Reply:
        """A call in the middle of the work, which waits for a server that is restarting."""
        try:
            return self._retry(call, self.retry_seconds, unless=())
        except Outage as outage:
            raise self.given_up(self.retry_seconds, outage) from None

    def warn(self, outage: Outage) -> None:
        _log.warning("%s failed (%s). Trying again.", self.name, outage)

    def given_up(self, seconds: float, cause: object) -> UserError:
        return ServerFailingError(
            f"{self.name} has been failing for {seconds:.0f} s ({cause}). "
            "Restart it and run the same command, which keeps what is finished."
        )

    def close(self) -> None:
        self._client.close()

    def _retry(self, call: Callable[[], _Reply], seconds: float, unless: type | tuple[()]) -> _Reply:
        deadline, warned = time.monotonic() + seconds, False
        while True:
            try:
                return call()
            except Outage as outage:
                if isinstance(outage, unless) or time.monotonic() >= deadline:
                    raise
                if not warned:
                    self.warn(outage)
                warned = True
            time.sleep(PAUSE_SECONDS)

    @contextmanager
    def _exchange(self, method: str, path: str, **content: Any) -> Iterator[httpx.Response]:
        try:
            with self._client.stream(method, path, **content) as response:
                if not response.is_success:
                    raise self._failure(response.status_code, f"{path}: {''.join(response.iter_text())}")
                yield response
        except httpx.RequestError as error:
            outage = NotListening if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout) else Outage
            raise outage(self._quote(f"{type(error).__name__}: {error}")) from None

    def _parse(self, content: bytes) -> Any:
        try:
            reply = json.loads(content)
        except ValueError:
            raise UserError(f"{self.name} does not answer in JSON. Check its address.") from None
        # An error after the start of a stream comes as an event.
        if isinstance(reply, dict) and (error := reply.get("error")):
            code = error.get("code") if isinstance(error, dict) else None
            raise self._failure(code if isinstance(code, int) else 500, str(error))
        return reply

    def _failure(self, status: int, said: str) -> Exception:
        if status in (401, 403):
            return UserError(
                f"{self.name} wants its API key (HTTP {status}). Set {KEY_VARIABLE} to that key."
            )
        if status >= 500 or status in (408, 429):
            return Outage(f"HTTP {status}, {self._quote(said)}")
        return UserError(
            f"{self.name} refused a request (HTTP {status}, {self._quote(said)}). "
            "Check that it is the root of an OpenAI-compatible server, and see its log."
        )

    def _quote(self, said: str) -> str:
        for secret in self._secrets:
            said = said.replace(secret, "[secret]")
        return " ".join(said.split())[:_QUOTED_CHARACTERS]


def _parse_address(address: str) -> httpx.URL:
    address = address.strip() if "://" in address else f"http://{address.strip()}"
    try:
        url = httpx.URL(re.sub(r"(/v1(/chat)?(/completions)?|/api(/chat|/generate))?/?$", "", address))
    except httpx.InvalidURL:
        url = httpx.URL()
    # An @ after the host is the end of a password that has a slash in it.
    if url.scheme not in ("http", "https") or not url.host or "@" in f"{url.raw_path!r}{url.fragment}":
        raise UserError(
            "The server's address is not a URL. Write it like http://localhost:8080, "
            "and percent-encode any punctuation in a password."
        )
    return url


def _retry_seconds(patience_seconds: float) -> float:
    try:
        return float(os.environ.get(RETRY_VARIABLE) or patience_seconds)
    except ValueError:
        raise UserError(f"{RETRY_VARIABLE} must be a number of seconds, such as 60.") from None
