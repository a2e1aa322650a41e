"""What a study will cost, and what a tapered design would save."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from dvw_assets.advice.chains import NO_CUT, Chains, arm_chains
from dvw_assets.advice.meters import TimeMeter
from dvw_assets.planning.widths import Split, interval_widths, judged_splits
from dvw_assets.study import Arm, Study

# The middle of the 110 to 246 that the original study published for two T4s.
PUBLISHED_TOKENS_PER_SECOND = 178.0
# A suggested taper may widen accuracy intervals by this factor.
_MOST_WIDENING = 1.1
_PROMPT_TOKENS = 128


class ArmPlan(NamedTuple):
    model: str
    mode: str
    pilot: str | None  # the arm whose chains stand in; with none, `tokens` is the most that it can take
    tokens: int
    tokens_per_second: float
    speed_from: str  # option, profile or published
    hours: float
    splits: list[str]  # those that the widths are averaged over
    accuracy_width: float | None
    contrast_width: float | None


class Design(NamedTuple):
    name: str
    taper: dict[int, int]
    arms: list[ArmPlan]

    @property
    def tokens(self) -> int:
        return sum(arm.tokens for arm in self.arms)

    @property
    def hours(self) -> float:
        return sum(arm.hours for arm in self.arms)


class Planner:
    def __init__(
        self, study: Study, problems: int, pilot: list[Chains], profile: pl.DataFrame, rate: float | None
    ) -> None:
        self.study, self.problems, self._profile, self._rate = study, problems, profile, rate
        self._pilots = {arm: _stand_in(arm, pilot) for arm in study.arms}

    def designs(self) -> list[Design]:
        """The full design, and then the study's own taper or else a suggested one, if any saves tokens."""
        full = self.design("full", {})
        if self.study.taper:
            return [full, self.design("tapered", self.study.taper)]
        known = any(arm.accuracy_width for arm in full.arms)
        samples = self.study.samples
        floors = (
            [2**power for power in range(1, (samples - 1).bit_length())] if known else [max(2, samples // 4)]
        )
        for fewest in floors:
            taper = taper_to(self.study, fewest)
            if taper and (widening(full, design := self.design("suggested", taper)) or 1) <= _MOST_WIDENING:
                return [full, design]
        return [full]

    def design(self, name: str, taper: Mapping[int, int]) -> Design:
        study = self.study.model_copy(update={"taper": dict(taper)})
        return Design(name, dict(taper), [self._arm_plan(study, arm) for arm in study.arms])

    def _arm_plan(self, study: Study, arm: Arm) -> ArmPlan:
        pilot = self._pilots[arm]
        tokens, context = tokens_per_problem(study, arm, pilot)
        rate, source = self._speed(arm, context)
        # Both designs are judged on the splits that the study's own can estimate.
        splits = judged_splits(pilot, budget_splits(self.study)) if pilot else []
        widths = interval_widths(pilot, splits, study.samples_at, self.problems) if pilot and splits else None
        return ArmPlan(
            *arm,
            pilot=" ".join(pilot.arm) if pilot else None,
            tokens=round(tokens * self.problems),
            tokens_per_second=rate,
            speed_from=source,
            hours=tokens * self.problems / rate / 3600,
            splits=[f"{chains}x{cap}" for chains, cap in splits] if widths else [],
            accuracy_width=widths.accuracy if widths else None,
            contrast_width=widths.contrast if widths else None,
        )

    def _speed(self, arm: Arm, context: float) -> tuple[float, str]:
        if self._rate:
            return self._rate, "option"
        rows = self._profile.filter(model=arm.model)
        if rows.is_empty():
            return PUBLISHED_TOKENS_PER_SECOND, "published"
        # Generation keeps the engine as full as it can be.
        position = max(1, round(context))
        meter = TimeMeter(rows, _PROMPT_TOKENS, position)
        width = max([1, *(width for width in rows["width"] if meter.reach(width) >= position)])
        return width / float(meter.cost(width, position) - meter.cost(width, position - 1)), "profile"


def pilot_chains(study: Study, graded: pl.DataFrame) -> list[Chains]:
    return [] if graded.is_empty() else arm_chains(study, graded)


def widening(full: Design, other: Design, kind: str = "accuracy_width") -> float | None:
    """How many times wider the other design's intervals are, over the arms that have a pilot."""
    pairs = [(getattr(one, kind), getattr(two, kind)) for one, two in zip(full.arms, other.arms, strict=True)]
    known = [pair for pair in pairs if all(pair)]
    return float(np.divide(*np.sum(known, axis=0)[::-1])) if known else None


def budget_splits(study: Study) -> list[Split]:
    """One chain, two of half the length and so on, within the main budget."""
    budget = study.main_budget
    longest = {2**power: [cap for cap in study.caps if cap << power <= budget] for power in range(11)}
    splits = [Split(chains, caps[-1]) for chains, caps in longest.items() if caps]
    return [split for split in splits if split.chains <= study.samples_at(split.cap)]


def taper_to(study: Study, fewest: int) -> dict[int, int]:
    """Each cap keeps `fewest` chains, or more if a split of the main budget needs them."""
    taper, samples, splits = {}, study.samples, budget_splits(study)
    for cap in study.caps:
        needed = max([fewest, *(split.chains for split in splits if split.cap >= cap)])
        if needed < samples:
            taper[cap] = samples = needed
    return taper


def tokens_per_problem(study: Study, arm: Arm, pilot: Chains | None) -> tuple[float, float]:
    """The tokens generated, and how far into its chain the mean token lies."""
    caps = np.array(study.caps, np.float64)
    lengths, forcing = np.array([np.inf]), float(study.forcing_tokens)
    if pilot:
        cuts, ends = pilot.cuts, pilot.pools[pilot.caps[-1]].ends
        ends = ends[ends != NO_CUT]
        # A chain that the pilot cut is taken to run on to every longer cap.
        lengths = np.where(cuts.finished[ends], cuts.length[ends], np.inf)
        forcing = float(cuts.forcing[cuts.forcing > 0].mean()) if cuts.forcing.any() else 0.0
    reached = np.minimum(lengths, caps[:, None])
    grown, area = reached.mean(axis=1), (reached**2).mean(axis=1) / 2
    if not study.modes[arm.mode].told:
        grown, area = np.diff(grown, prepend=0), np.diff(area, prepend=0)
    samples = np.array([study.samples_at(cap) for cap in study.caps])
    forced = forcing * (lengths > caps[:, None]).mean(axis=1)
    return float(samples @ (grown + forced)), float(samples @ area / max(1, samples @ grown))


def _stand_in(arm: Arm, pilot: list[Chains]) -> Chains | None:
    """The same arm, or else the same mode of another model: lengths differ most by mode."""
    alike = [chains for chains in pilot if chains.arm.mode == arm.mode]
    return max(alike, key=lambda chains: chains.arm.model == arm.model, default=None)
