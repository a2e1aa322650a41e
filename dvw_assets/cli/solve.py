"""`dvw solve`"""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from dvw_assets.cli.advise import AverageOption, BudgetOption, ModelOption, ModeOption, SecondsOption
from dvw_assets.cli.import_ import ColumnOption, named_columns
from dvw_assets.cli.options import (
    DEFAULT_DATA,
    DEFAULT_PATIENCE,
    DataOption,
    EngineOption,
    JsonOption,
    PatienceOption,
    ServerOption,
    console,
    error_console,
    seconds_of,
)
from dvw_assets.cli.solve_options import (
    PromptTokensOption,
    SourceArgument,
    TrustOption,
    engine_output_aside,
    find_recipe,
)
from dvw_assets.errors import UserError
from dvw_assets.wording import printable


def solve(
    source: SourceArgument,
    question: Annotated[str | None, typer.Argument(help="One question, or - to read it from stdin.")] = None,
    problems: Annotated[
        Path | None,
        typer.Option(help="A file of questions, with or without gold answers."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Where its answers go: .jsonl, .json, .csv or .parquet."),
    ] = None,
    column: ColumnOption = None,
    budget: BudgetOption = None,
    average: AverageOption = None,
    seconds: SecondsOption = None,
    model: ModelOption = None,
    mode: ModeOption = None,
    engine: EngineOption = "auto",
    server: ServerOption = None,
    patience: PatienceOption = DEFAULT_PATIENCE,
    prompt_tokens: PromptTokensOption = None,
    trust_remote_code: TrustOption = False,
    seed: Annotated[int | None, typer.Option(help="Give a question the same chains each time.")] = None,
    as_json: JsonOption = False,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Answer a question, or a file of them, as a study advises."""
    if (question is None) == (problems is None) or (problems is None) != (out is None):
        raise UserError("Give one question in quotes, or --problems FILE with --out FILE.")
    if problems and not problems.is_file():
        raise UserError(f"--problems {problems}: there is no such file.")
    question = sys.stdin.read() if question == "-" else question
    if question is not None and not question.strip():
        raise UserError("The question is empty.")

    advising = {"budget": budget, "average": average, "seconds": seconds, "model": model, "mode": mode}
    recipe, load = find_recipe(
        source,
        data,
        advising,
        engine=engine,
        server=server,
        patience=seconds_of("--patience", patience),
        prompt_tokens=prompt_tokens,
        trust_remote_code=trust_remote_code,
    )
    if problems and out:
        from dvw_assets.cli.solve_file import describe, solve_file

        with engine_output_aside():
            tally = solve_file(recipe, load, problems, named_columns(column), out, seed)
        print(json.dumps(tally, indent=2) if as_json else describe(tally))
        return
    with engine_output_aside(), error_console.status("Loading the model") as status, load() as solver:
        status.update("Solving")
        solution = solver.solve(question or "", seed=seed)
    if as_json:
        print(json.dumps(asdict(solution), indent=2))
        return
    console.print(printable(solution.reply), end="\n\n")
    console.print(f"Answer: {printable(solution.answer or 'none')}", style="bold")
    console.print(
        f"Confidence: {solution.confidence:.0%}. Chains: {solution.chains}. Tokens: {solution.tokens:,}."
    )
