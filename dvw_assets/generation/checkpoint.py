"""What can be learned about a model without loading its weights."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    RevisionNotFoundError,
)

from dvw_assets.engines.server import served_tokenizer
from dvw_assets.engines.tokenizer import TransformersTokenizer
from dvw_assets.errors import UserError
from dvw_assets.generation.vocabulary import Vocabulary
from dvw_assets.study import Model

_HUB_ID = re.compile(r"[\w.-]+/[\w.-]+(?<!\.gguf)")


@dataclass(frozen=True)
class Checkpoint:
    location: str  # a hub id or a folder
    commit: str | None  # None for a folder
    config: Any  # transformers' config of the text model; None where a server stands in for the files
    vocabulary: Vocabulary

    @property
    def context_tokens(self) -> int | None:
        return getattr(self.config, "max_position_embeddings", None)


def open_checkpoint(model: Model, base: Path, revision: str | None, server: str | None = None) -> Checkpoint:
    """`base` is the folder that a relative path starts from. A server stands in for files not at hand."""
    folder, server = base / Path(model.id).expanduser(), server or model.server
    if folder.is_dir():
        return _read_files(model, str(folder), None)
    hub_first = bool(_HUB_ID.fullmatch(model.id))
    if server and not hub_first and (served := _ask_server(model, server)):
        return served
    try:
        return _read_files(model, model.id, _commit(model.id, revision))
    except UserError:
        if server and hub_first and (served := _ask_server(model, server)):
            return served
        raise


def _ask_server(model: Model, server: str) -> Checkpoint | None:
    tokenizer = served_tokenizer(server, model.id)
    return Checkpoint(model.id, None, None, Vocabulary.of(model, tokenizer)) if tokenizer else None


def _read_files(model: Model, location: str, commit: str | None) -> Checkpoint:
    from transformers import AutoConfig, AutoTokenizer, GenerationConfig

    options: dict[str, Any] = {"revision": commit, "trust_remote_code": model.trust_remote_code}
    try:
        config = AutoConfig.from_pretrained(location, **options)
        # Given a `tekken.json`, transformers would take Mistral's own tokenizer, which has no template.
        tokenizer = AutoTokenizer.from_pretrained(location, mistral_format=False, **options)
    except (OSError, ValueError) as error:
        if "trust_remote_code" in str(error):
            raise UserError(
                f"{model.id} runs code from its own repository. If you trust it, set "
                "`trust_remote_code = true` for this model in the study file."
            ) from error
        raise UserError(f"{model.id} is not a model that transformers can read: {error}") from error
    if not tokenizer.chat_template:
        raise UserError(f"{model.id} has no chat template. Use the model's chat or instruct variant.")
    try:
        generation = GenerationConfig.from_pretrained(location, revision=commit or "main")
    except OSError:
        generation = GenerationConfig.from_model_config(config)
    listed = generation.eos_token_id
    stop_tokens = {tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])} - {None}
    vocabulary = Vocabulary.of(model, TransformersTokenizer(tokenizer, frozenset(stop_tokens)))
    return Checkpoint(location, commit, config.get_text_config(), vocabulary)


def _commit(model_id: str, revision: str | None) -> str:
    try:
        # The hub's cache keeps a file at snapshots/COMMIT/NAME.
        return Path(hf_hub_download(model_id, "config.json", revision=revision)).parent.name
    except GatedRepoError as error:
        raise UserError(
            f"{model_id} is gated. Accept its terms on huggingface.co, then set HF_TOKEN."
        ) from error
    except RevisionNotFoundError as error:
        raise UserError(f"{model_id} has no revision {revision}. Correct `revision` in the study.") from error
    except LocalEntryNotFoundError as error:
        raise UserError(
            f"{model_id} is not on this machine, and huggingface.co did not serve it. Check the network "
            "and the model's `id`, or set `id` to a folder that holds the model."
        ) from error
    except (HfHubHTTPError, HFValidationError) as error:
        raise UserError(
            f"{model_id} is neither a folder nor a model that huggingface.co will give us. Correct its "
            "`id` in the study file; for a private model, set HF_TOKEN; for a GGUF, pass --server."
        ) from error
