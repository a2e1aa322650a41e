"""Settings that run code or receive a key wait for the user's word, if it was sync that brought them."""

import json
import os

from dvw_assets.errors import UserError
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import StudyFolder
from dvw_assets.study import Model, Study
from dvw_assets.study.secrets import public_options

_NOTE = "unapproved.txt"
_KEY_VARIABLE = "DVW_API_KEY"
_GETS_THE_KEY = f"would be sent {_KEY_VARIABLE}"
# Any other text or table among vLLM's options may name a class, a plug-in or another model.
_PLAIN_OPTIONS = ("dtype", "kv_cache_dtype", "quantization")


def hold_for_approval(folder: StudyFolder, ours: Study | None, theirs: Study) -> None:
    """Call it before `theirs` becomes the study file."""
    had = {power for model in (ours.models if ours else []) for power in _powers(model)}
    if new := {power for model in theirs.models for power in _powers(model)} - had:
        write_atomically(folder.set_aside / _NOTE, "\n".join(sorted(new | _held(folder))).encode())


def require_approval(folder: StudyFolder, model: Model) -> None:
    """Call it before a model of a study is opened."""
    waiting = _held(folder) & _powers(model)
    if not os.environ.get(_KEY_VARIABLE):
        waiting = {power for power in waiting if not power.endswith(_GETS_THE_KEY)}
    if waiting:
        lines = "".join(f"\n  {power}" for power in sorted(waiting))
        raise UserError(
            f"Sync brought settings into {folder.study_file} that need your trust:{lines}\n"
            f"If you trust them, delete {folder.set_aside / _NOTE} and run the command again."
        )


def _held(folder: StudyFolder) -> set[str]:
    note = folder.set_aside / _NOTE
    return set(note.read_text(encoding="utf-8").splitlines()) if note.exists() else set()


def _powers(model: Model) -> set[str]:
    settings = public_options(model.model_dump(include={"server", "vllm"}, exclude_none=True))
    options = {
        key: value
        for key, value in settings["vllm"].items()
        if key not in _PLAIN_OPTIONS and not isinstance(value, int | float)
    }
    powers = {
        f"vllm option {json.dumps({key: value}, default=str)} may run code" for key, value in options.items()
    }
    if model.trust_remote_code or model.vllm.get("trust_remote_code"):
        powers.add(f"trust_remote_code runs the code of {model.id!r}, revision {model.revision or 'main'!r}")
    if model.server:
        powers.add(f"the server {settings['server']!r} {_GETS_THE_KEY}")
    return powers
