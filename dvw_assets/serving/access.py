"""Who may ask. A browser carries any page's requests to loopback, so being local is not enough."""

import ipaddress
import re
from collections.abc import Sequence
from hmac import compare_digest

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from dvw_assets.serving.api_error import ApiError


class AccessGuard:
    def __init__(self, app: ASGIApp, key: str, origins: Sequence[str]) -> None:
        self._app, self._key, self._origins = app, key.encode(), origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope), scope["path"]) if scope["type"] == "http" else None
        await (refusal.response() if refusal else self._app)(scope, receive, send)

    def _refusal(self, headers: Headers, path: str) -> ApiError | None:
        if "origin" in headers and headers["origin"] not in self._origins:
            return ApiError(403, "origin_not_allowed", "Web pages may ask only if --allow-origin names them.")
        if not self._key:
            # A page can make its own name lead here, and its requests then carry that name.
            if not is_loopback(re.sub(r":\d+$", "", headers.get("host", "")).strip("[]")):
                return ApiError(403, "host_not_allowed", "With no key set, only localhost is served.")
        elif path != "/health":
            scheme, _, key = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not compare_digest(key.strip().encode("latin-1"), self._key):
                return ApiError(401, "invalid_api_key", "Send this server's key as the API key.")
        return None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
