"""Recipes for the tiny model, and a scripted engine that does what a question tells it to."""

import os
import re
from pathlib import Path

from dvw_assets.engines.protocol import Capacity
from dvw_assets.strategies import Strategy
from dvw_tests.advice.made_up import recipe_of
from dvw_tests.scripted_engine import ScriptedEngine

OBEDIENT = f"{__name__}:ObedientEngine"
VOTE = Strategy(1200, 200, 5, (16, 200), 12, lead=2.0)
LONE = Strategy(600, 500, 1, (500,), 12)


def tiny_recipe(folder, strategy=VOTE, **fields):
    mode = {"template": {"enable_thinking": True}, "temperature": 1.0}
    defaults = {"model": {"id": str(folder), "name": "tiny"}, "mode": mode}
    return recipe_of(
        strategy, **defaults | {"confidence": {"bias": -1, "agreeing": 2, "others": -1}} | fields
    )


class ObedientEngine(ScriptedEngine):
    """A question may say `[crash]`, `[hang]`, `[endless]` or `[write TEXT]`.

    While the file `down` is in the folder OBEDIENT_FOLDER, it cannot start. Beside that it keeps `running`,
    the number of its requests.
    """

    def __init__(self, spec):
        super().__init__(spec, Capacity(64, 100_000))
        self._tokenizer.model._resize_cache(0)  # it would keep every reply, and look like a leak
        self.tokens_sent = 0
        self._folder = Path(os.environ["OBEDIENT_FOLDER"]) if "OBEDIENT_FOLDER" in os.environ else None
        if self._folder and (self._folder / "down").exists():
            os.abort()
        self._hung = False
        self._told = None

    def reply(self, request):
        prompt = self._tokenizer.decode(request.prompt, skip_special_tokens=False)
        self._hung |= "[hang]" in prompt
        if "[crash]" in prompt:
            os.abort()
        if not prompt.endswith("\\boxed{"):
            if "[endless]" in prompt:
                return "a" * request.max_tokens
            if told := re.search(r"\[write (.*?)\]", prompt, re.DOTALL):
                return f"{told[1]}<|end|>"
        return super().reply(request)

    def cancel(self, request_id):
        super().cancel(request_id)
        self._tell()

    def step(self):
        updates = [] if self._hung else super().step()
        self.tokens_sent += sum(len(update.tokens) for update in updates)
        self._tell()
        return updates

    def _tell(self):
        if self._folder:
            self.requests.clear()  # a server runs for long
            self.batch_sizes.clear()
            if self._told != len(self.running):
                self._told = len(self.running)
                (self._folder / "running").write_text(str(self._told))
