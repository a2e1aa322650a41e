"""The routes, and the server that runs them."""

import asyncio
import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from dvw_assets.errors import UserError
from dvw_assets.serving.access import AccessGuard, is_loopback
from dvw_assets.serving.api_error import ApiError, engine_down
from dvw_assets.serving.chat_request import read_chat_request
from dvw_assets.serving.completion import Completion
from dvw_assets.serving.supervisor import Supervisor

SERVE_KEY_VARIABLE = "DVW_SERVE_KEY"
MAX_BODY_BYTES = 2**20
_SHUTDOWN_SECONDS = 5


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    queue: int  # the most requests that run or wait
    origins: Sequence[str]
    ignore_sampling: bool
    key: str = field(default_factory=lambda: os.environ.get(SERVE_KEY_VARIABLE, "").strip(), repr=False)

    def bind(self) -> socket.socket:
        """Before the model loads, so that a taken port is known at once. It does not listen yet."""
        if not self.key and not is_loopback(self.host):
            raise UserError(
                f"--host {self.host} opens the model to other machines. Set {SERVE_KEY_VARIABLE} to a "
                "secret, which clients then send as their API key."
            )
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
            listener.bind((self.host, self.port))
        except OSError as error:
            raise UserError(
                f"Cannot serve at {self.host}:{self.port} ({error.strerror}). Change --port or --host."
            ) from None
        return listener


def build_app(endpoint: Endpoint, model: str, supervisor: Supervisor) -> Starlette:
    card = {"id": model, "object": "model", "created": int(time.time()), "owned_by": "dvw"}

    async def health(_: HttpRequest) -> Response:
        if supervisor.load is None:
            raise engine_down()
        return JSONResponse({"status": "ok", **supervisor.load._asdict()})

    async def models(request: HttpRequest) -> Response:
        return JSONResponse(card if request.path_params else {"object": "list", "data": [card]})

    async def chat(request: HttpRequest) -> Response:
        asked = read_chat_request(await _body(request))
        if supervisor.load is None:
            raise engine_down()
        if len(supervisor) >= endpoint.queue:
            raise ApiError(429, "queue_full", f"{endpoint.queue} requests are under way. Try again soon.")
        return Completion(supervisor, model, asked, asked.query(endpoint.ignore_sampling))

    return Starlette(
        routes=[
            Route("/health", health),
            Route("/v1/models", models),
            Route("/v1/models/{name:path}", models),
            Route("/v1/chat/completions", chat, methods=["POST"]),
        ],
        middleware=[
            Middleware(CORSMiddleware, endpoint.origins, allow_methods=["*"], allow_headers=["*"]),
            Middleware(AccessGuard, endpoint.key, endpoint.origins),
        ],
        exception_handlers=dict.fromkeys((ApiError, HTTPException, ClientDisconnect), _error_response),
    )


async def run_server(
    endpoint: Endpoint,
    listener: socket.socket,
    model: str,
    supervisor: Supervisor,
    on_ready: Callable[[], None],
) -> None:
    supervising = asyncio.create_task(supervisor.run())
    try:
        starting = asyncio.create_task(supervisor.started.wait())
        await asyncio.wait((supervising, starting), return_when=asyncio.FIRST_COMPLETED)
        if supervisor.started.is_set():
            listener.listen()
            on_ready()
            app = build_app(endpoint, model, supervisor)
            # The access log would hold whatever a client puts in a URL.
            config = uvicorn.Config(
                app,
                log_level="warning",
                access_log=False,
                lifespan="off",
                timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            )
            await uvicorn.Server(config).serve([listener])
    finally:
        supervising.cancel()
        with suppress(asyncio.CancelledError):
            await supervising


async def _body(request: HttpRequest) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise ApiError(413, "request_too_large", f"A request may have {MAX_BODY_BYTES:,} bytes at most.")
    return bytes(body)


async def _error_response(_: HttpRequest, error: Exception) -> Response:
    if isinstance(error, ApiError):
        return error.response()
    message = "dvw answers POST /v1/chat/completions, GET /v1/models and GET /health."
    return ApiError(getattr(error, "status_code", 400), "unknown_url", message).response()
