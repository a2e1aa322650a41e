"""The sides that dvw is measured against. Each runs in a process of its own and prints its seconds."""

import sys
import time
from functools import partial

from transformers import AutoTokenizer

from dvw_assets.engines.protocol import EngineSpec, Request
from dvw_assets.engines.vllm import TOP_K_FIRST
from dvw_assets.grading import forced_answer
from dvw_tests.benchmarks.grading import Pool, original_grading
from dvw_tests.benchmarks.workload import SAMPLES, SAMPLING, FixedLengthVllm, workloads_in_environment

FORCING_TOKENS = 24
FORCING = "\n\nThe final answer is \\boxed{"


def context_tokens(workloads, tokenizer):
    longest = max(len(prompt) + each.caps[-1] for each in workloads for prompt in each.prompts(tokenizer))
    return longest + 2 * FORCING_TOKENS


def cache_arguments(workload):
    """Without a size, vLLM on a CPU would take most of the machine's memory."""
    from transformers import AutoConfig
    from vllm.platforms import current_platform

    from dvw_assets.engines.placement import cache_bytes_per_token

    if workload.cache_tokens:
        per_token = cache_bytes_per_token(AutoConfig.from_pretrained(workload.model))
        return {"kv_cache_memory_bytes": workload.cache_tokens * per_token}
    return {"kv_cache_memory_bytes": 4 * 2**30} if current_platform.is_cpu() else {}


def original(workloads, tokenizer, our_sampler=False):
    """One problem at a time on vLLM's defaults: sample, force every cut in one batch, grade.

    `our_sampler` lends it our faster top-k for CPUs, to show what the rest gains.
    """
    from vllm import LLM, SamplingParams

    llm = LLM(
        workloads[0].model,
        max_model_len=context_tokens(workloads, tokenizer),
        enable_prefix_caching=True,
        logits_processors=[TOP_K_FIRST] if our_sampler else None,
        **cache_arguments(workloads[0]),
    )
    suffix = tokenizer.encode(FORCING, add_special_tokens=False)

    def solve(workload, prompt, lengths):
        settings, caps = SAMPLING[workload.mode], workload.caps
        if our_sampler:
            settings = {"temperature": settings["temperature"], "extra_args": settings}
        # vLLM runs n=16 as 16 requests. They are spelt out here so that each can have its length.
        limits = [min(length, caps[-1]) for length in lengths]
        sampling = [SamplingParams(max_tokens=n, min_tokens=n, **settings) for n in limits]
        chains = llm.generate([{"prompt_token_ids": prompt}] * len(lengths), sampling, use_tqdm=False)
        cuts = [
            {"prompt_token_ids": [*prompt, *chain.outputs[0].token_ids[:cap], *suffix]}
            for chain, length in zip(chains, lengths, strict=True)
            for cap in caps
            if length > cap
        ]
        forced = llm.generate(cuts, SamplingParams(temperature=0, max_tokens=FORCING_TOKENS), use_tqdm=False)
        answers = [forced_answer(each.outputs[0].text) for each in forced]
        original_grading(Pool(answers + ["7"] * (len(caps) * len(lengths) - len(answers)), "7"))

    for workload in workloads:
        prompts = workload.prompts(tokenizer)
        solve(workload, prompts[0][::-1], [4] * 15 + [workload.caps[0] + 1])  # warms up
        began = time.time()
        for prompt, lengths in zip(prompts, workload.lengths(), strict=True):
            solve(workload, prompt, lengths)
        yield time.time() - began


def saturated(workloads, tokenizer):
    """Our engine with every chain queued at once, and no cuts, log-probabilities or storage."""
    first, stop_tokens = workloads[0], frozenset([tokenizer.eos_token_id])
    engine = FixedLengthVllm(
        EngineSpec(
            first.model, context_tokens(workloads, tokenizer), vllm=cache_arguments(first), long_run=True
        )
    )
    for workload in workloads:
        engine.begin(workload)
        chains = [prompt for prompt in workload.prompts(tokenizer) for _ in range(SAMPLES)]
        began, unfinished = time.time(), len(chains)
        for number, prompt in enumerate(chains):
            engine.submit(
                Request(
                    number, prompt, workload.caps[-1], stop_tokens, **SAMPLING[workload.mode], seed=number
                )
            )
        while unfinished:
            unfinished -= sum(bool(update.finish) for update in engine.step())
        yield time.time() - began


if __name__ == "__main__":
    jobs = workloads_in_environment()
    side = {
        "original": original,
        "same-sampler": partial(original, our_sampler=True),
        "saturated": saturated,
    }[sys.argv[1]]
    for seconds in side(jobs, AutoTokenizer.from_pretrained(jobs[0].model)):
        print(f"\nseconds={seconds}", flush=True)
