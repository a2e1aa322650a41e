"""The engine for a model that another program serves over HTTP."""

from dvw_assets.engines.server.connection import RETRY_VARIABLE, ServerFailingError
from dvw_assets.engines.server.engine import ServerEngine
from dvw_assets.engines.server.tokenizers import served_tokenizer

__all__ = ["RETRY_VARIABLE", "ServerEngine", "ServerFailingError", "served_tokenizer"]
