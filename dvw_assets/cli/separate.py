"""`dvw separate`"""

from dvw_assets.cli.options import DEFAULT_DATA, DEFAULT_STUDY, DataOption, StudyArgument, console


def separate(study: StudyArgument = DEFAULT_STUDY, data: DataOption = DEFAULT_DATA) -> None:
    """Move chains of other weights or settings than the study's to a study of their own.

    Nothing is deleted. Where the study file allows several kinds, the one with the most problems stays.
    """
    from dvw_assets.pipeline.catalog import open_project, rebased, register
    from dvw_assets.pipeline.stored_study import asked_identities
    from dvw_assets.store.apart import separate_chains
    from dvw_assets.store.census import Census
    from dvw_assets.store.ledger import examine
    from dvw_assets.store.trace_files import all_trace_files

    project = open_project(study, data)
    folder = project.folder
    identities = examine(folder, all_trace_files(folder.traces)).identities
    census = Census(asked_identities(project, identities)).admit(identities)
    if not (misfits := census.misfits_in(project.study)):
        console.print(f"All chains of {project.study.name} belong together. Nothing was changed.")
        return
    console.print(f"These chains leave {project.study.name}:\n{census.explain()}")
    for line in separate_chains(
        folder, rebased(project.text, project.base, folder.root), identities, misfits
    ):
        console.print(line)
    register(project)
    console.print(f"`dvw run {project.study.name}` generates what that leaves missing.")
