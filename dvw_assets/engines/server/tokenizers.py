"""A server stands in for the tokenizer and chat template of a model whose own files are not at hand."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from dvw_assets.engines.server.connection import Connection
from dvw_assets.engines.server.ollama import loaded_context, show_model
from dvw_assets.engines.server.served import Served, find_model
from dvw_assets.engines.server.spelling import Spelling
from dvw_assets.engines.tokenizer import Message, fix_date
from dvw_assets.errors import UserError


class LlamaTokenizer:
    """llama-server splits and joins text on request, and gives out the template that is in the GGUF."""

    def __init__(self, connection: Connection, served: Served) -> None:
        self._connection, self._model = connection, served.id
        properties = connection.get("/props", model=served.id)
        self.template: str = properties["chat_template"]
        self._special = {name: properties[name] for name in ("bos_token", "eos_token")}
        # Asked to ignore the tokens that end a turn, it lists them as biases.
        asking = {"model": served.id, "prompt": "a", "n_predict": 0, "ignore_eos": True, "logit_bias": []}
        biases = connection.post("/completion", asking)["generation_settings"]["logit_bias"]
        self.stop_tokens = frozenset(each["token"] for each in biases if each["bias"] is None)

    def encode(self, text: str) -> list[int]:
        return list(self._ask("/tokenize", content=text, add_special=False, parse_special=True)["tokens"])

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._ask("/detokenize", tokens=list(tokens))["content"])

    def render(
        self, messages: Sequence[Message], arguments: Mapping[str, Any], today: date, *, reply: bool = True
    ) -> str:
        from transformers.utils.chat_template_utils import render_jinja_template

        rendered = render_jinja_template(
            [[dict(message) for message in messages]],
            chat_template=fix_date(self.template, today),
            add_generation_prompt=reply,
            **{**self._special, **arguments},
        )
        return str(rendered[0][0])

    def _ask(self, path: str, **body: Any) -> Any:
        return self._connection.insist(lambda: self._connection.post(path, {"model": self._model, **body}))


class OllamaTokenizer:
    """Ollama renders its own template, which is what its users' apps get."""

    _BLANK = "dvw-blank-{}-ends"

    def __init__(self, connection: Connection, served: Served) -> None:
        self._connection, self._model = connection, served.id
        shown = show_model(connection, served)
        metadata = shown["model_info"]
        self._spelling = Spelling(metadata)
        self._thinks = "thinking" in shown.get("capabilities", ())
        # A mode may only set what the template mentions, and Ollama has other words for this.
        self.template: str = shown.get("template", "") + " reasoning_effort" * self._thinks
        stops = re.findall(r'^stop\s+(".*")$', shown.get("parameters", ""), re.MULTILINE)
        ids = (self._spelling.ids.get(json.loads(stop).encode()) for stop in stops)
        end: int = metadata["tokenizer.ggml.eos_token_id"]
        self.stop_tokens = frozenset([end, *(each for each in ids if each is not None)])
        self._forms: dict[str, str] = {}

    def encode(self, text: str) -> list[int]:
        return self._spelling.encode(text.encode())

    def decode(self, tokens: Sequence[int]) -> str:
        return self._spelling.decode(tokens).decode(errors="replace")

    def render(
        self, messages: Sequence[Message], arguments: Mapping[str, Any], today: date, *, reply: bool = True
    ) -> str:
        """Ollama takes long over a call, so it renders a form with blanks, which many prompts share."""
        think = arguments.get("reasoning_effort", arguments.get("enable_thinking")) if self._thinks else None
        blanks = [{"role": each["role"], "content": self._BLANK.format(n)} for n, each in enumerate(messages)]
        key = repr((blanks, think, today))
        if (form := self._forms.get(key)) is None:
            form = self._connection.insist(lambda: self._render_form(blanks, think))
            form = form.replace(date.today().isoformat(), today.isoformat())
            if len(messages) <= 2:
                self._forms[key] = form
        return re.sub(self._BLANK.format(r"(\d+)"), lambda blank: messages[int(blank[1])]["content"], form)

    def _render_form(self, messages: list[dict[str, str]], think: object) -> str:
        context = loaded_context(self._connection, self._model)  # any other would reload the model
        body = {
            "model": self._model,
            "messages": messages,
            "think": think,
            "options": {"num_ctx": context or 1024},
            "truncate": False,
            "stream": False,
            "_debug_render_only": True,
        }
        if not (rendered := self._connection.post("/api/chat", body).get("_debug_info")):
            raise UserError(f"{self._connection.name} does not show its prompts. Update Ollama.")
        return str(rendered["rendered_template"])


def served_tokenizer(address: str, model: str) -> LlamaTokenizer | OllamaTokenizer | None:
    """None if this kind of server cannot stand in."""
    connection = Connection(address)
    served = connection.at_start(lambda: find_model(connection, model))
    if served.program == "ollama":
        return connection.at_start(lambda: OllamaTokenizer(connection, served))
    if served.program == "llamacpp":
        return connection.at_start(lambda: LlamaTokenizer(connection, served))
    return None
