"""What can be learned about a model without loading its weights."""

import hashlib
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
from transformers import AutoConfig, AutoTokenizer, GenerationConfig

from dvw_assets.engines.tokenizer import TransformersTokenizer
from dvw_assets.errors import UserError
from dvw_assets.generation.vocabulary import Vocabulary
from dvw_assets.study import Model


@dataclass(frozen=True)
class Checkpoint:
    location: str  # a hub id or a folder
    commit: str | None  # None for a folder
    config: Any  # transformers' config of the text model; None where a server stands in for the files
    vocabulary: Vocabulary

    @property
    def context_tokens(self) -> int | None:
        return getattr(self.config, "max_position_embeddings", None)

    def identity(self) -> dict[str, str]:
        """What tells these weights from others of the same name, such as a retrained model's."""
        if self.commit:
            return {"revision": self.commit}
        files, samples = sorted(Path(self.location).glob("*.safetensors")), hashlib.sha256()
        for path in files:
            with path.open("rb") as file:  # hashing gigabytes in full would delay every run
                size = path.stat().st_size
                for start in range(0, size, size // 256 + 1):
                    file.seek(start)
                    samples.update(file.read(4096))
        return {"checksum": samples.hexdigest()[:16]} if files else {}


def open_checkpoint(model: Model, base: Path, revision: str | None) -> Checkpoint:
    """`base` is the folder that a relative path starts from."""
    folder = base / Path(model.id).expanduser()
    location, commit = (str(folder), None) if folder.is_dir() else (model.id, _commit(model.id, revision))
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
            "`id` in the study file; for a private model, set HF_TOKEN."
        ) from error
