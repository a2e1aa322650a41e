"""Telling a secret from a setting."""

import re

_IN_A_URL = re.compile(r"(?<=://)[^/\s]+@")


def without_credentials(text: str) -> str:
    """For any text that may have addresses in it."""
    return _IN_A_URL.sub("", text)
