"""A study file without its secrets, for other machines, and with them again, for this one."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import tomlkit

_IN_A_URL = re.compile(r"(?<=://)[^/\s]+@")
# Where a whole value is an address, a password may hold any character, and the scheme may be left out.
_ADDRESS = re.compile(r"(\w+://)?(?:.*@)?([^?#]*).*", re.DOTALL)
_SECRET_KEY = re.compile(
    r"(token|secret|passw(or)?d|pwd|credentials?|auth(orization)?|cookie|key(_id)?)$", re.IGNORECASE
)
_TOKEN = re.compile(r"\b(hf_\w{16}|sk-[\w-]{16}|(gh[pousr]|github_pat)_\w{16}|Bearer \S)")
_IN_A_COMMENT = re.compile(
    rf"\S+:\S+@|://\S+[@?]|{_TOKEN.pattern}|(token|secret|password|key)\W*[=:]", re.IGNORECASE
)


class _Secret(NamedTuple):
    keys: tuple[str, ...]  # from the top of its section
    value: Any
    public: str | None  # what may be shown in its place


def without_credentials(text: str) -> str:
    """For any text that may have addresses in it."""
    return _IN_A_URL.sub("", text)


def public_options(options: Mapping[str, Any]) -> dict[str, Any]:
    public = tomllib.loads(tomlkit.dumps(options)) if options else {}
    for secret in list(_secrets_in(public)):
        _put(public, secret.keys, secret.public)
    return public


def public_study(text: str) -> str:
    """Unchanged if it has no secret. Raises ValueError unless it is TOML."""
    text = _without_secret_comments(text)
    document = tomlkit.parse(text)
    for section in _sections(document).values():
        for secret in list(_secrets_in(section.unwrap())):
            _put(section, secret.keys, secret.public)
    return tomlkit.dumps(document)


def with_secrets_of(own: str, text: str) -> str:
    """`text` with the secrets of `own`, where it still has the same model at the same address."""
    document = tomlkit.parse(text)
    sections = _sections(document)
    for name, section in _sections(tomllib.loads(own)).items():
        for secret in _secrets_in(section):
            if name in sections and _get(sections[name].unwrap(), secret.keys) == secret.public:
                _put(sections[name], secret.keys, secret.value)
    return tomlkit.dumps(document)


def _sections(document: Any) -> dict[object, Any]:
    """The problems' and each model's, by its name. Prompts are part of what a study measures, and stay."""
    models, problems = document.get("models"), document.get("problems")
    tables = [each for each in models if isinstance(each, dict)] if isinstance(models, list) else []
    names = (str(each.get("name") or str(each.get("id")).rstrip("/").rpartition("/")[2]) for each in tables)
    return {
        **dict(zip(names, tables, strict=True)),
        **({None: problems} if isinstance(problems, dict) else {}),
    }


def _secrets_in(table: Mapping[str, Any], above: tuple[str, ...] = ()) -> Iterator[_Secret]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _secrets_in(value, (*above, key))
        elif isinstance(value, str | list) and _SECRET_KEY.search(key):
            yield _Secret((*above, key), value, None)
        elif isinstance(value, str) and (
            key == "server" or (key != "question" and re.match(r"\w+://", value))
        ):
            public = _ADDRESS.sub(r"\1\2", value, count=1)
            if public != value:
                yield _Secret((*above, key), value, public)
        elif above and (_TOKEN.search(str(value)) or _IN_A_URL.search(str(value))):  # among vLLM's options
            yield _Secret((*above, key), value, None)


def _get(table: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _put(table: Any, keys: tuple[str, ...], value: Any) -> None:
    for key in keys[:-1]:
        if key not in table:
            table[key] = tomlkit.inline_table()
        table = table[key]
    if value is None:
        del table[keys[-1]]
    else:
        table[keys[-1]] = value


def _without_secret_comments(text: str) -> str:
    """An old address or token is often commented out."""
    settings, lines = tomllib.loads(text), text.split("\n")
    for number, line in enumerate(lines):
        for mark in re.finditer("#", line):
            trial = [*lines[:number], line[: mark.start()].rstrip(), *lines[number + 1 :]]
            with suppress(ValueError):  # the mark was inside a string
                if _IN_A_COMMENT.search(line, mark.start()) and tomllib.loads("\n".join(trial)) == settings:
                    lines[number] = trial[number]
                    break
    return "\n".join(lines)
