"""A running `dvw serve`, asked by the official client."""

import json
from contextlib import ExitStack

import httpx
import openai
import psutil
import pytest

from dvw_assets import Solver
from dvw_tests.lab import wait_until
from dvw_tests.serving.running import IDLE, ask_and_leave_at_random, dvw_serve, health, user
from dvw_tests.solving.stage import OBEDIENT, tiny_recipe

QUEUE = 4


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("serving")
    tiny_recipe(tiny_folder).save(folder / "recipe.json")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    environment = {"OBEDIENT_FOLDER": folder, "SCRIPTED_STEP_SECONDS": 0.005}
    with dvw_serve(folder / "recipe.json", "--engine", OBEDIENT, "--queue", QUEUE, **environment) as started:
        yield started


@pytest.fixture
def client(server):
    wait_until(lambda: health(server) == IDLE)
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0) as opened:
        yield opened


def ask(client, question, **settings):
    messages = user(question) if isinstance(question, str) else question
    return client.chat.completions.create(model="whatever-the-app-had", messages=messages, **settings)


def test_a_conversation_gets_what_the_solver_gives(client, server, folder):
    messages = [
        {"role": "system", "content": "Be brief."},
        *user("What is 1 + 1?"),
        {"role": "assistant", "content": "2"},
        *user("And a secret 5 - 3?"),
    ]
    solver = Solver.load(folder / "recipe.json", engine=OBEDIENT)
    expected = solver.solve(messages, seed=7)
    prompt = solver.engine._tokenizer.decode(solver.engine.requests[0].prompt)
    assert all(message["content"] in prompt for message in messages)
    messages[0] = {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]}
    reply = ask(client, messages, seed=7, n=1, stop=None, frequency_penalty=0, user="someone")
    (choice,) = reply.choices
    assert (choice.message.content, choice.message.reasoning_content) == (expected.reply, expected.thinking)
    assert (reply.answer, reply.confidence) == (expected.answer, expected.confidence)
    assert reply.usage.completion_tokens == solver.engine.tokens_sent
    assert reply.usage.prompt_tokens == len(solver.engine.requests[0].prompt)
    assert [model.id for model in client.models.list()] == [reply.model] == ["tiny"]
    assert "Answered" in server.log() and "secret" not in server.log()


@pytest.mark.parametrize("settings", [{}, {"max_completion_tokens": 60}], ids=["vote", "lone"])
def test_a_stream_adds_up_to_the_plain_reply(client, settings):
    question = "[write <think>2 × 3?</think>It is 🦆 or \\boxed{6}]"
    plain = ask(client, question, **settings)
    *chunks, last = ask(client, question, stream=True, stream_options={"include_usage": True}, **settings)
    texts = [chunk.choices[0].delta.content for chunk in chunks if chunk.choices[0].delta.content]
    assert "".join(texts) == plain.choices[0].message.content == "It is 🦆 or \\boxed{6}"
    assert len(texts) > 5 if settings else len(texts) == 1
    assert (last.choices, last.usage, last.confidence) == ([], plain.usage, plain.confidence)
    assert chunks[-1].choices[0].finish_reason == "stop"
    with client.chat.completions.stream(model="tiny", messages=user(question), **settings) as helper:
        assert helper.get_final_completion().choices[0].message.content == "".join(texts)


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens"])
def test_a_token_limit_lowers_the_budget(client, name):
    reply = ask(client, "[endless]", **{name: 40})
    assert 28 < reply.usage.completion_tokens <= 40 and reply.answer


def test_a_vote_keeps_the_stream_alive_and_leaving_cancels_it(client, server, folder):
    body, answered = {"messages": user("[endless]"), "stream": True}, server.log().count("Answered")
    with httpx.stream("POST", f"{server.url}/v1/chat/completions", json=body, timeout=60) as response:
        assert ": keep-alive" in response.iter_lines()
    with pytest.raises(openai.APITimeoutError):
        ask(client, "[endless]", timeout=0.2)
    wait_until(lambda: health(server) == IDLE and (folder / "running").read_text() == "0")
    assert server.log().count("Answered") == answered


