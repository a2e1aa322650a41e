"""Problem sets and imported chains in, tables out. See docs/problems.md and docs/importing.md."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dvw_assets.errors import UserError
from dvw_assets.study import Problems

if TYPE_CHECKING:
    import polars as pl

STARTER = "starter"
_STARTER_FILE = Path(__file__).parents[1] / "studies" / "starter_problems.jsonl"


class ProblemSet(NamedTuple):
    table: "pl.DataFrame"
    account: str  # what was read, what was ignored, and the first question; it holds no path


def local_source(spec: Problems, base: Path) -> Path | None:
    """The file that `spec.source` names, if it is the starter set or a local file."""
    path = _STARTER_FILE if spec.source == STARTER else base / Path(spec.source).expanduser()
    return path if path.is_file() else None


def read_problem_set(spec: Problems, study_file: Path) -> ProblemSet:
    """The study's problems as a PROBLEM_SUBSET table. A relative `spec.source` starts beside its file."""
    from dvw_assets.sources.problem_sets import read_subset

    try:
        if path := local_source(spec, study_file.parent):
            return ProblemSet(*read_subset([path], path.name, spec))
        from dvw_assets.sources.hub import download_split

        return ProblemSet(*read_subset(download_split(spec, study_file.parent), spec.source, spec))
    except UserError as error:
        raise UserError(f"{error}\nThe [problems] section is in {study_file}.") from error


def read_questions(path: Path, columns: Mapping[str, str] | None = None) -> ProblemSet:
    """All of a file's problems, in its order, with a null gold where it gives none.

    `columns` maps roles to the names of columns, as `--column ROLE=NAME` does.
    """
    from dvw_assets.sources.problem_sets import read_all

    return ProblemSet(*read_all(path, columns or {}))
