"""The identity of a model as it really runs, for studies and the solver alike."""

from collections.abc import Mapping
from pathlib import Path, PurePath

from huggingface_hub import try_to_load_from_cache

from dvw_assets.generation.checkpoint import Checkpoint
from dvw_assets.identity import Identity, stated_identity
from dvw_assets.identity.files import facts_of_files, text_digest
from dvw_assets.identity.stated import precision_name
from dvw_assets.study import Mode, Model


def running_identity(
    model: Model, mode: Mode, checkpoint: Checkpoint, engine: Mapping[str, str] | None = None
) -> Identity:
    """`engine` is an engine's provenance. Without it, this is what is known before any weights load."""
    vocabulary = checkpoint.vocabulary
    facts = {
        "chat_template": text_digest(vocabulary.tokenizer.template),
        "thinking_start": vocabulary.thinking_start,
        "thinking_end": vocabulary.thinking_end,
        "instruction": mode.instruction,
        "forcing": mode.forcing,
    }
    stated = stated_identity(model, mode)
    if checkpoint.commit:
        facts |= {"revision": checkpoint.commit, "branch": stated.branch or ""}
        config = try_to_load_from_cache(checkpoint.location, "config.json", revision=checkpoint.commit)
        # Only an engine on this machine is sure to have downloaded every file.
        if isinstance(config, str) and engine and engine.get("engine") != "server":
            facts = facts_of_files(Path(config).parent) | facts
    elif (place := Path(checkpoint.location)).exists():
        facts |= facts_of_files(place)
        of_the_hub = ["revision", "branch", *(["repository"] if stated.repository else [])]
        stated = stated.model_copy(update=dict.fromkeys(of_the_hub))
    if engine:
        served = PurePath(engine["weights"]).name
        facts |= {
            "served": "" if served == stated.model else served,
            "transport": engine.get("tokens", "ids"),
        }
        if precision := engine.get("precision") or engine.get("dtype"):
            facts["dtype"] = precision_name(precision)
        fingerprints = {"served_checksum": "checksum", "served_file": "file_checksum"}
        facts |= {fact: engine[key] for fact, key in fingerprints.items() if key in engine}
    return stated.model_copy(update=facts)