@pytest.mark.parametrize(
    ("settings", "param"),
    [
        ({"n": 2}, "n"),
        ({"stop": ["\n"]}, "stop"),
        ({"logprobs": True}, "logprobs"),
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"extra_body": {"top_k": 3}}, "top_k"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"question": []}, "messages"),
        ({"question": " "}, "messages"),
        ({"question": "x" * 5000, "stream": True}, "messages"),
        ({"question": [{"role": "assistant", "content": "Hi"}]}, "messages"),
        ({"question": [{"role": "tool", "content": "1"}]}, "messages.0.role"),
        ({"question": user([{"type": "image_url", "image_url": {"url": ""}}])}, "messages.0.content"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, settings, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        ask(client, **{"question": "1?"} | settings)
    assert (refusal.value.param, refusal.value.type) == (param, "invalid_request_error")


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("chat/completions", b"{", 400),
        ("chat/completions", b"[" * 100_000, 400),
        ("chat/completions", b'{"messages": [{"role": "user", "content": "\\ud800"}]}', 400),
        ("chat/completions", json.dumps({"messages": user("x" * 20_000_000)}), 413),
        ("embeddings", b"{}", 404),
        ("models", b"{}", 405),
    ],
    ids=["broken", "deep", "surrogate", "oversized", "unknown", "method"],
)
def test_every_error_has_openais_shape(server, path, body, status):
    response = httpx.post(f"{server.url}/v1/{path}", content=body, timeout=60)
    assert response.status_code == status
    assert set(response.json()["error"]) == {"message", "type", "param", "code"}


def test_a_full_queue_is_a_429(client):
    with ExitStack() as waiting:
        for _ in range(QUEUE):
            waiting.enter_context(ask(client, "[endless]", stream=True))
        with pytest.raises(openai.RateLimitError):
            ask(client, "1?")


def test_a_dead_engine_is_a_503_until_it_is_back(client, server, folder):
    (folder / "down").touch()
    bystander = ask(client, "[endless]", stream=True)
    for question in ("[crash]", "1?"):
        with pytest.raises(openai.InternalServerError) as failure:
            ask(client, question)
        assert failure.value.status_code == 503
    with pytest.raises(openai.APIError, match="engine is down"):
        list(bystander)
    assert health(server)["error"]["code"] == "engine_unavailable"
    (folder / "down").unlink()
    wait_until(lambda: health(server) == IDLE)
    assert ask(client, "[write \\boxed{4}]").answer == "4"


@pytest.mark.slow
def test_a_hung_engine_is_replaced_and_no_process_outlives_a_killed_server(folder):
    with dvw_serve(folder / "recipe.json", "--engine", OBEDIENT, "--patience", "8s") as server:
        url = f"{server.url}/v1/chat/completions"
        assert httpx.post(url, json={"messages": user("[hang]")}, timeout=120).status_code == 503
        wait_until(lambda: health(server) == IDLE)
        assert httpx.post(url, json={"messages": user("1?")}, timeout=120).status_code == 200
        children = psutil.Process(server.pid).children(recursive=True)
        psutil.Process(server.pid).kill()

        def alive():
            return [each for each in children if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]

        assert children and wait_until(lambda: not alive(), 60)


@pytest.mark.slow
def test_a_thousand_requests_with_disconnects_leak_nothing(folder, tmp_path):
    environment = {"OBEDIENT_FOLDER": tmp_path, "SCRIPTED_STEP_SECONDS": 0.001}
    questions = [f"What is {n + 2} - {n}?" for n in range(50)]
    with dvw_serve(folder / "recipe.json", "--engine", OBEDIENT, **environment) as server:
        warm = ask_and_leave_at_random(server, questions, 200, seconds=0.3)
        after = ask_and_leave_at_random(server, questions, 1000, seconds=0.3)
        assert "Traceback" not in server.log()
    assert after["left_early"] > 100 and (tmp_path / "running").read_text() == "0"
    assert after["megabytes"] - warm["megabytes"] < 2 and after["files"] <= warm["files"] + 2
