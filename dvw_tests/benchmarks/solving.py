"""A real model, from study to server: is the promise kept, how fast is the advice, and what does serving add?

    python -m dvw_tests.benchmarks.solving FOLDER [promise] [speed] [leaks] [--engine vllm]

The task is sums that SmolLM2-135M-Instruct gets right about half of the time. The study stays in FOLDER.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import openai
import psutil
import tomlkit

from dvw_assets import open_study
from dvw_assets.engines.choice import open_engine
from dvw_assets.strategies import Strategy
from dvw_tests.serving.running import ask_and_leave_at_random, dvw_serve, user

VOTE, CAP = 16, 24
STUDY = {
    "samples": VOTE,
    "caps": [12, CAP],
    "forcing_tokens": 8,
    "problems": {"source": "problems.jsonl"},
    "models": [{"id": "HuggingFaceTB/SmolLM2-135M-Instruct", "dtype": "bfloat16"}],
    "modes": {
        "sum": {"system": "You are a calculator.", "instruction": "", "temperature": 0.6, "top_k": 20},
    },
}


class TimedEngine:
    """Adds the wall and CPU seconds of the calls to a real engine to a file of two numbers."""

    def __init__(self, spec):
        self._engine = open_engine(os.environ["TIMED_ENGINE"], spec)
        self._seconds = np.memmap(os.environ["TIMED_FILE"], float, "w+", shape=2)
        self.capacity, self.provenance = self._engine.capacity, self._engine.provenance

    def __getattr__(self, name):
        call = getattr(self._engine, name)

        def timed(*arguments):
            wall, cpu = time.perf_counter(), time.process_time()
            result = call(*arguments)
            self._seconds += time.perf_counter() - wall, time.process_time() - cpu
            return result

        return timed


def sums():
    pairs = [(a, b) for a in range(1, 71) for b in range(1, 10)]
    random.Random(0).shuffle(pairs)
    return [{"id": f"{a}+{b}", "question": f"{a} + {b} = what?", "answer": str(a + b)} for a, b in pairs]


def write_lines(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))


def dvw(folder, *arguments):
    subprocess.run([sys.executable, "-m", "dvw_assets", *map(str, arguments), "--data", folder], check=True)


def make_recipes(folder, engine, problems):
    """The advice at a third of a plain vote's mean cost, and that vote."""
    write_lines(folder / "sums/problems.jsonl", problems)
    (folder / "sums/study.toml").write_text(tomlkit.dumps(STUDY))
    dvw(folder, "run", "sums", "--engine", engine)
    study = open_study("sums", folder)
    right, tokens = study.chains().filter(cap=CAP).select("correct", "tokens").mean().row(0)
    print(f"One chain is right {right:.1%} of the time, for {tokens:.1f} tokens.")
    recipe = study.advise(average=int(VOTE * tokens / 3)).recipe()
    recipe.save(folder / "advice.json")
    forcing = STUDY["forcing_tokens"]
    vote = Strategy(VOTE * (CAP + forcing), CAP, VOTE, (CAP,), forcing, side_by_side=True)
    recipe.model_copy(update={"strategy": vote, "mix": None}).save(folder / "vote.json")


def promise(folder, engine, problems):
    write_lines(folder / "new.jsonl", problems)
    (out := folder / "answers.jsonl").unlink(missing_ok=True)
    asked = ("--problems", folder / "new.jsonl", "--out", out)
    dvw(folder, "solve", folder / "advice.json", *asked, "--engine", engine, "--seed", 0)


def served(folder, engine, recipe):
    timing = {"TIMED_ENGINE": engine, "TIMED_FILE": folder / "seconds"}
    return dvw_serve(folder / f"{recipe}.json", "--engine", f"{__spec__.name}:TimedEngine", **timing)


def speed(folder, engine, problems, clients):
    rates, verdicts = [], []
    for recipe in ("advice", "vote"):
        with served(folder, engine, recipe) as server:
            client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)

            def ask(problem, client=client):
                return client.chat.completions.create(model="any", messages=user(problem["question"]), seed=1)

            def clocks(server=server):
                front = psutil.Process(server.pid)
                cpu = sum(sum(each.cpu_times()[:2]) for each in [front, *front.children(recursive=True)])
                return np.array([time.perf_counter(), cpu, *np.fromfile(folder / "seconds")])

            with ThreadPoolExecutor(clients) as pool:
                list(pool.map(ask, sums()[:8]))  # warms the engine and the grader
                before, replies = clocks(), list(pool.map(ask, problems))
            wall, cpu, engine_wall, engine_cpu = clocks() - before
        right = np.array([a.answer == b["answer"] for a, b in zip(replies, problems, strict=True)], float)
        rates.append((len(problems) / wall, len(problems) / cpu))
        verdicts.append(right)
        tokens = np.mean([each.usage.completion_tokens for each in replies])
        print(
            f"{recipe}: {right.mean():.1%} right, {tokens:.0f} tokens, {rates[-1][0]:.2f} questions/s. "
            f"Serving adds {wall / engine_wall - 1:.1%} to the "
            f"engine's time, and {cpu / engine_cpu - 1:.1%} to its CPU time."
        )
    gap, (by_wall, by_cpu) = np.subtract(*verdicts), np.divide(*rates)
    print(
        f"The advice is {by_wall:.2f}x as fast ({by_cpu:.2f}x by CPU time), at {100 * gap.mean():+.1f} "
        f"± {196 * gap.std(ddof=1) / len(gap) ** 0.5:.1f} points on {len(gap)} questions."
    )


def leaks(folder, engine, problems):
    with served(folder, engine, "advice") as server:
        questions = [each["question"] for each in problems]
        for count in (200, 500, 500):
            print(f"After {count} more:", ask_and_leave_at_random(server, questions, count, seconds=5.0))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["promise", "speed"])
    parser.add_argument("--engine", default="transformers")
    parser.add_argument("--studied", type=int, default=200, help="problems in the study")
    parser.add_argument("--new", type=int, default=400, help="other problems to solve")
    parser.add_argument("--clients", type=int, default=32)
    options = parser.parse_args()
    folder, problems = options.folder.absolute(), sums()
    make_recipes(folder, options.engine, problems[: options.studied])
    for part in options.parts:
        run = {"promise": promise, "speed": partial(speed, clients=options.clients), "leaks": leaks}[part]
        run(folder, options.engine, problems[options.studied :][: options.new])


if __name__ == "__main__":
    main()
