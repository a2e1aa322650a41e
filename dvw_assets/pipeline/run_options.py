"""How to generate, as against what."""

import math
from dataclasses import dataclass

from dvw_assets.engines.protocol import PATIENCE_SECONDS


@dataclass(frozen=True)
class Options:
    engine: str = "auto"
    server: str | None = None
    dask: str | None = None
    deadline: float = math.inf  # on the monotonic clock
    forcing_only: bool = False
    # Sessions that share a partition take its problems in different orders, and so seldom the same one.
    order_salt: str = ""
    until_decided: bool | None = None  # None leaves it to the study
    patience: float = PATIENCE_SECONDS  # with an engine that gives no token
    # Whether to try every model before the first generates, at the price of loading the others twice.
    try_first: bool = False
