"""Chains whose lengths are fixed in advance, so that every side of a benchmark does the same work."""

import json
import os
import time
from collections import Counter
from dataclasses import asdict, dataclass, replace
from statistics import NormalDist

import numpy as np
from transformers import AutoTokenizer

from dvw_assets.engines.protocol import Request, Update
from dvw_assets.engines.vllm import VllmEngine
from dvw_assets.study import BOX_INSTRUCTION

SAMPLES = 16
CAPS = [500, 1000, 2000, 4000, 8000]
# The share of chains longer than each length: the original study's figures, and our guess at the ends.
LONGER_THAN = {
    "think": {500: 1.0, 1000: 0.989, 2000: 0.758, 4000: 0.374, 8000: 0.167, 16000: 0.0},
    "nothink": {150: 1.0, 500: 0.47, 1000: 0.19, 2000: 0.06, 4000: 0.015, 8000: 0.005, 16000: 0.0},
}
SAMPLING = {
    "think": {"temperature": 0.6, "top_p": 0.95, "top_k": 20},
    "nothink": {"temperature": 0.7, "top_p": 0.8, "top_k": 20},
}
ENDING = "\\boxed{7}"


@dataclass(frozen=True)
class Workload:
    model: str
    mode: str
    problems: int
    scale: float
    correlation: float  # of the lengths of one problem's chains
    cache_tokens: int | None = None
    free_forcing: bool = False
    seed: int = 0

    @property
    def caps(self):
        return [round(cap * self.scale) for cap in CAPS]

    def questions(self):
        return [
            f"{self.mode} {n}. A tank holds {31 + 7 * n} litres and loses {n % 9 + 2} litres an hour. A pump "
            f"adds {n % 4 + 1} litres every two hours. After how many hours is the tank first half empty?"
            for n in range(self.problems)
        ]

    def prompts(self, tokenizer):
        chats = [[{"role": "user", "content": f"{each}\n\n{BOX_INSTRUCTION}"}] for each in self.questions()]
        return tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_dict=False)

    def lengths(self):
        """[problem, sample]. Even quantiles of the distribution, dealt out by a Gaussian copula."""
        random, count = np.random.default_rng(self.seed), self.problems * SAMPLES
        spread = [NormalDist().inv_cdf((n + 0.5) / self.problems) for n in random.permutation(self.problems)]
        score = np.sqrt(self.correlation) * np.array(spread)[:, None]
        score = score + np.sqrt(1 - self.correlation) * random.normal(size=(self.problems, SAMPLES))
        quantile = (score.ravel().argsort().argsort() + 0.5) / count
        points = LONGER_THAN[self.mode]
        lengths = np.exp(np.interp(quantile, 1 - np.array(list(points.values())), np.log(list(points))))
        return np.ceil(lengths * self.scale).astype(int).reshape(-1, SAMPLES).tolist()


def environment_with(workloads):
    return {**os.environ, "DVW_WORKLOADS": json.dumps([asdict(each) for each in workloads])}


def workloads_in_environment():
    return [Workload(**fields) for fields in json.loads(os.environ["DVW_WORKLOADS"])]


class FixedLengthVllm(VllmEngine):
    """Our vLLM engine, but each chain runs to its fixed length and ends as a model's would, in a box."""

    def __init__(self, spec):
        super().__init__(spec)
        self._tokenizer = tokenizer = AutoTokenizer.from_pretrained(spec.model)
        self._ending = [*tokenizer.encode(ENDING, add_special_tokens=False), tokenizer.eos_token_id]
        self.begin(workloads_in_environment()[0])
        warm_up(self, next(iter(self._lengths)))
        print(f"\nloaded={time.time()}", flush=True)

    def begin(self, workload):
        self._workload = workload
        self._lengths = dict(
            zip(map(tuple, workload.prompts(self._tokenizer)), workload.lengths(), strict=True)
        )
        self._started = Counter()
        self._left = {}  # of each chain: the tokens until its own end, which may lie past its cap
        self._free = []

    def submit(self, request):
        prompt = tuple(request.prompt)
        if prompt in self._lengths and request.max_tokens >= self._workload.caps[0]:  # not the trial
            self._left[request.id] = self._lengths[prompt][self._started[prompt]]
            self._started[prompt] += 1
            request = replace(request, max_tokens=min(request.max_tokens, self._left[request.id]))
        elif self._workload.free_forcing and not request.temperature:
            self._free.append(Update(request.id, self._ending[-3:], [], "stop"))
            return
        super().submit(request)

    def parameters(self, request):
        parameters = super().parameters(request)
        if request.id in self._left:
            parameters.min_tokens = request.max_tokens
        return parameters

    def step(self):
        updates, self._free = self._free, []
        return updates or [self._with_ending(update) for update in super().step()]

    def _with_ending(self, update):
        if update.id not in self._left:
            return update
        tokens = []
        for token in update.tokens:
            left = self._left[update.id]
            tokens.append(self._ending[-left] if left <= len(self._ending) else token)
            self._left[update.id] -= 1
        return update._replace(tokens=tokens)


def warm_up(engine, prompt):
    """Kernels compile on first use, which no side should be charged for."""
    unfinished = 20
    for number in range(unfinished):
        settings = SAMPLING["think"] if number % 4 else {}
        VllmEngine.submit(
            engine, Request(-1 - number, prompt[::-1], 2 + number % 5, frozenset(), **settings, logprobs=True)
        )
    while unfinished:
        unfinished -= sum(bool(update.finish) for update in VllmEngine.step(engine))
