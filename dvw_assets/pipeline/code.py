"""The code that shapes a stage, found from its module's imports, so that no list of it can be untrue.

The source is searched as text: parsing it would double the time of a run with nothing to do.
"""

import re
from functools import cache
from itertools import chain
from pathlib import Path

from dvw_assets.store.layout import content_digest, digest

_PACKAGE = Path(__file__).parents[1]
# A module's name anywhere, as in an import or a subprocess's command, and what is imported from it.
_MENTION = re.compile(r"dvw_assets((?:\.\w+)+)(?: import (\([^)]*\)|.*))?")
# A sign that a module opens data files: in the folder that it names, or anywhere beside it.
_DATA_FOLDER = re.compile(r'__file__(?:\)\.parent / "(\w+)")?|PackageLoader|importlib\.resources')
# It names the types of all that any stage can be handed. The stage that makes each answers for its code.
_NOT_FOLLOWED = _PACKAGE / "pipeline" / "stage.py"


@cache
def code_files(module: str) -> list[Path]:
    """The module's file, and every file of the package that it can reach."""
    found: set[Path] = set()
    pending = _files_of(module.partition(".")[2])
    while pending:
        if (file := pending.pop()) not in found:
            found.add(file)
            pending += _used_by(file)
    return sorted(found)


@cache
def code_version(module: str) -> str:
    return digest([content_digest(_content(file)) for file in code_files(module)])


@cache
def _used_by(file: Path) -> list[Path]:
    if file.suffix != ".py" or file == _NOT_FOLLOWED:
        return []
    package = ".".join(file.parent.parts[len(_PACKAGE.parts) - 1 :])
    text = _content(file).decode().replace("{__package__}", package)
    used: list[Path] = []
    for module, imported in _MENTION.findall(text):
        inner = [_files_of(f"{module[1:]}.{name}") for name in re.findall(r"\w+", imported)]
        used += chain(*inner)
        if not (inner and all(inner)):  # unless all that is taken from it is modules
            used += _files_of(module[1:])
    for folder in set(_DATA_FOLDER.findall(text)):
        inside = (file.parent / folder).rglob("*.*")
        used += [each for each in inside if each.suffix not in (".py", ".pyc") and each.is_file()]
    return used


def _files_of(module: str) -> list[Path]:
    return [file] if (file := _modules().get(module)) else []


@cache
def _modules() -> dict[str, Path]:
    """By name within the package."""
    start = len(_PACKAGE.parts)
    return {
        ".".join(file.parts[start:]).removesuffix(".py").removesuffix(".__init__"): file
        for file in _PACKAGE.rglob("*.py")
    }


@cache
def _content(file: Path) -> bytes:
    return file.read_bytes()
