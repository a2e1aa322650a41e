"""One model's missing problems, checked before any weights load, then served as tasks."""

import datetime
from collections.abc import Iterable, Iterator, Mapping

from dvw_assets.errors import UserError
from dvw_assets.generation.checkpoint import open_checkpoint
from dvw_assets.generation.prompts import Prompt, Prompter
from dvw_assets.generation.tasks import (
    ChainId,
    ChainTask,
    ProblemTask,
    Row,
    missing_caps,
    needs_sampling,
    wanted_caps,
)
from dvw_assets.grading import Question
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.run_identity import Origin, RunIdentity, as_stored, written_on
from dvw_assets.store.approval import require_approval
from dvw_assets.store.layout import digest
from dvw_assets.store.ledger import examine
from dvw_assets.store.trace_files import TraceFile, list_trace_files, problem_key
from dvw_assets.store.traces import read_chains
from dvw_assets.study import Arm, Model, Partition

_DATE_TOKENS = 8  # a prompt of another day may be this much longer


class ModelJob:
    def __init__(
        self,
        pipeline: Pipeline,
        model: Model,
        missing: list[tuple[Partition, str]],
        server: str | None = None,
    ) -> None:
        self.missing = missing
        self._study = study = pipeline.study
        self._folder = pipeline.project.folder
        problems = pipeline.subset.select("problem_id", "question", "options").rows()
        self._questions = {
            problem: Question(text, tuple(options or ())) for problem, text, options in problems
        }
        arms = {partition.arm for partition, _ in missing}
        stored = pipeline.store
        require_approval(self._folder, model)
        self.model = as_stored(model, stored, arms)
        self.checkpoint = open_checkpoint(self.model, pipeline.project.base, self.model.revision, server)
        self._identity = RunIdentity(pipeline.project, stored, arms, self.checkpoint)
        self._prompters: dict[tuple[Arm, datetime.date | None], Prompter] = {}
        self._wanted = {arm: wanted_caps(study, study.modes[arm.mode]) for arm in arms}
        self.chains = sum(len(self._wanted[partition.arm]) for partition, _ in missing)
        self.context_tokens = self._longest_context()

    def tasks(
        self, forcing_only: bool, work: Iterable[tuple[Partition, str]] | None = None
    ) -> Iterator[ProblemTask]:
        """Each problem is looked up as its turn comes, since another session may have done it by then."""
        for partition, problem_id in self.missing if work is None else work:
            try:
                task = self._task(partition, problem_id, forcing_only)
            except FileNotFoundError:  # sync has just replaced its file with another session's
                continue
            if task:
                yield task

    def provenance(self, engine: Mapping[str, str]) -> Origin:
        """What to store with an engine's chains. Refuses an engine whose chains would be of another kind."""
        return self._identity.origin(engine)

    def _task(self, partition: Partition, problem_id: str, forcing_only: bool) -> ProblemTask | None:
        question, arm = self._questions[problem_id], partition.arm
        key = problem_key(problem_id, question.text)
        files = list_trace_files(self._folder.traces_of(partition), key).get(key, [])
        if not self._may_build_on(arm, files):
            return None
        rows = read_chains(files, without=["text"]).to_dicts() if files else []
        stored = {ChainId(row["sample"], row["told_cap"]): row for row in rows}
        missing = missing_caps(self._wanted[arm], stored)
        sampling = any(needs_sampling(stored.get(chain), caps) for chain, caps in missing.items())
        if not missing or (sampling and forcing_only):
            return None
        prompts = {row["told_cap"]: Prompt(row["prompt"], row["prompt_ids"]) for row in rows if row["prompt"]}
        # A problem whose chains have no stored prompt is asked as it was on their day.
        prompter = self._prompter(arm, written_on(files[0]) if files and not prompts else None)
        for cap in {chain.told_cap for chain in missing} - prompts.keys():
            prompts[cap] = prompter.ask(question.text, cap)
        chains = [
            self._chain_task(arm, problem_id, chain, caps, prompts[chain.told_cap], stored.get(chain, {}))
            for chain, caps in missing.items()
        ]
        mode, parent = self._study.modes[arm.mode], files[-1].digest if files else None
        texts = {cap: prompt.text for cap, prompt in prompts.items()}
        return ProblemTask(
            partition, problem_id, key, parent, mode, prompter.opens_thinking, chains, question, texts
        )

    def _chain_task(
        self, arm: Arm, problem_id: str, chain: ChainId, caps: list[int], prompt: Prompt, earlier: Row
    ) -> ChainTask:
        tokens, surprisal = earlier.get("token_ids") or [], earlier.get("surprisal") or []
        finished_cut = next((cut for cut in earlier.get("cuts", []) if cut["finished"]), None)
        # A hash, because engines give nearby seeds related streams.
        seed = int(digest(self._study.seed, arm, problem_id, chain, len(tokens)), 16) % 2**31
        return ChainTask(chain, prompt.tokens, seed, caps, tokens, surprisal, finished_cut)

    def _may_build_on(self, arm: Arm, files: list[TraceFile]) -> bool:
        """Files that have come since the run began may be of any kind. The next run says what is wrong."""
        identities = examine(self._folder, files).identities if files else {}
        known = self._identity.known[arm]
        return all(file in identities and not known.differences(identities[file]) for file in files)

    def _prompter(self, arm: Arm, date: datetime.date | None = None) -> Prompter:
        date = date or self._identity.known[arm].date
        assert date
        if (arm, date) not in self._prompters:
            mode = self._study.modes[arm.mode]
            self._prompters[arm, date] = Prompter(self.checkpoint.vocabulary, arm, mode, date)
        return self._prompters[arm, date]

    def _longest_context(self) -> int:
        cap, vocabulary = self._study.caps[-1], self.checkpoint.vocabulary
        prompt, problem_id = max(
            (len(self._prompter(partition.arm).ask(self._questions[problem_id].text, cap).tokens), problem_id)
            for partition, problem_id in self.missing
        )
        phrases = (self._study.modes[arm.mode].forcing for arm in self._wanted)
        suffix = max(len(vocabulary.forcing_suffix(phrase, in_thinking=True)) for phrase in phrases)
        forcing = suffix + self._study.forcing_tokens
        needed, limit = prompt + cap + forcing, self.checkpoint.context_tokens
        if limit and needed > limit and not self.model.vllm.get("hf_overrides"):
            room = limit - prompt - forcing
            cure = f"Lower the largest cap to {room:,}" if room > 0 else "Shorten or remove the problem"
            raise UserError(
                f"Problem {problem_id} needs a context of {needed:,} tokens ({prompt:,} of prompt, a cap of "
                f"{cap:,} and {forcing} to force), and {self.model.name} has {limit:,}. {cure}."
            )
        return needed if limit and needed + _DATE_TOKENS > limit else needed + _DATE_TOKENS
