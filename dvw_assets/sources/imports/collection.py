"""Gathering a source's chains by arm and problem. The chains wait on disk, so text never piles up."""

import pickle
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from dvw_assets.errors import UserError
from dvw_assets.sources.cells import well_formed
from dvw_assets.sources.imports.source import ImportedChain, Source, SourceSettings
from dvw_assets.sources.problem_columns import MAX_QUESTION_CHARACTERS, ProblemCells
from dvw_assets.sources.problems import PlacedProblem
from dvw_assets.study import MAX_CAPS, MAX_SAMPLES

MAX_IMPORTED_CHAINS = 2_000_000
MAX_BUNDLES = 200_000  # each becomes a file
MAX_ID_CHARACTERS = 500
MAX_SPOOLED_BYTES = 16_000_000_000
_FEW_RIVALS = 3
_NO_PROBLEM = ProblemCells()


class BundleKey(NamedTuple):
    model: str | None
    mode: str | None
    settings: SourceSettings
    problem_id: str


@dataclass(slots=True)
class Bundle:
    """One problem's chains that were sampled alike."""

    place: str
    offsets: dict[str, int] = field(default_factory=dict)
    contents: dict[str, int] = field(default_factory=dict)
    duplicates: int = 0


@dataclass
class Collection:
    source: Source
    spool: IO[bytes]
    first: ImportedChain | None = None
    problems: dict[str, PlacedProblem] = field(default_factory=dict)
    bundles: dict[BundleKey, Bundle] = field(default_factory=dict)
    caps: set[int] = field(default_factory=set)
    chains: int = 0
    rivals: list[str] = field(default_factory=list)  # the places of duplicates that say something else
    longest_tokens: int = 0
    limit_tokens: int = 0
    stating: Counter[str] = field(default_factory=Counter)  # how many chains state each optional field

    def add(self, chain: ImportedChain) -> None:
        self._add_problem(chain)
        self.first = self.first or chain
        options = self.source.options
        settings = (
            (*chain.settings, ("cap", str(chain.limit_tokens))) if chain.limit_tokens else chain.settings
        )
        key = BundleKey(chain.model or options.model, chain.mode or options.mode, settings, chain.problem_id)
        bundle = self.bundles.get(key) or self.bundles.setdefault(key, Bundle(chain.place))
        sample = str(len(bundle.offsets)) if chain.sample is None else chain.sample
        if sample in bundle.offsets:
            self._drop_duplicate(chain, bundle, sample)
            return
        bundle.contents[sample] = _content_of(chain)
        if chain.stopped is None and chain.limit_tokens and (chain.length_tokens or 0) >= chain.limit_tokens:
            chain = chain._replace(stopped=False)
        bundle.offsets[sample] = self.spool.tell()
        pickle.dump(
            chain._replace(problem=_NO_PROBLEM, settings=(), text=chain.text and well_formed(chain.text)),
            self.spool,
        )
        self.caps.update(chain.cuts or ())
        self.chains += 1
        self.longest_tokens = max(self.longest_tokens, chain.length_tokens or 0)
        self.limit_tokens = max(self.limit_tokens, chain.limit_tokens or 0)
        for name in ("text", "length_tokens", "stopped", "score"):
            self.stating[name] += getattr(chain, name) is not None
        self._enforce_limits(chain, bundle)

    def require_telling_samples(self) -> None:
        """A resumed run repeats a few samples. Runs that were put together repeat them all."""
        if len(self.rivals) > max(self.chains // 2, _FEW_RIVALS):
            raise UserError(
                f"{self.rivals[0]}: this and {len(self.rivals) - 1:,} more chains have the problem and "
                "sample of a different one. Import the runs apart, or pool them with --column sample="
            )

    def chains_of(self, bundle: Bundle) -> Iterator[ImportedChain]:
        """In the order of their sample numbers, since the order of a file may be that of finishing."""
        for sample in sorted(bundle.offsets, key=lambda number: (len(number), number)):
            self.spool.seek(bundle.offsets[sample])
            yield pickle.load(self.spool)

    def _drop_duplicate(self, chain: ImportedChain, bundle: Bundle, sample: str) -> None:
        differs = bundle.contents[sample] != _content_of(chain)
        what = "Chains with the problem and sample of a different one" if differs else "Duplicates of a chain"
        self.source.notes.count(f"{what}, dropped", chain.place, serious=differs)
        bundle.duplicates += 1
        if differs:
            self.rivals.append(chain.place)
        self._enforce_limits(chain, bundle)

    def _add_problem(self, chain: ImportedChain) -> None:
        own = chain.problem
        if not 0 < len(chain.problem_id) <= MAX_ID_CHARACTERS:
            raise UserError(f"{chain.place}: give the problem an id of 1 to {MAX_ID_CHARACTERS} characters.")
        if len(own.question or "") > MAX_QUESTION_CHARACTERS:
            raise UserError(f"{chain.place}: shorten the question to {MAX_QUESTION_CHARACTERS:,} characters.")
        if own.gold is None and chain.source_correct is None and (chain.answer or chain.text):
            raise UserError(
                f"{chain.place} has neither a gold answer nor a verdict. Add one, or pass --problems FILE."
            )
        place, known = self.problems.get(chain.problem_id) or (chain.place, _NO_PROBLEM)
        if own == known and chain.problem_id in self.problems:
            return
        clash = None
        if own.has_other_gold_than(known):
            clash = f"the gold answer {own.gold_text!r:.60}, but {known.gold_text!r:.60}"
        elif None not in (own.level, known.level) and own.level != known.level:
            clash = f"level {own.level}, but {known.level}"
        elif own.choices and known.choices and own.choices.texts != known.choices.texts:
            clash = "other choices than"
        if clash:
            raise UserError(
                f"{chain.place}: problem {chain.problem_id!r} has {clash} at {place}. Correct one, or give "
                "different problems different ids."
            )
        self.problems[chain.problem_id] = PlacedProblem(place, known.filled_from(own))

    def _enforce_limits(self, chain: ImportedChain, bundle: Bundle) -> None:
        for count, limit, what in (
            (len(bundle.offsets), MAX_SAMPLES, "chains of one problem in one arm"),
            (bundle.duplicates, 4 * MAX_SAMPLES, "duplicates of one problem's samples"),
            (self.chains + len(self.rivals), MAX_IMPORTED_CHAINS, "chains"),
            (len(self.bundles), MAX_BUNDLES, "problems, counted once per arm"),
            (len(self.caps), MAX_CAPS, "different caps"),
            (self.spool.tell(), MAX_SPOOLED_BYTES, "bytes of chains"),
        ):
            if count > limit:
                raise UserError(f"{chain.place}: an import holds at most {limit:,} {what}. Import a part.")


def _content_of(chain: ImportedChain) -> int:
    return hash((chain.text, chain.answer, chain.length_tokens))
