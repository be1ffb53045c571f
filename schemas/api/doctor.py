"""What `lorewell doctor` finds. Nothing in it is a secret or a user's text."""

from typing import Literal

from pydantic import computed_field

from lorewell.schemas.base import Frozen
from lorewell.schemas.memory.storage import EncoderStamp

State = Literal["ok", "off", "untested", "problem"]
"""`off`: optional, and not configured. `untested`: it cannot be checked from here, or yet."""


class Check(Frozen):
    part: str
    state: State
    detail: str
    """For a problem, its cause and its fix."""


class Checkup(Frozen):
    checks: tuple[Check, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return all(check.state != "problem" for check in self.checks)


class Contents(Frozen):
    """What `lorewell doctor` counts in a store's folder."""

    users: int = 0
    events: int = 0
    dead_letters: int = 0
    encoders: tuple[EncoderStamp, ...] = ()
    """The encoders that made the stored vectors."""
