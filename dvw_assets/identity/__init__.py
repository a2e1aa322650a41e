"""What makes chains comparable: weights, precision, prompt and sampling. See docs/identity.md."""

from dvw_assets.identity.facts import PROMPT_DATE, Difference, Identity
from dvw_assets.identity.stated import stated_identity, study_identities

__all__ = ["PROMPT_DATE", "Difference", "Identity", "stated_identity", "study_identities"]
