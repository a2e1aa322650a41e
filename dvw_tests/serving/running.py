"""`dvw serve` as a process of its own, on loopback."""

import asyncio
import sys
from contextlib import contextmanager
from random import Random

import httpx
import psutil

from dvw_tests import REPOSITORY
from dvw_tests.lab import wait_until
from dvw_tests.servers import LOOPBACK, running

IDLE = {"status": "ok", "questions": 0, "chains": 0}


@contextmanager
def dvw_serve(recipe_file, *options, **environment):
    command = [sys.executable, "-m", "dvw_assets", "serve", recipe_file, *options, *LOOPBACK]
    with running(command, {"PYTHONPATH": REPOSITORY, **environment}) as server:
        yield server


def health(server):
    return httpx.get(f"{server.url}/health", timeout=60).json()


def user(question):
    return [{"role": "user", "content": question}]


def ask_and_leave_at_random(server, questions, count, seconds, clients=32):
    """Half of the requests stream, and half hang up within `seconds`. Returns what is then left."""

    async def ask(client, places, chance):
        body = {"messages": user(chance.choice(questions)), "stream": chance.random() < 0.5}
        async with places:
            try:
                async with asyncio.timeout(chance.choice([None, chance.uniform(0, seconds)])):
                    (await client.post("/v1/chat/completions", json=body)).raise_for_status()
            except TimeoutError:
                return 1
        return 0

    async def ask_all():
        places = asyncio.Semaphore(clients)
        async with httpx.AsyncClient(base_url=server.url, timeout=600) as client:
            return await asyncio.gather(*(ask(client, places, Random(n)) for n in range(count)))

    left = sum(asyncio.run(ask_all()))
    wait_until(lambda: health(server) == IDLE, 60)
    front = psutil.Process(server.pid)
    processes = [front, *front.children()]
    return {
        "left_early": left,
        **health(server),
        "files": sum(each.num_fds() for each in processes),
        "megabytes": sum(each.memory_info().rss for each in processes) / 1e6,
    }
