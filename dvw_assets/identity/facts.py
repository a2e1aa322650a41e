"""An arm's identity, and the one comparison."""

import datetime
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

# What a chat template is told of today. No clock decides it, so clones agree without having to meet.
PROMPT_DATE = datetime.date(2026, 1, 1)
# What may show that two sets of weights are one, strongest first. The first that both sides know decides.
_PROOFS = ("sha256", "checksum", "revision")
_LABELS = ("model", "repository", "branch")
_LOADING = ("quantization", "kv_cache_dtype", "rope", "overrides", "served", "transport")
_SERVED = ("served_checksum", "served_file")
# These belong to the model, and so to all of its modes.
_OF_THE_MODEL = (*_PROOFS, *_LABELS, *_LOADING, *_SERVED, "chat_template")


class Difference(NamedTuple):
    fact: str
    ours: object
    theirs: object

    def describe(self, ours: str, theirs: str) -> str:
        """For example, `describe("is stored", "the study now says")`."""
        return f"{self.fact}: {self.ours!r} {ours}, and {theirs} {self.theirs!r}"


class Identity(BaseModel):
    """All that shapes an arm's chains. None is a fact that is not known, and it agrees with anything.

    Engine, device and library versions only change rounding, so they are no part of it.
    """

    model_config = ConfigDict(frozen=True)

    model: str | None = None  # the last part of its id
    repository: str | None = None  # on the hub; empty for a folder
    branch: str | None = None  # or tag; empty for the default one
    revision: str | None = None  # the hub's commit
    sha256: str | None = None  # over all the weights
    checksum: str | None = None  # over samples of them, which is all that format 1 has

    dtype: str | None = None  # or a GGUF's quantization
    quantization: str | None = None
    kv_cache_dtype: str | None = None
    rope: str | None = None  # as its config.json has it, in JSON
    overrides: dict[str, Any] | None = None  # other options of vLLM that change the model
    served: str | None = None  # the name that a server gives the weights; empty if it is `model`
    served_checksum: str | None = None  # the server's own fingerprint of them
    served_file: str | None = None  # a digest of its files, where they are on this machine
    transport: str | None = None  # "ids", or "text" for a server that tokenizes each prefix anew

    chat_template: str | None = None  # its digest
    template: dict[str, bool | int | str] | None = None
    system: str | None = None
    instruction: str | None = None
    # What a template is told of today. It is handed on and never compared: format 1 did not keep it.
    date: datetime.date | None = None
    thinking_start: str | None = None
    thinking_end: str | None = None
    forcing: str | None = None
    forcing_tokens: int | None = None

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    seed: int | None = None

    def differences(self, other: "Identity") -> list[Difference]:
        """Empty if chains of the two may be pooled."""
        rest = [fact for fact in Identity.model_fields if fact not in (*_PROOFS, *_LABELS, "date")]
        names = Difference("served", self.served or self.model, other.served or other.model)
        differences = [names if each.fact == "served" else each for each in self._differing(other, *rest)]
        return self._other_weights(other) + differences

    def completed_by(self, other: "Identity") -> Self:
        """With the other's facts where this one has none."""
        gaps = {fact: value for fact, value in other if value is not None and getattr(self, fact) is None}
        return self.model_copy(update=gaps | ({"branch": other.branch} if other.branch else {}))

    def of_the_model(self) -> "Identity":
        """Without what belongs to a mode or a study."""
        return Identity(**{fact: getattr(self, fact) for fact in _OF_THE_MODEL})

    def _other_weights(self, other: "Identity") -> list[Difference]:
        commits = self.revision, other.revision
        # A study may give a commit by its first digits.
        if commits[0] and commits[1] and commits[0][: len(commits[1])] == commits[1][: len(commits[0])]:
            return []
        for proof in _PROOFS:
            if getattr(self, proof) and getattr(other, proof):
                return self._differing(other, proof)
        if (ours := self._proof()) and (theirs := other._proof()):  # the hub against a folder
            return [Difference("weights", ours, theirs)]
        return self._differing(other, *_LABELS)

    def _proof(self) -> str | None:
        return next((f"{proof} {getattr(self, proof)}" for proof in _PROOFS if getattr(self, proof)), None)

    def _differing(self, other: "Identity", *facts: str) -> list[Difference]:
        pairs = (Difference(fact, getattr(self, fact), getattr(other, fact)) for fact in facts)
        return [each for each in pairs if None not in each and each.ours != each.theirs]
