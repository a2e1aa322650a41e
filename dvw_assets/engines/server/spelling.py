"""The bytes that each token of a GGUF vocabulary stands for."""

from collections.abc import Mapping, Sequence
from typing import Any

_CONTROL, _USER_DEFINED, _BYTE = 3, 4, 6  # GGUF's types of token
# Byte-level vocabularies write each unprintable byte as a character from U+0100 up.
_UNPRINTABLE = [byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173]
_TO_LATIN_1 = {256 + place: byte for place, byte in enumerate(_UNPRINTABLE)}


class Spelling:
    """`metadata` is a GGUF's. Text comes back from its ids unchanged, but a model may split it otherwise."""

    def __init__(self, metadata: Mapping[str, Any]) -> None:
        tokens, types = metadata["tokenizer.ggml.tokens"], metadata["tokenizer.ggml.token_type"]
        byte_level = metadata["tokenizer.ggml.model"] == "gpt2"
        self._pieces = [_spell(token, kind, byte_level) for token, kind in zip(tokens, types, strict=True)]
        self.ids = {piece: index for index, piece in enumerate(self._pieces)}
        self._beginnings = {piece[:end] for piece in self._pieces for end in range(1, len(piece))}

    def encode(self, text: bytes) -> list[int]:
        """The longest token first, again and again."""
        tokens, start = [], 0
        while start < len(text):
            end = longest = start + 1
            while end < len(text) and text[start:end] in self._beginnings:
                end += 1
                longest = end if text[start:end] in self.ids else longest
            if text[start:longest] in self.ids:  # a few vocabularies lack some control characters
                tokens.append(self.ids[text[start:longest]])
            start = longest
        return tokens

    def decode(self, tokens: Sequence[int]) -> bytes:
        return b"".join(self._pieces[token] for token in tokens)


def _spell(token: str, kind: int, byte_level: bool) -> bytes:
    if kind in (_CONTROL, _USER_DEFINED):
        return token.encode()
    if kind == _BYTE:
        return bytes.fromhex(token.removeprefix("<0x").removesuffix(">"))
    if byte_level:
        return token.translate(_TO_LATIN_1).encode("latin-1", errors="ignore")
    return token.replace("▁", " ").encode()
