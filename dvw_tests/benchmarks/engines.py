"""The transformers engine, the server engine and `dvw profile`, each against its baseline.

    python -m dvw_tests.benchmarks.engines [transformers] [server] [profile] [--model ID]

`server` needs vLLM in this environment and on PATH, and `profile` needs `llama-server` on PATH.
With no part named, it runs each that it can.
"""

import argparse
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from random import Random

import httpx
import numpy as np
import polars as pl
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from dvw_assets.advice.meters import TimeMeter
from dvw_assets.engines.choice import open_engine
from dvw_assets.engines.protocol import EngineSpec, Request
from dvw_assets.engines.transformers.device import best_device
from dvw_assets.generation.profile import Profiler
from dvw_assets.study import BOX_INSTRUCTION, Mode
from dvw_tests.engines.driving import decode
from dvw_tests.servers import llama_server, vllm_server

MODE = Mode(temperature=0.7, top_p=0.95, top_k=20)
SAMPLES, CAP, CONTEXT = 8, 128, 768


def question(tokenizer, number):
    random = Random(number)
    boxes, each, taken = random.randint(2, 9), random.randint(11, 40), random.randint(3, 20)
    text = (
        f"{boxes} boxes hold {each} pens each. {taken} pens are sold. How many are left?\n\n{BOX_INSTRUCTION}"
    )
    messages = [{"role": "user", "content": text}]
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)


def chains(tokenizer, problems, stop_tokens):
    settings = CAP, stop_tokens, MODE.temperature, MODE.top_p, MODE.top_k
    return [
        Request(number, question(tokenizer, problem), *settings, seed=number, logprobs=True)
        for problem in problems
        for number in range(problem * SAMPLES, (problem + 1) * SAMPLES)
    ]


def tokens_per_second(engine, requests):
    decode(
        engine,
        [replace(each, id=-1 - each.id, prompt=each.prompt[::-1], max_tokens=2) for each in requests[:8]],
    )
    began = time.perf_counter()
    return sum(len(output.tokens) for output in decode(engine, requests)) / (time.perf_counter() - began)


def connect(name, server):
    return closing(open_engine("server", EngineSpec(name, CONTEXT, server=server.url)))


def against_generate(name, tokenizer):
    """The same problems, type and settings. Chains stop by themselves, and their tokens are counted."""
    problems, stop = range(6), tokenizer.eos_token_id
    with closing(open_engine("transformers", EngineSpec(name, CONTEXT))) as engine:
        ours = tokens_per_second(engine, chains(tokenizer, problems, frozenset([stop])))
    model = AutoModelForCausalLM.from_pretrained(name, dtype=engine.provenance["dtype"]).to(best_device())
    settings = {
        "do_sample": True,
        "num_return_sequences": SAMPLES,
        "eos_token_id": stop,
        "pad_token_id": stop,
    }
    settings |= {"temperature": MODE.temperature, "top_p": MODE.top_p, "top_k": MODE.top_k}

    def generate(problem, cap):
        prompt = torch.tensor([question(tokenizer, problem)], device=model.device)
        output = model.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=cap, **settings
        )
        return int(((output[:, prompt.shape[1] :] != stop).sum(1) + 1).clamp(max=cap).sum())

    generate(-1, 2)
    began = time.perf_counter()
    theirs = sum(generate(problem, CAP) for problem in problems) / (time.perf_counter() - began)
    print(f"transformers engine {ours:.0f} tokens/s, generate per problem {theirs:.0f}: {ours / theirs:.2f}x")


def against_in_process(name, tokenizer):
    """The same chains, all of full length, with the same vLLM settings. Neither side compiles."""
    requests = chains(tokenizer, range(8), frozenset())
    with (
        vllm_server(name, "--enforce-eager", context_tokens=CONTEXT) as server,
        connect(name, server) as engine,
    ):
        served = tokens_per_second(engine, requests)
    for sampler, settings in {"the server's sampler": {"logits_processors": []}, "our default": {}}.items():
        spec = EngineSpec(name, CONTEXT, vllm={"enforce_eager": True, **settings})
        with closing(open_engine("vllm", spec)) as engine:
            ours = tokens_per_second(engine, requests)
        print(
            f"server engine {served:.0f} tokens/s, in process with {sampler} {ours:.0f}: {served / ours:.0%}"
        )


def against_real_runs(name, tokenizer):
    """Predictions from a fresh profile, against plain calls to the same llama-server."""
    from dvw_tests.gguf_file import convert_to_gguf

    with tempfile.TemporaryDirectory() as folder:
        weights = convert_to_gguf(name, Path(folder, f"{Path(name).name}.gguf"), quantization="Q8_0")
        with llama_server(weights, slots=SAMPLES, context_tokens=CONTEXT + 1) as server:
            with connect(name, server) as engine:
                measured = list(Profiler(engine, tokenizer.encode, MODE).measure(SAMPLES, CONTEXT))
            profile = pl.DataFrame(measured).with_columns(max_width=SAMPLES, cache_bytes_per_token=1)
            splits = [
                [640],
                [320] * 2,
                [200] * 3,
                [160] * 4,
                [80] * 8,
                [320] * 8,
                [40, 80, 120, 200, 320, 400],
            ]
            for number, lengths in enumerate(splits):
                prompt = question(tokenizer, number)
                tokens = np.array(lengths)[:, None]
                predicted = TimeMeter(profile, len(prompt), max(lengths)).seconds(tokens, 0 * tokens, True)[0]
                real = plain_run(server.url, prompt, lengths)
                print(
                    f"{lengths}: predicted {predicted:.1f} s, ran {real:.1f} s: {predicted / real - 1:+.0%}"
                )


def plain_run(url, prompt, lengths):
    body = {"prompt": prompt, "ignore_eos": True, "min_p": 0}
    body |= {"temperature": MODE.temperature, "top_p": MODE.top_p, "top_k": MODE.top_k}
    with httpx.Client(base_url=url, timeout=600) as client, ThreadPoolExecutor(len(lengths)) as pool:
        began = time.perf_counter()
        for reply in pool.map(
            lambda n: client.post("/v1/completions", json=body | {"max_tokens": n}), lengths
        ):
            reply.raise_for_status()
        return time.perf_counter() - began


def main():
    parts = {"transformers": against_generate, "profile": against_real_runs, "server": against_in_process}
    possible = {"transformers": True, "profile": shutil.which("llama-server"), "server": find_spec("vllm")}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=[part for part in parts if possible[part]])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.model, AutoTokenizer.from_pretrained(arguments.model))


if __name__ == "__main__":
    main()
