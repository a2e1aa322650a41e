"""A request to /v1/chat/completions, read into a query. What cannot be honoured is refused by name."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from dvw_assets.serving.api_error import ApiError
from dvw_assets.solving import Query

# Parameters that are accepted only with a value that asks for nothing.
_NEUTRAL: dict[str, list[Any]] = {
    "n": [1],
    "stop": [[], ""],
    "tools": [[]],
    "functions": [[]],
    "tool_choice": ["none", "auto"],
    "logprobs": [False],
    "top_logprobs": [0],
    "logit_bias": [{}],
    "presence_penalty": [0],
    "frequency_penalty": [0],
    "response_format": [{"type": "text"}],
    "modalities": [["text"]],
    "store": [False],
}
# These have no bearing on the reply.
_IGNORED = {
    "model",
    "user",
    "metadata",
    "safety_identifier",
    "prompt_cache_key",
    "service_tier",
    "parallel_tool_calls",
}

TokenLimit = Annotated[int, Field(ge=1)] | None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str

    @field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, content: Any) -> Any:
        if not isinstance(content, list):
            return content
        if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
            raise ValueError("only text is supported")
        return "\n".join(part["text"] for part in content)


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)

    messages: Annotated[list[ChatMessage], Field(min_length=1)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: TokenLimit = None
    max_completion_tokens: TokenLimit = None
    seed: int | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None

    def query(self, ignore_sampling: bool) -> Query:
        messages: list[dict[str, str]] = []
        for message in self.messages:
            role = "system" if message.role == "developer" else message.role
            if messages and messages[-1]["role"] == role:  # many templates want the roles to alternate
                messages[-1]["content"] += f"\n\n{message.content}"
            else:
                messages.append({"role": role, "content": message.content})
        return Query(
            messages,
            max_tokens=min(filter(None, (self.max_tokens, self.max_completion_tokens)), default=None),
            seed=self.seed,
            temperature=None if ignore_sampling else self.temperature,
            top_p=None if ignore_sampling else self.top_p,
        )


def read_chat_request(body: bytes) -> ChatRequest:
    try:
        request = ChatRequest.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        cause = fault["msg"].removeprefix("Value error, ")
        raise ApiError(400, "invalid_value", f"{place or 'The body'}: {cause}.", place or None) from None
    for name, value in (request.model_extra or {}).items():
        if value is not None and name not in _IGNORED and value not in _NEUTRAL.get(name, ()):
            raise ApiError(400, "unsupported_parameter", f"dvw cannot honour `{name}`. Leave it out.", name)
    return request
