"""From a query to all that its attempt needs: the prompt, the strategy and the reader."""

import random
import re
from dataclasses import replace

from dvw_assets.errors import UserError
from dvw_assets.generation.forcing import Forcer
from dvw_assets.generation.prompts import Prompter
from dvw_assets.generation.vocabulary import Vocabulary
from dvw_assets.grading import Question, answer_kind
from dvw_assets.recipe import Recipe
from dvw_assets.solving.attempt import Brief
from dvw_assets.solving.query import Query, TooLongError
from dvw_assets.strategies import Strategy

# A text with more than this for each token of room is refused without the work of tokenizing it.
_MOST_CHARACTERS_PER_TOKEN = 32
_SURROGATE = re.compile("[\ud800-\udfff]")  # what Python makes of bytes that are no UTF-8


class Briefer:
    def __init__(self, recipe: Recipe, vocabulary: Vocabulary) -> None:
        answer_kind(recipe.answers.kind)  # refuses a grader that the user has not allowed
        self._recipe, self._vocabulary = recipe, vocabulary
        self._prompter = Prompter(vocabulary, recipe.arm, recipe.mode, recipe.prompt_date)
        self._suffix_tokens = len(vocabulary.forcing_suffix(recipe.mode.forcing, in_thinking=True))
        # What a chain and its forced answer need of the context, whichever strategy is drawn.
        self.chain_tokens = max(self._tokens_of(recipe.strategy_for(draw)) for draw in (0, 1))

    def brief(self, query: Query, context_tokens: int) -> Brief:
        recipe, texts = self._recipe, query.texts
        if not all(isinstance(text, str) and not _SURROGATE.search(text) for text in texts):
            raise UserError("The question is not valid text. Check its encoding.")
        if not texts or not texts[-1].strip():
            raise UserError("The question is empty.")
        if query.max_tokens is not None and query.max_tokens < 1:
            raise UserError("max_tokens must be 1 or more.")
        if (characters := sum(map(len, texts))) > _MOST_CHARACTERS_PER_TOKEN * context_tokens:
            raise TooLongError(
                f"The question has {characters:,} characters, and the context {context_tokens:,} tokens."
            )
        seed = f"{random.getrandbits(64)}" if query.seed is None else f"{query.seed} {texts!r}"
        studied = recipe.strategy_for(random.Random(seed).random())
        strategy = studied.within(query.max_tokens or studied.limit)
        sampling = {"temperature": query.temperature, "top_p": query.top_p}
        mode = recipe.mode.model_copy(
            update={key: each for key, each in sampling.items() if each is not None}
        )
        if not (0 <= mode.temperature <= 2 and 0 < mode.top_p <= 1):
            raise UserError("temperature must be from 0 to 2, and top_p above 0 and at most 1.")
        if recipe.mode.temperature and not mode.temperature:  # greedy chains would all be the same
            strategy = replace(strategy, chains=1)
        prompt = self._prompter.ask(query.question, strategy.cap).tokens
        if len(prompt) > (room := context_tokens - self._tokens_of(strategy)):
            raise TooLongError(
                f"The prompt has {len(prompt):,} tokens, and there is room for {room:,}. "
                "Shorten it, or give the engine more: --prompt-tokens, or the server's own context size."
            )
        question = Question(texts[-1], tuple(query.options))
        kind = answer_kind(recipe.answers.kind, question)
        forcer = Forcer(
            self._vocabulary,
            kind,
            mode.forcing,
            strategy.forcing_tokens,
            self._prompter.opens_thinking,
            question,
        )
        as_studied = mode == recipe.mode and (strategy.cap, strategy.chains) == (studied.cap, studied.chains)
        return Brief(prompt, strategy, mode, forcer, recipe.confidence if as_studied else None, seed)

    def _tokens_of(self, strategy: Strategy) -> int:
        return strategy.cap + self._suffix_tokens + strategy.forcing_tokens
