"""How a study's answers are read and compared."""

import re

from pydantic import field_validator

from dvw_assets.study.fields import Settings


class Answers(Settings):
    kind: str | None = None  # worked out from the problems if unset

    @field_validator("kind")
    @classmethod
    def _check_kind(cls, kind: str | None) -> str | None:
        if kind is not None and not re.fullmatch(r"math|choice|text|\w+(\.\w+)*:\w+", kind):
            raise ValueError('must be "math", "choice", "text" or a class of your own, as "module:Class"')
        return kind
