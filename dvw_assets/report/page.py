"""The report's files: the page with all that it loads, the findings and the tables."""

import base64
import json
import re
from collections.abc import Collection, Iterable, Iterator
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from dvw_assets.grading.replies import THINKING_MARKERS
from dvw_assets.report.answer import Answer, advised, answer_of, graded_as
from dvw_assets.report.contents import Finding, findings_of, for_readers
from dvw_assets.report.problems import script, short_hash
from dvw_assets.report.provenance import settings_of, software_of
from dvw_assets.report.section import Tables
from dvw_assets.report.tabular import shown, to_csv, unit_of
from dvw_assets.report.words import TableRow, arm_name
from dvw_assets.schemas.problems import UNKNOWN_GOLD
from dvw_assets.study import Study, arm_label

_PACKAGE = files("dvw_assets.report")
# The page's own scripts, in the order in which they run. They share one scope.
_SCRIPTS = ["core", "prose", "table", "chart", "answer", "evidence", "problems", "chain", "problem", "app"]
# A longer table is loaded when it is opened, and a still longer one is whole only in its CSV file.
_ROWS_IN_THE_PAGE, _MOST_ROWS = 1000, 20_000
_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=^\d)[.)](?= )|(?<=www)\.|:(?=//)"
)


def render_report(
    study: Study,
    results: Tables,
    schemas: dict[str, Any],
    figures: Collection[str],
    partitions: list[TableRow],
    on_demand: Iterable[tuple[str, bytes]],
) -> Iterator[tuple[str, bytes]]:
    """Relative paths and contents. `on_demand` is the named JSON that the page loads when it needs it."""
    tables = for_readers(study, results)
    answer, findings = answer_of(study, tables), findings_of(study, tables)
    views: dict[str, Any] = {}
    loaded = {}

    def data_file(name: str, content: bytes) -> tuple[str, bytes]:
        # Named after its content, so that a page never loads what another run wrote.
        loaded[name] = f"data/{name}.{short_hash(content)}.js"
        return loaded[name], script(content)

    yield data_file("present", b"true")
    yield from (data_file(name, content) for name, content in on_demand)
    for name, table in tables.items():
        fields = schemas[name].columns
        views[name] = {
            "description": schemas[name].description,
            "meanings": {column: fields[column].description for column in fields},
            "height": table.height,
        }
        if table.height <= _ROWS_IN_THE_PAGE:
            views[name]["view"] = shown(table)
        else:
            yield data_file(name, json.dumps(shown(table.head(_MOST_ROWS))).encode())
    yield from ((f"tables/{name}.csv", to_csv(table)) for name, table in results.items())
    yield "tables/README.md", _template("tables.md", tables=results, schemas=schemas, unit_of=unit_of)
    yield from _typesetter()
    yield (
        "FINDINGS.md",
        _template(
            "FINDINGS.md", study=study, answer=answer, findings=findings, tables=tables, figures=figures
        ),
    )
    data = _page_data(study, tables, answer, findings) | {
        "tables": views,
        "files": loaded,
        "settings": settings_of(study),
        "software": software_of(partitions),
    }
    page = _template(
        "index.html",
        study=study,
        answer=answer,
        data=data,
        font=base64.b64encode((_PACKAGE / "vendor" / "inter.woff2").read_bytes()).decode(),
        style=_source("web/page.css"),
        libraries=_source("vendor/libraries.js"),
        scripts="\n".join(_source(f"web/{name}.js") for name in _SCRIPTS),
    )
    yield "index.html", page


def _page_data(study: Study, tables: Tables, answer: Answer, findings: list[Finding]) -> dict[str, Any]:
    ladder = (
        tables["advice_by_budget"].partition_by("limit", "budget") if "advice_by_budget" in tables else []
    )
    models = {model.name: model for model in study.models}
    return {
        "name": study.name,
        "gradedAs": graded_as(study),
        "arms": [
            {
                **arm._asdict(),
                "label": arm_label(*arm),
                "forcing": "" if study.imported else study.modes[arm.mode].forcing,
                "markers": [
                    (models[arm.model].thinking_start, models[arm.model].thinking_end),
                    *THINKING_MARKERS,
                ],
            }
            for arm in study.arms
        ],
        "caps": study.caps,
        "wholeChains": study.whole_chains,
        "imported": bool(study.imported),
        "isMath": study.answers.kind in ("math", None),
        "difficulties": study.difficulties,
        "unknownGold": UNKNOWN_GOLD,
        "alerts": answer.alerts,
        "remarks": answer.remarks,
        "notes": study.imported.notes if study.imported else [],
        "statement": answer.statement._asdict(),
        "duel": answer.duel._asdict(),
        "advisedArm": arm_name(tables["advice"].filter(rank=1).row(0, named=True))
        if "advice" in tables
        else None,
        "mainBudget": tables["advice"]["budget"][0] if "advice" in tables else None,
        "rungs": [
            {
                "limit": rung["limit"][0],
                "budget": rung["budget"][0],
                "statement": advised(study, rung)._asdict(),
                "arms": shown(rung.sort("rank"), only=["model", "summary", "accuracy", "tokens"]),
            }
            for rung in sorted(ladder, key=lambda rung: rung["budget"][0])
        ],
        "findings": [
            {
                "chapter": chapter,
                "name": section.name,
                "question": section.question,
                "caption": section.caption,
                "sentences": sentences,
                "chart": chart
                and {
                    **vars(chart),
                    "panels": list(chart.panels.items()),
                    "series": list(chart.series.items()),
                },
                "tables": [name for name in section.tables if name in tables],
            }
            for chapter, section, sentences, chart in findings
        ],
    }


def _source(path: str) -> str:
    return _PACKAGE.joinpath(*path.split("/")).read_text(encoding="utf-8")


def _typesetter() -> Iterator[tuple[str, bytes]]:
    katex = _PACKAGE / "vendor" / "katex"
    yield "vendor/LICENCES.txt", (_PACKAGE / "vendor" / "LICENCES.txt").read_bytes()
    yield from ((f"vendor/{name}", (katex / name).read_bytes()) for name in ("katex.js", "katex.css"))
    yield from ((f"vendor/fonts/{font.name}", font.read_bytes()) for font in (katex / "fonts").iterdir())


def _template(name: str, **context: Any) -> bytes:
    templates = Environment(
        loader=PackageLoader("dvw_assets.report"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["literal"] = _literal
    return templates.get_template(name).render(context).encode()


def _literal(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))
