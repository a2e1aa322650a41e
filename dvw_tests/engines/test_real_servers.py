"""`llama-server` and `vllm serve`, started with defaults of their own that dvw must override."""

import json
import pickle
import re
import shutil
from contextlib import closing
from dataclasses import replace
from datetime import date
from threading import Thread

import httpx
import pytest

from dvw_assets.engines.protocol import EngineSpec, Request
from dvw_assets.engines.server import ServerEngine
from dvw_assets.errors import UserError
from dvw_assets.generation.checkpoint import open_checkpoint
from dvw_assets.generation.prompts import Prompter
from dvw_assets.study import Arm, Mode, Model
from dvw_tests.engines.driving import (
    assert_sampled_as_asked,
    decode,
    generate_greedily,
    logprobs_of,
    next_logprobs,
)
from dvw_tests.gguf_file import convert_to_gguf
from dvw_tests.servers import llama_server, vllm_server

pytestmark = pytest.mark.slow

NO_STOP = frozenset()
LLAMA_DEFAULTS = "--min-p 0.3 --repeat-penalty 1.5 --presence-penalty 1 --top-k 3 --mirostat 2 --ignore-eos"
VLLM_DEFAULTS = {"min_p": 0.3, "repetition_penalty": 1.5, "top_k": 3, "max_new_tokens": 25}


@pytest.fixture(scope="module")
def gguf_file(tiny, tmp_path_factory):
    return convert_to_gguf(tiny, tmp_path_factory.mktemp("gguf") / "tiny-f32.gguf")


@pytest.fixture(scope="module", params=["llama-server", "vllm"])
def server(request, tiny, gguf_file):
    if request.param == "llama-server":
        running = llama_server(gguf_file, "--threads", 1, "--logit-bias", "70+5", *LLAMA_DEFAULTS.split())
    else:
        defaults = json.dumps(VLLM_DEFAULTS)
        running = vllm_server(
            tiny, "--enforce-eager", "--dtype=float32", "--override-generation-config", defaults
        )
    with running as started:
        yield started


@pytest.fixture
def engine(server, tiny):
    with connect(server, tiny) as connected:
        yield connected


def connect(server, model, context_tokens=400):
    return closing(ServerEngine(EngineSpec(model, context_tokens, server=server.url)))


def assert_exact(reference, requests, outputs):
    """A lost, doubled or wrong token would change the log-probabilities of those after it."""
    for request, output in zip(requests, outputs, strict=True):
        assert len(output.tokens) == request.max_tokens
        assert output.logprobs == pytest.approx(
            logprobs_of(reference, request.prompt, output.tokens), abs=0.05
        )


def test_greedy_chains_equal_generate(engine, reference, tokenizer):
    stops = [NO_STOP, frozenset(tokenizer.encode("}"))]
    requests = [Request(n, tokenizer.encode(f"What is {n} + 7?"), 40, stops[n % 2]) for n in range(6)]
    outputs = decode(engine, requests)
    assert [output.tokens for output in outputs] == [generate_greedily(reference, each) for each in requests]
    assert {output.finish for output in outputs} == {"stop", "length"}


def test_only_the_requests_settings_shape_the_chains(engine, reference, tokenizer):
    settings = [(0.6, 0.8, 20), (1.5, 0.9, 0)]
    requests = [
        Request(n, tokenizer.encode("Add."), 40, NO_STOP, *settings[n % 2], seed=n) for n in range(60)
    ]
    outputs = decode(engine, requests)
    # Rounding can move the token at the very edge of a nucleus.
    assert_sampled_as_asked(reference, requests, outputs, outside_allowed=3)
    assert any(tokenizer.eos_token_id in output.tokens[:-1] for output in outputs)
    assert decode(engine, [replace(requests[0], id=99, max_tokens=8)])[0].tokens == outputs[0].tokens[:8]


def test_tokens_that_split_a_character_all_arrive(engine, reference, tokenizer):
    # So hot that half the tokens are stray bytes. vLLM accepts no more than 2.
    temperature = 20.0 if "llama" in engine.provenance["server"] else 2.0
    prompt = tokenizer.encode("×")
    requests = [Request(n, prompt, 70, NO_STOP, temperature, seed=n, logprobs=True) for n in range(8)]
    outputs = decode(engine, requests)
    assert any("\ufffd" in tokenizer.decode(output.tokens) for output in outputs)
    assert_exact(reference, requests, outputs)


def test_only_allowed_tokens_are_chosen(engine, reference, tokenizer):
    prompt, letters = tokenizer.encode("Pick:"), tokenizer.encode("ABC")
    (output,) = decode(engine, [Request(1, prompt, 1, NO_STOP, allowed_tokens=frozenset(letters))])
    assert output.tokens == [letters[next_logprobs(reference, prompt)[0, letters].argmax()]]


