"""What a study will cost, and what a tapered design would save."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from dvw_assets.advice.meters import TimeMeter
from dvw_assets.analysis.decisions import contested_votes
from dvw_assets.analysis.splits import main_splits
from dvw_assets.planning.forecasts import interval_widths, problems_until_decided
from dvw_assets.planning.pilot import Pilot
from dvw_assets.study import Arm, Split, Study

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


class Stopping(NamedTuple):
    problems: int
    tokens: int
    hours: float
    from_pilot: bool  # else from the gap that the original study published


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
        self, study: Study, problems: int, pilot: list[Pilot], profile: pl.DataFrame, rate: float | None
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
        splits = list(filter(pilot.can_judge, budget_splits(self.study))) if pilot else []
        trial = pilot.trial(splits, study.samples_at) if pilot else None
        widths = interval_widths(trial, self.problems) if trial else (None, None)
        return ArmPlan(
            *arm,
            pilot=" ".join(pilot.arm) if pilot else None,
            tokens=round(tokens * self.problems),
            tokens_per_second=rate,
            speed_from=source,
            hours=tokens * self.problems / rate / 3600,
            splits=[f"{chains}x{cap}" for chains, cap in splits] if trial else [],
            accuracy_width=widths[0],
            contrast_width=widths[1],
        )

    def stopping(self, design: Design) -> list[Stopping]:
        """For each arm, what is likely to be left of the design when it is run until decided."""
        study = self.study.model_copy(update={"taper": design.taper})
        if not (votes := contested_votes(study)):
            return []
        forecasts, published = [], None
        for arm, pilot in zip(design.arms, self._pilots.values(), strict=True):
            splits = list(filter(pilot.can_judge, [main_splits(study)[0], *votes])) if pilot else []
            judged = pilot and len(splits) > 1 and splits[0].n == 1 and pilot.trial(splits, study.samples_at)
            if judged:
                problems = problems_until_decided(study, judged, self.problems)
            else:
                problems = published = published or problems_until_decided(study, None, self.problems)
            share = problems / self.problems
            forecasts.append(Stopping(problems, round(share * arm.tokens), share * arm.hours, bool(judged)))
        return forecasts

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
    return [split for split in splits if split.n <= study.samples_at(split.cap)]


def taper_to(study: Study, fewest: int) -> dict[int, int]:
    """Each cap keeps `fewest` chains, or more if a split of the main budget needs them."""
    taper, samples, splits = {}, study.samples, budget_splits(study)
    for cap in study.caps:
        needed = max([fewest, *(split.n for split in splits if split.cap >= cap)])
        if needed < samples:
            taper[cap] = samples = needed
    return taper


def tokens_per_problem(study: Study, arm: Arm, pilot: Pilot | None) -> tuple[float, float]:
    """The tokens generated, and how far into its chain the mean token lies."""
    caps = np.array(study.caps, np.float64)
    lengths, forcing = np.array([np.inf]), float(study.forcing_tokens)
    if pilot:
        lengths, forcing = pilot.lengths, pilot.forcing_tokens
    reached = np.minimum(lengths, caps[:, None])
    grown, area = reached.mean(axis=1), (reached**2).mean(axis=1) / 2
    if not study.modes[arm.mode].told:
        grown, area = np.diff(grown, prepend=0), np.diff(area, prepend=0)
    samples = np.array([study.samples_at(cap) for cap in study.caps])
    forced = forcing * (lengths > caps[:, None]).mean(axis=1)
    return float(samples @ (grown + forced)), float(samples @ area / max(1, samples @ grown))


def _stand_in(arm: Arm, pilot: list[Pilot]) -> Pilot | None:
    """The same arm, or else the same mode of another model: lengths differ most by mode."""
    alike = [each for each in pilot if each.arm.mode == arm.mode]
    return max(alike, key=lambda each: each.arm.model == arm.model, default=None)
