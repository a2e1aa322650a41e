"""A notebook and its metadata, as `kaggle kernels push` takes them."""

import json
import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import digest
from dvw_assets.sync.git import TOKEN_HELPER

NOTEBOOK_FILE = "notebook.ipynb"
METADATA_FILE = "kernel-metadata.json"
_LONGEST_TITLE = 50
_INTRODUCTION = (
    "# Depth versus width\n\n"
    "Generates what the study below still lacks, and pushes each finished problem to its git repository. "
    "Run it again to continue. It needs Internet, a GPU and the secret `DVW_GIT_TOKEN`."
)


@dataclass(frozen=True)
class Notebook:
    study: str
    # Pairs of an option of `dvw run` and its value. With none, every unfinished partition is run.
    selection: list[tuple[str, str]]
    until_decided: bool | None  # None leaves it to the study
    hours: float
    engine: str
    repository: str
    branch: str
    data: str
    # None installs dvw from the clone.
    dvw_url: str | None

    @property
    def slug(self) -> str:
        """Each selection is a notebook of its own, so that several can run at once."""
        words = [
            self.study,
            *(f"level {value}" if key == "level" else value for key, value in self.selection),
        ]
        slug = "-".join(re.findall(r"[a-z0-9]+", " ".join(["dvw", *words]).lower()))
        if len(slug) <= _LONGEST_TITLE and "".join(words).isascii() and slug != "dvw":
            return slug
        return f"{slug[: _LONGEST_TITLE - 9].rstrip('-')}-{digest(words)[:8]}"

    def write(self, folder: Path, user: str) -> None:
        metadata = {
            "id": f"{user}/{self.slug}",
            "title": self.slug,
            "code_file": NOTEBOOK_FILE,
            "language": "python",
            "kernel_type": "notebook",
            "is_private": True,
            "enable_gpu": True,
            "machine_shape": "NvidiaTeslaT4",
            "enable_internet": True,
        }
        for name, content in ((NOTEBOOK_FILE, self._document()), (METADATA_FILE, metadata)):
            write_atomically(folder / name, f"{json.dumps(content, indent=1)}\n".encode())

    def _document(self) -> dict[str, object]:
        stopping = {None: [], True: ["--until-decided"], False: ["--no-until-decided"]}[self.until_decided]
        settings = {
            "STUDY": self.study,
            "PARTITIONS": [f"--{key}={value}" for key, value in self.selection],
            "STOPPING": stopping,
            "HOURS": self.hours,
            "ENGINE": self.engine,
            "PINS": [],
            "REPOSITORY": self.repository,
            "BRANCH": self.branch,
            "DATA": self.data,
            "DVW_URL": self.dvw_url,
            "RETRY_SECONDS": [0, 60, 180],
            "TOKEN_HELPER": TOKEN_HELPER,
        }
        sources = [
            "\n".join(f"{name} = {value!r}" for name, value in settings.items()),
            *files(__package__).joinpath("cells.txt").read_text(encoding="utf-8").split("# %%\n"),
        ]
        code: dict[str, Any] = {"cell_type": "code", "metadata": {}, "execution_count": None, "outputs": []}
        return {
            "nbformat": 4,
            "nbformat_minor": 4,
            "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}},
            "cells": [
                {"cell_type": "markdown", "metadata": {}, "source": _INTRODUCTION},
                *({**code, "source": source.strip()} for source in sources),
            ],
        }
