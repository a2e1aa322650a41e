"""Where the text that follows a forcing phrase ends. The phrase decides: it closes what it opened."""

import re

from dvw_assets.grading.boxes import closing_brace, forced_answer

_TAG = re.compile(r"<(\w+)>$")
_CLOSERS = {"**": r"\*\*", "(": r"\)", "[": r"\]", '"': '["”]', "“": '["”]', "`": "`", "$": r"\$"}


def forced_is_complete(continuation: str, phrase: str) -> bool:
    """Whether decoding can stop."""
    if phrase.rstrip().endswith("{"):
        return "}" in continuation and closing_brace(continuation) is not None
    return _end(phrase).search(continuation.lstrip()) is not None


def forced_part(continuation: str, phrase: str, *, stopped: bool) -> str | None:
    """The continuation up to its end. None if the token limit cut it off: half an answer is no answer."""
    if phrase.rstrip().endswith("{"):
        return forced_answer(continuation, stopped=stopped)
    part, *rest = _end(phrase).split(continuation.lstrip(), maxsplit=1)
    return part.strip() or None if rest or stopped else None


def _end(phrase: str) -> re.Pattern[str]:
    phrase = phrase.rstrip()
    if tag := _TAG.search(phrase):
        return re.compile(f"</{tag[1]}>")
    closers = [closer for opener, closer in _CLOSERS.items() if phrase.endswith(opener)]
    if phrase.endswith("**") and not phrase.count("**") % 2:
        closers = []  # `**Answer:**` has closed its own
    return re.compile("|".join([*closers, r"\n"]))
