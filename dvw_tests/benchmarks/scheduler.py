"""The loop on vLLM's real scheduler and a T4's cache. It counts, and times nothing.

    python -m dvw_tests.benchmarks.scheduler [--problems N] [--shrink 8] [--modes think nothink] [--real]

`--shrink` divides every length, the cache and its blocks, which leaves the counts nearly as they are.
`--real` decodes with a tiny model on the CPU build, whose blocks have 32 tokens however the rest shrinks.
"""

import argparse
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random

import torch
from transformers import AutoConfig

from dvw_assets.engines.placement import cache_bytes_per_token
from dvw_assets.engines.protocol import Capacity, EngineSpec, Update
from dvw_assets.engines.vllm import VllmEngine
from dvw_assets.study import Partition
from dvw_tests.benchmarks.workload import SAMPLES, SAMPLING, Workload
from dvw_tests.generation.conftest import make_task, run_loop, vocabulary_of
from dvw_tests.tiny_model import build_tiny_model

T4_CACHE_TOKENS, CONTEXT_TOKENS = 85_000, 8400
PROMPT_TOKENS, PHRASE_TOKENS, FORCED_TOKENS, BLOCK_TOKENS, SEQUENCES = 100, 8, 6, 16, 256


class BareScheduler:
    """vLLM decides what runs and what is evicted, and the tokens are random."""

    def __init__(self, folder, shrink):
        from vllm.config import CacheConfig, ModelConfig, SchedulerConfig, VllmConfig
        from vllm.utils.hashing import get_hash_fn_by_name
        from vllm.v1 import kv_cache_interface as cache
        from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
        from vllm.v1.core.sched.scheduler import Scheduler
        from vllm.v1.structured_output import StructuredOutputManager

        block, context, blocks = (
            BLOCK_TOKENS // shrink,
            CONTEXT_TOKENS // shrink,
            T4_CACHE_TOKENS // BLOCK_TOKENS,
        )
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
        config.cache_config.block_size, config.cache_config.num_gpu_blocks = block, blocks
        layer = cache.FullAttentionSpec(block_size=block, num_kv_heads=1, head_size=1, dtype=torch.float16)
        layout = cache.KVCacheConfig(blocks, [], [cache.KVCacheGroupSpec(["layer"], layer)])
        self.scheduler = Scheduler(config, layout, StructuredOutputManager(config), block)
        init_none_hash(digest := get_hash_fn_by_name("sha256"))
        self._hasher, self._random = get_request_block_hasher(block, digest), Random(0)
        self.capacity = Capacity(SEQUENCES, blocks * block)

    def submit(self, request):
        from vllm import SamplingParams
        from vllm.v1.request import Request

        self._letters = sorted(request.allowed_tokens)
        settings = SamplingParams(max_tokens=request.max_tokens, ignore_eos=True)
        options = {"priority": request.priority, "block_hasher": self._hasher}
        self.scheduler.add_request(Request(str(request.id), list(request.prompt), settings, None, **options))

    def cancel(self, request_id):
        from vllm.v1.request import RequestStatus

        self.scheduler.finish_requests(str(request_id), RequestStatus.FINISHED_ABORTED)

    def step(self):
        from vllm.v1.outputs import ModelRunnerOutput

        plan = self.scheduler.schedule()
        names = list(plan.num_scheduled_tokens)
        tokens = [
            [self._random.choice(self._letters)] if each.num_computed_tokens >= each.num_tokens else []
            for each in map(self.scheduler.requests.get, names)
        ]
        output = ModelRunnerOutput(names, {name: row for row, name in enumerate(names)}, tokens)
        return [
            Update(int(each.request_id), each.new_token_ids, [], each.finish_reason is not None and "length")
            for outputs in self.scheduler.update_from_output(plan, output).values()
            for each in outputs.outputs
        ]

    def close(self):
        pass


