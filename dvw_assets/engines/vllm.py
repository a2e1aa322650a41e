"""vLLM, stepped in this process."""

import os
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from dvw_assets.engines.allocator import keep_freed_memory
from dvw_assets.engines.protocol import Capacity, EngineSpec, Request, Update
from dvw_assets.errors import UserError

_ENVIRONMENT = {
    # The scheduler runs in step with the loop, so a cut is forced and a closed box is dropped on the
    # very next step, and no engine process can outlive ours.
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
}
_CPU_CACHE_BYTES = 4 * 2**30
TOP_K_FIRST = "dvw_assets.engines.vllm_cpu:TopKFirst"


class VllmEngine:
    def __init__(self, spec: EngineSpec) -> None:
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        import vllm
        from vllm.platforms import current_platform

        settings = _cpu_arguments(spec) if current_platform.is_cpu() else {}
        settings = _arguments(spec) | settings | spec.vllm
        self._top_k_first = TOP_K_FIRST in settings.get("logits_processors", ())
        try:
            arguments = vllm.EngineArgs(**settings)
        except TypeError as error:
            raise UserError(f"The `vllm` table of {spec.model} is wrong: {error}.") from error
        if arguments.enable_chunked_prefill is False and arguments.create_model_config().is_hybrid:
            arguments.enable_prefix_caching = False  # which for a hybrid needs prompts read in chunks
        try:
            self._engine = vllm.LLMEngine.from_engine_args(arguments)
        except (ValueError, RuntimeError) as error:
            if "memory" not in str(error).lower():
                raise
            raise UserError(
                f"There is too little memory for {spec.model} with a context of {spec.context_tokens:,} "
                "tokens. Stop what else uses the GPU, lower the largest cap, or raise the model's "
                f"`tensor_parallel`. vLLM said: {error}"
            ) from error
        if current_platform.is_cpu():
            keep_freed_memory()
        config = self._engine.vllm_config
        self.capacity = Capacity(
            config.scheduler_config.max_num_seqs, config.cache_config.kv_cache_size_tokens
        )
        self.provenance = {
            "engine": "vllm",
            "weights": spec.model,
            "dtype": str(config.model_config.dtype).removeprefix("torch."),
            "device": f"{spec.tensor_parallel} x {current_platform.get_device_name()}",
            "vllm": vllm.__version__,
            "torch": version("torch"),
        }

    def submit(self, request: Request) -> None:
        prompt = {"type": "token", "prompt_token_ids": list(request.prompt)}
        self._engine.add_request(str(request.id), prompt, self.parameters(request), priority=request.priority)

    def parameters(self, request: Request) -> Any:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        if self._top_k_first and not request.temperature:
            # For one greedy request, vLLM would search the vocabulary of the whole batch once more.
            request = replace(request, temperature=1.0, top_k=1, top_p=1e-6)
        truncation = {"top_k": request.top_k, "top_p": request.top_p}
        ours = self._top_k_first and (request.top_k or request.top_p < 1)
        return SamplingParams(
            temperature=request.temperature,
            **({"extra_args": truncation} if ours else truncation),
            seed=request.seed if request.temperature else None,
            max_tokens=request.max_tokens,
            stop_token_ids=sorted(request.stop_tokens),
            ignore_eos=True,
            allowed_token_ids=sorted(request.allowed_tokens) or None,
            logprobs=0 if request.logprobs else None,  # 0 gives the chosen token's alone
            flat_logprobs=True,  # not an object per token, for the garbage collector to walk
            detokenize=False,
            output_kind=RequestOutputKind.DELTA,
        )

    def cancel(self, request_id: int) -> None:
        self._engine.abort_request([str(request_id)])

    def step(self) -> list[Update]:
        updates = []
        for result in self._engine.step():
            output = result.outputs[0]
            if output.finish_reason not in (None, "stop", "length"):
                raise RuntimeError(f"vLLM ended a request with {output.finish_reason!r}")
            chosen = zip(output.token_ids, output.logprobs or (), strict=False)
            logprobs = [candidates[token].logprob for token, candidates in chosen]
            updates.append(Update(int(result.request_id), output.token_ids, logprobs, output.finish_reason))
        return updates

    def close(self) -> None:
        from vllm.distributed import cleanup_dist_env_and_memory

        self._engine.engine_core.shutdown()
        del self._engine
        cleanup_dist_env_and_memory()


def _arguments(spec: EngineSpec) -> dict[str, Any]:
    return {
        "model": spec.model,
        "revision": spec.revision,
        "trust_remote_code": spec.trust_remote_code,
        "dtype": spec.dtype,  # `auto` takes float16 on a GPU with no bfloat16, such as a T4
        "tensor_parallel_size": spec.tensor_parallel,
        "max_model_len": spec.context_tokens,
        "max_num_seqs": 256,
        "enable_prefix_caching": True,
        "scheduling_policy": "priority",
        "generation_config": "vllm",  # not the model's own sampling defaults
        "skip_tokenizer_init": True,
        "language_model_only": True,  # a vision tower would take memory, and cannot start with no tokenizer
        "disable_log_stats": True,
    }


def _cpu_arguments(spec: EngineSpec) -> dict[str, Any]:
    from vllm.triton_utils import HAS_TRITON

    return {
        "enforce_eager": not spec.long_run,
        # On a CPU, a seeded request whose prompt is read in chunks kills the engine.
        "enable_chunked_prefill": False,
        "max_num_batched_tokens": max(spec.context_tokens, 4096),
        # Forcing reads the last, unfinished block again, and the default block has 128 tokens.
        "block_size": 32,
        "max_num_seqs": 128,  # past this, a step costs more per token
        "kv_cache_memory_bytes": _CPU_CACHE_BYTES,
        "logits_processors": [] if HAS_TRITON else [TOP_K_FIRST],
    }
