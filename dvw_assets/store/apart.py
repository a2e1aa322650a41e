"""The way out for chains that do not belong together: a study of their own, beside the first."""

import tomllib
from collections.abc import Collection, Mapping
from copy import deepcopy
from pathlib import Path, PurePath
from typing import Any

import tomlkit

from dvw_assets.identity import Identity, study_identities
from dvw_assets.identity.stated import PRECISIONS, VLLM_OVERRIDES
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.census import Census
from dvw_assets.store.layout import StudyFolder, arm_folders, digest
from dvw_assets.store.trace_files import TraceFile, files_in_force
from dvw_assets.study import Arm, Study
from dvw_assets.study.secrets import public_study

_STEM_CHARACTERS = 48
_OF_A_MODE = {"template", "system", "instruction", "forcing", "temperature", "top_p", "top_k"}


def studies_apart(folder: StudyFolder) -> list[StudyFolder]:
    """Those that were separated from this one."""
    siblings = sorted(folder.root.parent.glob("*/study.toml"))
    prefix = _prefix(folder)
    return [
        StudyFolder(file.parent)
        for file in siblings
        if file.parent.name.startswith(prefix) and file.parent != folder.root
    ]


def was_separated(folder: StudyFolder, files: Collection[TraceFile]) -> set[TraceFile]:
    places = [_hybrids(folder), *(each.traces for each in studies_apart(folder))] if files else []
    return {file for file in files if any((place / _within(file)).exists() for place in places)}


def separate_chains(
    folder: StudyFolder, text: str, identities: Mapping[TraceFile, Identity], misfits: Collection[TraceFile]
) -> list[str]:
    """Moves the misfits, and says where to. `text` is a study file for the new studies to start from.

    A problem goes where its first file does. What was added to it under another identity continues
    chains that are not its own, fits no study, and is set aside.
    """
    fields = tomllib.loads(public_study(text))
    problems = [
        own for own in files_in_force([*misfits, *identities]) if any(each in misfits for each in own)
    ]
    leaving = [own for own in problems if own[0] in misfits]
    hybrids = [file for own in problems if own[0] not in misfits for file in _from_first(own, misfits)]
    told = []
    while leaving:
        settings, census = _study_of(fields, {own[0]: identities[own[0]] for own in leaving})
        taken = [own for own in leaving if own[0] not in census.misfits] or leaving[:1]
        target = _found(folder, settings, {own[0]: identities[own[0]] for own in taken})
        census.admit({file: identities[file] for own in taken for file in own[1:]})
        for own in taken:
            hybrids += (mixed := _from_first(own[1:], census.misfits))
            _move(own[: len(own) - len(mixed)], target.traces)
        told.append(f"The chains of {len(taken)} problems are now in the study {target.root.name}.")
        leaving = [own for own in leaving if own not in taken]
    if hybrids:
        _move(hybrids, _hybrids(folder))
        told.append(
            f"{len(hybrids)} files added to chains of another kind, and are now in {_hybrids(folder)}."
        )
    return told


def _study_of(fields: dict[str, Any], files: Mapping[TraceFile, Identity]) -> tuple[dict[str, Any], Census]:
    """Settings for as many of the files as one study can hold."""
    settings = deepcopy(fields)
    study = _parse(settings)
    found = Census({}).admit(files)
    arms = [arm for arm in study.arms if arm_folders(arm) in {file.arm for file in files}]
    for arm in reversed(arms):  # where arms share a setting and disagree, the first decides
        identity = found.identity(arm)
        model = settings["models"][[each.name for each in study.models].index(arm.model)]
        _describe_model(model, arm.model, identity)
        settings["modes"][arm.mode] |= identity.model_dump(include=_OF_A_MODE, exclude_none=True)
        settings |= identity.model_dump(include={"seed", "forcing_tokens"}, exclude_none=True)
    return settings, Census(study_identities(_parse(settings))).admit(files)


def _describe_model(model: dict[str, Any], name: str, identity: Identity) -> None:
    same_name = PurePath(model["id"]).name == identity.model
    on_the_hub = not model["id"].startswith((".", "~")) and not PurePath(model["id"]).is_absolute()
    if not same_name or identity.repository or (identity.revision and not on_the_hub):
        model["id"] = identity.repository or identity.model or model["id"]
    proof = "sha256" if identity.sha256 else "checksum"
    # A folder may hold other weights by now, so the study names those that its chains had.
    pinned = identity.revision or (getattr(identity, proof) and f"{proof}:{getattr(identity, proof)}")
    ours = ("dtype", "quantization", "kv_cache_dtype", *VLLM_OVERRIDES)
    options = {key: value for key, value in model.get("vllm", {}).items() if key not in ours}
    options |= {key: getattr(identity, key) for key in ours[1:3] if getattr(identity, key)}
    described = {
        "name": name,
        "revision": pinned,
        "dtype": identity.dtype in PRECISIONS and identity.dtype,
        "thinking_start": identity.thinking_start,
        "thinking_end": identity.thinking_end,
        "vllm": options | (identity.overrides or {}),
    }
    for key, value in described.items():
        model.pop(key, None)
        if value:
            model[key] = value


def _found(folder: StudyFolder, settings: dict[str, Any], files: Mapping[TraceFile, Identity]) -> StudyFolder:
    """Its name comes from its content, so that clones which separate the same chains agree."""
    study, found = _parse(settings), Census({}).admit(files)
    arms: list[Arm] = [arm for arm in study.arms if arm_folders(arm) in {file.arm for file in files}]
    models = [
        {**section, "modes": [arm.mode for arm in arms if arm.model == model.name]}
        for section, model in zip(settings["models"], study.models, strict=True)
    ]
    settings = {**settings, "models": [each for each in models if each["modes"]]}
    for section, key in [(settings["problems"], "source"), *((each, "id") for each in settings["models"])]:
        path = PurePath(section[key])
        if not path.is_absolute() and path.parts[0] != ".." and (folder.root / path).exists():
            section[key] = f"../{folder.root.name}/{path.as_posix()}"
    text = f"# Chains that did not fit {folder.root.name}, with the settings that they were made with.\n"
    text += tomlkit.dumps(settings)
    mark = digest(text, [found.identity(arm).model_dump_json() for arm in arms])[:8]
    target = StudyFolder(folder.root.parent / f"{_prefix(folder)}{mark}")
    if not target.study_file.exists():
        for file in filter(Path.exists, (folder.problems_file, folder.overrides_file)):
            write_atomically(target.root / file.name, file.read_bytes(), durable=True)
        write_atomically(target.study_file, text.encode(), durable=True)
    return target


def _from_first(files: list[TraceFile], misfits: Collection[TraceFile]) -> list[TraceFile]:
    return next((files[start:] for start, file in enumerate(files) if file in misfits), [])


def _move(files: list[TraceFile], place: Path) -> None:
    """All are copied before any goes, so that a kill leaves each problem whole in one place or both."""
    for file in files:
        write_atomically(place / _within(file), file.path.read_bytes(), durable=True)
    for file in reversed(files):
        file.path.unlink()


def _parse(settings: dict[str, Any]) -> Study:
    return Study.model_validate({**settings, "name": "apart"})


def _within(file: TraceFile) -> Path:
    return Path(*file.path.parts[-4:])


def _hybrids(folder: StudyFolder) -> Path:
    return folder.set_aside / "mixed"


def _prefix(folder: StudyFolder) -> str:
    return f"{folder.root.name[:_STEM_CHARACTERS]}-apart-"
