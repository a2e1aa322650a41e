"""Questions and conversations to prompts, through the model's own chat template."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from jinja2 import TemplateError

from dvw_assets.engines.tokenizer import Message
from dvw_assets.errors import UserError
from dvw_assets.generation.vocabulary import Vocabulary
from dvw_assets.study import CAP_PLACEHOLDER, Arm, Mode

_PROBE = "What is 17 + 25?"
_SWITCH_WORDS = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(
    ["false", "no", "off", "0"], False
)


class Prompt(NamedTuple):
    text: str
    tokens: list[int]


class Prompter:
    """`today` is what a template that states the date is told, so that a prompt is the same on any day."""

    def __init__(self, vocabulary: Vocabulary, arm: Arm, mode: Mode, today: date) -> None:
        self._vocabulary = vocabulary
        self._arm = arm
        self._mode = mode
        self._today = today
        self._refuse_ignored_switches()
        # Only what the template adds after the question counts: a question may mention the markers.
        probe = self._render([{"role": "user", "content": _PROBE}], mode.template)
        self.opens_thinking = vocabulary.is_thinking(probe.rpartition(_PROBE)[2])

    def ask(self, question: str | Sequence[Message], told_cap: int = 0) -> Prompt:
        """A conversation's last user message gains the mode's instruction, and its system text the mode's."""
        system, instruction = (
            (text or "").replace(CAP_PLACEHOLDER, str(told_cap))
            for text in (self._mode.system, self._mode.instruction)
        )
        messages = [{"role": "user", "content": question}] if isinstance(question, str) else list(question)
        if not messages or messages[-1]["role"] != "user":
            raise UserError("A conversation must end with a message from the user.")
        messages[-1] = {"role": "user", "content": _paragraphs(messages[-1]["content"], instruction)}
        if messages[0]["role"] == "system":
            system = _paragraphs(system, messages.pop(0)["content"])
        if system:
            messages.insert(0, {"role": "system", "content": system})
        text = self._render(messages, self._mode.template)
        return Prompt(text, self._vocabulary.encode(text))

    def _render(self, messages: Sequence[Message], arguments: dict[str, Any]) -> str:
        try:
            return self._vocabulary.tokenizer.render(messages, arguments, self._today)
        except TemplateError as error:
            raise UserError(
                f"The chat template of {self._arm.model} refuses these messages in mode {self._arm.mode}: "
                f"{error}. Change the messages, or the mode's `system` or `template`."
            ) from error

    def _refuse_ignored_switches(self) -> None:
        """Otherwise two modes would be one, and the study would compare a model with itself."""
        arguments = self._mode.template

        def rendered(key: str, value: object) -> str:
            return self._render([{"role": "user", "content": _PROBE}], {**arguments, key: value})

        for key, value in arguments.items():
            switch = _SWITCH_WORDS.get(str(value).lower())
            if switch is None:
                ignored = key not in self._vocabulary.tokenizer.template
            else:
                ignored = rendered(key, value) == rendered(key, not switch)
                if ignored and rendered(key, switch) != rendered(key, value):
                    raise UserError(
                        f"modes.{self._arm.mode}.template: the chat template of {self._arm.model} takes "
                        f"{value!r} for its opposite. Write `{key} = {str(switch).lower()}`, with no quotes."
                    )
            if ignored:
                raise UserError(
                    f"modes.{self._arm.mode}.template: the chat template of {self._arm.model} ignores "
                    f"`{key}`. Give this model a mode without it, and list the model's own `modes`."
                )


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
