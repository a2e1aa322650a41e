"""Where replicas run: child processes on this machine, or the workers of a Dask cluster."""

import faulthandler
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import connection
from pathlib import Path
from typing import Any

import psutil
from tqdm import tqdm

from dvw_assets.errors import UserError
from dvw_assets.generation import replica

# The hosts that are up now, by name. A host runs one call at a time, always in the same process.
Hosts = Callable[[], dict[str, Executor]]
_DASK_PATIENCE_SECONDS = 60
_UNLOAD_SECONDS = 20


@contextmanager
def local_hosts(environments: Sequence[dict[str, str]], log: Path, has_workers: bool) -> Iterator[Hosts]:
    """One child per environment. Only the end of a process gives back all of a GPU's memory."""
    spawn = multiprocessing.get_context("spawn")
    others = set(spawn.active_children())
    pools = [ProcessPoolExecutor(1, spawn, _start_child, (each, log)) for each in environments]
    for pool in pools:
        pool.submit(os.getpid)  # which starts the child
    children = set(spawn.active_children()) - others
    try:
        yield lambda: {f"engine {number}": pool for number, pool in enumerate(pools, 1)}
        if has_workers:  # those of a model that spans GPUs hold shared memory, which a kill would leak
            with suppress(BrokenExecutor):
                wait([pool.submit(replica.unload) for pool in pools], _UNLOAD_SECONDS)
    finally:
        # A child may hang, or be minutes into loading a model, and holds nothing that must be saved.
        dead = [child for child in children if connection.wait([child.sentinel], 0)]
        for child in children.difference(dead):
            psutil.wait_procs(kill_descendants(child.pid or -1), _UNLOAD_SECONDS)
            child.kill()
        for pool in pools:
            pool.shutdown(cancel_futures=True)
        for child in dead:
            _note_end(child.exitcode or 0, log)


def _note_end(code: int, log: Path) -> None:
    how = f"was ended by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
    why = ", as the system does when memory runs out" if how.endswith("SIGKILL") else ""
    with log.open("a", encoding="utf-8") as file:
        file.write(f"\nFatal: the process {how}{why}.\n")


def _start_child(environment: dict[str, str], log: Path) -> None:
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the coordinator's to handle
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    faulthandler.enable()  # a crash in native code then says where it was
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a killed child would leak
    threading.Thread(target=die_with_parent, daemon=True).start()


def die_with_parent() -> None:
    """An orphan would keep the GPU from the run that resumes."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    kill_descendants(os.getpid())
    os._exit(1)


def kill_descendants(pid: int) -> list[psutil.Process]:
    descendants: list[psutil.Process] = []
    with suppress(psutil.NoSuchProcess):
        descendants = psutil.Process(pid).children(recursive=True)
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return descendants


@contextmanager
def dask_hosts(address: str, run_id: str) -> Iterator[Hosts]:
    try:
        from distributed import Client
    except ImportError as error:
        raise UserError("--dask needs Dask. Install dvw with its `dask` extra.") from error
    try:
        client: Any = Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}. Check the address.") from error
    executors: dict[str, Executor] = {}

    def hosts() -> dict[str, Executor]:
        try:
            client.wait_for_workers(1, timeout=_DASK_PATIENCE_SECONDS)
        except TimeoutError as error:
            raise UserError(f"The cluster at {address} has no worker. Start one and run again.") from error
        workers = client.nthreads()
        for worker in workers.keys() - executors.keys():
            executors[worker] = client.get_executor(workers=[worker], pure=False)
        return {worker: executors[worker] for worker in workers}

    with client:
        try:
            yield hosts
        finally:
            for executor in executors.values():
                executor.shutdown(wait=False)
            unload = partial(client.run, replica.unload, run_id, on_error="ignore")
            (unloading := threading.Thread(target=unload, daemon=True)).start()
            unloading.join(_UNLOAD_SECONDS)  # a worker that hangs may never answer
