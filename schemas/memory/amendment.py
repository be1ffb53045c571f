"""What an editor asks to change in a fact."""

from datetime import date
from typing import Literal

from lorewell.schemas.base import Frozen
from lorewell.schemas.events.event import Moment


class Amendment(Frozen):
    """What is None stays as it is."""

    text: str | None = None
    subject: str | None = None
    predicate: str | None = None
    object: str | None = None
    valid_from: Moment | None = None
    valid_to: Moment | Literal["open"] | None = None
    happens_on: date | None = None
    never_true: bool = False

    @property
    def has_triple(self) -> bool:
        return any((self.subject, self.predicate, self.object))

    @property
    def has_dates(self) -> bool:
        return any((self.valid_from, self.valid_to, self.happens_on))
