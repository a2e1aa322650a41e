"""`--tokenizer`: counts the tokens of chains whose source does not."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from dvw_assets.errors import UserError
from dvw_assets.sources.cells import well_formed
from dvw_assets.sources.imports.source import ImportedChain
from dvw_assets.sources.notes import Notes
from dvw_assets.study import MAX_CAP

_TOKENIZER_FILE = "tokenizer.json"
_CHARACTERS_AT_ONCE = 1_000_000


class TokenCounter:
    def __init__(self, name: str, notes: Notes) -> None:
        """`name` is a model on the hub, its folder, or its tokenizer.json."""
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        path = Path(name).expanduser()
        try:
            file = path / _TOKENIZER_FILE if path.is_dir() else path
            found = file if path.exists() else hf_hub_download(name, _TOKENIZER_FILE)
            self._tokenizer = Tokenizer.from_file(str(found))
        except Exception as error:  # the library raises nothing narrower
            cause = str(error).strip().partition("\n")[0]
            raise UserError(
                f"--tokenizer {name} could not be loaded ({cause}). Give a model on the hub as "
                f"owner/name, or the path of its {_TOKENIZER_FILE}."
            ) from error
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._notes = notes
        shown = path.absolute().parent if path.name == _TOKENIZER_FILE else path
        self._note = f"Chains whose tokens were counted with {shown.name}"

    def counted(self, chains: Iterable[ImportedChain]) -> Iterator[ImportedChain]:
        waiting, characters = [], 0
        for chain in chains:
            waiting.append(chain)
            characters += len(chain.text or "") + 100
            if characters >= _CHARACTERS_AT_ONCE:
                yield from self._count(waiting)
                waiting, characters = [], 0
        yield from self._count(waiting)

    def _count(self, chains: list[ImportedChain]) -> list[ImportedChain]:
        lacking = {
            at: well_formed(own.text)
            for at, own in enumerate(chains)
            if own.length_tokens is None and own.text is not None
        }
        encodings = self._tokenizer.encode_batch_fast(list(lacking.values()), add_special_tokens=False)
        for at, encoding in zip(lacking, encodings, strict=True):
            # Text may split into a few more tokens than were sampled.
            chains[at] = chains[at]._replace(
                length_tokens=min(len(encoding), chains[at].limit_tokens or MAX_CAP)
            )
            self._notes.count(self._note, chains[at].place)
        return chains
