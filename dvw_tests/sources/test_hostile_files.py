"""Whatever a file holds, the outcome is a valid study or a plain message."""

import contextlib
import copy
import gzip
import json
import os
import random

import polars as pl
import pytest

from dvw_assets.errors import UserError
from dvw_assets.sources import json_rows, records, tables
from dvw_assets.study import Problems
from dvw_tests.sources.conftest import load_problems

ROUNDS = int(os.environ.get("DVW_FUZZ_ROUNDS", "15"))
ODD_VALUES = [
    *(None, True, 0, -1, 3, 2**70, 1.5, float("nan"), [], {}, [[]], ["a", "b"], [None], {"a": 1}, [[1], 2]),
    *("", " ", "7", "../x", "\x00", "\ud83d", "é" * 300, "\\boxed{", "</think>", '"', "9" * 5000),
]
CUT = {"tokens": 9, "truncated": True, "forced": True, "answer": "4", "forced_text": "4} \\boxed{"}
TEXT = "<think>a</think>\\boxed{4}"
ROWS = {
    "m/think/level1.jsonl": {
        **{"unique_id": "p", "level": 1, "gold": "4", "sample": 0, "full_tokens": 12, "problem": "Q"},
        **{"finish_reason": "stop", "text": TEXT, "by_L": {"8": CUT, "16": {**CUT, "truncated": False}}},
    },
    "table.jsonl": {
        **{"id": "p", "question": "Q", "gold": "4", "text": TEXT, "answer": "4", "model": "m", "mode": "t"},
        **{"level": 1, "sample": 0, "tokens": 3, "cap": 9, "correct": True, "finish_reason": "stop"},
    },
    "samples_t_2026-01-01T00-00-00.1.jsonl": {
        **{"doc_id": 0, "doc": {"problem": "Q", "level": 1}, "target": "4", "resps": [[TEXT, "4"]]},
        **{"filter": "none", "arguments": [["Q", {"max_gen_toks": 9, "temperature": 0.5}]]},
    },
    "nested.jsonl": {
        "doc": {"id": "1", "query": "Q", "choices": ["4"], "gold_index": [0], "generation_size": 9},
        "model_response": {"text": [TEXT], "output_tokens": [[1, 2]]},
    },
    "flat.jsonl": {"example": "Q", "gold": ["4"], "predictions": [TEXT], "cont_tokens": [[[1, 2]]]},
    "output-rs0.jsonl": {"generation": TEXT, "predicted_answer": "4", "symbolic_correct": True, "id": 1},
    "lists.jsonl": {
        **{"problem": "Q", "answer": "4", "subject": "s", "completions": [TEXT, "5"], "pred": TEXT},
        **{"scores": [[0.5, 0.2], [0.1]], "completion_tokens": [3, 4], "temperature": 0.5},
    },
}


def slots(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else []:
        yield value, key
        yield from slots(value[key])


def damaged_lines(row, rng):
    rows = [json.loads(json.dumps(row)) for _ in range(rng.randint(1, 2))]
    for _ in range(rng.randint(1, 2)):
        holder, key = rng.choice(list(slots(rows)) or [([0], 0)])
        if rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(rng.choice(ODD_VALUES))
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize("name", ROWS)
def test_damaged_chains(tmp_path, imported, name):
    rng, path, accepted = random.Random(name), tmp_path / name, 0
    path.parent.mkdir(parents=True, exist_ok=True)
    for _ in range(ROUNDS):
        path.write_text(damaged_lines(ROWS[name], rng))
        with contextlib.suppress(UserError):
            accepted += len(imported(path).cuts) > 0
    assert 0 < accepted < ROUNDS


@pytest.mark.parametrize("name", ["set.jsonl", "set.csv", "set.csv.gz", "set.json"])
def test_damaged_problems(tmp_path, name):
    rng, accepted = random.Random(name), 0
    row = {"id": 1, "level": 2, "question": "Q", "answer": "B", "choices": {"text": ["x", "y"]}}
    for _ in range(ROUNDS * 4):
        if name == "set.jsonl":
            content = damaged_lines(row, rng).encode()
        else:
            table = pl.DataFrame([{**row, "choices": '["x", "y"]'}])
            clean = (table.write_json() if name == "set.json" else table.write_csv()).encode()
            content = bytearray(gzip.compress(clean, mtime=0) if name.endswith(".gz") else clean)
            content[rng.randrange(len(content))] = rng.choice(b'",\n\r\x00\xff[{ 1')
        (tmp_path / name).write_bytes(content)
        with contextlib.suppress(UserError):
            accepted += len(load_problems(Problems(source=name), tmp_path)) > 0
    assert 0 < accepted < ROUNDS * 4


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (b"a" * 5000, "100 characters in a line"),
        (b"\n" * 5000, "50 lines"),
        ((b" " * 90 + b"\n") * 40, "1,000 characters"),
        (b'{"id":1,"gold":1,"answer":1}\n' * 11, "10 rows"),
    ],
    ids=range(4),
)
def test_limits_apply_after_decompression(tmp_path, imported, monkeypatch, content, limit):
    monkeypatch.setattr(json_rows, "JSONL_LIMITS", records.Limits(100, 50, 1000))
    monkeypatch.setattr(tables, "MAX_ROWS", 10)
    (path := tmp_path / "chains.jsonl.gz").write_bytes(gzip.compress(content))
    with pytest.raises(UserError, match=f"over the limit of {limit}"):
        imported(path)
