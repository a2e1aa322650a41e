"""One chat completion, from the worker's news to the client's reply."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator
from typing import Any
from uuid import uuid4

from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from dvw_assets.errors import UserError
from dvw_assets.serving.api_error import ApiError, engine_down
from dvw_assets.serving.chat_request import ChatRequest
from dvw_assets.serving.supervisor import Mailbox, Supervisor
from dvw_assets.serving.worker import Gain
from dvw_assets.solving import Query, Solution, TooLongError

_KEEP_ALIVE_SECONDS = 1.0

_log = logging.getLogger("dvw.serve")


class Completion(Response):
    """A response that does its work as it is sent, so that the work ends with the client's connection."""

    def __init__(self, supervisor: Supervisor, model: str, request: ChatRequest, query: Query) -> None:
        super().__init__()
        self._supervisor, self._request, self._query = supervisor, request, query
        self._head = {"id": f"chatcmpl-{uuid4().hex}", "created": int(time.time()), "model": model}
        self._began = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._supervisor.ask(self._query, live=bool(self._request.stream)) as mailbox:
            replying = asyncio.create_task(self._reply(mailbox, scope, receive, send))
            leaving = asyncio.create_task(_departure(receive))
            try:
                await asyncio.wait((replying, leaving), return_when=asyncio.FIRST_COMPLETED)
                if replying.done():
                    replying.result()
            finally:
                replying.cancel()
                leaving.cancel()

    async def _reply(self, mailbox: Mailbox, scope: Scope, receive: Receive, send: Send) -> None:
        news = await mailbox.get()
        if isinstance(news, UserError):
            code = "context_length_exceeded" if isinstance(news, TooLongError) else "invalid_value"
            await ApiError(400, code, str(news), "messages").response()(scope, receive, send)
        elif news is not None and self._request.stream:
            headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
            await StreamingResponse(self._events(mailbox), 200, headers, "text/event-stream").stream_response(
                send
            )
        elif news is not None and isinstance(solution := await mailbox.get(), Solution):
            message = {"role": "assistant", "content": solution.reply, **_thinking(solution.thinking)}
            choice = {"index": 0, "message": message, "finish_reason": _finish_reason(solution)}
            body = {**self._head, "object": "chat.completion", "choices": [choice], **self._results(solution)}
            await JSONResponse({**body, "usage": _usage(solution)})(scope, receive, send)
        else:
            await engine_down().response()(scope, receive, send)

    async def _events(self, mailbox: Mailbox) -> AsyncIterator[str]:
        yield self._chunk({"role": "assistant", "content": ""})
        while True:
            try:
                async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                    news = await mailbox.get()
            except TimeoutError:
                yield ": keep-alive\n\n"
                continue
            if not isinstance(news, Gain):
                break
            yield self._chunk(_thinking(news.thinking) | ({"content": news.reply} if news.reply else {}))
        if not isinstance(news, Solution):
            yield _event(engine_down().body)
            return
        results = self._results(news)
        yield self._chunk({}, _finish_reason(news), **results)
        if self._request.stream_options and self._request.stream_options.include_usage:
            yield self._chunk({}, choices=[], usage=_usage(news), **results)
        yield "data: [DONE]\n\n"

    def _chunk(self, delta: dict[str, str], finish_reason: str | None = None, **fields: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return _event({**self._head, "object": "chat.completion.chunk", "choices": [choice], **fields})

    def _results(self, solution: Solution) -> dict[str, Any]:
        seconds = time.monotonic() - self._began
        _log.info("Answered in %.1f s. Chains: %d. Tokens: %d.", seconds, solution.chains, solution.tokens)
        return {"answer": solution.answer, "confidence": solution.confidence, "chains": solution.chains}


async def _departure(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _event(content: dict[str, Any]) -> str:
    return f"data: {json.dumps(content)}\n\n"


def _thinking(text: str) -> dict[str, str]:
    return {"reasoning_content": text} if text else {}


def _finish_reason(solution: Solution) -> str:
    """A forced answer is a whole one, so only a budget that bought no answer counts as too short."""
    return "length" if solution.answer is None else "stop"


def _usage(solution: Solution) -> dict[str, int]:
    prompt, spent = solution.prompt_tokens, solution.tokens
    return {"prompt_tokens": prompt, "completion_tokens": spent, "total_tokens": prompt + spent}
