"""A chain's text, as its thinking and its reply, whole or while it grows."""

from collections.abc import Callable, Sequence

from dvw_assets.generation.forcing import Forcer

# Called with what the thinking and the reply have gained.
TextListener = Callable[[str, str], None]


def split_thinking(forcer: Forcer, text: str, *, growing: bool = False) -> tuple[str, str]:
    """While the text is growing, what may be the start of a marker is held back."""
    start, end = forcer.vocabulary.thinking_start, forcer.vocabulary.thinking_end
    text = text.lstrip()
    if growing and start.startswith(text):
        return "", ""
    if not forcer.opens_thinking and not text.startswith(start):
        return "", text
    thinking, ended, reply = text.removeprefix(start).partition(end)
    return (thinking[: -len(end)] if growing and not ended else thinking).strip(), reply.lstrip()


class LiveText:
    """Tells a listener of each gain, decoding no token more than a few times."""

    def __init__(self, forcer: Forcer, listener: TextListener) -> None:
        self._forcer, self._listener = forcer, listener
        self._text = ""
        self._context = self._decoded = 0  # places in the chain
        self._told = ("", "")

    def grow(self, tokens: Sequence[int]) -> None:
        # A token's text can depend on the one before it, and can end inside a character.
        known = self._forcer.text_of(tokens[self._context : self._decoded])
        text = self._forcer.text_of(tokens[self._context :])
        if not text.endswith("\ufffd"):
            self._text += text[len(known) :]
            self._context, self._decoded = self._decoded, len(tokens)
            self.tell(*split_thinking(self._forcer, self._text, growing=True))

    def tell(self, thinking: str, reply: str) -> None:
        gains = thinking[len(self._told[0]) :], reply[len(self._told[1]) :]
        self._told = thinking, reply
        if any(gains):
            self._listener(*gains)
