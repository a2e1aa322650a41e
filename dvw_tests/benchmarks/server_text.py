"""How far chains through Ollama, which takes and gives text, depart from those with token ids.

    python -m dvw_tests.benchmarks.server_text FOLDER

Both servers run one GGUF of SmolLM2-135M-Instruct, which stays in FOLDER. Chains are sampled with ids, cut,
and forced greedily in three ways. The two programs round differently, so llama-server is also given each
prefix as text would bring it back: that shows the effect of the text alone.
"""

import argparse
from contextlib import closing
from datetime import date
from itertools import cycle, islice
from pathlib import Path

from dvw_assets.engines.protocol import EngineSpec, Request
from dvw_assets.engines.server import ServerEngine
from dvw_assets.generation.checkpoint import open_checkpoint
from dvw_assets.generation.forcing import Forcer
from dvw_assets.generation.prompts import Prompter
from dvw_assets.grading import BOX_FORCING, Question, answer_kind
from dvw_assets.sources import STARTER, read_problem_set
from dvw_assets.study import Arm, Mode, Model, Problems
from dvw_tests.engines.driving import decode
from dvw_tests.gguf_file import convert_to_gguf
from dvw_tests.servers import llama_server, ollama_server

MODEL, CAPS, FORCING_TOKENS = "HuggingFaceTB/SmolLM2-135M-Instruct", (16, 32, 64), 8


def connect(server):
    return closing(ServerEngine(EngineSpec(MODEL, 400, server=server.url)))


def sample(engine, vocabulary, prompts):
    stops = vocabulary.stop_tokens
    requests = [Request(n, each, CAPS[-1], stops, 0.7, 0.95, 20, seed=n) for n, each in enumerate(prompts)]
    return [each.tokens for each in decode(engine, requests)]


def forced_answers(engine, forcer, prefixes):
    stops, answers = forcer.vocabulary.stop_tokens, []
    for output in decode(
        engine, [Request(n, each, FORCING_TOKENS, stops) for n, each in enumerate(prefixes)]
    ):
        (forcing := forcer.force([], [])).extend(output.tokens, ())
        answers.append(forcing.answer)
    return answers


def report(what, ours, theirs):
    differing = sum(a != b for a, b in zip(ours, theirs, strict=True))
    print(f"{what}: {differing} of {len(ours)} ({differing / len(ours):.1%})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--chains", type=int, default=60)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    if not (gguf_file := options.folder.absolute() / "SmolLM2-135M-Instruct-Q8_0.gguf").exists():
        convert_to_gguf(MODEL, gguf_file, quantization="Q8_0")
    vocabulary = open_checkpoint(Model(id=MODEL), Path(), None).vocabulary
    prompter = Prompter(vocabulary, Arm("small", "steps"), Mode(), date.min)
    starter = read_problem_set(Problems(source=STARTER), Path()).table["question"]
    questions = islice(cycle(starter), options.chains)
    prompts = [prompter.ask(each).tokens for each in questions]
    forcer = Forcer(vocabulary, answer_kind("math"), BOX_FORCING, FORCING_TOKENS, False, Question())
    with llama_server(gguf_file, "--threads", 1, slots=8) as server, connect(server) as engine:
        chains = sample(engine, vocabulary, prompts)
        exact = [
            forcer.force(a, b[:cap]).prompt for cap in CAPS for a, b in zip(prompts, chains, strict=True)
        ]
        through_text = [vocabulary.encode(vocabulary.decode(each)) for each in exact]
        report("Forcing prompts that text splits otherwise", exact, through_text)
        with_ids = forced_answers(engine, forcer, exact)
        moved = [n for n, each in enumerate(through_text) if each != exact[n]]
        again = dict(
            zip(moved, forced_answers(engine, forcer, [through_text[n] for n in moved]), strict=True)
        )
        report("Forced answers changed by that", with_ids, [again.get(*each) for each in enumerate(with_ids)])
    with ollama_server({"smollm2:135m": [gguf_file]}, slots=4) as server, connect(server) as engine:
        report("Forced answers that differ on Ollama", with_ids, forced_answers(engine, forcer, exact))


if __name__ == "__main__":
    main()
