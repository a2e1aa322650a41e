"""The best way to spend a budget, found by replaying stored chains. See docs/advice-method.md."""

from dvw_assets.advice.adviser import FEWEST_PROBLEMS, Adviser
from dvw_assets.advice.calibration import fit_confidence
from dvw_assets.advice.catalogue import Budget
from dvw_assets.advice.tables import DEFAULT_TOLERANCE, advice_tables, advise_on, advisers_of, main_budget
from dvw_assets.advice.verdicts import ArmAdvice

__all__ = [
    "DEFAULT_TOLERANCE",
    "FEWEST_PROBLEMS",
    "Adviser",
    "ArmAdvice",
    "Budget",
    "advice_tables",
    "advise_on",
    "advisers_of",
    "fit_confidence",
    "main_budget",
]
