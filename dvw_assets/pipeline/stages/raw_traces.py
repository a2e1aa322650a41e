"""The chains that are stored. Sampling them is the job of `generate`."""

from dvw_assets.pipeline.stage import Inputs, Product, Stage
from dvw_assets.pipeline.stored_partition import StoredPartition
from dvw_assets.store.receipts import CheckResult

COMPLETE_CHECK = "every problem has its samples once each"


def raw_traces(inputs: Inputs) -> Product:
    """What the model wrote. One row per chain: one attempt by one model, in one mode, at one problem."""
    stored: StoredPartition = inputs.traces()
    done, expected = len(stored.complete_problems), stored.expected_problems
    metadata = {
        "problems": done,
        "expected_problems": expected,
        "chains": stored.chains.height,
        "identity": stored.identity.model_dump(mode="json", exclude_none=True),
        "provenance": sorted(stored.rows["provenance"].unique()),
    }
    complete = CheckResult(passed=done == expected, detail=f"{done} of {expected} problems are complete.")
    return Product({"raw_traces": stored.chains}, metadata=metadata, checks={COMPLETE_CHECK: complete})


def _stored_files(inputs: Inputs) -> object:
    stored = inputs.traces()
    return [file.digest for file in stored.all_files], stored.expected_problems


TRACES_STAGE = Stage(
    raw_traces,
    reads=("problem_subset",),
    settings=("models", "modes", "caps", "samples", "taper", "seed", "forcing_tokens", "imported"),
    partitioned=True,
    schemas=("dvw_assets.schemas.answers:RAW_TRACES",),
    warnings=(COMPLETE_CHECK,),
    fingerprint=_stored_files,
)
