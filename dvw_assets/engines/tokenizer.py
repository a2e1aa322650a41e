"""Text to token ids and back, and the chat template. A server may stand in for the model's own files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Protocol

Message = Mapping[str, Any]  # `role` and `content`, as in OpenAI's chat API


class Tokenizer(Protocol):
    """It is pickled, to reach the process of each replica."""

    @property
    def template(self) -> str:
        """The source of the chat template."""

    @property
    def stop_tokens(self) -> frozenset[int]:
        """Those with which the model ends its turn."""

    def encode(self, text: str) -> list[int]:
        """Adds no token of its own, and reads special tokens in the text as such."""

    def decode(self, tokens: Sequence[int]) -> str:
        """Special tokens stay, since some models mark their thinking with them."""

    def render(
        self, messages: Sequence[Message], arguments: Mapping[str, Any], today: date, *, reply: bool = True
    ) -> str:
        """With `reply`, the text ends where the model starts to write. Raises jinja2's TemplateError."""


@dataclass(frozen=True)
class TransformersTokenizer:
    backend: Any
    stop_tokens: frozenset[int]

    @property
    def template(self) -> str:
        return str(self.backend.get_chat_template())

    def encode(self, text: str) -> list[int]:
        return list(self.backend.encode(text, add_special_tokens=False))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.backend.decode(tokens, skip_special_tokens=False, clean_up_tokenization_spaces=False))

    def render(
        self, messages: Sequence[Message], arguments: Mapping[str, Any], today: date, *, reply: bool = True
    ) -> str:
        return str(
            self.backend.apply_chat_template(
                [dict(message) for message in messages],
                chat_template=fix_date(self.template, today),
                tokenize=False,
                add_generation_prompt=reply,
                **arguments,
            )
        )


def fix_date(template: str, today: date) -> str:
    """Templates ask `strftime_now` for the date. They cannot be given functions, so a macro hides it."""
    if "strftime_now" not in template:
        return template
    fields = {f"%-{letter}": today.strftime(f"%{letter}").lstrip("0") or "0" for letter in "dmHIj"}
    fields |= {f"%{letter}": today.strftime(f"%{letter}") for letter in "aAbBcdDeFHIjmMpSTuwxXyYzZ"}
    filters = "".join(f" | replace({field!r}, {text!r})" for field, text in fields.items())
    return "{% macro strftime_now(format) %}{{ format" + filters + " }}{% endmacro %}\n" + template
