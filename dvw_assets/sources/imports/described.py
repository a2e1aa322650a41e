"""The problems, caps and samples that a collection of chains amounts to, and what it lacks."""

from collections import Counter
from collections.abc import Mapping

from dvw_assets.errors import UserError
from dvw_assets.schemas.problems import UNKNOWN_GOLD
from dvw_assets.sources.imports.collection import BundleKey, Collection
from dvw_assets.sources.problem_columns import MAX_KEPT_SUBJECTS
from dvw_assets.sources.problems import PlacedProblem, Problem, finished_problems
from dvw_assets.study import UNKNOWN_CAP, Arm

MAX_LEVELS = 20
_LACKS = {
    "text": ("text", "the report cannot show them or tell whether a cut fell inside thinking"),
    "length_tokens": ("token counts", "their cost is unknown"),
    "stopped": ("finish reason", "it is unknown whether they finished or ran out"),
}


def describe_problems(found: Collection) -> dict[str, Problem]:
    notes, problems = found.source.notes, found.problems
    for field, most in (("level", MAX_LEVELS), ("subject", MAX_KEPT_SUBJECTS)):
        count = len({getattr(cells, field) for _, cells in problems.values()} - {None})
        if (name := found.source.options.columns.get(field)) and not 0 < count <= most:
            raise UserError(
                f"--column {field}={name}: that holds {count:,} {field}s. Name a column with 1 to {most}."
            )
        if count > most:
            notes.remark(f"The source has over {most} different {field}s, so they are ignored.")
            problems = {
                id_: PlacedProblem(place, cells._replace(**{field: None}))
                for id_, (place, cells) in problems.items()
            }
        elif count < 2 and field == "level":
            notes.remark(
                "The source does not grade its problems by level, so nothing is split by difficulty."
            )
    for place, cells in problems.values():
        if cells.gold is None:
            notes.count(
                "Problems with no gold answer, graded by the source's own verdicts", place, serious=True
            )
    if not any(cells.question for _, cells in problems.values()):
        notes.remark(
            "The source has no questions, so problems are shown by their ids; --problems FILE gives them."
        )
    return {
        own.problem_id: own._replace(gold=own.gold or UNKNOWN_GOLD)
        for own in finished_problems(problems, notes)
    }


def describe_caps(found: Collection) -> list[int]:
    notes = found.source.notes
    if found.caps:
        if found.stating["text"]:
            notes.remark(
                "The source has no token ids, so the text at a cut, and whether it fell inside thinking, "
                "are placed by the cut's share of the chain's length."
            )
        return sorted(found.caps)
    cap = max(found.limit_tokens, found.longest_tokens) or UNKNOWN_CAP
    origin = "Its token limit is" if cap == found.limit_tokens else "Its longest chain has"
    notes.remark(
        "The source has no cuts, so votes of whole chains are analysed, and depth against width is not."
        + (f" {origin} {cap:,} tokens." if cap != UNKNOWN_CAP else "")
    )
    return [cap]


def describe_samples(found: Collection, arms: Mapping[BundleKey, Arm]) -> int:
    notes = found.source.notes
    for name, (what, loss) in _LACKS.items():
        lacking = found.chains - found.stating[name]
        if lacking and not (name == "stopped" and found.caps):
            whose = "The chains" if lacking == found.chains else f"{lacking:,} of {found.chains:,} chains"
            cure = "; --tokenizer counts them" if name == "length_tokens" and found.stating["text"] else ""
            notes.remark(f"{whose} have no {what}, so {loss}{cure}.")
    if 0 < found.stating["score"] < found.chains:
        notes.warn(f"{found.chains - found.stating['score']:,} of {found.chains:,} chains have no score.")
    most: Counter[Arm] = Counter()
    for key, bundle in found.bundles.items():
        most[arms[key]] = max(most[arms[key]], len(bundle.offsets))
    for key, bundle in found.bundles.items():
        if len(bundle.offsets) < (usual := most[arms[key]]):
            notes.count(
                f"Problems with fewer than {usual} chains, left out of the votes that need more",
                bundle.place,
                serious=True,
            )
    if len(set(most.values())) > 1:
        notes.remark(f"The arms have from {min(most.values())} to {max(most.values())} chains a problem.")
    if missing := len(most) * len(found.problems) - len(found.bundles):
        notes.warn(f"Problems that an arm lacks, left out of its comparisons: {missing:,}.")
    if max(most.values()) == 1:
        notes.remark("Each problem has one chain, so there is no vote to analyse.")
    return max(most.values())
