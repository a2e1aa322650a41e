"""Which of a study's trace files belong together."""

from collections import Counter
from collections.abc import Collection, Mapping

from dvw_assets.identity import Difference, Identity
from dvw_assets.store.layout import arm_folders
from dvw_assets.store.trace_files import TraceFile
from dvw_assets.study import Arm, Study
from dvw_assets.wording import counted


class Census:
    """Admits files for as long as each arm has one identity, and each model one set of weights."""

    def __init__(self, asked: Mapping[Arm, Identity]) -> None:
        self._asked = {arm_folders(arm): identity for arm, identity in asked.items()}
        self._arms: dict[Arm, Identity] = {}
        self._models: dict[str, Identity] = {}
        # For each file that was turned away: how it differs from the study, or else from admitted chains.
        self.against_study: dict[TraceFile, list[Difference]] = {}
        self.against_chains: dict[TraceFile, list[Difference]] = {}

    @property
    def misfits(self) -> dict[TraceFile, list[Difference]]:
        return self.against_study | self.against_chains

    def misfits_in(self, study: Study) -> set[TraceFile]:
        """Without those of arms that the study has dropped, which nothing reads."""
        arms = set(map(arm_folders, study.arms))
        return {file for file in self.misfits if file.arm in arms}

    def identity(self, arm: Arm) -> Identity:
        """All that the admitted chains show, with the weights that the model's other modes have."""
        arm = arm_folders(arm)
        return self._arms.get(arm, Identity()).completed_by(self._models.get(arm.model, Identity()))

    def admit(self, files: Mapping[TraceFile, Identity]) -> "Census":
        """Earlier calls come first. Within one, the identity that has the most problems does."""
        groups: dict[tuple[Arm, bool, int], list[TraceFile]] = {}
        for file in sorted(files, key=lambda file: file.path):  # the ledger makes one object of each identity
            groups.setdefault((file.arm, not file.parent, id(files[file])), []).append(file)
        for group in sorted(groups.values(), key=lambda group: (bool(group[0].parent), -len(group))):
            self._admit(group[0].arm, files[group[0]], group)
        return self

    def _admit(self, arm: Arm, identity: Identity, files: list[TraceFile]) -> None:
        unknown = Identity()
        # An arm that the study has dropped is not read, so it has no say in its model's weights.
        weights = self._models.get(arm.model, unknown) if arm in self._asked else unknown
        so_far = self._arms.get(arm, unknown)
        if differences := identity.differences(self._asked.get(arm, unknown)):
            self.against_study |= dict.fromkeys(files, differences)
        elif differences := identity.differences(so_far) or identity.differences(weights):
            self.against_chains |= dict.fromkeys(files, differences)
        else:
            self._arms[arm] = so_far.completed_by(identity)
            if arm in self._asked:
                self._models[arm.model] = weights.completed_by(identity.of_the_model())

    def explain(self, only: Collection[TraceFile] | None = None) -> str:
        """The misfits in words: a line for each arm, and one for each difference."""
        lines: dict[tuple[Arm, tuple[str, ...]], int] = Counter()
        for misfits, theirs in (
            (self.against_study, "the study now says"),
            (self.against_chains, "others have"),
        ):
            for file, differences in misfits.items():
                if only is None or file in only:
                    lines[file.arm, tuple(each.describe("is stored", theirs) for each in differences)] += 1
        return "\n".join(
            f"  {arm.model} {arm.mode}, {counted(count, 'file')}:"
            + "".join(f"\n    {line}" for line in described)
            for (arm, described), count in lines.items()
        )