class RealEngine(VllmEngine):
    def __init__(self, folder, shrink):
        cache_bytes = T4_CACHE_TOKENS // shrink * cache_bytes_per_token(AutoConfig.from_pretrained(folder))
        settings = {"kv_cache_memory_bytes": cache_bytes}
        super().__init__(EngineSpec(str(folder), CONTEXT_TOKENS // shrink, dtype="bfloat16", vllm=settings))
        self.scheduler = self._engine.engine_core.engine_core.scheduler


class CountedEngine:
    """Gives each chain the length that `lengths` has for its seed, and counts what its scheduler plans."""

    def __init__(self, engine, vocabulary, lengths, shrink):
        self.capacity, self.provenance = engine.capacity, {}
        self.cancel = engine.cancel
        self.steps = self.read_again = 0
        self._engine, self._lengths, self._shrink = engine, lengths, shrink
        self._ending = vocabulary.encode("\\boxed{7}<|end|>")
        self._letters = frozenset(vocabulary.encode("bcdefghjklmpqruvwxyz"))
        self._left, self._read = {}, {}
        self._schedule, engine.scheduler.schedule = engine.scheduler.schedule, self._count

    def submit(self, request):
        length = self._lengths[request.seed] if request.seed else max(1, FORCED_TOKENS // self._shrink)
        if request.seed:
            self._left[request.id] = length
        changes = {"allowed_tokens": self._letters, "logprobs": False}
        self._engine.submit(replace(request, max_tokens=min(request.max_tokens, length), **changes))

    def step(self):
        updates = self._engine.step()
        for place, update in enumerate(updates):
            if update.id in self._left and update.tokens:
                if (left := self._left[update.id]) <= len(self._ending):
                    updates[place] = update._replace(tokens=[self._ending[-left]])
                self._left[update.id] -= 1
        return updates

    def _count(self, *arguments):
        plan, scheduler = self._schedule(*arguments), self._engine.scheduler
        self.steps += 1
        for name, count in plan.num_scheduled_tokens.items():
            request = scheduler.requests[name]
            # A forcing request's prefix has been read before, all but its last block and the phrase.
            known = request.num_prompt_tokens - scheduler.block_size - max(1, PHRASE_TOKENS // self._shrink)
            read, end = self._read.get(name, 0 if request.priority else known), request.num_computed_tokens
            self.read_again += max(0, min(end, read) - (end - count))
            self._read[name] = max(read, end)
        return plan


def measure(kind, folder, modes, problems, shrink, seed):
    """The mean number of chains that gain a token in a step, and the tokens read again per token gained."""
    vocabulary, tasks, lengths = vocabulary_of(folder), [], {}
    vocabulary.__dict__["forcing_suffix"] = lambda *_, **__: [0] * max(1, PHRASE_TOKENS // shrink)
    for mode in modes:
        workload = Workload("", mode, problems, 1 / shrink, 0.8, seed=seed)
        for place, own in enumerate(workload.lengths()):
            number = len(tasks)
            task = make_task(vocabulary, number, workload.caps, SAMPLES, **SAMPLING[mode])
            prompt = Random(number).choices(range(30, 90), k=PROMPT_TOKENS // shrink)
            chains = [replace(chain, prompt=prompt) for chain in task.chains]
            lengths |= {chain.seed: length for chain, length in zip(chains, own, strict=True)}
            tasks.append((place, replace(task, chains=chains, partition=Partition("tiny", mode, 1))))
    with closing(kind(folder, shrink)) as inner:
        engine = CountedEngine(inner, vocabulary, lengths, shrink)
        rows = run_loop(engine, vocabulary, [task for _, task in sorted(tasks, key=lambda pair: pair[0])])
    generated = sum(row["length_tokens"] for problem in rows for row in problem)
    return generated / engine.steps, engine.read_again / generated


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", type=int, default=43)
    parser.add_argument("--shrink", type=int, default=8, choices=[1, 2, 4, 8, 16])
    parser.add_argument("--modes", nargs="*", default=["think"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--real", action="store_true")
    arguments = parser.parse_args()
    kind = RealEngine if arguments.real else BareScheduler
    with tempfile.TemporaryDirectory() as scratch:
        folder = build_tiny_model(Path(scratch))
        for seed in range(arguments.seeds):
            batch, again = measure(kind, folder, arguments.modes, arguments.problems, arguments.shrink, seed)
            print(f"seed {seed}: {batch:.1f} chains a step, {again:.1%} read again", flush=True)


if __name__ == "__main__":
    main()
