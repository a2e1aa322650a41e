"""What a model's files show of its identity, without loading it."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

_WEIGHTS = ("*.safetensors", "*.gguf", "pytorch_model*.bin")
_SHA256 = re.compile(r"[0-9a-f]{64}")


def facts_of_files(place: Path) -> dict[str, str]:
    """Of a model's folder, or of its one file."""
    kinds = ([place],) if place.is_file() else (sorted(place.glob(pattern)) for pattern in _WEIGHTS)
    facts = {}
    if files := next(filter(None, kinds), []):
        facts["sha256"] = text_digest("".join(map(_whole_digest, files)))
        facts["checksum"] = _sampled_digest(files)
    if template := _chat_template(place):
        facts["chat_template"] = text_digest(template)
    with suppress(OSError, ValueError):
        facts["rope"] = _rope_settings(json.loads((place / "config.json").read_bytes()))
    return facts


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def cached_commit(repository: str, branch: str) -> str | None:
    """The commit that a branch or tag had when this machine last asked the hub."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, "config.json", revision=branch)
    return Path(found).parent.name if isinstance(found, str) else None


def _whole_digest(path: Path) -> str:
    """Gigabytes take seconds to hash, so a digest is remembered for as long as its file is untouched."""
    path = path.resolve()
    if path.parent.name == "blobs" and _SHA256.fullmatch(path.name):  # the hub's cache names a file so
        return path.name
    stat = path.stat()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    note = cache / "dvw" / text_digest(f"{path} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}")
    with suppress(OSError):
        if _SHA256.fullmatch(remembered := note.read_text(encoding="utf-8")):
            return remembered
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(digest, encoding="utf-8")
    return digest


def _sampled_digest(files: list[Path]) -> str:
    samples = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            size = path.stat().st_size
            for start in range(0, size, size // 256 + 1):
                file.seek(start)
                samples.update(file.read(4096))
    return samples.hexdigest()[:16]


def _rope_settings(config: dict[str, Any]) -> str:
    """The part of a config that users edit, for a longer context. It changes short chains too."""
    config = config.get("text_config") or config
    # Transformers 5 gathers in one table what it used to keep in two keys.
    rope = {"rope_theta": config.get("rope_theta")} | (config.get("rope_scaling") or {})
    rope |= config.get("rope_parameters") or {}
    return json.dumps(
        {key: value for key, value in rope.items() if value not in (None, "default")}, sort_keys=True
    )


def _chat_template(folder: Path) -> str | None:
    """From the two places where transformers looks for it, in its order."""
    with suppress(OSError, ValueError):
        return (folder / "chat_template.jinja").read_text(encoding="utf-8")
    with suppress(OSError, ValueError):
        template = json.loads((folder / "tokenizer_config.json").read_bytes()).get("chat_template")
        return template if isinstance(template, str) else None
    return None
