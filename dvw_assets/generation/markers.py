"""Works out from a chat template how its model marks the start and the end of its thinking."""

import re
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

from jinja2 import TemplateError

from dvw_assets.engines.tokenizer import Tokenizer
from dvw_assets.errors import UserError
from dvw_assets.grading.replies import THINKING_MARKERS


class ThinkingMarkers(NamedTuple):
    start: str
    end: str


USUAL_MARKERS = ThinkingMarkers("<think>", "</think>")
# Gemma 4's template names them only to cut thoughts out of earlier turns, and so never writes one.
_CHANNEL_MARKERS = ThinkingMarkers("<|channel>", "<channel|>")
_THOUGHT_TAG = re.compile(r"[<\[◁][\w:|/]*(?:think|thought|reason)[\w:|]*[>\]▷]", re.IGNORECASE)
_THOUGHT, _ANSWER = "dvw-thought", "dvw-answer"
# The ways in which templates take the thought of an earlier turn.
_THOUGHTFUL_REPLIES: list[dict[str, Any]] = [
    *({"content": _ANSWER, field: _THOUGHT} for field in ("reasoning_content", "reasoning", "thinking")),
    {"content": {"blocks": [{"type": "thoughts", "text": _THOUGHT}, {"type": "response", "text": _ANSWER}]}},
]


def find_markers(tokenizer: Tokenizer, model: str) -> ThinkingMarkers:
    """The usual ones where the template says nothing of thinking: some models think unasked."""
    template = tokenizer.template
    tags = _THOUGHT_TAG.findall(template)
    twins = [ThinkingMarkers(end.replace("/", ""), end) for end in tags if "/" in end]
    if USUAL_MARKERS.start in template or USUAL_MARKERS.end in template:
        return USUAL_MARKERS
    for markers in [*twins, _CHANNEL_MARKERS]:
        if markers.start in template and markers.end in template:
            return markers
    if written := _around_a_thought(tokenizer):
        return written
    # Magistral's template may leave its markers to the system prompt, but they are tokens of their own.
    for start, end in THINKING_MARKERS:
        if len(tokenizer.encode(start)) == len(tokenizer.encode(end)) == 1 and not tags:
            return ThinkingMarkers(start, end)
    if tags:
        raise UserError(
            f"The chat template of {model} has {tags[0]}, and does not show where thinking starts and ends. "
            "Set `thinking_start` and `thinking_end` for this model in the study file."
        )
    return USUAL_MARKERS


def _around_a_thought(tokenizer: Tokenizer) -> ThinkingMarkers | None:
    """Has the template write a finished turn, and reads what it puts on each side of the thought."""
    question, today = {"role": "user", "content": "Why?"}, date(2026, 1, 1)
    for reply in _THOUGHTFUL_REPLIES:
        with suppress(TemplateError, TypeError):
            prompt = tokenizer.render([question], {}, today)
            turn = tokenizer.render([question, {"role": "assistant", **reply}], {}, today, reply=False)
            found = re.match(f"{re.escape(prompt)}(.+){_THOUGHT}(.+){_ANSWER}", turn, re.DOTALL)
            if found and found[1].strip() and found[2].strip():
                return ThinkingMarkers(found[1].strip(), found[2].strip())
    return None
