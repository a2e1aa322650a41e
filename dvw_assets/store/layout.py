"""Where everything lives in a data folder."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from dvw_assets.study import Arm, Partition

_PLAIN_NAME = re.compile(r"[A-Za-z0-9]+([._-][A-Za-z0-9]+)*")
_LONGEST_NAME = 64


def usual_data_folder() -> Path:
    """Where studies are kept unless another folder is named."""
    return Path(os.environ.get("DVW_DATA") or "data").expanduser().absolute()


def digest(*parts: object) -> str:
    """A short, stable hash of JSON-like values."""
    return content_digest(json.dumps(parts, sort_keys=True).encode())


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def slug(text: str) -> str:
    return "-".join(re.findall(r"[A-Za-z0-9]+", text))[-40:].strip("-") or "x"


def safe_name(name: str) -> str:
    """The name itself if it is safe as a folder; otherwise a safe one that no other name gets."""
    if _PLAIN_NAME.fullmatch(name) and len(name) <= _LONGEST_NAME:
        return name
    return f"{slug(name)}--{digest(name)}"


def arm_folders(arm: Arm) -> Arm:
    return Arm(*map(safe_name, arm))


def partition_path(partition: Partition) -> Path:
    return Path(*arm_folders(partition.arm), f"level{partition.level}")


@dataclass(frozen=True)
class StudyFolder:
    """The study, its problems, its overrides and its traces must be kept. The rest is rebuilt from them."""

    root: Path

    @property
    def study_file(self) -> Path:
        return self.root / "study.toml"

    @property
    def problems_file(self) -> Path:
        return self.root / "problems.parquet"

    @property
    def overrides_file(self) -> Path:
        return self.root / "overrides.csv"

    @property
    def traces(self) -> Path:
        return self.root / "traces"

    @property
    def set_aside(self) -> Path:
        return self.root / "set_aside"

    @property
    def derived(self) -> Path:
        return self.root / "derived"

    @property
    def report(self) -> Path:
        return self.root / "report"

    def traces_of(self, partition: Partition) -> Path:
        return self.traces / partition_path(partition)
