"""Whether a study file and the chains of both sides go together. Sync may never make that worse."""

from pathlib import Path

from dvw_assets.identity import study_identities
from dvw_assets.store.census import Census
from dvw_assets.store.trace_files import TraceFile, files_in_force
from dvw_assets.study import Study
from dvw_assets.sync.traces import TraceSync


def census_of(study: Study | None, traces: TraceSync, base: Path | None = None) -> Census:
    """The remote's chains come first, since every clone has to live with them."""
    asked = study_identities(study, base) if study and not study.imported else {}
    unpushed = {file: identity for file, identity in traces.here.items() if file not in traces.there}
    return Census(asked).admit(traces.there).admit(unpushed)


def contradicted(ours: Study, theirs: Study | None, traces: TraceSync, base: Path) -> Census | None:
    """The census under our study, if that turns away chains which the remote's study does not.

    It must hold here, where the model's files may show more, and on a machine that lacks them.
    """
    for files in (base, None):
        census = census_of(ours, traces, files)
        before = census_of(theirs, traces, files).misfits if theirs else {}
        if census.misfits_in(ours) - before.keys() - traces.removed:
            return census
    return None


def unfit_to_push(study: Study, traces: TraceSync) -> set[TraceFile]:
    """Chains that only this clone has, and that would bring a new identity into an arm on the remote."""
    pushed = {(file.arm, id(identity)) for file, identity in traces.there.items()}
    misfits = census_of(study, traces).misfits.keys() - traces.there.keys()
    misfits = {file for file in misfits if (file.arm, id(traces.here[file])) not in pushed}
    # A file that was removed from the remote goes along only if a new one builds on it.
    problems = (set(own) & misfits for own in files_in_force([*misfits, *traces.here]))
    return {file for own in problems if own - traces.removed for file in own}
