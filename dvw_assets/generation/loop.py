"""The sampling and forcing loop: it keeps one engine full across problems."""

import math
import time
from array import array
from collections import deque
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from dvw_assets.engines.finish import require_finite
from dvw_assets.engines.protocol import Engine, Request, Update
from dvw_assets.errors import UserError
from dvw_assets.generation.chain import Chain, answer_cut
from dvw_assets.generation.forcing import Forcer, Forcing
from dvw_assets.generation.lengths import Runner, Siblings
from dvw_assets.generation.room import Room
from dvw_assets.generation.tasks import ProblemTask, Row
from dvw_assets.generation.vocabulary import Vocabulary
from dvw_assets.grading import AnswerKind

# Chains leave this share of the engine's sequences free, so that a forcing request never queues.
FORCING_SHARE = 1 / 8
# The chains of unfinished problems, in engine-fulls. A crash loses no more than this.
WINDOW = 8
# A problem's chains are all long or all short. Where one problem is much of the cache, several take
# turns to start their chains: at most this many, and no more than the engine finishes in this time.
MOST_IN_TURN = 8
TURNS_SECONDS = 1000
_IN_TURN_PER_CACHE = 11
_REVIEW_STEPS = 32
# In a tight cache a chain runs this far past its cap, or its prefix might be evicted before it is forced.
_OVERRUN_TOKENS = 3
_REQUEST_IDS = count(1)  # never reused, since a cancelled request's updates may reach the next loop


@dataclass(eq=False)
class _Problem:
    number: int
    task: ProblemTask
    chains: list[Chain]
    waiting: deque[Chain]
    unfinished: int  # chains not yet started, and requests in the engine
    siblings: Siblings = field(default_factory=Siblings)
    forcings: dict[bytes, tuple[Forcing, list[Row]]] = field(default_factory=dict)


class _Sampling(NamedTuple):
    problem: _Problem
    chain: Chain
    runner: Runner


