from datetime import date
from pathlib import Path

import pytest

from dvw_assets.generation.checkpoint import open_checkpoint
from dvw_assets.generation.loop import Loop
from dvw_assets.generation.prompts import Prompter
from dvw_assets.generation.tasks import ChainId, ChainTask, ProblemTask
from dvw_assets.grading import answer_kind
from dvw_assets.study import Mode, Model, Partition


def vocabulary_of(folder):
    return open_checkpoint(Model(id=str(folder)), Path(), None).vocabulary


@pytest.fixture(scope="session")
def vocabulary(tiny_folder):
    return vocabulary_of(tiny_folder)


def make_task(vocabulary, number, caps, samples=4, **settings):
    mode, partition = Mode(**{"temperature": 1.0, **settings}), Partition("tiny", "mode", 1)
    prompter = Prompter(vocabulary, partition.arm, mode, date(2026, 3, 4))
    prompt = prompter.ask(f"What is {number} + 1?").tokens
    chains = [ChainTask(ChainId(n, 0), prompt, 1 + 1000 * number + n, caps) for n in range(samples)]
    return ProblemTask(partition, f"p{number}", "key", None, mode, prompter.opens_thinking, chains)


def run_loop(engine, vocabulary, tasks, kind="math"):
    """The rows of each task, in the tasks' order."""
    loop, waiting, finished = (
        Loop(engine, vocabulary, answer_kind(kind), 24, True),
        list(enumerate(tasks)),
        {},
    )
    while len(finished) < len(tasks):
        if waiting and loop.hungry:
            loop.add(*waiting.pop(0))
        else:
            loop.step()
        finished.update(loop.take_finished())
    return [finished[number] for number in range(len(tasks))]
