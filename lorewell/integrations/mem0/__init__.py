"""mem0's API over Lorewell. It does not need `mem0ai`."""

from lorewell.integrations.mem0.config import UnusedConfigWarning
from lorewell.integrations.mem0.memory import AsyncMemory, Memory

__all__ = ["AsyncMemory", "Memory", "UnusedConfigWarning"]
