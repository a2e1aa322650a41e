"""The loop on vLLM's real scheduler and a T4's cache, with no model: it counts, and times nothing.

    python -m dvw_tests.benchmarks.scheduler [--problems N] [--shrink 8] [--modes think nothink]

`--shrink` divides every length, the cache and its blocks, which leaves the counts nearly as they are.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from random import Random

import torch

from dvw_assets.engines.protocol import Capacity, Update
from dvw_assets.study import Partition
from dvw_tests.benchmarks.workload import SAMPLES, SAMPLING, Workload
from dvw_tests.generation.conftest import make_task, run_loop, vocabulary_of
from dvw_tests.tiny_model import build_tiny_model

T4_CACHE_TOKENS = 85_000
PROMPT_TOKENS, FORCED_TOKENS, BLOCK_TOKENS, SEQUENCES = 100, 6, 16, 256


class SchedulerEngine:
    """vLLM decides what runs and what is evicted. The tokens are random, and `lengths` is by seed."""

    def __init__(self, folder, vocabulary, lengths, cache_tokens, shrink):
        from vllm.config import CacheConfig, ModelConfig, SchedulerConfig, VllmConfig
        from vllm.utils.hashing import get_hash_fn_by_name
        from vllm.v1 import kv_cache_interface as cache
        from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
        from vllm.v1.core.sched.scheduler import Scheduler
        from vllm.v1.structured_output import StructuredOutputManager

        block, context = BLOCK_TOKENS // shrink, 8400 // shrink
        config = VllmConfig(
            ModelConfig(
                str(folder), skip_tokenizer_init=True, hf_overrides={"max_position_embeddings": context}
            ),
            CacheConfig(enable_prefix_caching=True),
            scheduler_config=SchedulerConfig(
                max_model_len=context,
                is_encoder_decoder=False,
                max_num_seqs=SEQUENCES,
                max_num_batched_tokens=8192 // shrink,
                policy="priority",
            ),
        )
        config.cache_config.block_size, config.cache_config.num_gpu_blocks = block, cache_tokens // block
        layer = cache.FullAttentionSpec(block_size=block, num_kv_heads=1, head_size=1, dtype=torch.float16)
        layout = cache.KVCacheConfig(cache_tokens // block, [], [cache.KVCacheGroupSpec(["layer"], layer)])
        self._scheduler = Scheduler(config, layout, StructuredOutputManager(config), block)
        init_none_hash(digest := get_hash_fn_by_name("sha256"))
        self._hasher = get_request_block_hasher(block, digest)
        self._lengths, self._forced_tokens = lengths, max(1, FORCED_TOKENS // shrink)
        self._ending = vocabulary.encode("\\boxed{7}<|end|>")
        self._letters, self._random = vocabulary.encode("bcdefghjklmpqruvwxyz"), Random(0)
        self._left, self._read = {}, {}
        self.capacity, self.provenance = Capacity(SEQUENCES, cache_tokens), {}
        self.steps = self.generated = self.read_again = 0

    def submit(self, request):
        from vllm import SamplingParams
        from vllm.v1.request import Request

        name = str(request.id)
        self._left[name] = self._lengths[request.seed] if request.seed else self._forced_tokens
        # A forcing request's prefix has been read before, all but its last block and the phrase.
        self._read[name] = 0 if request.seed else len(request.prompt) - self.suffix_tokens
        settings = SamplingParams(max_tokens=min(request.max_tokens, self._left[name]), ignore_eos=True)
        self._scheduler.add_request(
            Request(
                name,
                list(request.prompt),
                settings,
                None,
                priority=request.priority,
                block_hasher=self._hasher,
            )
        )

    def cancel(self, request_id):
        from vllm.v1.request import RequestStatus

        self._scheduler.finish_requests(str(request_id), RequestStatus.FINISHED_ABORTED)

    def step(self):
        from vllm.v1.outputs import ModelRunnerOutput

        plan = self._scheduler.schedule()
        tokens = {}
        for name, count in plan.num_scheduled_tokens.items():
            request = self._scheduler.requests[name]
            end = request.num_computed_tokens
            self.read_again += max(0, min(end, self._read[name]) - (end - count))
            self._read[name] = max(self._read[name], end)
            tokens[name] = [self._next_token(name, request)] if end >= request.num_tokens else []
        output = ModelRunnerOutput(
            list(tokens), {name: row for row, name in enumerate(tokens)}, [*tokens.values()]
        )
        self.steps += 1
        return [
            Update(int(each.request_id), each.new_token_ids, [], each.finish_reason is not None and "length")
            for outputs in self._scheduler.update_from_output(plan, output).values()
            for each in outputs.outputs
        ]

    def _next_token(self, name, request):
        left = self._left[name] - request.num_output_tokens
        if not request.priority:
            return self._letters[0]
        self.generated += 1
        return self._ending[-left] if left <= len(self._ending) else self._random.choice(self._letters)


def measure(folder, modes, problems, shrink, seed=0):
    """The mean number of chains that gain a token in a step, and the tokens read again per token gained."""
    vocabulary, tasks, lengths = vocabulary_of(folder), [], {}
    vocabulary.__dict__["forcing_suffix"] = lambda *_, **__: [0] * max(1, 8 // shrink)
    for mode in modes:
        workload = Workload("", mode, problems, 1 / shrink, 0.8, seed=seed)
        for place, own in enumerate(workload.lengths()):
            number = len(tasks)
            task = make_task(vocabulary, number, workload.caps, SAMPLES, **SAMPLING[mode])
            prompt = Random(number).choices(range(30, 90), k=PROMPT_TOKENS // shrink)
            chains = [replace(chain, prompt=prompt) for chain in task.chains]
            lengths |= {chain.seed: length for chain, length in zip(chains, own, strict=True)}
            tasks.append((place, replace(task, chains=chains, partition=Partition("tiny", mode, 1))))
    engine = SchedulerEngine(folder, vocabulary, lengths, T4_CACHE_TOKENS // shrink, shrink)
    engine.suffix_tokens = max(1, 8 // shrink) + BLOCK_TOKENS // shrink
    run_loop(engine, vocabulary, [task for _, task in sorted(tasks, key=lambda pair: pair[0])])
    return engine.generated / engine.steps, engine.read_again / engine.generated


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", type=int, nargs="*", default=[43])
    parser.add_argument("--shrink", type=int, default=8, choices=[1, 2, 4, 8, 16])
    parser.add_argument("--modes", nargs="*", default=["think"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = build_tiny_model(Path(scratch))
        for problems in arguments.problems:
            for seed in range(arguments.seeds):
                batch, again = measure(folder, arguments.modes, problems, arguments.shrink, seed)
                print(
                    f"{problems} problems, seed {seed}: {batch:.1f} chains a step, {again:.1%} read again",
                    flush=True,
                )


if __name__ == "__main__":
    main()
