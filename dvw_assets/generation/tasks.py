"""What is left to generate for one problem, given what is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dvw_assets.grading import Question
from dvw_assets.study import Mode, Partition, Study

Row = dict[str, Any]


class ChainId(NamedTuple):
    sample: int
    told_cap: int  # 0 unless the prompt states the cap


@dataclass(frozen=True)
class ChainTask:
    id: ChainId
    prompt: Sequence[int]
    seed: int
    caps: list[int]  # those that have no answer yet, ascending
    # What an earlier run left of this chain.
    tokens: Sequence[int] = ()
    surprisal: Sequence[int] = ()
    finished_cut: Row | None = None


@dataclass(frozen=True)
class ProblemTask:
    partition: Partition
    problem_id: str
    key: str  # of the problem's trace files
    parent: str | None  # the digest of the file that this work adds to
    mode: Mode
    prompt_opens_thinking: bool
    chains: list[ChainTask] = field(repr=False)
    question: Question = field(default_factory=Question)
    prompts: Mapping[int, str] = field(default_factory=dict, repr=False)  # their text, by told cap


def wanted_caps(study: Study, mode: Mode) -> dict[ChainId, list[int]]:
    """The chains that each problem needs, and the caps at which each must answer."""
    chains: dict[ChainId, list[int]] = {}
    for cap in study.caps:
        for sample in range(study.samples_at(cap)):
            chains.setdefault(ChainId(sample, cap if mode.told else 0), []).append(cap)
    return chains


def missing_caps(
    wanted: Mapping[ChainId, list[int]], stored: Mapping[ChainId, Row]
) -> dict[ChainId, list[int]]:
    missing = {}
    for chain, caps in wanted.items():
        answered = {cut["cap"] for cut in stored[chain]["cuts"]} if chain in stored else set()
        if remaining := [cap for cap in caps if cap not in answered]:
            missing[chain] = remaining
    return missing


def needs_sampling(stored: Row | None, caps: list[int]) -> bool:
    return stored is None or (not stored["stopped"] and stored["length_tokens"] < caps[-1])
