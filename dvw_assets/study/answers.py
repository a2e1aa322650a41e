"""How a study's answers are read and compared."""

from typing import Literal

from dvw_assets.study.fields import Settings


class Answers(Settings):
    kind: Literal["math", "choice", "text"] | None = None  # worked out from the problems if unset
