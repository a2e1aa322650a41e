"""The best way to spend a budget, found by replaying stored chains. The method is in docs/advice.md."""

from dvw_assets.advice.meters import predict_seconds
from dvw_assets.advice.tables import advice_by_time, advice_by_tokens, advice_tables

__all__ = ["advice_by_time", "advice_by_tokens", "advice_tables", "predict_seconds"]
