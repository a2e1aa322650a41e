from collections import Counter
from random import Random

import pytest
import torch
from scipy.stats import chisquare

from dvw_assets.engines.placement import cache_bytes_per_token
from dvw_assets.engines.protocol import EngineSpec, Request
from dvw_assets.engines.transformers import attention, device, open_transformers
from dvw_assets.engines.transformers.cohorts import CohortEngine
from dvw_assets.engines.transformers.model import LoadedModel
from dvw_assets.engines.transformers.packed import PackedEngine
from dvw_assets.engines.transformers.sampling import Draw, sample
from dvw_assets.errors import UserError
from dvw_tests.engines.architectures import OTHERS, PLAIN, save_model
from dvw_tests.engines.driving import (
    Output,
    assert_sampled_as_asked,
    decode,
    generate_greedily,
    logprobs_of,
    sampling_shares,
)

NO_STOP = frozenset()


def open_engine(model, context_tokens=1000, dtype="float32", cache_tokens=None):
    spec = EngineSpec(str(model), context_tokens, dtype=dtype)
    return (
        PackedEngine(LoadedModel(spec), cache_tokens=cache_tokens)
        if cache_tokens
        else open_transformers(spec)
    )


def random_tokens(length, seed=0):
    return Random(seed).choices(range(1, 100), k=length)


@pytest.fixture
def tokens_read(monkeypatch):
    """How many tokens went through the model, pass by pass."""
    counts, read = [], PackedEngine.read

    def counting(self, spans, cache):
        counts.append(sum(len(span.tokens) for span in spans))
        return read(self, spans, cache)

    monkeypatch.setattr(PackedEngine, "read", counting)
    return counts


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_greedy_chains_and_logprobs_equal_generate(tiny, reference, tokenizer, monkeypatch, as_on_a_gpu):
    if as_on_a_gpu:
        monkeypatch.setattr(attention, "_InPlace", lambda *settings: attention._Gathered(*settings[:3]))
    stop = frozenset(tokenizer.encode("}"))
    # The longest prompt is read in two steps, and the last three share their start.
    prompts = [random_tokens(length, seed=min(length, 30)) for length in (1, 2, 17, 30, 31, 900)]
    requests = [
        Request(n, prompt, 20, stop if n % 2 else NO_STOP, logprobs=True) for n, prompt in enumerate(prompts)
    ]
    outputs = decode(open_engine(tiny), requests)
    for request, output in zip(requests, outputs, strict=True):
        assert output.tokens == generate_greedily(reference, request)
        assert output.finish == ("stop" if output.tokens[-1] in request.stop_tokens else "length")
        assert output.logprobs == pytest.approx(
            logprobs_of(reference, request.prompt, output.tokens), abs=1e-4
        )
    assert {output.finish for output in outputs} == {"stop", "length"}


@pytest.mark.parametrize("kind", PLAIN | OTHERS)
def test_each_architecture_equals_its_own_forward_pass(tmp_path, kind):
    model = save_model(tmp_path, kind)
    engine = open_engine(tmp_path, 64)
    assert cache_bytes_per_token(model.config.get_text_config()) > 1
    assert type(engine) is (PackedEngine if kind in PLAIN else CohortEngine)
    # Equal prompts, equally long ones and another, ending at different times; then a cut of a running chain.
    prompts = [random_tokens(11), random_tokens(11), random_tokens(11, 1), random_tokens(11), [5, 6]]
    requests = [
        Request(n, prompt, 4 + 3 * n, NO_STOP, 1.0, seed=n, logprobs=True, priority=1 + n)
        for n, prompt in enumerate(prompts)
    ]

    def cut_once(outputs):
        if len(outputs[3].tokens) == 6 and 9 not in outputs:
            requests.append(Request(9, [*prompts[3], *outputs[3].tokens, 7], 3, NO_STOP, logprobs=True))
            outputs[9] = Output()
            engine.submit(requests[-1])

    outputs = decode(engine, requests, cut_once)
    assert [len(output.tokens) for output in outputs] == [4, 7, 10, 13, 16, 3]
    for request, output in zip(requests, outputs, strict=True):
        assert output.logprobs == pytest.approx(logprobs_of(model, request.prompt, output.tokens), abs=2e-3)


