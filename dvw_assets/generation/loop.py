"""The sampling and forcing loop: it keeps one engine full across problems."""

from array import array
from collections import deque
from dataclasses import dataclass, field
from itertools import count

from dvw_assets.engines.protocol import Engine, Request, Update
from dvw_assets.errors import UserError
from dvw_assets.generation.chain import Chain, answer_cut
from dvw_assets.generation.forcing import Forcer, Forcing
from dvw_assets.generation.tasks import ProblemTask, Row
from dvw_assets.generation.vocabulary import Vocabulary
from dvw_assets.grading import BOX_FORCING, AnswerKind, Question

# Chains leave this share of the engine's sequences free, so that a forcing request never queues.
FORCING_SHARE = 1 / 8
# The chains of unfinished problems, in engine-fulls. A crash loses no more than this.
WINDOW = 8
# The share of a typical chain's length that each running chain may grow before the cache fills.
GROWTH_ROOM = 1 / 4


@dataclass(eq=False)
class _Problem:
    number: int
    task: ProblemTask
    chains: list[Chain]
    unfinished: int  # chains not yet started, and requests in the engine
    forcings: dict[bytes, tuple[Forcing, list[Row]]] = field(default_factory=dict)


class Loop:
    def __init__(
        self, engine: Engine, vocabulary: Vocabulary, kind: AnswerKind, forcing_tokens: int, logprobs: bool
    ) -> None:
        self.tokens = 0
        self._chains_ended = 0
        self._engine = engine
        self._vocabulary = vocabulary
        self._kind = kind
        self._forcing_tokens = forcing_tokens
        self._logprobs = logprobs
        self._ids = count(1)
        self._waiting: deque[tuple[_Problem, Chain]] = deque()
        self._sampling: dict[int, tuple[_Problem, Chain]] = {}
        self._forcing: dict[int, tuple[_Problem, Forcing]] = {}
        self._finished: list[tuple[int, list[Row]]] = []
        self._chains_in_window = 0
        self._typical_length = 0.0

    @property
    def busy(self) -> bool:
        return bool(self._sampling or self._forcing)

    @property
    def hungry(self) -> bool:
        """Whether another problem could start now."""
        in_window = self._chains_in_window < WINDOW * self._engine.capacity.sequences
        return not self._waiting and in_window and self._has_room()

    @property
    def chains_done(self) -> float:
        """For the time left: a running chain counts by how far it is likely to have come."""
        lengths = (len(chain.tokens) for _, chain in self._sampling.values())
        return self._chains_ended + sum(min(0.9, each / max(self._typical_length, 1)) for each in lengths)

    def add(self, number: int, task: ProblemTask) -> None:
        forcer = Forcer(
            self._vocabulary,
            self._kind,
            BOX_FORCING,
            self._forcing_tokens,
            task.prompt_opens_thinking,
            Question(),
        )
        chains = [Chain(each, forcer) for each in task.chains]
        problem = _Problem(number, task, chains, unfinished=len(chains))
        self._typical_length = self._typical_length or max(chain.tokens_to_go for chain in chains)
        self._chains_in_window += len(chains)
        self._waiting.extend((problem, chain) for chain in chains)
        self._admit()

    def step(self) -> None:
        for update in self._engine.step():
            if update.id in self._sampling:
                self._grow_chain(update)
            elif update.id in self._forcing:
                self._grow_answer(update)
        self._admit()

    def take_finished(self) -> list[tuple[int, list[Row]]]:
        """The number and rows of each problem that has finished since the last call."""
        finished, self._finished = self._finished, []
        return finished

    def _has_room(self) -> bool:
        if not self.busy:
            return True
        sequences, cache_tokens = self._engine.capacity
        sampling = len(self._sampling)
        if sampling + max(len(self._forcing), int(sequences * FORCING_SHARE)) >= sequences:
            return False
        # An overfull cache evicts chains, which are then read again from their start.
        growth = self._typical_length * GROWTH_ROOM
        chains = [chain for _, chain in self._sampling.values()]
        prompts = {id(chain.task.prompt): len(chain.task.prompt) for chain in chains}
        held = sum(len(chain.tokens) + min(growth, chain.tokens_to_go) for chain in chains)
        return sum(prompts.values()) + held + growth <= cache_tokens

    def _admit(self) -> None:
        while self._waiting and self._has_room():
            problem, chain = self._waiting.popleft()
            self._force_due_cuts(problem, chain)
            if chain.tokens_to_go:
                self._sample(problem, chain)
            else:
                self._chains_ended += 1
                self._settle(problem)

    def _sample(self, problem: _Problem, chain: Chain) -> None:
        mode, request_id = problem.task.mode, next(self._ids)
        self._sampling[request_id] = problem, chain
        self._engine.submit(
            Request(
                request_id,
                [*chain.task.prompt, *chain.tokens],
                chain.tokens_to_go,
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
                request_id = next(self._ids)
                self._forcing[request_id] = problem, forcing
                self._engine.submit(forcing.request(request_id, self._logprobs))
            problem.forcings[prefix][1].extend(cuts)

    def _grow_chain(self, update: Update) -> None:
        problem, chain = self._sampling[update.id]
        self.tokens += len(update.tokens)
        chain.extend(update.tokens, update.logprobs)
        self._force_due_cuts(problem, chain)
        if not update.finish:
            return
        if chain.tokens_to_go:
            raise UserError(
                f"The engine ended a chain of {problem.task.problem_id} after {len(chain.tokens)} tokens, "
                "with no stop token and before its cap. Give the engine a longer context."
            )
        del self._sampling[update.id]
        self._chains_ended += 1
        self._typical_length += (len(chain.tokens) - self._typical_length) / 32
        self._settle(problem)

    def _grow_answer(self, update: Update) -> None:
        problem, forcing = self._forcing[update.id]
        self.tokens += len(update.tokens)
        closed = forcing.extend(update.tokens, update.logprobs)
        if closed and not update.finish:
            self._engine.cancel(update.id)
        if closed or update.finish:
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
