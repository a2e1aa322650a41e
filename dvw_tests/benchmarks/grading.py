"""Our grader against plain math-verify, and the time that reading chains' text takes.

    python -m dvw_tests.benchmarks.grading clustering [--every N] [--list]
    python -m dvw_tests.benchmarks.grading reading

The baseline of `clustering` takes minutes; `--every 10` uses a tenth of the pools. Linux or macOS.
"""

import argparse
import gzip
import json
import logging
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from dvw_assets.grading import answer_kind, same_answer
from dvw_assets.grading.boxes import closing_boxes
from dvw_assets.grading.supervisor import supervisor
from dvw_tests import SHARED_DATA

ANSWERS = SHARED_DATA / "answers"
ORIGINAL_CHAINS = 13_760


class Pool(NamedTuple):
    answers: list[str | None]
    gold: str


def grade_pools(pools):
    return [answer_kind("math").grade(answers, [gold]) for answers, gold in pools]


def real_pools():
    with gzip.open(ANSWERS / "math500_pools.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [Pool(record["answers"], record["gold"]) for record in map(json.loads, lines)]


def real_pairs():
    records = json.loads((ANSWERS / "math500_qwen3_pairs.json").read_text(encoding="utf-8"))
    return [Pool([closing_boxes(record["prediction"])], record["answer"]) for record in records]


def labelled_pairs():
    lines = (ANSWERS / "equivalence_cases.jsonl").read_text(encoding="utf-8").splitlines()
    return [(case["a"], case["b"], case["same"]) for case in map(json.loads, lines)]


def original_grading(pool):
    """The original study's method: an answer joins the first class whose head verifies it.

    It is not handicapped: each distinct answer of a pool is parsed and placed once.
    """
    from math_verify import parse, verify

    parsed = cache(lambda answer: parse(rf"\boxed{{{answer}}}"))
    heads, correct = [], {}
    for answer in dict.fromkeys(filter(None, pool.answers)):
        if not any(verify(parsed(head), parsed(answer)) for head in heads):
            heads.append(answer)
        correct[answer] = verify(parsed(pool.gold), parsed(answer))
    return [correct.get(answer, False) for answer in pool.answers]


def math_verify_same(a, b):
    return original_grading(Pool([b], a))[0]


def timed(work):
    """The result, wall seconds and CPU seconds, with the worker's start and its own time included."""

    def cpu_seconds():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    wall, cpu = time.perf_counter(), cpu_seconds()
    result = work()
    supervisor.stop()  # a child's time is counted when it ends
    return result, time.perf_counter() - wall, cpu_seconds() - cpu


def peak_megabytes():
    peaks = (resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(peaks) / (2**20 if sys.platform == "darwin" else 2**10)


def print_accuracy(name, same):
    verdicts = [(same(a, b), same(b, a), label) for a, b, label in labelled_pairs()]
    right = sum(forward == backward == label for forward, backward, label in verdicts)
    merges = sum((forward or backward) and not label for forward, backward, label in verdicts)
    print(f"labelled pairs, {name}: {right}/{len(verdicts)} right in both directions, {merges} false merges")


def print_differences(name, pools, ours, theirs, *, listed):
    differences = Counter(
        (accepted, pool.gold, answer)
        for pool, graded, verdicts in zip(pools, ours, theirs, strict=True)
        for answer, accepted, verdict in zip(pool.answers, graded.correct, verdicts, strict=True)
        if accepted != verdict
    )
    answers, undecided = sum(len(pool.answers) for pool in pools), sum(len(pool.undecided) for pool in ours)
    print(f"{name}: {sum(sum(pool.correct) for pool in ours)} of {answers} right, {undecided} undecided")
    for side, who in ((True, "we"), (False, "math-verify")):
        counts = {key[1:]: count for key, count in differences.items() if key[0] == side}
        print(f"  only {who} accept: {sum(counts.values())} answers, {len(counts)} distinct")
        for (gold, answer), count in counts.items() if listed else ():
            print(f"    {count:4} x  {answer[:80]}    gold  {gold}")


def reading(_):
    """The whole stage that reads answers, on simulated chains, and the reader alone on real ones."""
    from dvw_assets.pipeline.catalog import open_project
    from dvw_assets.pipeline.pipeline import Pipeline
    from dvw_assets.pipeline.stages import forced_answers
    from dvw_tests.synthetic import write_original_format

    with tempfile.TemporaryDirectory() as folder:
        source, data = write_original_format(Path(folder, "source")), Path(folder, "data")
        command = [sys.executable, "-m", "dvw_assets", "import", source, "--name", "big", "--data", data]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        pipeline = Pipeline(open_project("big", data))
        for partition in pipeline.study.partitions:
            pipeline.tables("raw_traces", partition)
        parts, read_replies = [], forced_answers._read_replies

        def timed_part(*arguments):
            parts.append(timed(lambda: read_replies(*arguments)))
            return parts[-1][0]

        with patch.object(forced_answers, "_read_replies", timed_part):
            _, wall, cpu = timed(
                lambda: [pipeline.tables("forced_answers", p) for p in pipeline.study.partitions]
            )
    print(f"forced_answers, {ORIGINAL_CHAINS:,} simulated chains: {wall:.2f} s, {cpu:.2f} s of CPU")
    wall, cpu = (sum(part[column] for part in parts) for column in (1, 2))
    print(f"  of which loading and reading their text: {wall:.2f} s, {cpu:.2f} s of CPU")

    texts = []
    for path in sorted(SHARED_DATA.glob("traces/math500_k*/**/*.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            texts += [chain["text"] for chain in map(json.loads, lines) if chain["finish_reason"] == "stop"]
    read = answer_kind("math").read_finished
    _, wall, cpu = timed(lambda: [read(text) for text in islice(cycle(texts), ORIGINAL_CHAINS)])
    print(f"the reader, {len(texts):,} real chains repeated to as many: {wall:.2f} s, {cpu:.2f} s of CPU")


def clustering(arguments):
    logging.disable()
    pools, pairs = real_pools()[:: arguments.every], real_pairs()

    ours, our_wall, our_cpu = timed(lambda: grade_pools(pools))
    print(f"ours, cold: {our_wall:.1f} s, {our_cpu:.1f} s of CPU, {peak_megabytes():.0f} MB", flush=True)
    theirs, their_wall, their_cpu = timed(lambda: [original_grading(pool) for pool in pools])
    print(f"the original's method: {their_wall:.1f} s, {their_cpu:.1f} s of CPU")
    print(
        f"speed on {len(pools)} pools: {their_wall / our_wall:.1f}x, {their_cpu / our_cpu:.1f}x by CPU time"
    )

    print_differences("pools", pools, ours, theirs, listed=arguments.list)
    print_differences("pairs", pairs, grade_pools(pairs), map(original_grading, pairs), listed=arguments.list)
    print_accuracy("ours", same_answer)
    print_accuracy("math-verify", math_verify_same)


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("what", choices=["clustering", "reading"], nargs="?", default="clustering")
    options.add_argument("--every", type=int, default=1, help="take every Nth pool")
    options.add_argument("--list", action="store_true", help="print each verdict that differs")
    arguments = options.parse_args()
    {"clustering": clustering, "reading": reading}[arguments.what](arguments)
