"""Reads what engines have written to their log, to show that they are alive or why they are not."""

import re
import time
from pathlib import Path

_TAIL_BYTES = 200_000
_LINE_CHARACTERS = 400
_LINES = 5
# vLLM starts a line with its process, level, time and source file.
_PREFIX = re.compile(r"(?:\(\S+ pid=\d+\) *)?(?:[A-Z]+ [\d-]+ [\d:]+ \[\S+\] ?)?")
_STACK = re.compile(r'File "|(?:Current t|T)hread 0x|Extension modules:|<no Python frame>')
_CAUSE = re.compile(r"[\w.]*(?:Error|Exception|OutOfResources)\b:|Fatal|NCCL (?:WARN|error)|terminate called")


class EngineLog:
    """One run's, for all its models."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"")
        self.path, self._start = path, 0

    def begin(self, model: str) -> None:
        """Only what comes after this is read."""
        self.mark(model)
        self._start = self.path.stat().st_size

    def mark(self, event: str, details: str = "") -> None:
        with self.path.open("ab") as file:
            file.write(f"\n==== {event}, {time.ctime()}\n{details}".encode())

    def latest(self) -> str:
        return "".join(self._lines()[-1:])

    def causes(self) -> str:
        """Its errors, or else its last lines. A worker's first error is often the cause of all the others."""
        lines = self._lines()
        errors = list(dict.fromkeys(filter(_CAUSE.match, lines)))
        # Native code may say why it gives up in any words, just before it does.
        named = any(not line.startswith("Fatal") for line in errors)
        shown = errors[:1] + errors[1:][1 - _LINES :] if named else lines[-_LINES:]
        if not shown:
            return f"It wrote nothing to {self.path}."
        return "\n  ".join([f"From {self.path}:", *shown])

    def _lines(self) -> list[str]:
        with self.path.open("rb") as file:
            file.seek(max(self._start, self.path.stat().st_size - _TAIL_BYTES))
            text = file.read().decode(errors="replace")
        plain = re.sub(r"\x1b\[[\d;]*[A-Za-z]", "", text)
        lines = (_PREFIX.sub("", line, count=1).strip() for line in plain.splitlines())
        return [line[:_LINE_CHARACTERS] for line in lines if line and not _STACK.match(line)]
