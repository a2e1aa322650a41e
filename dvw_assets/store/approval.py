"""Settings that run code, receive a key or read files need the user's word, if sync brought them."""

import json
import os
from pathlib import Path

from dvw_assets.errors import UserError
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import StudyFolder
from dvw_assets.study import Model, Problems, Study
from dvw_assets.study.secrets import public_options

_NOTE = "unapproved.txt"
_KEY_VARIABLE = "DVW_API_KEY"
_GETS_THE_KEY = f"would be sent {_KEY_VARIABLE}"
# Any other text or table among vLLM's options may name a class, a plug-in or another model.
_PLAIN_OPTIONS = ("dtype", "kv_cache_dtype", "quantization")


def hold_for_approval(folder: StudyFolder, ours: Study | None, theirs: Study) -> None:
    """Call it before `theirs` becomes the study file."""

    def powers(study: Study) -> set[str]:
        return _reach(folder, study.problems).union(*map(_powers, study.models))

    if new := powers(theirs) - (powers(ours) if ours else set()):
        write_atomically(folder.set_aside / _NOTE, "\n".join(sorted(new | _held(folder))).encode())


def require_approval(folder: StudyFolder, model: Model) -> None:
    """Call it before a model of a study is opened."""
    has_key = bool(os.environ.get(_KEY_VARIABLE))
    _require(folder, {power for power in _powers(model) if has_key or not power.endswith(_GETS_THE_KEY)})


def require_approved_source(folder: StudyFolder, problems: Problems) -> None:
    """Call it before a study's source is read."""
    _require(folder, _reach(folder, problems))


def _require(folder: StudyFolder, powers: set[str]) -> None:
    if waiting := _held(folder) & powers:
        lines = "".join(f"\n  {power}" for power in sorted(waiting))
        raise UserError(
            f"Sync brought settings into {folder.study_file} that need your trust:{lines}\n"
            f"If you trust them, delete {folder.set_aside / _NOTE} and run the command again."
        )


def _held(folder: StudyFolder) -> set[str]:
    note = folder.set_aside / _NOTE
    return set(note.read_text(encoding="utf-8").splitlines()) if note.exists() else set()


def _reach(folder: StudyFolder, problems: Problems) -> set[str]:
    file = folder.root / Path(problems.source).expanduser()
    if not file.is_file() or file.resolve().is_relative_to(folder.root.resolve()):
        return set()
    return {f"the problems would be read from your file {problems.source!r}, and pushed"}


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
