"""What every part of a study file is made from."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

Name = Annotated[str, Field(min_length=1, max_length=200)]
Ascending = Annotated[list[int], Field(min_length=1), AfterValidator(lambda values: sorted(set(values)))]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
