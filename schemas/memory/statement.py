"""An extractor's input and output: turns, and the statements that they make."""

import operator
from datetime import date
from typing import Literal

from pydantic import AwareDatetime, Field

from lorewell.schemas.base import Frozen

Category = Literal[
    "identity",
    "relation",
    "health",
    "instruction",
    "preference",
    "possession",
    "habit",
    "plan",
    "experience",
    "other",
]

SURE = 0.55
"""Below this confidence a fact fades soon, and gives way to an LLM's reading of its turn."""
SAID = "said"
"""The predicate of a fact that keeps the speaker's sentence, as its triple is unsure."""
FORGET, PRIVATE = "forget", "private"
"""The predicates of requests to forget something earlier, and not to keep the turn itself."""
OF_ITS_TYPE = frozenset({"schema_version", "always_told"})
"""The fields that a statement has from a tenant's type, and hands on to its correction."""


class EarlierTurn(Frozen):
    event_id: str
    text: str


class Turn(Frozen):
    """A person's own words, with secrets masked and any pasted memory block removed."""

    event_id: str
    text: str
    said_at: AwareDatetime
    """In the speaker's own offset, which decides what "tomorrow" means."""
    subject: str
    """Who "I" is, as the subject of facts: the event's speaker, or else the user id."""
    name: str
    """Who "I" is, in the text of facts: the event's speaker, or else "User"."""
    replies_to: EarlierTurn | None = None
    """The turn just before, if it is another's."""
    follows: EarlierTurn | None = None
    """The speaker's own last turn, if it is one of the two before."""


class Statement(Frozen):
    """One thing that a turn asserts.

    Two statements say the same when subject, predicate, object and `negated` agree, letter case,
    articles and inflection aside. They conflict when only `negated` differs, or when the predicate
    is `exclusive` and the objects differ.
    """

    subject: str
    """The turn's subject, or someone else: "Ana's brother", "Marta"."""
    predicate: str
    """In snake case and in its positive form: a dislike is `likes` with `negated`."""
    object: str
    text: str
    """A sentence that stands alone, with calendar dates in place of relative ones."""
    category: Category
    quote: str
    """The words of the turn that say so, verbatim."""
    confidence: float = Field(default=0.8, ge=0, le=1)
    negated: bool = False
    exclusive: bool = False
    """The subject has one object of this predicate at a time: `lives_in`, `favourite_colour`."""
    ended: bool = False
    """It held once and holds no more: "I used to smoke", "I sold my van"."""
    marks_change: bool = False
    """It announces an update ("moved", "now", "any more"), which settles a tie in time."""
    denies_past: bool = False
    """A negation of the past too ("I have never..."), so it does not win just by being later."""
    valid_from: AwareDatetime | None = None
    """When it began to hold, if the turn says so: "since 2019", "moved last week"."""
    valid_to: AwareDatetime | None = None
    """When a passing state stops holding: "until Friday" ends as Saturday begins."""
    happens_on: date | None = None
    """The day of an appointment, a plan or an experience; the last day, if it names a period."""
    replaces: tuple[str, ...] = ()
    """The keys of earlier facts that this one outdates, where no shared predicate shows it."""
    known_as: tuple[str, ...] = ()
    """Names by which a later one can end it, the most exact first: "have saab", "have car"."""
    ends: tuple[str, ...] = ()
    """Names of the subject's earlier facts that it ends, if a name fits only one thing."""
    context: tuple[str, ...] = ()
    """The ids of other events that it drew on. Erasing one of them takes it back."""
    is_hint: bool = False
    """It sounds like a change, but is too doubtful to be a fact by itself."""
    schema_version: int = Field(default=0, exclude_if=operator.not_)
    """If it is of a tenant's own type, the version of the schema under which it was read."""
    always_told: bool = Field(default=False, exclude_if=operator.not_)
    gist: str = Field(default="", repr=False)
    """Internal: by this the local extractor matches later statements to it."""

    @property
    def is_quotation(self) -> bool:
        return self.predicate == SAID

    @property
    def is_asserted(self) -> bool:
        """False for a request, and for a hint of a change until it is found to outdate a fact."""
        return not self.is_request and not (self.is_hint and not self.replaces)

    @property
    def is_request(self) -> bool:
        """It asks for something to be forgotten, and is no fact."""
        return bool(self.gist) and self.predicate in (FORGET, PRIVATE)
