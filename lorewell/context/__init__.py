"""Working memory: a conversation of any length, kept within a budget of tokens.

Turns are cut into spans and scored (`worth`), the budget goes to the spans that give most for
their tokens (`allocation`), and each turn is refilled from what it keeps (`extracts`, `rewrites`).
"""

from lorewell.context.compression.budget import BudgetError
from lorewell.context.compression.compressor import Compressor, Session

__all__ = ["BudgetError", "Compressor", "Session"]
