"""The assets and their order. Light to import, since a run with nothing to do needs no more."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from dvw_assets.store.layout import content_digest


class Asset(NamedTuple):
    name: str
    upstream: tuple[str, ...]
    partitioned: bool
    code: tuple[str, ...] = ()  # the packages whose source, if it changes, makes the asset stale


ASSETS = {
    asset.name: asset
    for asset in [
        Asset("problem_subset", (), False),
        Asset("raw_traces", ("problem_subset",), True, ("pipeline", "schemas")),
        Asset("forced_answers", ("raw_traces",), True),
        Asset("answer_clusters", ("forced_answers",), True, ("grading",)),
        Asset("vote_scores", ("answer_clusters",), True, ("analysis", "advice", "stats")),
        Asset("bootstrap_intervals", ("vote_scores",), False),
        Asset("figures", ("bootstrap_intervals",), False, ("report",)),
        Asset("report", ("figures",), False),
    ]
}


@cache
def code_digest(package: str) -> str:
    files = sorted((Path(__file__).parents[1] / package).rglob("*.*"))
    return content_digest(b"".join(file.read_bytes() for file in files if file.suffix != ".pyc"))
