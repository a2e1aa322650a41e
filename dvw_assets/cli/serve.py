"""`dvw serve`"""

import logging
from functools import partial
from typing import Annotated

import typer

from dvw_assets.cli.advise import AverageOption, BudgetOption, ModelOption, ModeOption, SecondsOption
from dvw_assets.cli.options import (
    DEFAULT_DATA,
    DEFAULT_PATIENCE,
    DataOption,
    EngineOption,
    PatienceOption,
    ServerOption,
    console,
    seconds_of,
)
from dvw_assets.cli.solve_options import (
    PromptTokensOption,
    SourceArgument,
    TrustOption,
    find_recipe,
)


def serve(
    source: SourceArgument,
    host: Annotated[str, typer.Option(help="Any but loopback needs a key in DVW_SERVE_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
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
    queue: Annotated[int, typer.Option(min=1, help="The most requests that run or wait.")] = 256,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A web page that may ask. Repeatable.")
    ] = None,
    ignore_sampling: Annotated[
        bool, typer.Option("--ignore-sampling", help="Keep the recipe's temperature and top_p in all cases.")
    ] = False,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Serve a study's advice as an OpenAI-compatible chat endpoint."""
    patience_seconds = seconds_of("--patience", patience)
    import asyncio

    from dvw_assets.serving.app import Endpoint, run_server
    from dvw_assets.serving.supervisor import Supervisor

    endpoint = Endpoint(host, port, queue, [each.rstrip("/") for each in allow_origin or ()], ignore_sampling)
    with endpoint.bind() as listener:
        advising = {"budget": budget, "average": average, "seconds": seconds, "model": model, "mode": mode}
        recipe, load = find_recipe(
            source,
            data,
            advising,
            engine=engine,
            server=server,
            patience=patience_seconds,
            prompt_tokens=prompt_tokens,
            trust_remote_code=trust_remote_code,
        )
        logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X", level=logging.INFO)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/v1"
        console.print(f"Loading {recipe.model.name}.")
        ready = partial(console.print, f"Serving at {url}. Ctrl-C stops it.")
        asyncio.run(
            run_server(endpoint, listener, recipe.model.name, Supervisor(load, patience_seconds), ready)
        )
