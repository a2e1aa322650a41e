"""From an engine's name to a running engine."""

from importlib.util import find_spec
from pkgutil import resolve_name

from dvw_assets.engines.protocol import Engine, EngineSpec
from dvw_assets.errors import UserError

# What opens each engine, and the package that its extra installs.
_ENGINES = {
    "vllm": ("dvw_assets.engines.vllm:VllmEngine", "vllm"),
    "transformers": ("dvw_assets.engines.transformers:open_transformers", "torch"),
    "server": ("dvw_assets.engines.server:ServerEngine", "transformers"),
}


def choose_engine(kind: str, server: str | None) -> str:
    """Settle `auto`, and refuse an engine that cannot run here. `module:Class` names one's own engine."""
    if kind == "auto":
        kind = "server" if server else "vllm" if _vllm_has_a_device() else "transformers"
    if ":" in kind:
        return kind
    if kind not in _ENGINES:
        raise UserError(f"There is no engine {kind!r}. Choose auto, {', '.join(_ENGINES)}.")
    require_extra(kind, _ENGINES[kind][1])
    if kind == "server" and not server:
        raise UserError("The server engine needs an address. Pass --server URL, or set the model's `server`.")
    return kind


def require_extra(extra: str, package: str) -> None:
    if not find_spec(package):
        raise UserError(
            f"Generating needs {package}, which is not installed. In dvw's folder, run "
            f'`pip install ".[{extra}]"`; or pass --no-generate to analyse what is stored.'
        )


def open_engine(kind: str, spec: EngineSpec) -> Engine:
    kind = choose_engine(kind, spec.server)
    engine: Engine = resolve_name(kind if ":" in kind else _ENGINES[kind][0])(spec)
    return engine


def _vllm_has_a_device() -> bool:
    """The official build installs on a machine with no GPU, but cannot run there."""
    if not find_spec("vllm"):
        return False
    from vllm.platforms import current_platform

    return not current_platform.is_unspecified()
