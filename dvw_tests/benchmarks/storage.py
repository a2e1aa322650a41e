"""Bytes per token of trace files, and what the original study would then weigh.

The chains are real (R1-Distill-Qwen-7B on MATH-500, 8 to a file) and the tokenizer is SmolLM2's. What
follows a chain's thinking stands in for a chain that does not think. The source has no log-probabilities,
so they are random: nothing compresses worse, which makes the figures upper bounds on that count.
"""

import gzip
import json
from collections import defaultdict

import numpy as np
import polars as pl
from transformers import AutoTokenizer

from dvw_assets.schemas.stored import CUT, EXCERPT_CHARACTERS
from dvw_assets.store.traces import encode_traces
from dvw_tests import SHARED_DATA

CAPS = [500, 1000, 2000, 4000, 8000]
# The original: 6,880 chains in each mode, of these mean lengths.
ORIGINAL_TOKENS = {"thinking": 6880 * 3900, "not thinking": 6880 * 760}
TARGET_MEGABYTES = 150
PROMPT_TOKENS = 120  # a problem's first chain stands in for its prompt


def real_chains():
    texts = defaultdict(list)
    for path in sorted((SHARED_DATA / "traces/math500_k8").rglob("*.jsonl.gz")):
        for record in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
            texts[record["unique_id"]].append(record["text"])
    return list(texts.values())


def row(tokenizer, random, sample, ids, prompt):
    def cut(cap):
        before = tokenizer.decode(ids[:cap][-EXCERPT_CHARACTERS:])
        logprobs = dict(
            zip(("mean_logprob", "tail_logprob", "answer_logprob"), -random.random(3), strict=True)
        )
        texts = {
            "characters": 4 * min(cap, len(ids)),
            "excerpt": before[-EXCERPT_CHARACTERS:],
            "answer": before[-8:],
            "forced_text": before[-9:],
        }
        return {"cap": cap, "tokens": min(cap, len(ids)), "finished": len(ids) < cap, **texts, **logprobs}

    return {
        "settings": np.random.default_rng(1).bytes(400).hex(),
        "provenance": np.random.default_rng(2).bytes(200).hex(),
        "sample": sample,
        "length_tokens": len(ids),
        "cuts": [cut(cap) for cap in CAPS],
        "token_ids": ids,
        "surprisal": random.integers(256, size=len(ids)).tolist(),
        "text": tokenizer.decode(ids),
        "prompt": tokenizer.decode(prompt),
        "prompt_ids": prompt,
    }


def bytes_per_token(tokenizer, problems):
    random, size, tokens = np.random.default_rng(0), 0, 0
    for texts in filter(None, problems):
        chains = tokenizer(texts, truncation=True, max_length=CAPS[-1])["input_ids"]
        rows = [
            row(tokenizer, random, sample, ids, chains[0][:PROMPT_TOKENS])
            for sample, ids in enumerate(chains)
        ]
        size += len(encode_traces(pl.DataFrame(rows, schema_overrides={"cuts": pl.List(CUT)})))
        tokens += sum(map(len, chains))
    return size / tokens, tokens


def main():
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    thinking = real_chains()
    replies = [[text.partition("</think>")[2] for text in texts if "</think>" in text] for texts in thinking]
    megabytes = 0.0
    for (mode, original), problems in zip(ORIGINAL_TOKENS.items(), (thinking, replies), strict=True):
        rate, tokens = bytes_per_token(tokenizer, problems)
        megabytes += rate * original / 1e6
        print(f"{mode}: {rate:.2f} bytes per token over {tokens:,} tokens")
    print(
        f"the original's {sum(ORIGINAL_TOKENS.values()) / 1e6:.0f}M tokens: {megabytes:.0f} MB, "
        f"{megabytes / TARGET_MEGABYTES:.2f} of the {TARGET_MEGABYTES} MB target"
    )


if __name__ == "__main__":
    main()