def test_provenance_names_the_weights_without_their_folder(engine):
    assert engine.provenance["weights"] in ("tiny", "tiny-f32.gguf")
    assert 400 <= engine.capacity.cache_tokens < 2**31


def test_a_short_context_and_another_model_are_refused(server, tiny):
    with pytest.raises(UserError, match=r"context of 51[12] tokens"):
        connect(server, tiny, 600)
    with pytest.raises(UserError, match="dvw needs larger"):
        connect(server, "org/larger")


def test_a_server_restarted_midway_loses_nothing(server, engine, reference, tokenizer):
    prompt = tokenizer.encode("Think.")
    requests = [Request(n, prompt, 200, NO_STOP, 0.8, seed=n, logprobs=True) for n in range(12)]
    restart = Thread(target=server.start)

    def kill_once(outputs):
        if not restart.ident and sum(len(output.tokens) for output in outputs.values()) > 500:
            server.kill()
            restart.start()

    outputs = decode(engine, requests, kill_once)
    restart.join()
    assert_exact(reference, requests, outputs)
    assert_sampled_as_asked(reference, requests, outputs)


def test_llama_slots_that_share_one_context_take_turns(gguf_file, tiny, reference):
    requests = [Request(n, [n] * 100, 300, NO_STOP, 0.8, seed=n, logprobs=True) for n in range(4)]
    shared = llama_server(gguf_file, "--threads", 1, "--kv-unified", "--ctx-size", 512)
    with shared as server, connect(server, tiny) as engine:
        assert_exact(reference, requests, decode(engine, requests))
        assert engine.capacity.cache_tokens == 511


@pytest.mark.parametrize("cache", ["--no-kv-unified", "--kv-unified"])
def test_llama_forces_an_answer_from_its_chains_own_cache(gguf_file, tiny, cache):
    prompts = [[number] * 300 for number in range(4)]
    with (
        llama_server(gguf_file, "--threads", 1, "--metrics", cache) as server,
        connect(server, tiny) as engine,
    ):
        for number, prompt in enumerate(prompts):
            engine.submit(Request(number, prompt, 80, NO_STOP, 0.8, seed=number, priority=1))
        unfinished, chains = set(range(4)), [[] for _ in prompts]
        while unfinished:
            for number, tokens, _, finish in engine.step():
                if finish:
                    unfinished.remove(number)
                if number < 4 and len(chains[number]) < 50 <= len(chains[number]) + len(tokens):
                    cut = (chains[number] + tokens)[:50]
                    engine.submit(Request(4 + number, [*prompts[number], *cut, 7, 8, 9], 4, NO_STOP))
                    unfinished.add(4 + number)
                if number < 4:
                    chains[number] += tokens
        metrics = httpx.get(f"{server.url}/metrics").text
    assert 4 * 300 <= int(re.search(r"^llamacpp:prompt_tokens_total (\d+)", metrics, re.M)[1]) < 5 * 300


def test_llama_stands_in_for_the_tokenizer(gguf_file, tiny, tmp_path):
    with llama_server(gguf_file, "--threads", 1) as server:
        served = open_checkpoint(Model(id="tiny-f32.gguf"), tmp_path, None, server.url).vocabulary
        served, own = (
            pickle.loads(pickle.dumps(served)),
            open_checkpoint(Model(id=tiny), tmp_path, None).vocabulary,
        )
        mode = Mode(template={"enable_thinking": False}, system="Be brief.", instruction="Add.")
        prompts = [
            Prompter(each, Arm("tiny", "a"), mode, date.min).ask("2 × 3 ≈ 🦆?") for each in (served, own)
        ]
        assert prompts[0].text == prompts[1].text == own.decode(prompts[0].tokens)
        assert served.decode(prompts[1].tokens) == prompts[1].text
        assert served.stop_tokens == own.stop_tokens


def test_llama_with_a_key_restarted_on_other_weights(gguf_file, tiny, monkeypatch):
    with llama_server(gguf_file, "--threads", 1, "--api-key", "opensesame") as server:
        with pytest.raises(UserError, match="DVW_API_KEY"):
            connect(server, tiny)
        monkeypatch.setenv("DVW_API_KEY", "opensesame")
        with connect(server, tiny) as engine:
            server.kill()
            server.command[2] = str(shutil.copy(gguf_file, gguf_file.with_name("other.gguf")))
            server.start()
            with pytest.raises(UserError, match="now serves another model"):
                decode(engine, [Request(1, [5], 2, NO_STOP)])
