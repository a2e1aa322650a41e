"""What a study file says of an identity. It needs no model and no network."""

import re
from pathlib import Path, PurePath
from typing import Any

from dvw_assets.identity.facts import Identity
from dvw_assets.identity.files import facts_of_files
from dvw_assets.study import Arm, Mode, Model, Study
from dvw_assets.study.secrets import public_options

PRECISIONS = ("float32", "float16", "bfloat16")
VLLM_OVERRIDES = ("hf_overrides", "logits_processors", "model", "revision", "tokenizer", "tokenizer_revision")
_HUB_ID = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_PINNED_FILES = re.compile(r"(sha256|checksum):([0-9a-f]+)")


def study_identities(study: Study, base: Path | None = None) -> dict[Arm, Identity]:
    """With `base`, where relative paths start, a model's own files count too if they are there."""
    shared = Identity(seed=study.seed, forcing_tokens=study.forcing_tokens)
    return {
        Arm(model.name, mode): stated_identity(model, study.modes[mode], base).completed_by(shared)
        for model in study.models
        for mode in model.modes or study.modes
    }


def stated_identity(model: Model, mode: Mode, base: Path | None = None) -> Identity:
    dtype = model.vllm.get("dtype", model.dtype)
    return Identity(
        **_weights(model, base),
        dtype=None if dtype == "auto" else precision_name(str(dtype)),
        quantization=str(model.vllm.get("quantization", "")),
        kv_cache_dtype=str(model.vllm.get("kv_cache_dtype", "")),
        overrides=public_options({key: model.vllm[key] for key in VLLM_OVERRIDES if key in model.vllm}),
        system=mode.system or "",
        **mode.model_dump(include={"template", "temperature", "top_p", "top_k"}),
        # What is left unset is worked out once, and then taken from the stored chains.
        **mode.model_dump(include={"instruction", "forcing"}, exclude_unset=True),
        **model.model_dump(include={"thinking_start", "thinking_end"}, exclude_defaults=True),
    )


def precision_name(name: str) -> str:
    """Torch's name for a precision that vLLM or GGUF may spell in its own way."""
    others = {"f16": "float16", "half": "float16", "bf16": "bfloat16", "f32": "float32", "float": "float32"}
    return others.get(name.lower(), name)


def _weights(model: Model, base: Path | None) -> dict[str, Any]:
    facts: dict[str, Any] = {"model": PurePath(model.id).name}
    revision, on_the_hub = model.revision or "main", _HUB_ID.fullmatch(model.id)
    if pinned := _PINNED_FILES.fullmatch(revision):
        return {**facts, pinned[1]: pinned[2]}
    if base and (place := base / Path(model.id).expanduser()).exists():
        # Where such a folder is absent its id reads as the hub's, which must not make it another model.
        return {**facts, "repository": None if on_the_hub else "", **facts_of_files(place)}
    if not on_the_hub:
        return {**facts, "repository": ""}
    if _COMMIT.fullmatch(revision):
        return {**facts, "repository": model.id, "revision": revision}
    return {**facts, "repository": model.id, "branch": "" if revision == "main" else revision}