def test_a_hybrid_decodes_a_problems_chains_together_and_a_seed_fixes_each(tmp_path):
    save_model(tmp_path, "lfm2")
    engine, steps = open_engine(tmp_path, 64), []
    requests = [Request(n, random_tokens(9), 10, NO_STOP, 1.0, seed=n, priority=n) for n in range(16)]
    together = decode(engine, requests, steps.append)
    assert len(steps) == 10
    engine.submit(requests[0])
    engine.step()
    engine.cancel(0)
    assert decode(engine, [requests[5]]) == [together[5]]


def test_a_model_that_no_decoder_reproduces_is_refused(tmp_path):
    save_model(tmp_path, "openai-gpt")  # it has no cache
    with pytest.raises(UserError, match=r"cannot run this model.*--engine vllm"):
        open_engine(tmp_path, 64)


def test_attention_that_fails_its_trial_gives_way_to_the_models_own(tiny, reference, monkeypatch):
    monkeypatch.setattr(attention._InPlace, "attend", lambda self, query, *cache: query)
    request = Request(0, random_tokens(9), 9, NO_STOP)
    assert decode(open_engine(tiny), [request])[0].tokens == generate_greedily(reference, request)


def test_bfloat16_stays_close_to_float32(tiny, reference):
    request = Request(0, random_tokens(40), 30, NO_STOP, 0.7, logprobs=True)
    (output,) = decode(open_engine(tiny, dtype="bfloat16"), [request])
    assert output.logprobs == pytest.approx(logprobs_of(reference, request.prompt, output.tokens), abs=0.15)


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1.0), (0, 0.8), (0, 0.3), (6, 1.0), (6, 0.8), (99, 0.95)])
def test_draws_follow_transformers_own_warpers(top_k, top_p):
    logits = torch.randn(1, 20, generator=torch.Generator().manual_seed(1))
    requests = [Request(n, [], 1, NO_STOP, 0.7, top_p, top_k) for n in range(10_000)]
    counts = Counter(
        token for token, _ in sample(logits, [Draw(0, each, Random(each.id)) for each in requests])
    )
    shares = sampling_shares(logits, requests[0])[0]
    possible = shares.nonzero()[:, 0].tolist()
    assert sorted(counts) == possible
    assert chisquare([counts[token] for token in possible], shares[possible] * len(requests)).pvalue > 1e-3


def test_whole_chains_are_sampled_as_asked(tiny, reference):
    settings = [(0.6, 0.95, 20), (1.2, 0.8, 0)]
    requests = [Request(n, random_tokens(9), 24, NO_STOP, *settings[n % 2], seed=n) for n in range(150)]
    assert_sampled_as_asked(reference, requests, decode(open_engine(tiny), requests))


