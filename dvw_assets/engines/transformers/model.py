"""A model of transformers, loaded on the best device, or refused with the reason."""

import gc
from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
)

from dvw_assets.engines.protocol import EngineSpec
from dvw_assets.engines.transformers import device as hardware
from dvw_assets.errors import UserError

_TRIAL = list(range(10, 18))
# Rounding in 16 bits moves logits by a few hundredths of their spread; a wrong computation, by about 1.
_TRIAL_TOLERANCE = 0.25
# Of the memory left after loading. Only a CUDA device's memory is not shared with other programs.
_CACHE_SHARE = {"cuda": 0.8, "mps": 0.5, "cpu": 0.5}


class LoadedModel:
    module: Any

    @torch.no_grad()
    def __init__(self, spec: EngineSpec) -> None:
        self.spec, self.device = spec, hardware.best_device()
        try:
            self._load()
        except (OSError, ValueError, ImportError) as error:
            reason = str(error).partition("\n")[0]
            raise UserError(f"{spec.model}: transformers cannot load this model. {reason}") from error
        self.module.to(self.device)
        trial = torch.tensor([_TRIAL], device=self.device)
        self._expected = self.module(trial, use_cache=False).logits[0, -1].float()
        self.provenance = {
            "engine": "transformers",
            "weights": spec.model,
            "dtype": str(self.dtype).removeprefix("torch."),
            "device": hardware.device_name(self.device),
            "transformers": transformers.__version__,
            "torch": str(torch.__version__),
        }

    @torch.inference_mode()
    def agrees_with(self, read: Callable[[Sequence[int]], Tensor]) -> bool:
        """Whether a decoder, given a text and then one more token, ends with the model's own logits."""
        read(_TRIAL[:-1])
        error = (read(_TRIAL[-1:]).float() - self._expected).std() / self._expected.std()
        return not error > _TRIAL_TOLERANCE  # an overflow is left to be named as one

    def cache_tokens(self, bytes_per_token: int) -> int:
        """As many as the memory allows, and at least one context."""
        share, context = _CACHE_SHARE[self.device.type], self.spec.context_tokens
        affordable = int(hardware.free_bytes(self.device) * share) // bytes_per_token
        if affordable < context:
            needed = int(context * bytes_per_token / share)
            raise self.out_of_memory(f"beside the weights, a context of {context:,} tokens needs", needed)
        return affordable

    def out_of_memory(self, what: str, needed: int) -> UserError:
        return UserError(
            f"{self.spec.model}: {what} {needed / 2**30:.1f} GiB, but the {self.device.type} has "
            f"{hardware.free_bytes(self.device) / 2**30:.1f} GiB free. Close other programs, "
            "choose a smaller model or smaller caps, or serve a quantized copy and use --server."
        )

    def close(self) -> None:
        self.module = None
        gc.collect()
        if self.device.type != "cpu":
            torch.get_device_module().empty_cache()

    def _load(self) -> None:
        spec = self.spec
        source: dict[str, Any] = {"revision": spec.revision, "trust_remote_code": spec.trust_remote_code}
        config = AutoConfig.from_pretrained(spec.model, **source)
        if config.is_encoder_decoder:
            raise ValueError("It has an encoder, and dvw runs decoders.")
        self.config = config.get_text_config(decoder=True)
        _check_context(self.config, spec)
        automatic = hardware.best_dtype(self.device, config)
        self.dtype: torch.dtype = automatic if spec.dtype == "auto" else getattr(torch, spec.dtype)
        kind = type(config)
        vision_only = kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and kind not in MODEL_FOR_CAUSAL_LM_MAPPING
        loader: Any = AutoModelForImageTextToText if vision_only else AutoModelForCausalLM
        with torch.device("meta"):
            outline = loader.from_config(config, trust_remote_code=spec.trust_remote_code)
        if (needed := outline.num_parameters() * self.dtype.itemsize) > hardware.free_bytes(self.device):
            raise self.out_of_memory("its weights need", needed)
        if getattr(self.config, "attn_logit_softcapping", None):  # the default attention ignores the cap
            source["attn_implementation"] = "eager"
        self.module = loader.from_pretrained(spec.model, dtype=self.dtype, **source)


def _check_context(config: Any, spec: EngineSpec) -> None:
    limit = getattr(config, "max_position_embeddings", None)
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        # Beyond this length its positions are rescaled by the longest sequence of the batch.
        limit = rope["original_max_position_embeddings"]
    if limit and spec.context_tokens > limit:
        raise UserError(
            f"{spec.model}: the study needs a context of {spec.context_tokens:,} tokens (the longest "
            f"prompt, the largest cap and the forced answer), but the limit is {limit:,}. "
            f"Lower the largest cap by {spec.context_tokens - limit:,}."
        )
