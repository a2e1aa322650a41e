"""What a model said to its user: its text without the thinking and without special tokens."""

import re

Markers = tuple[str, str]  # what starts and what ends a model's thinking

THINKING_MARKERS: tuple[Markers, ...] = (
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "thinking", "thought", "reasoning", "seed:think")),
    *((f"<{tag}>", f"</{tag}>") for tag in ("THINK", "Thought", "reason", "scratchpad")),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
    ("<|channel|>analysis", "assistantfinal"),  # the same, decoded without special tokens
    ("<|channel>", "<channel|>"),
    ("<|think|>", "<|/think|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("Here is my thought process:", "Here is my response:"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
)
_SPECIAL_TOKEN = re.compile(
    r"<[|｜][\w▁ -]{1,40}[|｜]>|<\w{1,20}\|>|<(?:end_of_turn|extra_id_\d+|SPECIAL_\d+)>|\[\|\w+\|\]"
    r"|</?(?:s|eos|bos|pad|response|output|solution|seed:eos)>|\[(?:/INST|EOS|PAD|END FINAL RESPONSE)\]"
)
_NEXT_TURN = re.compile(r"<\|endoftext\|>|<(?:\|im_start\|>|\|start_header_id\|>|start_of_turn>)user")


def reply_in(text: str, thinking: Markers = ("", ""), *, opened: bool = False) -> str | None:
    """What follows the thinking, or None if that never ended. `opened` says that the prompt began it."""
    if "<" in text and (turn := _NEXT_TURN.search(text)) and not _SPECIAL_TOKEN.match(text):
        text = text[: turn.start()] or text  # a model that is not stopped goes on to talk to itself
    markers = (thinking, *THINKING_MARKERS) if all(thinking) else THINKING_MARKERS
    for _, end in markers:
        if end[0] in text and (position := text.rfind(end)) >= 0:  # one character is found far sooner
            text, opened = text[position + len(end) :], False
    if opened or any(start[0] in text and start in text for start, _ in markers):
        return None
    text = text.replace("<|begin_of_box|>", "<answer>").replace("<|end_of_box|>", "</answer>")
    return _SPECIAL_TOKEN.sub("", text).strip()
