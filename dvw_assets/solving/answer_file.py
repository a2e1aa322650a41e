"""The answers to a file of questions, stored as they come, so that a killed run resumes."""

import json
from collections import defaultdict, deque
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.recipe import Recipe
from dvw_assets.report.tabular import to_csv
from dvw_assets.solving.query import Solution
from dvw_assets.store.atomic import write_atomically

_SOLVED = {
    "answer": pl.String,
    "confidence": pl.Float64,
    "tokens": pl.Int64,
    "chains": pl.Int64,
    "text": pl.String,
}
_SUFFIXES = (".jsonl", ".json", ".csv", ".parquet")
_LINE_START = b'{"id": '


class AnswerFile:
    """The journal is JSON lines: `out` itself, or a file beside it if `out` has another format."""

    def __init__(self, out: Path, recipe: Recipe, ids: Sequence[str], questions: Sequence[str]) -> None:
        if out.suffix.lower() not in _SUFFIXES:
            raise UserError(f"--out {out}: end its name with one of {', '.join(_SUFFIXES)}.")
        self._out, self._ids, self._questions = out, ids, questions
        self.journal = out if out.suffix.lower() == ".jsonl" else out.with_name(f"{out.name}.jsonl")
        shaping = recipe.model_dump_json(exclude={"study": True, "summary": True, "model": {"id"}})
        self._recipe = sha256(shaping.encode()).hexdigest()[:12]
        self._rows: dict[int, dict[str, Any]] = {}

    def resume(self) -> list[int]:
        """The places of the questions that are still to be solved. A file of anything else is left alone."""
        if not self.journal.exists() and self._out.exists():
            raise self._refusal("exists, and no run of `dvw solve` is under way in it")
        content = self.journal.read_bytes() if self.journal.exists() else b""
        unsolved = defaultdict[str, deque[int]](deque)
        for place, question in enumerate(self._questions):
            unsolved[question].append(place)
        for row in self._stored(content):
            if row["recipe"] != self._recipe:
                raise self._refusal("holds the answers of another recipe")
            if not unsolved[row["question"]]:
                raise self._refusal(f"answers a question that is no longer asked, {row['id']!r:.60}")
            place = unsolved[row["question"]].popleft()
            self._rows[place] = row | {"id": self._ids[place]}
        write_atomically(self.journal, b"".join(map(_line, self._rows.values())), durable=True)
        return [place for place in range(len(self._ids)) if place not in self._rows]

    def add(self, place: int, solution: Solution) -> None:
        asked = {"id": self._ids[place], "question": self._questions[place]}
        self._rows[place] = asked | {name: getattr(solution, name) for name in _SOLVED}
        self._rows[place]["recipe"] = self._recipe
        with self.journal.open("ab") as file:
            file.write(_line(self._rows[place]))

    def table(self) -> pl.DataFrame:
        """Once all are solved, in the order of the questions."""
        schema = {"id": pl.String, "question": pl.String, **_SOLVED, "recipe": pl.String}
        return pl.DataFrame([self._rows[place] for place in range(len(self._ids))], schema)

    def finish(self, table: pl.DataFrame) -> None:
        """`table` may have gained columns."""
        write_atomically(self.journal, b"".join(map(_line, table.iter_rows(named=True))), durable=True)
        match self._out.suffix.lower():
            case ".csv":
                write_atomically(self._out, to_csv(table))
            case ".json":
                table.write_json(self._out)
            case ".parquet":
                table.write_parquet(self._out)

    def _stored(self, content: bytes) -> list[dict[str, Any]]:
        rows, lines = [], content.removeprefix(b"\xef\xbb\xbf").split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                row = json.loads(line)
                rows.append({name: row[name] for name in ("id", "question", *_SOLVED, "recipe")})
            except (ValueError, KeyError, TypeError) as error:
                # A kill can cut the last line short.
                torn = isinstance(error, ValueError) and _LINE_START.startswith(line[: len(_LINE_START)])
                if line.strip() and not (torn and number == len(lines)):
                    raise self._refusal(f"has a line that `dvw solve` did not write, line {number}") from None
        return rows

    def _refusal(self, fault: str) -> UserError:
        file = self.journal if self.journal.exists() else self._out
        return UserError(f"{file} {fault}. Choose another --out, or remove that.")


def _line(row: dict[str, Any]) -> bytes:
    return json.dumps(row, ensure_ascii=False).encode() + b"\n"
