"""Failures that a real server will not produce on demand. test_real_servers.py has the rest."""

import time
import traceback
from base64 import b64encode
from contextlib import closing
from types import SimpleNamespace

import pytest

from dvw_assets.engines.protocol import EngineSpec, Request
from dvw_assets.engines.server import ServerEngine, connection
from dvw_assets.engines.server import engine as engine_module
from dvw_assets.engines.server.openai import OpenAiDialect
from dvw_assets.errors import UserError
from dvw_tests.engines.driving import decode
from dvw_tests.engines.scripted_server import scripted_server

CHAIN = Request(1, [7, 20], 6, frozenset(), temperature=0.7, seed=5, logprobs=True)
KEY = "sk-planted-4471"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(engine_module, "PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(connection, "PAUSE_SECONDS", 0.01)
    monkeypatch.delenv("DVW_API_KEY", raising=False)
    with scripted_server() as running:
        yield running


def connect(address, model="org/counter", context_tokens=100, patience_seconds=20.0):
    spec = EngineSpec(model, context_tokens, server=address, patience_seconds=patience_seconds)
    return closing(ServerEngine(spec))


@pytest.mark.parametrize("form", ["{}", "{}/", "{}/v1", "{}/v1/", " {}/v1/completions"])
def test_the_address_may_be_written_as_people_write_it(server, form):
    with connect(form.format(server.url.removeprefix("http://"))) as engine:
        assert engine.provenance["weights"] == "counter"


@pytest.mark.parametrize("fault", ["hang up", "error event", "its own stop token"])
def test_a_broken_call_goes_on_from_its_last_token_with_fresh_random_numbers(server, fault):
    with connect(server.url) as engine:
        server.faults, server.calls = [fault], []
        (output,) = decode(engine, [CHAIN])
    assert (output.tokens, output.finish) == ([21, 22, 23, 24, 25, 26], "length")
    assert output.logprobs == [-token / 100 for token in output.tokens]
    first, second = server.calls
    assert (second["prompt"], second["max_tokens"]) == ([7, 20, 21, 22], 4)
    assert first["seed"] == CHAIN.seed != second["seed"]


def test_a_call_that_brought_nothing_is_repeated_unchanged(server):
    with connect(server.url) as engine:
        server.faults, server.calls = [503, 429, 500], []
        assert decode(engine, [CHAIN])[0].tokens == [21, 22, 23, 24, 25, 26]
    assert server.calls == [server.calls[0]] * 4


def test_a_busy_server_is_waited_for_at_the_trial_too(server):
    server.faults = [429, 503]
    with connect(server.url) as engine:
        assert decode(engine, [CHAIN])[0].tokens == [21, 22, 23, 24, 25, 26]


def test_a_hung_server_gets_the_stated_patience_once(server, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(engine_module, "time", SimpleNamespace(monotonic=lambda: now[0]))
    with connect(server.url, patience_seconds=600) as engine:
        server.faults, heard = ["hang"], []
        engine.submit(CHAIN)
        while len(heard) < 2:
            heard += engine.step()
        now[0] = 599
        assert engine.step() == []
        now[0] = 601
        with pytest.raises(UserError, match=r"failing for 600 s.*no tokens"):
            engine.step()


@pytest.mark.parametrize("change", [{"id": "adder"}, {"root": "org/counter-Base"}])
def test_a_server_back_from_an_outage_with_another_model_is_refused(server, change):
    with connect(server.url) as engine:
        server.faults, server.calls = ["hang up"], []
        server.edit_event = lambda event: server.models[0].update(change)
        with pytest.raises(UserError, match="now serves another model"):
            decode(engine, [CHAIN])
    assert len(server.calls) == 1


def test_a_server_back_with_weights_retrained_in_place_is_refused(server, tmp_path):
    (weights := tmp_path / "model.safetensors").write_bytes(b"before")
    server.models[0]["root"] = str(tmp_path)
    with connect(server.url) as engine:
        server.faults = ["hang up"]
        decode(engine, [CHAIN])
        weights.write_bytes(b"after!")
        server.faults = ["hang up"]
        with pytest.raises(UserError, match="now serves another model"):
            decode(engine, [CHAIN])
        with connect(server.url) as later:
            assert later.provenance["file_checksum"] != engine.provenance["file_checksum"]


def test_a_server_that_keeps_failing_is_given_up_on(server, monkeypatch):
    monkeypatch.setenv("DVW_RETRY_SECONDS", "0.2")
    with connect(server.url) as engine:
        server.faults = [503] * 1000
        with pytest.raises(UserError, match=r"has been failing.*HTTP 503.*Restart it"):
            decode(engine, [CHAIN])


def test_a_stop_token_ends_the_chain_though_the_server_runs_on(server):
    with connect(server.url) as engine:
        (output,) = decode(engine, [Request(1, [20], 9, frozenset([23]))])
    assert (output.tokens, output.logprobs, output.finish) == ([21, 22, 23], [], "stop")


def test_calls_are_bounded_and_the_urgent_go_first(server, monkeypatch):
    monkeypatch.setattr(OpenAiDialect, "_SEQUENCES", 3)
    with connect(server.url) as engine:
        server.calls, server.token_seconds = [], 0.02
        decode(engine, [Request(n, [n], 3, frozenset(), priority=-n) for n in range(12)])
    assert {call["prompt"][0] for call in server.calls[:3]} == {9, 10, 11}
    assert server.most_open_calls <= 3 + 3  # a call's last bytes may overlap the next call's first
    assert len(server.calls) == 12


def test_cancelling_hangs_up(server):
    with connect(server.url) as engine:
        server.token_seconds = 0.02
        engine.submit(Request(1, [1], 90, frozenset()))
        while not engine.step():
            pass
        engine.cancel(1)
        while server.open_calls:
            time.sleep(0.01)
        assert decode(engine, [Request(2, [1], 1, frozenset())])[0].tokens == [2]
    assert server.tokens_sent < 60


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda event: event["choices"][0].pop("token_ids", None), "id of every token"),
        (lambda event: event.get("usage", {}).update(completion_tokens=9), "id of every token"),
        (lambda event: event.get("usage", {}).update(prompt_tokens=4), "adds tokens to the prompt"),
    ],
)
def test_a_server_without_exact_ids_is_refused_at_once(server, edit, fault):
    server.edit_event = edit
    with pytest.raises(UserError, match=f"{fault}.*llama-server"):
        connect(server.url)


