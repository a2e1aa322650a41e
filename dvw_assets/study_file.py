"""Reading a study's TOML, with one plain message for a mistake."""

import difflib
import tomllib
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from dvw_assets.errors import UserError
from dvw_assets.study import Answers, Imported, Mode, Model, Problems, Settings, Study

MAX_STUDY_FILE_BYTES = 1_000_000
_SECTIONS: dict[object, type[Settings]] = {
    "problems": Problems,
    "answers": Answers,
    "models": Model,
    "modes": Mode,
    "imported": Imported,
}


def read_study_text(path: Path) -> str:
    if path.stat().st_size > MAX_STUDY_FILE_BYTES:
        raise UserError(f"{path} is over {MAX_STUDY_FILE_BYTES:,} bytes, so it is not a study file.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def parse_study(text: str, name: str, path: Path) -> Study:
    """`path` is named in messages. A study takes its name from its file or folder."""
    try:
        fields = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = " Put text that has backslashes in 'single quotes'." if "\\" in str(error) else ""
        raise UserError(f"{path} is not valid TOML: {error}.{hint}") from error
    if "name" in fields:
        raise UserError(f"{path}: name: a study is named after its file or folder. Remove this key.")
    try:
        return Study.model_validate({**fields, "name": name})
    except ValidationError as error:
        faults = error.errors()
        # A misspelt key also leaves the right one missing; the misspelling is the cause.
        first = min(faults, key=lambda fault: fault["type"] != "extra_forbidden")
        raise UserError(f"{path}: {_explain(first)}") from error


def _explain(fault: ErrorDetails) -> str:
    where = fault["loc"]
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in where).lstrip(".")
    if fault["type"] == "value_error":
        return f"{fault['ctx']['error']}."
    if fault["type"] == "missing":
        return f"{place} is missing. Add it; `dvw init` writes an example."
    if fault["type"] != "extra_forbidden":
        return f"{place}: {fault['msg']} (found {fault['input']!r})."
    key = str(where[-1])
    known = list((_SECTIONS[where[0]] if len(where) > 1 else Study).model_fields)
    if len(where) > 1 and key in Study.model_fields:
        return f"{place}: this key belongs to the whole study. Move it above the first [section]."
    if close := difflib.get_close_matches(key.lower(), known, n=1):
        return f"{place}: unknown key. Did you mean `{close[0]}`?"
    return f"{place}: unknown key. The keys here are {', '.join(known)}."
