"""When a request is over, and when its numbers cannot be trusted."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from dvw_assets.engines.protocol import Request
from dvw_assets.errors import UserError


def finish_after(request: Request, token: int, generated: int) -> Literal["stop", "length"] | None:
    """`generated` counts this token too."""
    if token in request.stop_tokens:
        return "stop"
    return "length" if generated >= request.max_tokens else None


def require_finite(logprobs: Sequence[float], provenance: Mapping[str, str]) -> None:
    """A model that overflows goes on writing, but writes nonsense."""
    if not math.isfinite(sum(logprobs)):
        raise UserError(
            f"{provenance['weights']} overflows in {provenance.get('dtype', 'this precision')}: its "
            'log-probabilities are not finite. Set dtype = "float32" for this model in the study file.'
        )
