"""Study, advise and solve on a GGUF alone: the model's own files are nowhere to be had."""

import httpx
import pytest

from dvw_assets import Solver, UserError, open_study
from dvw_assets.strategies import Strategy
from dvw_tests.engines.test_ollama_server import TEMPLATE
from dvw_tests.gguf_file import convert_to_gguf
from dvw_tests.lab import Lab, wait_until
from dvw_tests.servers import llama_server, ollama_server
from dvw_tests.serving.running import IDLE, dvw_serve, health, user

pytestmark = pytest.mark.slow

MODES = {"think": {"template": {"enable_thinking": True}, "temperature": 1.0}}


def gguf_of(tiny_folder, folder, quantization):
    return convert_to_gguf(tiny_folder, folder / f"tiny-{quantization}.gguf", quantization=quantization)


def study_and_solve(folder, model, server):
    lab = Lab(folder, model, models=[{"id": model, "server": server.url}], modes=MODES, forcing_tokens=4)
    lab.fill(engine="auto")
    recipe = open_study("small", lab.data).advise(150).recipe()
    recipe = recipe.model_copy(update={"strategy": Strategy(150, 32, 4, (8, 32), 4, lead=2.0)})
    recipe.save(folder / "recipe.json")
    with Solver.load(folder / "recipe.json", server=server.url) as solver:
        solutions = solver.solve_many([f"What is {n} × 2?" for n in range(8)], seed=0)
    assert any(each.answer for each in solutions)
    assert all(0 < each.tokens <= 150 and each.chains > 1 for each in solutions)
    return recipe


def test_ollama(tmp_path, tiny_folder):
    with ollama_server({"tiny:test": [gguf_of(tiny_folder, tmp_path, "F32"), TEMPLATE]}, slots=2) as server:
        assert study_and_solve(tmp_path, "tiny:test", server).identity.transport == "text"


def test_llama_server_and_its_return_from_an_outage(tmp_path, tiny_folder):
    studied, coarser = (gguf_of(tiny_folder, tmp_path, each) for each in ("F32", "Q8_0"))
    with llama_server(studied, "--threads", 1) as upstream:
        assert study_and_solve(tmp_path, "tiny", upstream).identity.transport == "ids"
        with dvw_serve(tmp_path / "recipe.json", "--server", upstream.url) as server:

            def status():
                body = {"messages": user("1 + 1?")}
                return httpx.post(f"{server.url}/v1/chat/completions", json=body, timeout=120).status_code

            def restart_on(gguf_file):
                upstream.kill()
                upstream.command[2] = str(gguf_file)
                upstream.start()

            assert status() == 200
            upstream.kill()
            assert status() == 503
            restart_on(coarser)
            with pytest.raises(UserError, match="dtype: 'float32' is in the recipe, and this run has 'Q8_0'"):
                Solver.load(tmp_path / "recipe.json", server=upstream.url)
            wait_until(lambda: "not the model" in server.log())
            assert status() == 503
            restart_on(studied)
            wait_until(lambda: health(server) == IDLE)
            assert status() == 200
