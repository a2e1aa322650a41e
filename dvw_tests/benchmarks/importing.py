"""CPU time and peak memory of each reader, at a usual size and at ten times it. Give names to run only some.

The chains are simulated: 500 problems with 8 chains of 2,000 characters each, and then 5,000 problems.
"""

import csv
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

PROBLEMS, SAMPLES, WORDS = 500, 8, 400
DVW = [sys.executable, "-c", "from dvw_assets.cli import main; main()"]
MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10
COLUMNS = ["problem_id", "question", "gold", "response", "tokens", "score"]


def question(number):
    return f"A shop has {number} pens and sells none of them. How many pens are left?"


def chains(scale):
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=4)) for _ in range(3000)]
    for number in range(PROBLEMS * scale):
        for _ in range(SAMPLES):
            text = " ".join(rng.choices(words, k=WORDS)) + rf" \boxed{{{number + rng.choice([0, 0, 1])}}}"
            yield [f"p{number}", question(number), str(number), text, WORDS, rng.random()]


def write_lines(path, rows):
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return [path]


def table(folder, scale, encoding="utf-8", columns=COLUMNS):
    with (path := folder / "chains.csv").open("w", newline="", encoding=encoding) as file:
        csv.writer(file).writerows([columns, *(row[: len(columns)] for row in chains(scale))])
    return [path]


def workbook(folder, scale):
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [COLUMNS, *chains(scale)]:
        sheet.append(row)
    book.save(path := folder / "chains.xlsx")
    return [path]


def lists(folder, scale):
    each_problem = (zip(*rows, strict=True) for rows in zip(*[chains(scale)] * SAMPLES, strict=True))
    rows = (
        {"problem": asked[0], "answer": gold[0], "completions": texts, "agg_scores": scores}
        for _, asked, gold, texts, _, scores in each_problem
    )
    return write_lines(folder / "chains.jsonl", rows)


def inspect_log(folder, scale, zipped):
    def sample(number, id_, asked, gold, text, tokens, _):
        message = {"role": "assistant", "content": text}
        output = {
            "choices": [{"message": message, "stop_reason": "stop"}],
            "usage": {"output_tokens": tokens},
        }
        repeats = {"messages": [message], "events": [{"event": "model", "output": output}]}
        return {
            "id": id_,
            "epoch": number % SAMPLES + 1,
            "input": asked,
            "target": gold,
            "output": output,
            **repeats,
        }

    header = {"version": 2, "status": "success", "eval": {"task": "pens", "model": "m"}}
    samples = [sample(number, *row) for number, row in enumerate(chains(scale))]
    if not zipped:
        return write_lines(folder / "log.json", [{**header, "samples": samples}])
    with zipfile.ZipFile(path := folder / "log.eval", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as log:
        log.writestr("header.json", json.dumps(header))
        for own in samples:
            log.writestr(f"samples/{own['id']}_epoch_{own['epoch']}.json", json.dumps(own))
    return [path]


def batch(folder, scale):
    """The ids say nothing, so each request is matched to its problem by the prompt."""

    def line(number, **fields):
        return {"custom_id": f"r{number:x}z", **fields}

    rows = list(enumerate(chains(scale)))
    problems = ({"id": f"p{at}", "question": question(at), "answer": at} for at in range(PROBLEMS * scale))
    requests = (line(at, body={"prompt": f"Solve this. {row[1]}"}) for at, row in rows)
    replies = (line(at, response={"body": {"choices": [{"text": row[3]}]}}) for at, row in rows)
    files = [*write_lines(folder / "in.jsonl", requests), *write_lines(folder / "out.jsonl", replies)]
    return [*files, "--problems", *write_lines(folder / "problems.jsonl", problems)]


def counted(folder, scale):
    from tokenizers import ByteLevelBPETokenizer

    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([next(chains(1))[3]], show_progress=False)
    tokenizer.save(file := str(folder / "tokenizer.json"))
    return [*table(folder, scale, columns=COLUMNS[:4]), "--tokenizer", file]


def study(folder, scale):
    run_import(table(folder, scale), folder)
    return [folder / "timed"]


def original(folder, scale):
    from dvw_tests.synthetic import write_original_format

    return [write_original_format(folder, scale * PROBLEMS * SAMPLES / 13_760)]


SOURCES = {
    "csv": table,
    "utf-16": partial(table, encoding="utf-16"),
    "xlsx": workbook,
    "lists": lists,
    "inspect-eval": partial(inspect_log, zipped=True),
    "inspect-json": partial(inspect_log, zipped=False),
    "batch": batch,
    "tokenizer": counted,
    "study": study,
    "original": original,
}


def run_import(arguments, data):
    command = [*DVW, "import", *arguments, "--name", "timed", "--data", data]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / MAXRSS_PER_MB


def measure(name, scale):
    # A child inherits its parent's peak memory, so another process writes the source.
    with tempfile.TemporaryDirectory() as folder, multiprocessing.Pool(1) as writer:
        return run_import(writer.apply(SOURCES[name], (Path(folder), scale)), Path(folder, "data"))


def main():
    print(f"{'source':<14}{'CPU s':>7}{'at 10x':>8}{'ratio':>7}{'MB':>7}{'at 10x':>8}{'ratio':>7}")
    for name in sys.argv[1:] or SOURCES:
        (cpu, memory), (more_cpu, more_memory) = measure(name, 1), measure(name, 10)
        times = f"{cpu:>7.1f}{more_cpu:>8.1f}{more_cpu / cpu:>7.1f}"
        print(f"{name:<14}{times}{memory:>7.0f}{more_memory:>8.0f}{more_memory / memory:>7.1f}", flush=True)


if __name__ == "__main__":
    main()
