"""Models and modes. A model in a mode is an arm."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from dvw_assets.study.fields import Name, Settings

CAP_PLACEHOLDER = "{cap}"
BOX_INSTRUCTION = "Please reason step by step, and put your final answer within \\boxed{}."
FORMAT_1_FORCING = "The final answer is \\boxed{"


class Model(Settings):
    id: Name
    name: Name
    modes: list[str] | None = None
    revision: str | None = None
    thinking_start: Name = "<think>"
    thinking_end: Name = "</think>"
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = "auto"
    tensor_parallel: Annotated[int, Field(ge=1)] | None = None
    trust_remote_code: bool = False
    server: str | None = None
    vllm: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _name_after_id(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and isinstance(fields.get("id"), str):
            return {"name": fields["id"].rstrip("/").rpartition("/")[2], **fields}
        return fields


class Mode(Settings):
    template: dict[str, bool | int | str] = {}
    system: str | None = None
    # Where a study file leaves these two unset, they follow its stored chains or its kind of answer.
    instruction: str = BOX_INSTRUCTION
    forcing: Name = FORMAT_1_FORCING
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.7
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    top_k: Annotated[int, Field(ge=0)] = 0
    compare_with: str | None = None

    @model_validator(mode="after")
    def _refuse_swallowed_backslashes(self) -> Self:
        # Between double quotes, TOML reads the start of \boxed as a backspace and of \frac as a form feed.
        if set(self.instruction + self.forcing + (self.system or "")) & set("\b\f"):
            raise ValueError("a mode's text has a backslash inside double quotes; put it in 'single quotes'")
        return self

    @property
    def told(self) -> bool:
        """Whether the prompt states the cap, so that each cap has chains of its own."""
        return CAP_PLACEHOLDER in self.instruction + (self.system or "")


class Arm(NamedTuple):
    model: str
    mode: str


class Partition(NamedTuple):
    model: str
    mode: str
    level: int

    @property
    def arm(self) -> Arm:
        return Arm(self.model, self.mode)

    def __str__(self) -> str:
        return f"{self.model} {self.mode} level {self.level}"
