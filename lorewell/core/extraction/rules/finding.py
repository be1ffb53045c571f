"""What the readers of a clause return."""

from dataclasses import dataclass

from lorewell.core.extraction.parsing.tokens import Phrase
from lorewell.core.extraction.rules.people import Person
from lorewell.schemas.memory.statement import Category


@dataclass(frozen=True, slots=True)
class Finding:
    """A statement before it is worded and dated."""

    who: Person
    predicate: str
    object: str
    category: Category
    negated: bool = False
    exclusive: bool = False
    ended: bool = False
    happens: bool = False
    """It is an event, so a date in the clause is the day on which it happens."""
    temporary: bool = False
    """A date in the clause is the last day on which it holds."""
    changes: bool = False
    confidence: float = 0.85
    text: str = ""
    """Empty where the clause's own words will do."""
    words: Phrase = ()
    """The words of the clause that name the object."""
    drug: str = ""
    """What the object is a dose of."""
    leaves_out: Phrase = ()
    """The words of the clause that belong to other members of a list."""
