r"""Find the answer in a model's text: what stands inside `\boxed{...}`."""

import re

# TeX lets a one-token argument go without braces, and some worked solutions do: `$\boxed 7$`.
BOX_OPENING = re.compile(
    r"\\(?:boxed|fbox|framebox)"
    r"(?:\s*\{| +(?P<bare>-?\d+(?:\.\d+)?|[A-Za-z]|\\pi)(?=\.?[ \t]*(?:[$\n]|\\[)\]]|\Z)))"
)
_TYPESETTING = re.compile(r"\\(?:text\w*|mbox|q?quad|[,;:! ()\[\]\\])|[${}*&~]|^\s*- ", re.MULTILINE)
_NAME = r"\b[A-Za-z](?:_ ?\w+)? *= *"
_JOINT = re.compile(rf"(?P<comma>[,;])? ?(?P<word>and|or)? ?(?P<name>{_NAME})?")
_BRACE_OR_ESCAPE = re.compile(r"\\.|[{}]", re.DOTALL)
_LEAVES_MATH = re.compile(r"(?<!\\)(?:\$|\\[)\]]|\n)")


def closing_brace(text: str, start: int = 0) -> int | None:
    """Where the group that is open at `start` closes. Escaped braces do not count."""
    depth = 1
    for token in _BRACE_OR_ESCAPE.finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return token.start()
    return None


def last_box(text: str) -> str | None:
    """The content of the last box. None if that box is empty or cut off: an earlier one was superseded."""
    openings = list(BOX_OPENING.finditer(text))
    return _box_at(openings[-1])[0] if openings else None


def closing_boxes(text: str) -> str | None:
    """Like `last_box`, but a row of boxes with only joining words between them is one answer: a list."""
    openings = list(BOX_OPENING.finditer(text))
    if not openings or (answer := _box_at(openings[-1])[0]) is None:
        return None
    entries, names, joints = [answer], [], set()
    for opening, following in zip(openings[-2::-1], openings[::-1], strict=False):
        content, end = _box_at(opening)
        between = _TYPESETTING.sub(" ", text[end : following.start()])
        joint = _JOINT.fullmatch(" ".join(between.split()))
        if not content or not joint or end > following.start():
            break
        if not (joint["word"] or joint["comma"] or joint["name"]) and _is_letter(content) != _is_letter(
            answer
        ):
            break  # a value, and then the option that has it
        entries.append(content)
        names.append(joint["name"] or "")
        joints.add(joint["word"])
    if len(entries) == 1:
        return answer
    first = openings[-len(entries)].start()
    name = re.search(rf"{_NAME}$", _TYPESETTING.sub(" ", text[max(first - 30, 0) : first]))
    names.append(name[0] if name and any(names) else "")
    row = dict.fromkeys(name + entry for name, entry in zip(names[::-1], entries[::-1], strict=True))
    return (" or " if "or" in joints else ", ").join(row)


def _box_at(opening: re.Match[str]) -> tuple[str | None, int]:
    """A box's content, and where the box ends."""
    if opening["bare"]:
        return opening["bare"], opening.end()
    end = closing_brace(opening.string, opening.end())
    return (None, 0) if end is None else (opening.string[opening.end() : end].strip() or None, end + 1)


def _is_letter(content: str) -> bool:
    return re.fullmatch(r"(?:\\\w+\{)?\(?[A-J]\)?\}?", content) is not None


def final_answer(
    text: str,
    thinking_end: str = "</think>",
    *,
    thinking_open: bool = False,
    thinking_start: str = "<think>",
) -> str | None:
    """The answer of a finished chain: the last box after the end of thinking.

    `thinking_open` says that the prompt opened the thinking block. A box in an open block is no answer.
    """
    _, ended, reply = text.rpartition(thinking_end) if thinking_end else ("", "", text)
    still_thinking = (thinking_open and not ended) or (thinking_start and thinking_start in reply)
    return None if still_thinking else last_box(reply)


def box_is_closed(continuation: str) -> bool:
    r"""Whether the text written after `\boxed{` has closed that box."""
    return "}" in continuation and closing_brace(continuation) is not None


def forced_answer(continuation: str, *, stopped: bool = False) -> str | None:
    r"""The answer in the text written after `\boxed{`: all up to the brace that closes the box.

    A model that forgets the brace has still answered if it ends the formula or the line, or if it
    `stopped` by itself. Otherwise it was cut off, and the start of an answer is no answer.
    """
    end = closing_brace(continuation)
    if end is not None:
        return continuation[:end].strip() or None
    answer, *rest = _LEAVES_MATH.split(continuation.lstrip().lstrip("$"), maxsplit=1)
    complete = (rest or stopped) and box_is_closed(answer + "}")
    return answer.strip() or None if complete else None


def gold_in(solution: str) -> str:
    """The answer that a worked solution boxes or gives after ####; otherwise all of the text."""
    return closing_boxes(solution) or solution.rpartition("####")[2].strip()
