"""NeMo-Skills: a folder per benchmark, in which `output-rs<seed>.jsonl` has one chain of each problem."""

import re
from collections.abc import Iterator
from pathlib import Path

from dvw_assets.sources.cells import cell_text, last_number, read_verdict
from dvw_assets.sources.golds import read_gold
from dvw_assets.sources.imports.harness import GROUPING_NAMES, problem_of, tell_fields
from dvw_assets.sources.imports.source import ImportedChain, Source, has_stopped, with_thinking
from dvw_assets.sources.imports.table import read_count
from dvw_assets.sources.problem_columns import ID_NAMES, QUESTION_NAMES

FILE_NAME = re.compile(r"output(?:-rs(?P<seed>\d+)|-greedy)?\.jsonl(?:\.gz)?")
TELLING_FIELDS = {"generation", "predicted_answer"}
# A line also carries every column of its data set, so that only these may be read.
_NEMO_NAMES = {
    "id": ID_NAMES,
    "question": QUESTION_NAMES,
    "gold": ("expected_answer",),
    "text": ("generation",),
    "thinking": ("reasoning_content",),
    "answer": ("predicted_answer",),
    "correct": ("symbolic_correct", "is_correct"),
    "score": ("reward_model_score",),
    "tokens": ("num_generated_tokens",),
    "finish_reason": ("finish_reason",),
    **GROUPING_NAMES,
}


def read_chains(path: Path, source: Source) -> Iterator[ImportedChain]:
    name = FILE_NAME.fullmatch(path.name)
    seed = name["seed"] if name else None
    *above, benchmark = path.parent.relative_to(source.root).parts or [""]
    model = "/".join(folder for folder in above if folder != "eval-results") or None
    if benchmark:
        source.notes.remark(f"The folder `{benchmark}` was read as a benchmark.")
    named = source.options.columns
    sampled_too = any("-rs" in other.name for other in source.files)
    for number, record in enumerate(source.records(path), 1):
        fields = {
            role: own
            for role, names in _NEMO_NAMES.items()
            for own in ([named[role]] if role in named else reversed(names))
            if own in record.fields
        }
        if number == 1:
            tell_fields(source, fields, record.fields)
        cells = {role: record.fields[own] for role, own in fields.items()}
        # The files list the problems in one order, and not every benchmark has ids.
        problem_id = cell_text(cells.get("id")) or str(number)
        gold = read_gold(cells["gold"], record, any_of=True) if cells.get("gold") is not None else None
        yield ImportedChain(
            record.place,
            f"{benchmark}/{problem_id}" if benchmark else problem_id,
            problem_of(cell_text(cells.get("question")), gold, None, record.fields, source),
            model,
            "unseeded" if seed is None and sampled_too else None,
            sample=seed or "0",
            text=with_thinking(cell_text(cells.get("thinking")), cell_text(cells.get("text"))),
            answer=cell_text(cells.get("answer")),
            source_correct=read_verdict(cells.get("correct")),
            score=last_number(cells.get("score")),
            length_tokens=read_count(cells.get("tokens"), "tokens", record),
            stopped=has_stopped(cells.get("finish_reason")),
        )
