"""The identity that one model's new chains will have, held to that of its stored ones."""

import datetime
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.generation.checkpoint import Checkpoint
from dvw_assets.generation.identify import running_identity
from dvw_assets.identity import PROMPT_DATE, Identity
from dvw_assets.identity.stated import PRECISIONS
from dvw_assets.pipeline.project import Project
from dvw_assets.pipeline.stored_study import StoredStudy
from dvw_assets.store.trace_files import TraceFile
from dvw_assets.store.traces import scan_traces
from dvw_assets.study import Arm, Model
from dvw_assets.study.secrets import without_credentials
from dvw_assets.sync.git import Git, GitError


class Origin(NamedTuple):
    """What is stored with the chains of one engine."""

    identities: Mapping[Arm, Identity]
    provenance: Mapping[str, str]


def as_stored(model: Model, stored: StoredStudy, arms: Collection[Arm]) -> Model:
    """With the commit and the precision that its chains began with, unless the study names others."""
    identities = [stored.identity_of_chains(arm) for arm in sorted(arms)]
    update = {}
    commit, branch = identities[0].revision, identities[0].branch
    if commit and model.revision in (None, "main", branch):
        update["revision"] = commit
    precisions = sorted({each.dtype for each in identities if each.dtype in PRECISIONS})
    if len(precisions) > 1:
        raise UserError(
            f"The modes of {model.name} were sampled in {' and '.join(precisions)}, and a run loads a model "
            "once. Run one mode at a time, with --mode."
        )
    if precisions and model.dtype == "auto":
        update["dtype"] = precisions[0]
    return model.model_copy(update=update)


def written_on(file: TraceFile) -> datetime.date:
    """Format 1 told a template the day of sampling, of which only a file's age and its commit's tell."""
    modified = file.path.stat().st_mtime
    committed = _first_commits(file.path.parent).get(file.path.name, modified)
    return datetime.date.fromtimestamp(min(modified, committed))


@cache
def _first_commits(directory: Path) -> dict[str, int]:
    """When git first had each of a folder's files."""
    options = ("--no-show-signature", "--no-renames", "--relative", "--name-only", "--format=:%at")
    try:
        log = Git(directory).text("log", *options, "--", ".")
    except (GitError, UserError):  # no checkout, or no git
        return {}
    commits = (commit.split() for commit in log.split(":")[1:])
    return {name: int(time) for time, *names in commits for name in names}


class RunIdentity:
    def __init__(
        self, project: Project, stored: StoredStudy, arms: Collection[Arm], checkpoint: Checkpoint
    ) -> None:
        self._study = study = project.study
        self._model = model = study.model_named(next(iter(arms)).model)
        self._checkpoint = checkpoint
        self._origins: dict[frozenset[tuple[str, str]], Origin] = {}
        # All that is known of each arm. Every engine that joins must agree with it, and adds to it.
        self.known = {arm: stored.identity(arm) for arm in arms}
        self._settled = {arm: self._settle(arm, stored) for arm in arms}
        # A server may run any weights, so those of the study's other models are known by their names.
        others = (stored.identity(arm) for arm in study.arms if study.model_named(arm.model).id != model.id)
        self._others_names = {name for each in others for name in (each.model, each.served)}
        self._admit(None)

    def origin(self, engine: Mapping[str, str]) -> Origin:
        """From an engine's provenance. Raises UserError unless its chains may join the stored ones."""
        if (key := frozenset(engine.items())) not in self._origins:
            identities, weights = self._admit(engine), PurePath(engine["weights"]).name
            if weights != PurePath(self._model.id).name and weights in self._others_names:
                raise UserError(
                    f"The engine runs {weights}, which is another model of the study than "
                    f"{self._model.name}. Change --model, or what the server runs."
                )
            commit = {"revision": self._checkpoint.commit} if self._checkpoint.commit else {}
            provenance = {fact: without_credentials(str(value)) for fact, value in engine.items()}
            self._origins[key] = Origin(identities, {**provenance, "weights": weights, **commit})
        return self._origins[key]

    def _settle(self, arm: Arm, stored: StoredStudy) -> Identity:
        """What neither the model nor the engine decides."""
        known, study = self.known[arm], self._study
        files = [file for each, own in stored.partitions.items() if each.arm == arm for file in own.all_files]
        date = known.date or min(map(written_on, files), default=PROMPT_DATE)
        settled = Identity(date=date, seed=study.seed, forcing_tokens=study.forcing_tokens)
        vocabulary = self._checkpoint.vocabulary
        if known.thinking_end in (None, vocabulary.thinking_end):
            return settled
        # Format 1 assumed the usual markers. That did no harm to an arm that never thought in others.
        markers = [vocabulary.thinking_start, vocabulary.thinking_end]
        if scan_traces(files).select(pl.col("text").str.contains_any(markers).any()).collect().item():
            return settled
        return settled.completed_by(
            Identity(thinking_start=known.thinking_start, thinking_end=known.thinking_end)
        )

    def _admit(self, engine: Mapping[str, str] | None) -> dict[Arm, Identity]:
        identities = {}
        for arm, known in self.known.items():
            running = running_identity(self._model, self._study.modes[arm.mode], self._checkpoint, engine)
            identities[arm] = now = self._settled[arm].completed_by(running)
            if differences := known.differences(now):
                lines = "".join(f"\n  {each.describe('is expected', 'this run has')}" for each in differences)
                raise UserError(
                    f"This run would add chains of another kind to {arm.model} {arm.mode}:{lines}\n"
                    "Run the model as before, or add the new one to the study under another `name`."
                )
            self.known[arm] = known.completed_by(now)
        return identities
