"""From a model's settings to what an engine must load, and where."""

from dataclasses import replace

from dvw_assets.engines.choice import choose_engine, open_engine
from dvw_assets.engines.placement import (
    bytes_per_number,
    gpu_memory,
    gpus_have_bfloat16,
    group_gpus,
    measure_footprint,
)
from dvw_assets.engines.protocol import PATIENCE_SECONDS, Engine, EngineSpec
from dvw_assets.generation.checkpoint import Checkpoint
from dvw_assets.study import Model

# On a CPU, compiling SmolLM2-135M takes 50 s and saves about 0.1 ms a token. Both grow with the model.
TOKENS_THAT_REPAY_COMPILING = 500_000


def engine_spec(
    model: Model,
    checkpoint: Checkpoint,
    context_tokens: int,
    server: str | None,
    patience_seconds: float = PATIENCE_SECONDS,
) -> EngineSpec:
    return EngineSpec(
        checkpoint.location,
        context_tokens,
        revision=checkpoint.commit,
        dtype=model.dtype,
        trust_remote_code=model.trust_remote_code,
        tensor_parallel=model.tensor_parallel or 1,
        server=server or model.server,
        vllm=model.vllm,
        patience_seconds=patience_seconds,
    )


def place_replicas(
    engine: str, spec: EngineSpec, model: Model, checkpoint: Checkpoint
) -> tuple[EngineSpec, list[dict[str, str]]]:
    """The spec that each local replica loads, and the environment of each."""
    if engine not in ("vllm", "transformers"):
        return spec, [{}]
    memory = gpu_memory()
    number_bytes = bytes_per_number(engine, spec, checkpoint.config, gpus_have_bfloat16())
    footprint = measure_footprint(spec, checkpoint.config, number_bytes)
    if not memory:
        return spec, [{}]
    groups = group_gpus(memory, footprint, model.tensor_parallel if engine == "vllm" else 1)
    environments = [{"CUDA_VISIBLE_DEVICES": ",".join(group)} for group in groups]
    return replace(spec, tensor_parallel=len(groups[0])), environments


def load_engine(
    kind: str,
    model: Model,
    checkpoint: Checkpoint,
    context_tokens: int,
    server: str | None,
    patience_seconds: float = PATIENCE_SECONDS,
) -> Engine:
    """One engine in this process, on as many GPUs as the model needs."""
    spec = engine_spec(model, checkpoint, context_tokens, server, patience_seconds)
    kind = choose_engine(kind, spec.server)
    return open_engine(kind, place_replicas(kind, spec, model, checkpoint)[0])