def test_a_short_context_is_refused(server):
    with pytest.raises(UserError, match=r"context of 100 tokens.*--max-model-len 101"):
        connect(server.url, context_tokens=101)


def test_the_studys_model_is_picked_out_and_another_is_refused(server):
    server.models = [{"id": "adder"}, {"id": "C:\\gguf\\Counter_Q4_K_M.gguf"}]
    with connect(server.url) as engine:
        assert engine.provenance["weights"] == "Counter_Q4_K_M.gguf"
    assert server.calls[0]["model"] == server.models[1]["id"]
    with pytest.raises(UserError, match=r"serves adder, Counter_Q4_K_M.gguf, and dvw needs halver"):
        connect(server.url, model="org/halver")


@pytest.mark.parametrize(
    "card",
    [
        {"id": "Qwen/Qwen3-4B"},
        {"id": "Qwen/Qwen3-4B-AWQ"},
        {"id": "qwen3-4b-fp8"},
        {"id": "/models/Qwen3-4B-UD-Q4_K_XL.gguf"},
        {"id": "Qwen_Qwen3-4B-IQ4_XS.gguf"},
        {"id": "Qwen3-4B.BF16-00001-of-00002.gguf"},
        {"id": "ggml-org/Qwen3-4B-GGUF:Q4_K_M"},
        {"id": "chat", "root": "Qwen/Qwen3-4B"},
        {"id": "chat", "root": "/cache/models--Qwen--Qwen3-4B/snapshots/1cfa9a"},
        {"id": "Qwen3-4B", "root": "/mnt/export"},
        {"id": "model.gguf", "tags": ["Qwen3-4B"]},
    ],
    ids=str,
)
def test_a_model_may_be_packed_and_named_in_many_ways(server, card):
    server.models = [card]
    with connect(server.url, model="Qwen/Qwen3-4B"):
        assert server.calls[0]["model"] == card["id"]


@pytest.mark.parametrize(
    "card",
    [
        {"id": "Qwen/Qwen3-4B-Thinking-2507"},
        {"id": "Qwen/Qwen3-4B-Base"},
        {"id": "Qwen3-4B-Instruct-2507-Q4_K_M.gguf"},
        {"id": "Josiefied-Qwen3-4B"},
        {"id": "Qwen3-14B"},
        {"id": "Qwen3.5-4B"},
        {"id": "/srv/Qwen3-4B/checkpoint-500"},
        {"id": "Qwen3-4B", "root": "Qwen/Qwen3-4B-Base"},
        {"id": "model.gguf"},
    ],
    ids=str,
)
def test_a_relative_does_not_pass_for_the_model(server, card):
    server.models = [card]
    with pytest.raises(UserError, match="dvw needs Qwen3-4B"):
        connect(server.url, model="Qwen/Qwen3-4B")


def test_no_top_k_is_written_as_sglang_wants_it(server):
    with connect(server.url) as engine:
        decode(engine, [CHAIN, Request(2, [1], 1, frozenset(), 0.7, top_k=20)])
    assert sorted(call["top_k"] for call in server.calls) == [-1, -1, 20]


def test_a_wrong_address_is_refused(server):
    with pytest.raises(UserError, match="HTTP 404"):
        connect(f"{server.url}/elsewhere")
    with pytest.raises(UserError, match="not a URL"):
        connect(server.url.replace("http", "ftp"))
    with scripted_server() as stopped:
        pass
    with pytest.raises(UserError, match=r"not ready.*start the server"):
        connect(stopped.url)


def test_the_key_is_sent_and_shown_nowhere(server, monkeypatch, caplog):
    server.key = KEY
    with pytest.raises(UserError, match="Set DVW_API_KEY"):
        connect(server.url)
    monkeypatch.setenv("DVW_API_KEY", f"{KEY}\n")
    with connect(server.url) as engine:
        server.faults = [500, 400]  # both repeat the key
        with pytest.raises(UserError, match="no luck") as refusal:
            decode(engine, [CHAIN])
    assert "no luck" in caplog.text
    assert KEY not in f"{traceback.format_exception(refusal.value)}{caplog.text}{engine.provenance}"


def test_a_password_in_the_address_is_sent_and_shown_nowhere(server, caplog):
    caplog.set_level("DEBUG")
    login = b64encode(f"me:{KEY}".encode()).decode()
    with connect(server.url.replace("//", f"//me:{KEY}@")) as engine:
        server.faults = [500, 400]  # both repeat the login
        with pytest.raises(UserError, match="no luck") as refusal:
            decode(engine, [CHAIN])
    with pytest.raises(UserError, match="percent-encode") as misread:
        connect(server.url.replace("//", f"//127.0.0.1:{server.server_port}/{KEY}@"))
    shown = f"{traceback.format_exception(refusal.value)}{misread.value}{caplog.text}{engine.provenance}"
    assert set(server.logins) == {f"Basic {login}"}
    assert KEY not in shown and login not in shown
