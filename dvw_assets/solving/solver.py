"""A recipe on a running engine."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from threading import RLock
from typing import Any, Self

from pydantic import ValidationError

from dvw_assets.engines.choice import choose_engine
from dvw_assets.engines.protocol import PATIENCE_SECONDS, Engine
from dvw_assets.engines.tokenizer import Message
from dvw_assets.errors import UserError
from dvw_assets.generation.checkpoint import Checkpoint, open_checkpoint
from dvw_assets.generation.identify import running_identity
from dvw_assets.generation.loading import load_engine
from dvw_assets.identity.stated import PRECISIONS
from dvw_assets.recipe import Recipe
from dvw_assets.solving.attempt import Attempt
from dvw_assets.solving.briefing import Briefer
from dvw_assets.solving.query import Query, Solution
from dvw_assets.solving.transcript import TextListener
from dvw_assets.solving.workbench import Workbench
from dvw_assets.study import Model

PROMPT_TOKENS = 4096
_LEAST_PROMPT_TOKENS = 32

Asked = str | Sequence[Message] | Query


class Solver:
    """Answers questions as a recipe says. Calls from several threads take turns."""

    def __init__(self, recipe: Recipe, engine: Engine, briefer: Briefer, context_tokens: int) -> None:
        self.recipe = recipe
        self.workbench = Workbench(engine)
        self.engine, self._briefer, self._context_tokens = engine, briefer, context_tokens
        self._turn = RLock()

    @classmethod
    def load(
        cls,
        recipe: Recipe | str | os.PathLike[str],
        *,
        engine: str = "auto",
        prompt_tokens: int = PROMPT_TOKENS,
        patience: float = PATIENCE_SECONDS,
        **settings: Any,
    ) -> Self:
        """Starts the engine, and refuses it if it runs another model than the recipe's.

        `settings` are those of a model in a study file, such as `server`, `id` or `vllm`.
        `prompt_tokens` is the longest prompt to make room for. A server has its own limit.
        `patience` is the seconds for which a server may give no token.
        """
        os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
        recipe = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)
        model = _model_of(recipe, settings)
        engine = choose_engine(engine, model.server)
        if not (served := engine == "server"):
            model = _as_studied(recipe, model)
        checkpoint = open_checkpoint(model, Path(), model.revision)
        briefer = Briefer(recipe, checkpoint.vocabulary)
        wanted = briefer.chain_tokens + prompt_tokens
        if checkpoint.context_tokens and not model.vllm.get("hf_overrides"):
            wanted = min(wanted, checkpoint.context_tokens)
        least = briefer.chain_tokens + _LEAST_PROMPT_TOKENS
        with ExitStack() as stack:
            running = load_engine(engine, model, checkpoint, least if served else wanted, None, patience)
            stack.enter_context(closing(running))
            _refuse_another_model(recipe, model, checkpoint, running)
            stack.pop_all()
        return cls(recipe, running, briefer, getattr(running, "context_tokens", None) or wanted)

    def solve(self, question: Asked, **settings: Any) -> Solution:
        """`question` is text or a list of chat messages. `settings` are the other fields of `Query`."""
        return self.solve_many([question], **settings)[0]

    def solve_many(self, questions: Iterable[Asked], **settings: Any) -> list[Solution]:
        """The questions share the engine's batch. Their solutions come in the same order."""
        if isinstance(questions, str):
            raise TypeError("solve_many takes a list of questions; use solve for one.")
        attempts = [
            self.attempt(each if isinstance(each, Query) else Query(each, **settings)) for each in questions
        ]
        solutions = dict(self.as_solved(attempts))
        return [solutions[place] for place in range(len(attempts))]

    def attempt(self, query: Query, listener: TextListener | None = None) -> Attempt:
        """Checks a query and makes it ready. The listener hears a lone chain live, and a vote at its end."""
        brief, (sequences, cache_tokens) = (
            self._briefer.brief(query, self._context_tokens),
            self.engine.capacity,
        )
        fitting = (cache_tokens - len(brief.prompt)) // brief.strategy.cap
        return Attempt(brief, min(sequences, fitting), listener)

    def as_solved(self, attempts: Sequence[Attempt]) -> Iterator[tuple[int, Solution]]:
        """Each attempt's place and solution, as they come. Leaving early cancels the rest."""
        unsolved = {attempt: place for place, attempt in enumerate(attempts)}
        with self._turn:
            try:
                for attempt in attempts:
                    self.workbench.add(attempt)
                while unsolved:
                    for attempt in self.workbench.step():
                        assert attempt.solution
                        yield unsolved.pop(attempt), attempt.solution
            finally:
                for attempt in unsolved:
                    self.workbench.cancel(attempt)

    def close(self) -> None:
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _model_of(recipe: Recipe, settings: dict[str, Any]) -> Model:
    given = {key: value for key, value in settings.items() if value is not None}
    try:
        return Model(**recipe.model.for_engine().model_dump(exclude_unset=True) | given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UserError(f"The model's setting {fault['loc'][0]}: {fault['msg']}.") from None


def _as_studied(recipe: Recipe, model: Model) -> Model:
    """What the settings leave open is loaded as it was for the study."""
    if not (studied := recipe.identity):
        return model
    loading = {
        "quantization": studied.quantization,
        "kv_cache_dtype": studied.kv_cache_dtype,
        "hf_overrides": (studied.overrides or {}).get("hf_overrides"),
    }
    vllm = {key: value for key, value in loading.items() if value} | model.vllm
    dtype = studied.dtype if model.dtype == "auto" and studied.dtype in PRECISIONS else model.dtype
    return model.model_copy(update={"vllm": vllm, "dtype": dtype})


def _refuse_another_model(recipe: Recipe, model: Model, checkpoint: Checkpoint, engine: Engine) -> None:
    if not recipe.identity:
        return
    running = running_identity(model, recipe.mode, checkpoint, engine.provenance)
    if "precision" in engine.provenance and running.dtype == recipe.identity.dtype:
        # A server is only accepted under the model's name, so at one precision its label adds nothing.
        running = running.model_copy(update={"served": None})
    if differences := recipe.identity.differences(running):
        listed = "".join(f"\n  {each.describe('is in the recipe', 'this run has')}" for each in differences)
        raise UserError(
            f"This is not the model that the recipe was measured on.{listed}\n"
            "Use that model, or run the study on this one and save a new recipe."
        )