def test_a_chain_depends_on_its_seed_alone_even_when_evicted(tiny, tokens_read):
    requests = [Request(n, random_tokens(10, n // 4), 60, NO_STOP, 0.9, 0.9, seed=n) for n in range(12)]
    roomy = open_engine(tiny)
    together = decode(roomy, requests)
    read_once = sum(tokens_read)
    assert decode(open_engine(tiny, 70, cache_tokens=250), requests[::-1]) == together[::-1]
    assert 2 * read_once < sum(tokens_read) < 3 * read_once  # some were read again, but not over and over
    assert decode(roomy, [requests[5]]) == [together[5]]
    assert len({tuple(output.tokens) for output in together}) == len(requests)


def test_a_prompt_is_read_once_for_all_its_chains(tiny, tokens_read):
    decode(open_engine(tiny), [Request(n, random_tokens(100), 1, NO_STOP, 1.0, seed=n) for n in range(8)])
    assert tokens_read[-1] <= 101


@pytest.mark.parametrize("chain_tokens", [20, 40], ids=["chain finished", "chain running"])
def test_forcing_reads_only_its_suffix(tiny, reference, tokens_read, chain_tokens):
    engine, prompt = open_engine(tiny), random_tokens(50)
    engine.submit(Request(1, prompt, chain_tokens, NO_STOP, 1.0, priority=1))
    chain = [token for _ in range(20) for update in engine.step() for token in update.tokens]
    forcing = Request(2, [*prompt, *chain, *random_tokens(10)], 3, NO_STOP)
    engine.submit(forcing)
    answer = [
        token for _ in range(3) for update in engine.step() if update.id == 2 for token in update.tokens
    ]
    assert tokens_read[-3] <= 12
    assert answer == generate_greedily(reference, forcing)


def test_urgent_requests_go_first_and_cancelled_ones_go_silent(tiny):
    engine = open_engine(tiny)
    count = engine.capacity.sequences + 2
    for n in range(count):
        engine.submit(Request(n, [5, 6], 9, NO_STOP, priority=-n))
    assert {update.id for update in engine.step()} == set(range(2, count))
    for n in range(1, count):
        engine.cancel(n)
    assert [update.id for update in engine.step()] == [0]


def test_random_traffic_in_a_tight_cache_never_reads_a_wrong_slot(tiny, reference):
    engine, random = open_engine(tiny, 60, cache_tokens=120), Random(0)
    live, done = {}, []
    for number in range(400):
        if number < 250 and random.random() < 0.3:
            start = random.choice(
                [[*each.prompt, *tokens] for each, tokens, _ in [*live.values(), *done]] or [[]]
            )
            prompt = start[: random.randrange(45)] + random_tokens(random.randint(not start, 3), number) or [
                7
            ]
            request = Request(
                number, prompt, 12, NO_STOP, 0.5, seed=number, logprobs=True, priority=number % 3
            )
            live[number] = request, [], []
            engine.submit(request)
        if live and random.random() < 0.05:
            engine.cancel(live.pop(random.choice(list(live)))[0].id)
        for update in engine.step() if live else []:
            live[update.id][1].extend(update.tokens)
            live[update.id][2].extend(update.logprobs)
            if update.finish:
                done.append(live.pop(update.id))
    assert len(done) > 50 and not live
    for request, tokens, logprobs in done:
        assert logprobs == pytest.approx(logprobs_of(reference, request.prompt, tokens), abs=1e-4)


def test_a_context_past_the_models_limit_is_refused(tiny):
    with pytest.raises(UserError, match=r"limit is 4,096.*Lower the largest cap by 904"):
        open_engine(tiny, 5000)


@pytest.mark.parametrize(("free", "what"), [(10**6, "weights"), (4 * 10**6, "context of 4,000 tokens")])
def test_too_little_memory_is_refused(tiny, monkeypatch, free, what):
    monkeypatch.setattr(device, "free_bytes", lambda _: free)
    with pytest.raises(UserError, match=f"{what}.*choose a smaller model"):
        open_engine(tiny, 4000)


def test_a_folder_without_weights_is_refused(tmp_path, reference):
    reference.config.save_pretrained(tmp_path)
    with pytest.raises(UserError, match="cannot load"):
        open_engine(tmp_path)


def test_overflow_is_refused_rather_than_decoded(tmp_path):
    model = save_model(tmp_path, "llama")
    model.lm_head.weight.data *= 1e5
    model.save_pretrained(tmp_path)
    with pytest.raises(UserError, match="overflows in float16"):
        decode(open_engine(tmp_path, 64, "float16"), [Request(0, [1, 2], 2, NO_STOP, 0.7, 0.9)])
