"""Real model servers on loopback, for tests and benchmarks.

with llama_server(convert_to_gguf(folder, tmp_path / "tiny.gguf")) as server:
    ...  # server.url; server.kill() and server.start() restart it on the same port
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

_START_SECONDS = 600
LOOPBACK = ("--host", "127.0.0.1", "--port", "{port}")
_VLLM_ENVIRONMENT = {
    # Keeps the worker in the engine's process. Apart, the engine spins on a core while it waits.
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_NUM_OF_RESERVED_CPU": "0",
}


class Server:
    """{port} in the command or the environment is a free one. `health` answers once it is ready."""

    def __init__(self, command, environment, log, health="/health"):
        with socket.create_server(("127.0.0.1", 0)) as vacant:
            port = vacant.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.command = [str(word).replace("{port}", str(port)) for word in command]
        ported = {name: str(value).replace("{port}", str(port)) for name, value in environment.items()}
        self.environment = {**os.environ, **ported}
        self._log, self._health = log, health
        self._process = None

    def start(self):
        """Returns once the model is loaded."""
        self._process = subprocess.Popen(
            self.command, env=self.environment, stdout=self._log, stderr=self._log, start_new_session=True
        )
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if httpx.get(f"{self.url}{self._health}", trust_env=False).is_success:
                    return
            time.sleep(0.1)
        raise RuntimeError(f"{self.command[0]} did not start:\n{self.log()[-4000:]}")

    def kill(self):
        """SIGKILL, to the server and its workers."""
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None

    @property
    def pid(self):
        return self._process.pid

    def log(self):
        self._log.seek(0)
        return self._log.read()


def llama_server(gguf_file, *options, slots=4, context_tokens=512):
    """`context_tokens` is per slot. Later options override earlier ones."""
    sizes = ["--parallel", slots, "--ctx-size", slots * context_tokens]
    return running([_program("llama-server"), "--model", gguf_file, *sizes, *options, *LOOPBACK], {})


def vllm_server(model, *options, context_tokens=512):
    """With the settings that the in-process engine uses on a CPU."""
    settings = [
        *("--max-model-len", context_tokens, "--max-num-seqs", 256, "--block-size", 32),
        *("--no-enable-chunked-prefill", "--max-num-batched-tokens", max(context_tokens, 4096)),
        *("--kv-cache-memory-bytes", 2**30, "--disable-uvicorn-access-log"),
    ]
    # What `vllm serve` runs. The CPU build's `vllm` command fails, since its package has another name.
    serve = [_program("vllm").with_name("python"), "-m", "vllm.entrypoints.launchers.api_server.entry"]
    return running([*serve, "--model", model, *settings, *options, *LOOPBACK], _VLLM_ENVIRONMENT)


@contextmanager
def ollama_server(models, *, slots=1):
    """`models` maps each name to a GGUF file and more lines of its Modelfile. Nothing is pulled."""
    with tempfile.TemporaryDirectory() as home:
        environment = {
            "HOME": home,
            "OLLAMA_MODELS": f"{home}/models",
            "OLLAMA_HOST": "127.0.0.1:{port}",
            "OLLAMA_NO_CLOUD": 1,
            "OLLAMA_NUM_PARALLEL": slots,
        }
        with running([_program("ollama"), "serve"], environment, "/api/version") as server:
            for name, (gguf_file, *lines) in models.items():
                create_in_ollama(server, name, gguf_file, *lines)
            yield server


def create_in_ollama(server, name, gguf_file, *lines):
    modelfile = Path(server.environment["HOME"], "Modelfile")
    modelfile.write_text("\n".join([f"FROM {gguf_file}", "PARAMETER num_thread 1", *lines]))
    command = [server.command[0], "create", name, "--file", modelfile]
    subprocess.run(command, env=server.environment, check=True, capture_output=True)


def _program(name):
    return Path(shutil.which(name) or pytest.skip(f"needs `{name}` on PATH"))


@contextmanager
def running(command, environment, health="/health"):
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        server = Server(command, environment, log, health)
        try:
            server.start()
            yield server
        finally:
            server.kill()
