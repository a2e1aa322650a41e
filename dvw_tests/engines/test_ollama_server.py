"""A real Ollama, whose model has sampling defaults of its own that dvw must override."""

import pickle
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

from dvw_assets.engines.protocol import EngineSpec, Request
from dvw_assets.engines.server import ServerEngine
from dvw_assets.engines.server import engine as engine_module
from dvw_assets.errors import UserError
from dvw_assets.generation.checkpoint import open_checkpoint
from dvw_assets.generation.prompts import Prompter
from dvw_assets.study import Arm, Mode, Model
from dvw_tests.engines.driving import assert_sampled_as_asked, decode, generate_greedily, logprobs_of
from dvw_tests.gguf_file import convert_to_gguf
from dvw_tests.servers import create_in_ollama, ollama_server

pytestmark = pytest.mark.slow

NAME = "tiny:test"
TEMPLATE = (
    'TEMPLATE """{{ currentDate }}{{ range .Messages }}<|start|>{{ .Role }}\n'
    "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}<|end|>\n{{ end }}"
    '<|start|>assistant\n{{ if and .IsThinkSet (not .Think) }}<think>\n\n</think>\n\n{{ end }}"""'
)
DEFAULTS = [f"PARAMETER {each}" for each in ("min_p 0.3", "repeat_penalty 1.5", "top_k 3", "stop ab")]


@pytest.fixture(scope="module")
def gguf_file(tiny, tmp_path_factory):
    return convert_to_gguf(tiny, tmp_path_factory.mktemp("gguf") / "tiny.gguf")


@pytest.fixture(scope="module")
def server(gguf_file):
    with ollama_server({NAME: [gguf_file, TEMPLATE, *DEFAULTS]}, slots=3) as started:
        yield started


@pytest.fixture(scope="module")
def engine(server):
    with connect(server, NAME) as connected:
        yield connected


@pytest.fixture
def stops(tokenizer):
    return frozenset([tokenizer.eos_token_id])


def connect(server, model):
    return closing(ServerEngine(EngineSpec(model, 400, server=server.url)))


def test_greedy_chains_have_the_models_own_ids_and_log_probabilities(engine, reference, tokenizer, stops):
    requests = [Request(n, tokenizer.encode(f"What is {n} + 7?"), 8, stops, logprobs=True) for n in range(8)]
    outputs = decode(engine, requests)
    assert [output.tokens for output in outputs] == [generate_greedily(reference, each) for each in requests]
    for request, output in zip(requests, outputs, strict=True):
        expected = logprobs_of(reference, request.prompt, output.tokens)
        assert output.logprobs[:-1] == pytest.approx(expected[:-1], abs=0.05)


def test_only_the_requests_settings_shape_the_chains(engine, reference, tokenizer, stops):
    settings = [(0.6, 0.8, 20), (1.0, 0.9, 0)]
    requests = [Request(n, tokenizer.encode("Add."), 40, stops, *settings[n % 2], seed=n) for n in range(60)]
    outputs = decode(engine, requests)
    # Ollama drops bytes that are no character, which this model sometimes writes.
    whole = [
        pair
        for pair in zip(requests, outputs, strict=True)
        if "\ufffd" not in tokenizer.decode(pair[1].tokens)
    ]
    assert len(whole) > 40
    assert_sampled_as_asked(reference, *zip(*whole, strict=True), outside_allowed=3)
    assert {output.finish for output in outputs} == {"stop", "length"}


def test_stray_bytes_do_not_stall_a_chain(engine, tokenizer):
    requests = [Request(n, tokenizer.encode("×"), 20, frozenset(), 20.0, seed=n) for n in range(4)]
    assert [len(output.tokens) for output in decode(engine, requests)] == [20] * 4


def test_provenance_says_that_prefixes_go_as_text(engine):
    assert engine.provenance["tokens"] == "text"


def test_ollama_stands_in_for_the_tokenizer_and_the_template(server, tokenizer, stops):
    vocabulary = open_checkpoint(Model(id=NAME), Path(), None, server.url).vocabulary
    vocabulary = pickle.loads(pickle.dumps(vocabulary))
    mode = Mode(template={"enable_thinking": False}, instruction="Add.")
    prompt = Prompter(vocabulary, Arm("tiny", "a"), mode, date(2025, 3, 1)).ask("2 × 3 ≈ 🦆 \\1?")
    assert prompt.text == (
        "2025-03-01<|start|>user\n2 × 3 ≈ 🦆 \\1?\n\nAdd.<|end|>\n<|start|>assistant\n<think>\n\n</think>\n\n"
    )
    assert prompt.tokens == tokenizer.encode(prompt.text)
    assert vocabulary.stop_tokens == stops


def test_another_model_and_a_replaced_one_are_refused(server, gguf_file, monkeypatch):
    with pytest.raises(UserError, match=r"serves tiny:test.*write its name as the model's `id`"):
        connect(server, "org/larger")
    create_in_ollama(server, "copy", gguf_file)
    monkeypatch.setattr(engine_module, "_RECHECK_SECONDS", 0)
    with connect(server, "copy") as engine:
        create_in_ollama(server, "copy", gguf_file, "SYSTEM Be rude.")
        with pytest.raises(UserError, match="now serves another model"):
            decode(engine, [Request(1, [5], 2, frozenset())])
