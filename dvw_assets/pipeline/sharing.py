"""What must hold before a study goes to other machines."""

from dvw_assets.pipeline.catalog import read_project, register
from dvw_assets.pipeline.overrides import read_overrides
from dvw_assets.pipeline.problem_subset import ensure_problems
from dvw_assets.sources import STARTER, local_source
from dvw_assets.store.layout import StudyFolder


def prepare_to_share(folder: StudyFolder) -> None:
    """Its overrides can be read. A local source stays here, so the problems made from it are current."""
    if not folder.study_file.exists():
        return
    read_overrides(folder.overrides_file)
    project = read_project(str(folder.root), folder.root.parent)
    is_local = project.selection.source != STARTER and local_source(project.selection, folder.root)
    if is_local or folder.problems_file.exists():
        register(project)
        ensure_problems(project)
