"""Which of a server's models is the study's."""

import os
import re
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path, PureWindowsPath
from typing import Any

from dvw_assets.engines.server.connection import Connection
from dvw_assets.errors import UserError

# Words that say how weights are packed, and not which weights they are.
_PRECISION = r"[it]?q\d(_[a-z0-9]{1,3})*|b?f(16|32)"
_PACKING = r"fp(4|8|16|32)|(mx|nv)fp4|int\d|\d.?bits?|w\da\d+|\d+.of.\d+|gguf|ggml|awq|gptq|bnb|mlx|ud|i1"
_PACKAGING = re.compile(rf"(?<![a-z0-9])({_PRECISION}|{_PACKING}|quantized|dynamic|latest)(?![a-z0-9])")
# Ollama's plain names, such as smollm2:360m, are those of the chat variants.
_CHAT_VARIANT = re.compile(r"(?<![a-z0-9])(instruct|chat|it)(?![a-z0-9])")
_SAMPLES, _SAMPLE_BYTES = 512, 4096


@dataclass(frozen=True)
class Served:
    """A model as its server lists it. Two listings of the same weights are equal."""

    program: str  # llamacpp, ollama, vllm, sglang, ...
    id: str
    labels: tuple[str, ...] = ()  # other names that the user gave it
    origin: str = ""  # the hub id or the folder that it was loaded from
    fingerprint: str = ""  # what else is told of the weights
    context_tokens: int | None = field(default=None, compare=False)


def find_model(connection: Connection, model: str) -> Served:
    """Any other model's chains would be stored under the wrong name."""
    listed, name = list_models(connection), last_part(model)
    matching = (
        [each for each in listed if each.id in (model, f"{model}:latest")]
        or [each for each in listed if name in map(last_part, (each.id, *each.labels))]
        or [each for each in listed if _is_named(each, model)]
    )
    if len(matching) == 1 and not _is_variant(matching[0].origin, model):
        return matching[0]
    served = ", ".join(_origin_name(each.origin) or last_part(each.id) for each in listed) or "no model"
    cure = (
        "To use one of these, write its name as the model's `id`"
        if any(each.program == "ollama" for each in listed)
        else f"If it is this model, name it {name} (--tags in llama-server, --served-model-name in vLLM)"
    )
    raise UserError(
        f"{connection.name} serves {served}, and dvw needs {name}. Choose the served model with --model, "
        f"or give each model its own `server` in the study. {cure}."
    )


def list_models(connection: Connection) -> list[Served]:
    listing = connection.get("/v1/models")
    cards: list[dict[str, Any]] = (isinstance(listing, dict) and listing.get("data")) or []
    # To Ollama, a model's owner is its publisher.
    unknown = not any(card.get("owned_by") in ("llamacpp", "vllm", "sglang") for card in cards)
    if unknown and '"version"' in connection.get_if_offered("/api/version"):
        models = connection.get("/api/tags")["models"]
        return [Served("ollama", each["name"], fingerprint=each["digest"]) for each in models]
    return [_read_card(card) for card in cards]


def file_checksum(place: str) -> str | None:
    """Of samples of the weights that a server says it loaded, if they are on this machine."""
    files = [Path(place), *sorted(Path(place).glob("*.safetensors"))] if place else []
    if not (files := [each for each in files if os.access(each, os.R_OK) and each.is_file()]):
        return None
    digest = sha256()
    for path in files:
        with path.open("rb") as file:
            for sample in range(_SAMPLES):
                file.seek(path.stat().st_size * sample // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


def last_part(model: str) -> str:
    """A name without its directories, by either kind of slash."""
    return PureWindowsPath(f"./{model}").name


def precision_in(file_name: str) -> str:
    """Such as Q4_K_M or F16, or nothing."""
    found = re.search(rf"(?<![a-z0-9])({_PRECISION})(?![a-z0-9])", file_name.casefold())
    return found[0].upper() if found else ""


def words_of(name: str) -> list[str]:
    """Those of a model's name, without the ones about its packaging."""
    return re.findall(r"[^\W_]+", _PACKAGING.sub(" ", name.casefold()))


def _read_card(card: dict[str, Any]) -> Served:
    sizes = card.get("meta") or {}
    return Served(
        card.get("owned_by") or "unknown",
        card["id"],
        labels=(*card.get("aliases", ()), *card.get("tags", ())),
        origin=card.get("root") or "",
        fingerprint=f"{sizes['n_params']} parameters in {sizes['size']} bytes" if sizes else "",
        context_tokens=card.get("max_model_len"),
    )


def _is_named(served: Served, model: str) -> bool:
    """The same name, apart from case, punctuation, packaging, and the publisher in front of it."""
    name = last_part(model)
    wanted = {_plain(name), _plain(model)}
    if served.program == "ollama":
        wanted.add(_plain(_CHAT_VARIANT.sub("", name.casefold())))
    names = (last_part(served.id), _origin_name(served.origin), *served.labels)
    return any(_plain(each) in wanted for each in names if each)


def _is_variant(origin: str, model: str) -> bool:
    """Whether it was loaded from, say, Qwen3-4B-Base, and only goes by the name Qwen3-4B."""
    loaded, name = _plain(_origin_name(origin)), _plain(last_part(model))
    return name in loaded and loaded not in (name, _plain(model))


def _origin_name(origin: str) -> str:
    in_hub_cache = re.search(r"models--[^/\\]+?--([^/\\]+)", origin)
    return in_hub_cache[1] if in_hub_cache else last_part(origin)


def _plain(name: str) -> str:
    return "".join(words_of(name))
