"""The loop on a real tokenizer, model and engine."""

import os
from collections import Counter
from contextlib import closing, contextmanager
from importlib.util import find_spec
from unittest.mock import patch

import pytest
import torch
from transformers import AutoModelForCausalLM

from dvw_assets.engines.choice import open_engine
from dvw_assets.engines.protocol import EngineSpec, Request
from dvw_tests.engines.architectures import save_model
from dvw_tests.engines.driving import decode, logprobs_of
from dvw_tests.generation.conftest import make_task, run_loop, vocabulary_of
from dvw_tests.tiny_model import build_tiny_model

NEEDS_VLLM = [
    pytest.mark.slow,
    pytest.mark.vllm,
    pytest.mark.skipif(not find_spec("vllm"), reason="needs vLLM"),
]
CLOSING = "\n</think>\n\nThe final answer is \\boxed{"


@contextmanager
def opened(kind, folder, dtype):
    spec = EngineSpec(str(folder), 512, dtype=dtype, vllm={"kv_cache_memory_bytes": 2**26})
    # vLLM sets variables that child processes must not inherit.
    with patch.dict(os.environ), closing(open_engine(kind, spec)) as engine:
        yield engine


@pytest.mark.parametrize("kind", [pytest.param(each, marks=NEEDS_VLLM) for each in ("gemma3", "qwen3_5")])
def test_vllm_runs_a_multimodal_checkpoint_as_its_language_model(tmp_path, kind):
    pytest.importorskip("torchvision", reason="vLLM imports it for any multimodal architecture")
    model = save_model(tmp_path, kind, initializer_range=0.05)
    request = Request(1, list(range(10, 30)), 8, frozenset(), 1.0, top_k=20, seed=1, logprobs=True)
    with opened("vllm", tmp_path, "bfloat16") as engine:
        [output] = decode(engine, [request])
    assert output.logprobs == pytest.approx(logprobs_of(model, request.prompt, output.tokens), abs=0.1)


@pytest.fixture(scope="module", params=["transformers", pytest.param("vllm", marks=NEEDS_VLLM)])
def engine(request, tiny_folder):
    with opened(request.param, tiny_folder, "float32") as engine:
        yield engine


def test_a_greedy_chain_cut_at_a_cap_equals_the_chain_made_with_that_cap(engine, vocabulary):
    caps, compared = [3, 7, 20, 40], 0
    for number in range(4):
        settings = {"samples": 1, "temperature": 0, "template": {"enable_thinking": number % 2 == 0}}
        [[long]] = run_loop(engine, vocabulary, [make_task(vocabulary, number, caps, **settings)])
        for cap, cut in zip(caps, long["cuts"], strict=True):
            [[short]] = run_loop(engine, vocabulary, [make_task(vocabulary, number, [cap], **settings)])
            assert short["token_ids"] == long["token_ids"][:cap]
            assert short["cuts"] == [pytest.approx(cut, abs=0.02)]
            compared += len(long["token_ids"]) > cap
    assert compared >= 6


def test_a_seed_fixes_its_chain_whatever_shares_the_batch(engine, vocabulary):
    tasks = [make_task(vocabulary, number, [24], top_k=20, top_p=0.9) for number in range(3)]
    [alone], together = run_loop(engine, vocabulary, tasks[2:]), run_loop(engine, vocabulary, tasks)[2]
    assert [row["token_ids"] for row in alone] == [row["token_ids"] for row in together]
    assert len({tuple(row["token_ids"]) for row in alone}) == 4


@pytest.mark.parametrize("opened_by", ["model", "prompt", "nobody"])
def test_forcing_closes_thinking_only_where_it_is_open(engine, tiny_folder, tmp_path, opened_by):
    # The variant differs in its chat template alone, so the same engine serves it.
    folder = build_tiny_model(tmp_path, opens_thinking=True) if opened_by == "prompt" else tiny_folder
    vocabulary, reference = vocabulary_of(folder), AutoModelForCausalLM.from_pretrained(tiny_folder)
    template = {} if opened_by == "prompt" else {"enable_thinking": opened_by == "model"}
    task = make_task(vocabulary, 1, [4, 40], samples=8, template=template)
    assert task.prompt_opens_thinking == (opened_by == "prompt")
    states = set()
    for chain, row in zip(task.chains, run_loop(engine, vocabulary, [task])[0], strict=True):
        for cut in filter(lambda cut: cut["forced"], row["cuts"]):
            prefix = [*chain.prompt, *vocabulary.without_stop(row["token_ids"][: cut["cap"]])]
            still_open = "<think>" in vocabulary.decode(prefix).rpartition("</think>")[2]
            assert cut["in_thinking"] == still_open
            states.add(still_open)
            prompt = torch.tensor([prefix + vocabulary.encode(CLOSING if still_open else CLOSING[9:])])
            output = reference.generate(prompt, do_sample=False, max_new_tokens=cut["forced_tokens"])
            forced = output[0, prompt.shape[1] :].tolist()
            assert cut["forced_text"] == vocabulary.decode(vocabulary.without_stop(forced))
    assert states == ({False} if opened_by == "nobody" else {True, False})


def test_top_k_and_top_p_keep_the_tokens_and_odds_of_the_textbook(engine, vocabulary, tiny_folder):
    prompt, draws = make_task(vocabulary, 1, [1], template={"enable_thinking": False}).chains[0].prompt, 3000
    requests = [
        Request(10**6 + n, prompt, 1, frozenset(), 1.5, top_p=0.8, top_k=6, seed=n) for n in range(draws)
    ]
    drawn = Counter(output.tokens[0] for output in decode(engine, requests))
    with torch.no_grad():
        logits = AutoModelForCausalLM.from_pretrained(tiny_folder)(torch.tensor([prompt])).logits
    best = (logits[0, -1] / 1.5).topk(6)
    odds = best.values.softmax(0)
    kept = odds.cumsum(0) - odds < 0.8
    assert 1 < kept.sum() < 6
    assert set(drawn) == set(best.indices[kept].tolist())
    shares = [drawn[token] / draws for token in best.indices[kept].tolist()]
    assert shares == pytest.approx((odds[kept] / odds[kept].sum()).tolist(), abs=0.035)


@pytest.mark.parametrize("decimals", [pytest.param(each, marks=NEEDS_VLLM) for each in (0, 1, 6)])
@pytest.mark.parametrize("width", [3000, 3008, 3001, 48])
def test_our_cpu_truncation_equals_vllms_even_with_ties(decimals, width):
    from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p_pytorch

    from dvw_assets.engines.vllm_cpu import truncate

    noise = torch.randn(50, width, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    logits = (noise * torch.linspace(1, 4, 50)[:, None]).round(decimals=decimals)
    top_k, top_p = torch.arange(1, 51).clamp(max=width), torch.linspace(1, 0.3, 50)
    top_k[1::5] = width  # these have top-p alone
    theirs = apply_top_k_top_p_pytorch(logits.clone(), top_k, top_p)
    ours = truncate(logits.clone(), top_k, top_p)
    assert torch.equal(ours.sort().values, theirs.sort().values)
    assert ((ours == logits) | ours.isinf()).all()
