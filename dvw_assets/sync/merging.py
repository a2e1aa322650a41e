"""Three-way merges of a study's problems and of its corrections. Where both sides clash, the remote wins."""

import re

import polars as pl

from dvw_assets.store.problems import StoredProblems

_CSV_ROW = re.compile(rb'(?:"[^"]*"|[^\n])+')
_NAMED_GOLDS = 5


def merge_problems(local: StoredProblems, base: StoredProblems, remote: StoredProblems) -> StoredProblems:
    """Problem by problem. Tables that select other problems cannot be merged."""
    if local.stamp.get("selection") != remote.stamp.get("selection"):
        return remote
    ours, before, theirs = (
        {row["problem_id"]: row for row in side.table.iter_rows(named=True)} for side in (local, base, remote)
    )
    rows = {
        problem: row
        for problem in theirs | ours
        if (row := (ours if theirs.get(problem) == before.get(problem) else theirs).get(problem))
    }
    if rows == theirs:
        return remote
    # Both list digests: of the sources that a table has taken in, and of the rows that it has outgrown.
    history = {
        key: " ".join(sorted({word for side in (local, remote) for word in side.stamp.get(key, "").split()}))
        for key in ("sources", "corrected")
    }
    table = pl.from_dicts(list(rows.values()), remote.table.schema).sort("level", maintain_order=True)
    return StoredProblems(table, {**remote.stamp, **history, "source": ""})


def changed_golds(old: StoredProblems, new: StoredProblems) -> str:
    """In words. Empty if there are none."""
    both = old.table.join(new.table, on="problem_id", maintain_order="left")
    changed = both.filter(pl.col("gold") != pl.col("gold_right")).select("problem_id", "gold", "gold_right")
    named = [f"{name!r:.60} from {was!r:.40} to {now!r:.40}" for name, was, now in changed.rows()]
    more = [f"and {len(named) - _NAMED_GOLDS} more"] * (len(named) > _NAMED_GOLDS)
    return ", ".join(named[:_NAMED_GOLDS] + more)


def merge_corrections(local: bytes, base: bytes | None, remote: bytes) -> bytes | None:
    """Row by row, the remote's new ones last, since the last holds. None if the columns differ."""
    ours, before, theirs = (_CSV_ROW.findall(content or b"") for content in (local, base, remote))
    if ours[:1] != theirs[:1] or b"\0" in local:  # UTF-16 cannot be cut at a byte
        return None
    removed, old = set(before) - set(theirs), set(before)
    added = dict.fromkeys(row for row in theirs[1:] if row not in old)
    kept = (row for row in ours if row not in removed and row not in added)
    return b"".join(row + b"\n" for row in (*kept, *added))
