"""`dvw run` against the original's loop and against a saturated engine, all on one vLLM and model.

    python -m dvw_tests.benchmarks.generation [think] [nothink] [small-cache] [--model ID] [--scale X]

On a GPU, lengths are the original's. On a CPU they are scaled down. Every side compiles, as
a study of full size does, and loading is never timed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean

import polars as pl
import tomlkit
import torch

from dvw_tests.benchmarks.original_loop import cache_arguments
from dvw_tests.benchmarks.workload import SAMPLES, SAMPLING, FixedLengthVllm, Workload, environment_with


def output_of(workloads, *arguments):
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, env=environment_with(workloads), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stdout[-3000:] + done.stderr[-3000:])
    return done.stdout


def rival(side, workloads):
    """Each workload's seconds. Those with one cache size share an engine, which is slow to start."""
    seconds = []
    for _, group in groupby(workloads, lambda each: each.cache_tokens):
        output = output_of(list(group), "dvw_tests.benchmarks.original_loop", side)
        seconds += map(float, re.findall(r"seconds=([\d.]+)", output))
    return seconds


def ours(workload, **design):
    """The seconds from a loaded model to stored and graded chains, and the forced tokens."""
    with tempfile.TemporaryDirectory() as data:
        root = Path(data, "timed")
        root.mkdir()
        problems = [{"problem": question, "answer": "7"} for question in workload.questions()]
        (root / "problems.jsonl").write_text("\n".join(map(json.dumps, problems)))
        study = {
            "samples": SAMPLES,
            "caps": workload.caps,
            **design,
            "problems": {"source": "problems.jsonl"},
            "models": [{"id": workload.model, "vllm": cache_arguments(workload) | {"enforce_eager": False}}],
            "modes": {workload.mode: SAMPLING[workload.mode]},
        }
        (root / "study.toml").write_text(tomlkit.dumps(study))
        engine = f"{FixedLengthVllm.__module__}:{FixedLengthVllm.__name__}"
        output_of([workload], "dvw_assets", "run", "timed", "--data", data, "--engine", engine)
        loaded = float(re.search(r"loaded=([\d.]+)", (root / "derived/engine.log").read_text())[1])
        [graded] = root.glob("derived/answer_clusters/**/answer_clusters.parquet")
        if not design:
            stored = sorted(pl.read_parquet(root / "traces/**/*.parquet")["length_tokens"])
            assert stored == sorted(chain_tokens(workload)), "the sides did different work"
        return graded.stat().st_mtime - loaded, pl.read_parquet(graded)["forced_tokens"].sum()


def chain_tokens(workload):
    return [min(length, workload.caps[-1]) for lengths in workload.lengths() for length in lengths]


def compare(workloads, sides):
    """Prints each figure as it comes."""
    seconds, tokens, forced = {}, {}, {}
    for name, workload in workloads.items():
        tokens[name], (seconds[name], forced[name]) = sum(chain_tokens(workload)), ours(workload)
        size = f"{workload.problems} problems, {tokens[name]:,} + {forced[name]:,} forced tokens"
        print(f"{name}: dvw run {seconds[name]:.1f} s for {size}", flush=True)
    if "saturated" in sides:
        for name, plain in zip(workloads, rival("saturated", workloads.values()), strict=True):
            share = (tokens[name] + forced[name]) / seconds[name] / (tokens[name] / plain)
            print(f"{name}: saturated engine {plain:.1f} s; dvw has {share:.0%} of its tokens/s", flush=True)
    for name, workload in workloads.items() if "unforced" in sides else ():
        unforced, _ = ours(replace(workload, free_forcing=True))
        print(
            f"{name}: without forcing {unforced:.1f} s; forcing takes {1 - unforced / seconds[name]:.0%}",
            flush=True,
        )

    main_ones = {name: each for name, each in workloads.items() if not each.cache_tokens}

    def speed_up(title, theirs, own):
        ratios = {name: each / own[name] for name, each in zip(main_ones, theirs, strict=True)}
        cases = ", ".join(
            f"{name} {ratio * own[name]:.1f} / {own[name]:.1f} s" for name, ratio in ratios.items()
        )
        print(f"{title}: {geometric_mean(ratios.values()):.2f}x ({cases})", flush=True)

    if "original" in sides and main_ones:
        original = rival("original", main_ones.values())
        speed_up("against the original's loop", original, seconds)
        if "tapered" in sides:
            tapered = {
                name: ours(each, taper={str(each.caps[1]): 8, str(each.caps[2]): 4})[0]
                for name, each in main_ones.items()
            }
            speed_up("tapered 16-8-4, against the same", original, tapered)
    if "same-sampler" in sides and main_ones and not torch.cuda.is_available():
        speed_up(
            "against the original's loop with our CPU sampler",
            rival("same-sampler", main_ones.values()),
            seconds,
        )


def main():
    on_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=["think", "nothink", "small-cache"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--scale", type=float, default=1 if on_gpu else 1 / 8)
    parser.add_argument("--problems", type=int, default=8, help="thinking; three times as many do not think")
    parser.add_argument("--correlation", type=float, default=0.8, help="of lengths within a problem")
    parser.add_argument(
        "--sides", nargs="*", default=["saturated", "unforced", "original", "tapered", "same-sampler"]
    )
    arguments = parser.parse_args()
    if not on_gpu:
        os.environ.setdefault("VLLM_CPU_NUM_OF_RESERVED_CPU", "0")  # else the original gets a core less
    think = Workload(arguments.model, "think", arguments.problems, arguments.scale, arguments.correlation)
    workloads = {
        "think": think,
        "nothink": replace(think, mode="nothink", problems=3 * think.problems),
        # Room for 6 of a problem's 16 chains at the largest cap.
        "small-cache": replace(think, problems=max(2, think.problems // 3), cache_tokens=6 * think.caps[-1]),
    }
    compare({name: workloads[name] for name in arguments.workloads}, arguments.sides)


if __name__ == "__main__":
    main()
