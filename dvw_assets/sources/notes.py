"""What a reader has to tell its user: what it read, what it passed over, and what may change the results."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from textwrap import indent

from dvw_assets.wording import printable

_SHOWN_COLUMNS = 30


class Notes:
    """A study gets published, so places are given from `root`, and never say where on this disk it is."""

    def __init__(self, root: Path) -> None:
        self._root = str(root / "_")[:-1]
        self._sentences: dict[str, bool] = {}  # and whether each is serious
        self._counts: Counter[tuple[str, bool]] = Counter()
        self._first_places: dict[str, str] = {}
        self._read: dict[str, dict[str, None]] = {}
        self._ignored: dict[str, None] = {}

    def remark(self, sentence: str) -> None:
        self._sentences[sentence] = False

    def warn(self, sentence: str) -> None:
        self._sentences[sentence] = True

    def count(self, what: str, place: str, *, serious: bool = False) -> None:
        self._counts[what, serious] += 1
        self._first_places.setdefault(what, place)

    def columns(self, read: Mapping[str, Iterable[str]], ignored: Iterable[str]) -> None:
        """`read` has the names of the columns that fill each role."""
        for role, names in read.items():
            self._read.setdefault(role, {}).update(dict.fromkeys(names))
        self._ignored.update(dict.fromkeys(ignored))

    def within(self, place: str | Path) -> str:
        return str(place).removeprefix(self._root)

    def written(self, *, serious: bool) -> list[str]:
        counted = (
            f"{what}: {count:,} (first: {self.within(self._first_places[what])})."
            for (what, is_serious), count in self._counts.items()
            if is_serious == serious
        )
        sentences = (sentence for sentence, is_serious in self._sentences.items() if is_serious == serious)
        roles = "; ".join(f"{role} from {quoted(names)}" for role, names in self._read.items())
        columns = [f"Read: {roles}.", f"Ignored: {quoted(self._ignored) or 'no column'}."]
        return [
            printable(note) for note in (*(columns if roles and not serious else []), *sentences, *counted)
        ]


def quoted(names: Iterable[str]) -> str:
    listed = [f"`{printable(name[:40])}`" for name in names]
    more = f" and {len(listed) - _SHOWN_COLUMNS} more" if len(listed) > _SHOWN_COLUMNS else ""
    return ", ".join(listed[:_SHOWN_COLUMNS]) + more


def account_of(
    notes: Iterable[str], title: str, example: Mapping[str, str | None], warnings: list[str]
) -> str:
    """The routine notes, one example as it was understood, and last, apart, the warnings."""
    lines = [f"- {note}" for note in notes]
    lines.append(f"{title}:")
    for label, text in example.items():
        if text:
            short = text if len(text) <= 700 else f"{text[:350]} [...] {text[-350:]}"
            lines.append(f"  {label + ':':<10}" + indent(printable(short), " " * 12).lstrip(" "))
    return "\n".join([*lines, *([""] if warnings else []), *(f"Warning: {warning}" for warning in warnings)])
