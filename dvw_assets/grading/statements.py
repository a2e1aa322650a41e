"""The ways in which a reply points at its answer, whatever the kind of answer."""

import json
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator

from dvw_assets.grading.boxes import BOX_OPENING, closing_boxes
from dvw_assets.grading.kind import UNKNOWN_QUESTION, AnswerKind, Question
from dvw_assets.grading.replies import reply_in

LONGEST_STATEMENT = 600  # characters that are looked at after an announcement, or at either end of a reply
_MOST_ANNOUNCEMENTS = 20  # a model in a loop makes thousands

_TAGGED = re.compile(r"<((?:final[_ ]?)?answer)>((?:(?!<\1>).)*?)(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)
_JSON_VALUE = r"""\s*:\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|\[([^\[\]{}]*)\]|([^\s,{}\[\]]+))"""
_JSON_FIELDS = [
    re.compile(rf"""["'](?:{keys})["']{_JSON_VALUE}""", re.IGNORECASE)
    for keys in ("(?:final|correct)[_ ]?answer", "answer", "result|choice|option|label|category")
]
_ANNOUNCEMENT = re.compile(
    r"(?:\banswers?|\bfinal (?:result|value)|\b(?:correct|right|best|most \w+) "
    r"(?:option|choice|response|letter))"
    r"(?: to (?:the|this|your) \w+)?[*_]*"
    r"(?:,? (?:\w+, )?(?:is|are|(?:would|should|must|will) be)\b[*_]*:?| ?[:=：]|(?P<heading>[ \t]*$))"
    r"|^####(?!#)(?! *\d+[.):] +\w)(?= *(?:[-$\\(]*\d(?![\d.,]* [A-Za-z].*\n+\w)|.*\Z))",
    re.IGNORECASE | re.MULTILINE,
)
_SUPPOSING = re.compile(
    r"\b(?:if|whether|suppose|assume|wrong|incorrect|check(?:ing)?|verify)(?: \w+){0,2} $", re.I
)
_DISPLAY = re.compile(
    r"\$\$.+?\$\$|\\\[.+?\\\]|(?:```\w*\n|\\begin\{(?:equation|align)\*?\})(.+?)(?:```|\\end\{(?:equation|align)\*?\})",
    re.DOTALL,
)
_ABBREVIATIONS = ("approx", "ca", "Mrs", "[DJMS]r", "[MS]t", "vs", "sq", r"\w\.[A-Za-z]")
_NO_ABBREVIATION = "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS)
_NO_INITIAL = r"(?:(?<!\b[A-Z]\.)|(?= (?:The|It|This|That|So|We)\b))"
_SENTENCE_END = re.compile(rf"[.!?。]{_NO_ABBREVIATION}{_NO_INITIAL}[*\"”]*\s+")
PLEASANTRY = re.compile(
    r"(?:sure|certainly|of course|ok(?:ay)?|(?:that's a )?(?:great|good) question)\W*$|(?:i )?hope "
    r"|let me know",
    re.IGNORECASE,
)


class StatingKind(AnswerKind, ABC):
    """Looks for the answer in tags or JSON, then in boxes, then after `Answer:`, and last in the prose."""

    def read(self, reply: str, question: Question) -> str | None:
        return self._pointed_at(reply, question, self.unannounced)

    def read_stated(self, text: str, question: Question = UNKNOWN_QUESTION) -> str | None:
        reply = reply_in(text)
        return self._pointed_at(reply, question, self.marked) if reply else None

    def _pointed_at(
        self, reply: str, question: Question, otherwise: Callable[[str, Question], str | None]
    ) -> str | None:
        if inner := _field(reply):
            return self.read(inner, question) or self.marked(inner, question)
        if boxed := closing_boxes(reply):
            return self.marked(boxed, question)
        *withdrawn, rest = BOX_OPENING.split(reply)  # by a last box that is empty or cut off
        announced = self.announced(list(_announcements(rest)), question)
        return announced or (None if withdrawn else otherwise(reply, question))

    def marked(self, text: str, question: Question) -> str | None:
        """The answer, given a text that holds nothing else."""
        return text

    @abstractmethod
    def announced(self, statements: list[str], question: Question) -> str | None:
        """The answer, given the line that follows each announcement, latest first."""

    @abstractmethod
    def unannounced(self, reply: str, question: Question) -> str | None:
        """The answer of a reply that does not point at one."""


def has_marked_answer(reply: str) -> bool:
    """Whether a reply has an answer that is known to be whole even if the reply was cut off."""
    return "</answer>" in reply or closing_boxes(reply) is not None


def sentences(text: str) -> list[str]:
    """A line of displayed maths is one sentence. A question keeps its mark."""
    marked = _SENTENCE_END.sub(lambda end: end[0].rstrip().lstrip(".!。") + "\n", _on_one_line(text))
    return [line.strip() for line in marked.split("\n") if line.strip(" \t-*#_`")]


def _field(reply: str) -> str | None:
    if "<" in reply and (tagged := [tag[2] for tag in _TAGGED.finditer(reply) if tag[2].strip()]):
        return tagged[-1].strip()
    if not re.search(r"""\{\s*["']""", reply):
        return None
    for field in _JSON_FIELDS:
        if found := field.findall(reply):
            quoted, single, listed, bare = found[-1]
            return _unescaped(quoted) or single or re.sub("[\"']", "", listed) or bare.replace("null", "")
    return None


def _unescaped(quoted: str) -> str:
    r"""Models write `\frac` in JSON with one backslash, which is no form feed."""
    mended = re.sub(
        r'\\([\\"/]|u[0-9a-fA-F]{4}|n(?![a-z]))?', lambda escape: escape[0] if escape[1] else r"\\", quoted
    )
    return str(json.loads(f'"{mended}"', strict=False)).encode(errors="replace").decode().strip()


def _announcements(reply: str) -> Iterator[str]:
    for found in reversed(deque(_ANNOUNCEMENT.finditer(reply), _MOST_ANNOUNCEMENTS)):
        lead = reply[max(found.start() - 40, 0) : found.start()].rpartition("\n")[2]
        is_no_heading = found["heading"] is not None and not re.fullmatch(
            r"(?i)[\W\d]*(?:(?:the|final) )*", lead
        )
        if is_no_heading or _SUPPOSING.search(lead):
            continue
        rest = reply[found.end() : found.end() + LONGEST_STATEMENT]
        rest = re.sub(
            r"^(?:[\s:]|[*_]+(?=[\s:]))*(?:as follows:\s*)?(?:(?<=\n)[-•>] |[-•] (?=\D))?", "", rest
        )
        if line := _on_one_line(rest).partition("\n")[0].strip():
            yield line


def _on_one_line(text: str) -> str:
    return _DISPLAY.sub(lambda block: " ".join((block[1] or block[0]).split()), text)
