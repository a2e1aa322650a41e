"""The embedded engine: batching around transformers' models, on a CPU, a Mac or a GPU."""

from contextlib import suppress

from dvw_assets.engines.protocol import Engine, EngineSpec
from dvw_assets.engines.transformers.cohorts import CohortEngine
from dvw_assets.engines.transformers.model import LoadedModel
from dvw_assets.engines.transformers.packed import PackedEngine


def open_transformers(spec: EngineSpec) -> Engine:
    """The fast decoder where it reproduces the model, and else the one that suits any."""
    model = LoadedModel(spec)
    with suppress(NotImplementedError):
        return PackedEngine(model)
    return CohortEngine(model)