class Loop:
    def __init__(
        self, engine: Engine, vocabulary: Vocabulary, kind: AnswerKind, forcing_tokens: int, logprobs: bool
    ) -> None:
        self.tokens = 0
        self._engine = engine
        self._vocabulary = vocabulary
        self._kind = kind
        self._forcing_tokens = forcing_tokens
        self._logprobs = logprobs
        self._room = Room()
        self._waiting: deque[_Problem] = deque()  # those that have chains to start, in turn
        self._in_turn = 1
        self._sampling: dict[int, _Sampling] = {}
        self._forcing: dict[int, tuple[_Problem, Forcing]] = {}
        self._overrunning: set[int] = set()
        self._finished: list[tuple[int, list[Row]]] = []
        self._chains_in_window = self._chains_ended = self._steps = 0
        self._seconds = 0.0

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._sampling or self._forcing)

    @property
    def hungry(self) -> bool:
        """Whether it wants another problem now."""
        in_window = self._chains_in_window < WINDOW * self._engine.capacity.sequences
        return len(self._waiting) < self._in_turn and in_window and self._has_a_place()

    def outlook(self) -> tuple[float, float]:
        """For the time left: the chains' worth that is done, and the steps that the running ones need."""
        running, steps = self._room.outlook()
        return self._chains_ended + running, steps

    def add(self, number: int, task: ProblemTask) -> None:
        phrase, opened = task.mode.forcing, task.prompt_opens_thinking
        forcer = Forcer(self._vocabulary, self._kind, phrase, self._forcing_tokens, opened, task.question)
        chains = [Chain(each, forcer) for each in task.chains]
        self._room.expect(task.partition.mode, max(each.caps[-1] for each in task.chains))
        self._chains_in_window += len(chains)
        self._waiting.append(_Problem(number, task, chains, deque(chains), unfinished=len(chains)))
        self._admit(self._in_turn)

    def step(self) -> int:
        """Returns the most tokens that any request has gained."""
        if len(self._waiting) < self._in_turn or not self._sampling:  # no other problem has come
            self._admit(1)
        if not (self._sampling or self._forcing):
            return 0
        began, tokens = time.monotonic(), self.tokens
        updates = self._engine.step()
        for update in updates:
            require_finite(update.logprobs, self._engine.provenance)
            if update.id in self._sampling:
                self._grow_chain(update)
            elif update.id in self._forcing:
                self._grow_answer(update)
            elif update.finish:
                self._overrunning.discard(update.id)
        while self._overrunning and not self._forcing:
            self._engine.cancel(self._overrunning.pop())
        self._room.grew(self.tokens - tokens, self._cache_for_chains())
        self._seconds += time.monotonic() - began
        self._steps += 1
        if self._waiting and self._steps % _REVIEW_STEPS == 0:
            self._review_turns()
        self._admit(self._in_turn)
        return max((len(update.tokens) for update in updates), default=0)

    def take_finished(self) -> list[tuple[int, list[Row]]]:
        """The number and rows of each problem that has finished since the last call."""
        finished, self._finished = self._finished, []
        return finished

    def _has_a_place(self) -> bool:
        sequences = self._engine.capacity.sequences
        kept_free = max(len(self._forcing), int(sequences * FORCING_SHARE))
        return not (self._sampling or self._forcing) or len(self._sampling) + kept_free < sequences

    def _cache_for_chains(self) -> int:
        prompts = {
            id(each.chain.task.prompt): len(each.chain.task.prompt) for each in self._sampling.values()
        }
        return self._engine.capacity.cache_tokens - sum(prompts.values())

    def _review_turns(self) -> None:
        problem_tokens = len(self._waiting[-1].chains) * self._room.usual_length()
        useful = math.ceil(_IN_TURN_PER_CACHE * problem_tokens / self._engine.capacity.cache_tokens)
        affordable = int(TURNS_SECONDS * self.tokens / max(self._seconds, 1e-6) / problem_tokens)
        self._in_turn = max(1, min(useful, affordable, MOST_IN_TURN))

    def _admit(self, least_waiting: int) -> None:
        while len(self._waiting) >= least_waiting and self._has_a_place():
            problem = self._waiting[0]
            chain = problem.waiting[0]
            runner = Runner(problem.siblings, len(chain.tokens), len(chain.tokens) + chain.tokens_to_go)
            crowded = self._sampling or self._forcing
            if crowded and not self._room.fits(problem.task.partition.mode, runner, self._cache_for_chains()):
                return
            self._waiting.popleft().waiting.popleft()
            if problem.waiting:
                self._waiting.append(problem)
            self._force_due_cuts(problem, chain)
            if chain.tokens_to_go:
                self._sample(_Sampling(problem, chain, runner))
            else:
                self._chains_ended += 1
                self._settle(problem)

    def _sample(self, sampling: _Sampling) -> None:
        problem, chain, runner = sampling
        mode, request_id = problem.task.mode, next(_REQUEST_IDS)
        self._sampling[request_id] = sampling
        self._room.start(problem.task.partition.mode, runner)
        self._engine.submit(
            Request(
                request_id,
                [*chain.task.prompt, *chain.tokens],
                chain.tokens_to_go + _OVERRUN_TOKENS * self._room.tight,
                self._vocabulary.stop_tokens,
                temperature=mode.temperature,
                top_p=mode.top_p,
                top_k=mode.top_k,
                seed=chain.task.seed,
                logprobs=self._logprobs,
                priority=request_id,  # oldest first
            )
        )

    def _force_due_cuts(self, problem: _Problem, chain: Chain) -> None:
        """Forcing at once, while the chain still holds its prefix in the cache, costs only the suffix."""
        for cuts, forcing in chain.take_cuts():
            prefix = array("i", forcing.prompt).tobytes()
            if prefix not in problem.forcings:
                problem.forcings[prefix] = forcing, []
                problem.unfinished += 1
                request_id = next(_REQUEST_IDS)
                self._forcing[request_id] = problem, forcing
                self._engine.submit(forcing.request(request_id, self._logprobs))
            problem.forcings[prefix][1].extend(cuts)

    def _grow_chain(self, update: Update) -> None:
        problem, chain, runner = self._sampling[update.id]
        wanted = min(len(update.tokens), chain.tokens_to_go)
        self.tokens += wanted
        chain.extend(update.tokens[:wanted], update.logprobs[:wanted])
        runner.length = len(chain.tokens)
        self._force_due_cuts(problem, chain)
        if not update.finish:
            if chain.tokens_to_go:
                return
            self._overrunning.add(update.id)
        if chain.tokens_to_go:
            raise UserError(
                f"The engine ended a chain of {problem.task.problem_id} after {len(chain.tokens)} tokens, "
                "with no stop token and before its cap. Give the engine a longer context."
            )
        del self._sampling[update.id]
        self._room.end(problem.task.partition.mode, runner)
        self._chains_ended += 1
        self._settle(problem)

    def _grow_answer(self, update: Update) -> None:
        problem, forcing = self._forcing[update.id]
        self.tokens += len(update.tokens)
        complete = forcing.extend(update.tokens, update.logprobs)
        if complete and not update.finish:
            self._engine.cancel(update.id)
        if complete or update.finish:
            del self._forcing[update.id]
            self._settle(problem)

    def _settle(self, problem: _Problem) -> None:
        problem.unfinished -= 1
        if problem.unfinished:
            return
        for forcing, cuts in problem.forcings.values():
            for cut in cuts:
                answer_cut(cut, forcing)
        self._chains_in_window -= len(problem.chains)
        self._finished.append((problem.number, [chain.row() for chain in problem.chains]))
