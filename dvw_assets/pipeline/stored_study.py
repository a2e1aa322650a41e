"""A study's trace files, checked: none is damaged, and each arm has the one identity that the study says."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import reduce

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.identity import Identity, study_identities
from dvw_assets.identity.files import cached_commit
from dvw_assets.pipeline.project import Project
from dvw_assets.pipeline.stored_partition import StoredPartition
from dvw_assets.store.census import Census
from dvw_assets.store.layout import StudyFolder, arm_folders, partition_path
from dvw_assets.store.ledger import examine
from dvw_assets.store.trace_files import TraceFile, all_trace_files, list_trace_files, set_aside
from dvw_assets.study import Arm, Partition, Study

_FORMAT_1_GAPS = re.compile(r"Problems that an arm lacks, left out of its comparisons: ([\d,]+)")


class StoredStudy:
    """Sees the files as they were when it was made. Raises UserError if chains of two identities meet."""

    def __init__(
        self, project: Project, problems: pl.DataFrame, say: Callable[[str], None], *, read_only: bool = False
    ) -> None:
        self._project = project
        self.damaged: list[TraceFile] = []
        while True:
            self.partitions = {
                each: StoredPartition(project, each, problems) for each in project.study.partitions
            }
            identities, faults = self._examine()
            self.damaged += faults
            if read_only or not faults:  # else look again: a rival may take a damaged file's place
                break
            for file, fault in faults.items():
                with suppress(FileNotFoundError):  # another process may have been first
                    target = set_aside(project.folder, file)
                    say(f"{file.path} is damaged: {fault}. It was moved to {target.parent}. {self._cure}")
        for stored in self.partitions.values():
            stored.forget(faults)
            own = {id(identities[file]): identities[file] for file in stored.all_files}
            stored.identity = reduce(Identity.completed_by, own.values(), Identity())
        if project.study.imported:
            self._expect_the_imported()
        self._asked = asked_identities(project, identities)
        self._census = Census(self._asked).admit(identities)
        if self._census.misfits:
            raise UserError(
                f"{project.folder.traces} holds chains that were sampled with other settings or weights:\n"
                f"{self._census.explain()}\nNothing was changed. "
                + ("Put the old values back, or run" if self._census.against_study else "Run")
                + f" `dvw separate {project.study.name}`, which moves those chains to a study of their own."
            )

    def identity(self, arm: Arm) -> Identity:
        """All that the arm's chains show, and what the study says where they are silent."""
        return self._census.identity(arm).completed_by(self._asked.get(arm, Identity()))

    def identity_of_chains(self, arm: Arm) -> Identity:
        return self._census.identity(arm)

    @property
    def _cure(self) -> str:
        if self._project.study.imported:
            return "Its problem counts as missing until you sync or import again."
        return "It will be generated again."

    def _examine(self) -> tuple[dict[TraceFile, Identity], dict[TraceFile, str]]:
        files = [file for stored in self.partitions.values() for file in stored.all_files]
        faults = {file: "its bytes do not match its name" for file in files if not file.is_intact()}
        identities, found = examine(self._project.folder, (file for file in files if file not in faults))
        faults |= {file: "it is gone" for file in files if file not in identities and file not in faults}
        return identities, faults | found

    def _expect_the_imported(self) -> None:
        """A problem that was imported and then lost is missing. One that an arm never had is not."""
        imported = self._project.study.imported
        assert imported
        counts = {each: imported.problems_in(each) for each in self.partitions}
        if None in counts.values():
            # Format 1 says only how many gaps there were. If there are more, any of them may be a loss.
            gaps = _FORMAT_1_GAPS.search("\n".join(imported.notes))
            counts = {each: self._ever_stored(each) for each in self.partitions}
            absent = sum(self.partitions[each].problems.height - (counts[each] or 0) for each in counts)
            if absent > (int(gaps[1].replace(",", "")) if gaps else 0):
                return
        for partition, count in counts.items():
            stored = self.partitions[partition]
            stored.expected_problems = max(count or 0, len(stored.files))

    def _ever_stored(self, partition: Partition) -> int:
        stored = self.partitions[partition]
        places = stored.directory, self._project.folder.set_aside / partition_path(partition)
        return len({key for place in places for key in list_trace_files(place)} & {*stored.keys.values()})


def asked_identities(project: Project, stored: dict[TraceFile, Identity]) -> dict[Arm, Identity]:
    """What the study file and this machine's copies of its models say."""
    if project.study.imported:
        return {}
    asked = study_identities(project.study, project.base)
    branches = defaultdict(set)
    for file, identity in stored.items():
        branches[file.arm].add(identity.branch or "")
    for arm, identity in asked.items():
        # Chains sampled from a branch stay good when it moves on. For another branch, its commit decides.
        if identity.branch is not None and branches[arm_folders(arm)] - {identity.branch}:
            commit = cached_commit(project.study.model_named(arm.model).id, identity.branch or "main")
            asked[arm] = identity.model_copy(update={"revision": commit})
    return asked


def stored_identities(folder: StudyFolder, study: Study) -> dict[Arm, Identity]:
    """For a study that is being opened: what most of each arm's chains show. It refuses no mixture."""
    found = examine(folder, all_trace_files(folder.traces)).identities
    census = Census(study_identities(study)).admit(found)
    return {arm: census.identity(arm) for arm in study.arms}


def stored_wording(folder: StudyFolder, study: Study) -> dict[str, tuple[str, str]]:
    """The instruction and the forcing phrase of each mode that has chains."""
    identities = {} if study.imported else stored_identities(folder, study)
    return {
        arm.mode: (identity.instruction, identity.forcing)
        for arm, identity in identities.items()
        if identity.instruction is not None and identity.forcing is not None
    }
