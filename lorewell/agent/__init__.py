"""Memory for agents: six tools, a loop that uses them, and a wrapper for an `openai` client."""

from lorewell.agent.loop import Agent
from lorewell.agent.outbox import EventsLostError
from lorewell.agent.toolbox import Toolbox
from lorewell.agent.wrapper import wrap

__all__ = ["Agent", "EventsLostError", "Toolbox", "wrap"]
