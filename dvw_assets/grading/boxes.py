r"""Find the answer in a model's text: what stands inside `\boxed{...}`."""

import re

# TeX lets a one-token argument go without braces, and some worked solutions do: `$\boxed 7$`.
_BARE = r"-?\d+(?:\.\d+)?|[A-Za-z]|\\pi|\\d?frac\{\w+\}\{\w+\}"
_BARE_ENDS = r"(?:(?=\.?[ \t]*(?:[$\n]|\\[)\]]|\Z))|(?<=\d)(?= [a-z]{2}))"
BOX_OPENING = re.compile(rf"\\(?:boxed|f(?:rame)?box)(?:\s*\{{|(?: +|(?=\\))(?P<bare>{_BARE}){_BARE_ENDS})")
_TYPESETTING = re.compile(r"\\(?:text\w*|mbox|q?quad|[,;:! ()\[\]\\])|[${}*&~]|^\s*(?:-|\d\.) ", re.MULTILINE)
_NAME = r"\b[A-Za-z](?:_ ?\w+)? *= *"
_JOINT = re.compile(
    rf"(?:[a-z]+(?= and| or))?(?P<comma>[,;])? ?(?P<word>and|or|as well as)? ?(?P<name>{_NAME})?"
)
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


def closing_boxes(text: str) -> str | None:
    """The last box, or a closing row of boxes with only joining words between them, which is a list.

    None if the last box is empty or cut off: an earlier one was superseded.
    """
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
        is_joined = joint["word"] or joint["comma"] or joint["name"]
        if not is_joined and _is_letter(content) != _is_letter(answer):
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


def forced_answer(continuation: str, *, stopped: bool = False) -> str | None:
    r"""The answer in the text written after `\boxed{`: all up to the brace that closes the box.

    A model that forgets the brace has still answered if it ends the formula or the line, or if it
    `stopped` by itself. Otherwise it was cut off, and the start of an answer is no answer.
    """
    end = closing_brace(continuation)
    if end is not None:
        return continuation[:end].strip() or None
    answer, *rest = _LEAVES_MATH.split(continuation.lstrip().lstrip("$"), maxsplit=1)
    complete = (rest or stopped) and closing_brace(answer + "}") is not None
    return answer.strip() or None if complete else None


def gold_in(solution: str) -> str:
    """The answer that a worked solution boxes or gives after ####; otherwise all of the text."""
    return closing_boxes(solution) or solution.rpartition("####")[2].strip()
