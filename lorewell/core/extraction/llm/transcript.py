"""What the LLM is shown: turns to read, the turns before them, and the facts already noted."""

from dataclasses import dataclass
from datetime import datetime

from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.statement import Turn


@dataclass(frozen=True, slots=True)
class Earlier:
    """The end of a turn that came just before. It explains, and is no source of facts."""

    event_id: str
    said_at: datetime
    speaker: str
    text: str


@dataclass(frozen=True, slots=True)
class Line:
    """A person's turn, in its conversation."""

    turn: Turn
    text: str
    """The turn's text, or one piece of a long one."""
    chat: int = 0
    """The same for all turns of a session."""
    before: tuple[Earlier, ...] = ()
    """Oldest first."""
    drafts: tuple[Claim, ...] = ()
    """What has been read from this turn so far, usually by the local extractor."""

    @property
    def question(self) -> Earlier | None:
        """The turn just before, if someone else asked something in it."""
        last = self.before[-1] if self.before else None
        asks = last and last.speaker != self.turn.name and not {*"?？؟"}.isdisjoint(last.text)
        return last if asks else None
