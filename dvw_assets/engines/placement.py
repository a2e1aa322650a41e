"""How a model is spread over the GPUs of one machine."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import snapshot_download
from huggingface_hub.utils.tqdm import tqdm

from dvw_assets.engines.protocol import EngineSpec
from dvw_assets.errors import UserError

_USABLE_SHARE = 0.9  # of a GPU's memory; vLLM leaves the rest alone
_WORKING_BYTES = 1.5e9  # activations and captured graphs, per GPU
_AMPLE_CONTEXTS = 16
# Their activations overflow in float16, so vLLM refuses it and falls back to float32.
_NOT_IN_FLOAT16 = {"gemma2", "gemma3", "gemma3_text", "glm4"}
# In float32, vLLM's attention kernel needs more shared memory for a larger head than such a GPU has.
_LARGEST_FLOAT32_HEAD = 128


class _SlowOnlyBar(tqdm):
    """Stays hidden for weights that are already here."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options, delay=2)  # type: ignore[no-untyped-call]


class Footprint(NamedTuple):
    weight_bytes: int
    context_bytes: int  # the cache of one chain at its longest
    attention_heads: int


def gpu_memory() -> dict[str, int]:
    """Bytes on each visible GPU, by its name in CUDA_VISIBLE_DEVICES."""
    import torch

    numbers = range(torch.cuda.device_count())
    names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, numbers))).split(",")
    return {names[n].strip(): torch.cuda.get_device_properties(n).total_memory for n in numbers}


def gpus_have_bfloat16() -> bool:
    import torch

    return all(torch.cuda.get_device_capability(n)[0] >= 8 for n in range(torch.cuda.device_count()))


def dtype_without_bfloat16(config: Any) -> str:
    return "float32" if config.model_type in _NOT_IN_FLOAT16 else "float16"


def bytes_per_number(engine: str, spec: EngineSpec, config: Any, has_bfloat16: bool) -> int:
    """Of the model as it will be loaded on these GPUs. Refuses what they cannot run."""
    dtype = str(spec.vllm.get("dtype", spec.dtype))
    if not has_bfloat16:
        if dtype == "bfloat16":
            raise UserError(
                f"{spec.model} is to run in bfloat16, as its `dtype` or its stored chains have it, and "
                "this GPU has none. Use a newer GPU, or set another `dtype` and move the stored chains "
                "aside with `dvw separate`."
            )
        dtype = dtype_without_bfloat16(config) if dtype == "auto" else dtype
        heads = map(_head_size, config.per_layer_config)
        if engine == "vllm" and dtype == "float32" and max(heads) > _LARGEST_FLOAT32_HEAD:
            raise UserError(
                f"vLLM cannot run {spec.model} on this GPU. With no bfloat16 the model needs float32, in "
                "which its attention needs more shared memory than the GPU has. Use --engine transformers, "
                "llama-server with --server, or a newer GPU."
            )
    return 4 if dtype == "float32" else 2


def measure_footprint(spec: EngineSpec, config: Any, number_bytes: int) -> Footprint:
    """Downloads the weights, so that replicas do not each fetch them."""
    pattern = "model*.safetensors"
    folder = location = spec.model
    if not Path(location).is_dir():
        try:
            folder = str(
                snapshot_download(
                    location, revision=spec.revision, allow_patterns=pattern, tqdm_class=_SlowOnlyBar
                )
            )
        except OSError as error:
            raise UserError(
                f"Could not download {location}: {error}. Check the network and the disk."
            ) from error
    stored_bytes = sum(file.stat().st_size for file in Path(folder).glob(pattern))
    weight_bytes = stored_bytes * number_bytes // max(2, getattr(config.dtype, "itemsize", 2))
    context_bytes = cache_bytes_per_token(config, number_bytes) * spec.context_tokens
    return Footprint(weight_bytes, context_bytes, getattr(config, "num_attention_heads", 1))


def cache_bytes_per_token(config: Any, number_bytes: int = 2) -> int:
    """Keys and values. The other layers of a hybrid keep a state that does not grow."""
    kinds = getattr(config, "layer_types", None) or ["attention"] * config.num_hidden_layers
    numbers = sum(
        (getattr(layer, "num_key_value_heads", None) or layer.num_attention_heads) * _head_size(layer)
        for kind, layer in zip(kinds, config.per_layer_config, strict=False)
        if kind not in ("linear_attention", "mamba", "conv") and hasattr(layer, "num_attention_heads")
    )
    return max(1, 2 * number_bytes * numbers)


def _head_size(layer: Any) -> int:
    return int(getattr(layer, "head_dim", None) or layer.hidden_size // layer.num_attention_heads)


def group_gpus(memory: dict[str, int], footprint: Footprint, tensor_parallel: int | None) -> list[list[str]]:
    """The GPUs of each replica: as few as leave a useful cache, since GPUs that share a model wait."""
    names = list(memory)
    if tensor_parallel and tensor_parallel > len(names):
        raise UserError(
            f"`tensor_parallel` is {tensor_parallel}, but {len(names)} GPUs are visible. Lower it."
        )
    each = min(memory.values()) * _USABLE_SHARE - _WORKING_BYTES
    # Every step reads the weights once. With a smaller cache than that, most of a step serves no chain.
    useful = max(
        footprint.context_bytes, min(footprint.weight_bytes, _AMPLE_CONTEXTS * footprint.context_bytes)
    )
    sizes = [size for size in range(1, len(names) + 1) if footprint.attention_heads % size == 0]
    roomy = (size for size in sizes if size * each - footprint.weight_bytes >= useful)
    size = tensor_parallel or next(roomy, sizes[-1])
    return [names[start : start + size] for start in range(0, len(names) - size + 1, size)]
