"""One model's missing problems, checked before any weights load, then served as tasks."""

import json
from collections.abc import Iterator
from pathlib import PurePath

from dvw_assets.errors import UserError
from dvw_assets.generation.checkpoint import open_checkpoint
from dvw_assets.generation.prompts import Prompter
from dvw_assets.generation.tasks import (
    ChainId,
    ChainTask,
    ProblemTask,
    merge_stored,
    missing_caps,
    needs_sampling,
    wanted_caps,
)
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.layout import digest
from dvw_assets.store.trace_files import list_trace_files, problem_key
from dvw_assets.store.traces import read_traces
from dvw_assets.study import Model, Partition


class ModelJob:
    def __init__(self, pipeline: Pipeline, model: Model, missing: list[tuple[Partition, str]]) -> None:
        self.model = model
        self.missing = missing
        self._study = study = pipeline.study
        self._folder = pipeline.project.folder
        self._questions = dict(pipeline.subset.select("problem_id", "question").rows())
        facts = [
            (partition.model, json.loads(each))
            for partition, receipt in pipeline.ensure_traces().items()
            for each in receipt.metadata["provenance"]
        ]
        self._earlier = [each for name, each in facts if name == model.name]
        # A server may run any weights, so those of the study's other models are known by their names.
        others = {other.name: PurePath(other.id).name for other in study.models if other.id != model.id}
        self._others_weights = {
            *others.values(),
            *(each["weights"] for name, each in facts if name in others),
        }
        # A study goes on with the commit that it began with, even if the hub's has moved.
        commit = next((each["revision"] for each in self._earlier if "revision" in each), None)
        self.checkpoint = open_checkpoint(model, pipeline.project.base, model.revision or commit)
        self._identity = self.checkpoint.identity()
        for fact, value in self._identity.items():
            self._refuse_change(fact, value)
        arms = {partition.arm for partition, _ in missing}
        self._prompters = {
            arm: Prompter(self.checkpoint.vocabulary, arm, study.modes[arm.mode]) for arm in arms
        }
        self._wanted = {arm: wanted_caps(study, study.modes[arm.mode]) for arm in arms}
        self.chains = sum(len(self._wanted[partition.arm]) for partition, _ in missing)
        self.context_tokens = self._longest_context()

    def tasks(self, forcing_only: bool) -> Iterator[ProblemTask]:
        """Each problem is looked up as its turn comes, since another session may have done it by then."""
        for partition, problem_id in self.missing:
            key = problem_key(problem_id, self._questions[problem_id])
            files = list_trace_files(self._folder.traces_of(partition), key).get(key, [])
            try:
                stored = merge_stored(read_traces(files, without=["text"]).to_dicts())
            except FileNotFoundError:  # sync has just replaced it with another session's
                continue
            missing = missing_caps(self._wanted[partition.arm], stored)
            sampling = any(needs_sampling(stored.get(chain), caps) for chain, caps in missing.items())
            if not missing or (sampling and forcing_only):
                continue
            prompter = self._prompters[partition.arm]
            told_caps = {chain.told_cap for chain in missing}
            prompts = {cap: prompter.prompt(self._questions[problem_id], cap) for cap in told_caps}
            chains = []
            for chain, caps in missing.items():
                earlier = stored.get(chain, {})
                tokens = earlier.get("token_ids", [])
                finished_cut = next((cut for cut in earlier.get("cuts", []) if cut["finished"]), None)
                seed = self._seed(partition, problem_id, chain, len(tokens))
                surprisal = earlier.get("surprisal", [])
                chains.append(
                    ChainTask(chain, prompts[chain.told_cap], seed, caps, tokens, surprisal, finished_cut)
                )
            mode, parent = self._study.modes[partition.mode], files[-1].digest if files else None
            yield ProblemTask(partition, problem_id, key, parent, mode, prompter.opens_thinking, chains)

    def provenance(self, engine: dict[str, str]) -> dict[str, str]:
        """What to store of an engine's provenance. Refuses other weights than the stored chains had."""
        weights = PurePath(engine["weights"]).name
        self._refuse_change("weights", weights)
        if weights != PurePath(self.model.id).name and weights in self._others_weights:
            raise UserError(
                f"The engine runs {weights}, which is another model of the study than {self.model.name}. "
                "Change --model, or what the server runs."
            )
        return {**engine, "weights": weights, **self._identity}

    def _refuse_change(self, fact: str, now: str) -> None:
        for earlier in self._earlier:
            if earlier.get(fact, now) != now:
                raise UserError(
                    f"The stored chains of {self.model.name} have {fact} {earlier[fact]}, and this run has "
                    f"{now}. Use the earlier one, or add the new one to the study under another `name`."
                )

    def _seed(self, partition: Partition, problem_id: str, chain: ChainId, start: int) -> int:
        # A hash, because engines give nearby seeds related streams.
        return int(digest(self._study.seed, partition.arm, problem_id, chain, start), 16) % 2**31

    def _longest_context(self) -> int:
        cap = self._study.caps[-1]
        prompt, problem_id = max(
            (len(self._prompters[partition.arm].prompt(self._questions[problem_id], cap)), problem_id)
            for partition, problem_id in self.missing
        )
        forcing = len(self.checkpoint.vocabulary.forcing_suffixes[True]) + self._study.forcing_tokens
        needed, limit = prompt + cap + forcing, self.checkpoint.context_tokens
        if limit and needed > limit and not self.model.vllm.get("hf_overrides"):
            room = limit - prompt - forcing
            cure = f"Lower the largest cap to {room:,}" if room > 0 else "Shorten or remove the problem"
            raise UserError(
                f"Problem {problem_id} needs a context of {needed:,} tokens ({prompt:,} of prompt, a cap of "
                f"{cap:,} and {forcing} to force), and {self.model.name} has {limit:,}. {cure}."
            )
        return needed
