"""A study and its folder."""

from dataclasses import dataclass
from pathlib import Path

from dvw_assets.store.layout import StudyFolder
from dvw_assets.study import Problems, Study


@dataclass(frozen=True)
class Project:
    study: Study
    folder: StudyFolder
    file: Path  # where the study was read from; its relative paths start beside it
    text: str
    selection: Problems  # as written, before the levels were looked up

    @property
    def base(self) -> Path:
        return self.file.parent
