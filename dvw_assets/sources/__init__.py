"""Problem sets and imported chains in, tables out. See docs/problems.md and docs/importing.md."""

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


def read_problem_set(spec: Problems, study_file: Path) -> ProblemSet:
    """The study's problems as a PROBLEM_SUBSET table. A relative `spec.source` starts beside its file."""
    try:
        table = load_problems(spec, study_file.parent)
    except UserError as error:
        raise UserError(f"{error}\nThe [problems] section is in {study_file}.") from error
    return ProblemSet(table, f"The first question: {table['question'][0]}")


def local_source(spec: Problems, base: Path) -> Path | None:
    """The file that `spec.source` names, if it is the starter set or a local file."""
    path = _STARTER_FILE if spec.source == STARTER else base / Path(spec.source).expanduser()
    return path if path.is_file() else None


def load_problems(spec: Problems, base: Path) -> "pl.DataFrame":
    """The study's problems as a PROBLEM_SUBSET table. A relative `spec.source` starts at `base`."""
    from dvw_assets.sources.problems import read_problems

    if path := local_source(spec, base):
        return read_problems([path], spec)
    from dvw_assets.sources.hub import download_split

    return read_problems(download_split(spec, base), spec)
