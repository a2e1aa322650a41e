r"""Find the answer in a model's text: what stands inside `\boxed{...}`."""

import re

# TeX lets a one-token argument go without braces, and some worked solutions do: `$\boxed 7$`.
_BOX_OPENING = re.compile(r"\\(?:boxed|fbox|framebox)(?:\s*\{| +(?P<bare>-?\w+(?:\.\d+)?)(?=\.?\$))")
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
    openings = list(_BOX_OPENING.finditer(text))
    if not openings:
        return None
    opening = openings[-1]
    if opening["bare"]:
        return opening["bare"]
    end = closing_brace(text, opening.end())
    return None if end is None else text[opening.end() : end].strip() or None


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
    return last_box(solution) or solution.rpartition("####")[2].strip()
