"""lm-evaluation-harness: `samples_<task>_<stamp>.jsonl`, a line per problem and filter."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dvw_assets.sources.cells import cell_text, read_verdict
from dvw_assets.sources.choices import CHOICES_NAMES
from dvw_assets.sources.columns import usual_cell
from dvw_assets.sources.golds import read_gold
from dvw_assets.sources.imports.harness import NOT_GENERATED, HarnessSettings, problem_of, run_of, tell_fields
from dvw_assets.sources.imports.source import ImportedChain, Source, settings_in, validated
from dvw_assets.sources.json_rows import dig
from dvw_assets.sources.problem_columns import CONTEXT_NAMES, QUESTION_NAMES

_LM_EVAL_FIELDS = {
    **{"id": "doc_id", "question": "doc", "gold": "target"},
    **{"text": "resps", "settings": "arguments", "correct": "exact_match"},
}


class _LmEvalLine(BaseModel):
    doc_id: int
    doc: dict[str, Any] = {}
    target: Any
    resps: list[list[Any]]
    filter: str | None = None


def read_chains(path: Path, source: Source) -> Iterator[ImportedChain]:
    run = run_of(path, source)
    # Each model has a folder of its own, with `__` for the slashes in its name.
    folder = path.parent.name.replace("__", "/") if path.parent != source.root else None
    model = cell_text(dig(run.results, "model_name")) or folder
    prompting = {
        "shots": dig(run.results, "n-shot", run.task),
        "system": dig(run.results, "system_instruction"),
        "template": dig(run.results, "chat_template_sha"),
    }
    first_filter: dict[int, str | None] = {}
    for record in source.records(path):
        line = validated(_LmEvalLine, record.fields, record)
        texts = dig(line.resps, 0)
        if not texts or not all(isinstance(text, str) for text in texts):
            source.notes.count(NOT_GENERATED, record.place)
            continue
        if not first_filter:
            tell_fields(source, _LM_EVAL_FIELDS, record.fields)
        if first_filter.setdefault(line.doc_id, line.filter) != line.filter:
            source.notes.count(
                "Lines that repeat a problem's chains for another filter, skipped", record.place
            )
            continue
        arguments = record.fields.get("arguments")
        prompt = dig(arguments, "gen_args_0", "arg_0") or dig(arguments, 0, 0)
        stated = dig(arguments, "gen_args_0", "arg_1") or dig(arguments, 0, 1)
        settings = validated(HarnessSettings, stated or {}, record)
        question, context = (
            cell_text(usual_cell(line.doc, names)) for names in (QUESTION_NAMES, CONTEXT_NAMES)
        )
        if question and context and context not in question:
            question = f"{context}\n\n{question}"
        gold = read_gold(line.target, record, any_of=True)
        problem = ImportedChain(
            record.place,
            f"{run.task}/{line.doc_id}",
            problem_of(
                question or cell_text(prompt), gold, usual_cell(line.doc, CHOICES_NAMES), line.doc, source
            ),
            model,
            settings.mode,
            settings_in(None if settings.mode == "greedy" else stated, **prompting),
            source_correct=read_verdict(record.fields.get("exact_match")) if len(texts) == 1 else None,
            limit_tokens=settings.limit,
        )
        for number, text in enumerate(texts):
            yield problem._replace(sample=f"{run.stamp} {number}", text=text)
