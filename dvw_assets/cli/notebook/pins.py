"""The library versions that a study began with. The notebook runs this before it installs an engine."""

import json
import sys
from collections import Counter
from pathlib import Path

from dvw_assets.schemas.parquet import unreadable_parquet
from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.trace_files import all_trace_files
from dvw_assets.store.traces import scan_traces

_LIBRARIES = ("vllm", "torch", "transformers")
# For a study with no chains yet: the release that the tests run.
_FIRST_PINS = {"vllm": ["vllm==0.32.*"], "transformers": []}


def study_pins(folder: StudyFolder, engine: str) -> list[str]:
    """Requirements for pip: the versions that made most of this engine's stored chains."""
    files = all_trace_files(folder.traces)
    damaged = unreadable_parquet([file.path for file in files])
    stored = scan_traces(file for file in files if file.path not in damaged).select("provenance").collect()
    builds = Counter(
        # What follows a plus names the hardware of a build, which may differ here.
        tuple(f"{name}=={facts[name].partition('+')[0]}" for name in _LIBRARIES if name in facts)
        for facts in map(json.loads, stored["provenance"].drop_nulls())
        if facts.get("engine") == engine
    )
    return list(builds.most_common(1)[0][0]) if builds else _FIRST_PINS[engine]


if __name__ == "__main__":
    study, engine, out = sys.argv[1:]
    Path(out).write_text("\n".join(study_pins(StudyFolder(Path(study)), engine)), encoding="utf-8")
