"""Turns statements into claims, and tells which claims say the same or contradict each other."""

from collections.abc import Iterable, Iterator, Sequence

import regex

from lorewell.core.language.emotion import emotion_entropy
from lorewell.core.language.text import fold, stem, words
from lorewell.core.memory import keyed
from lorewell.core.memory.projects import project_of
from lorewell.core.prompt.block_tags import without_echo
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.fact_types import WITHHELD
from lorewell.schemas.memory.ledger import Claim, Origin
from lorewell.schemas.memory.memories import Episode
from lorewell.schemas.memory.statement import Statement, Turn

# An extractor would take the mark for a request not to remember the turn.
_WITHHELD = regex.compile(rf"{regex.escape(WITHHELD)}[.?]\s*")
_DETERMINERS = frozenset({"a", "an", "the", "my", "our", "some"})
# "AB+" is not "AB-", and "$500" is not "€500".
_SIGNS = regex.compile(r"[\p{Sc}%]|(?<=\w)[+-](?!\w)|(?<!\w)-(?=\d)")


def turn_of(event: LoggedEvent) -> Turn | None:
    """Only a person's own words make facts: never an assistant's guess or a tool's output."""
    if event.kind != "message" or event.role != "user":
        return None
    spoken = (each.transcript for each in event.attachments if each.type in ("audio", "voice"))
    text = "\n".join(filter(None, [without_echo(event.content), *spoken]))
    if not (text := _WITHHELD.sub("", text)):
        return None
    return Turn(
        event_id=event.event_id,
        text=text,
        said_at=event.occurred_at,
        subject=event.speaker or event.user_id,
        name=event.speaker or "User",
    )


def claims_of(
    event: LoggedEvent,
    statements: Iterable[Statement],
    origin: Origin,
    episodes: Sequence[Episode] = (),
) -> list[Claim]:
    claims, statements = [], list(_overheard(statements) if event.overheard else statements)
    for position, statement in enumerate(statements):
        project = event.project if origin == "keyed" else project_of(statement, event, statements)
        slot, key = (keyed.slot_and_key if origin == "keyed" else slot_and_key)(statement, project)
        opening = statement.quote[:40]
        claims.append(
            Claim(
                **statement.model_dump(include=set(Statement.model_fields)),
                id=digest(event.event_id, key, origin, position),
                slot=slot,
                key=key,
                event_id=event.event_id,
                episode_id=next((each.id for each in episodes if opening in each.text), None),
                said_at=event.occurred_at,
                position=position,
                origin=origin,
                emotion_entropy=round(emotion_entropy(statement.quote, event.signals), 3),
                agent_id=event.agent_id,
                session_id=event.session_id,
                project=project,
                misdated=event.misdated,
            )
        )
    return claims


def _overheard(statements: Iterable[Statement]) -> Iterator[Statement]:
    """Anyone can write in a group, and a category is what puts a fact into every prompt."""
    for statement in statements:
        if statement.category != "instruction":
            yield statement.model_copy(update={"category": "other", "always_told": False})


def keyed_claims(event: LoggedEvent) -> list[Claim]:
    """The claim of an event of kind `fact`, which takes no extractor."""
    return claims_of(event, [keyed.statement_of(event)], "keyed") if event.kind == "fact" else []


def slot_and_key(statement: Statement, project: str | None = None) -> tuple[str, str]:
    """`project` is the one in which the statement holds. Each has slots of its own."""
    value = essence(statement.text if statement.is_quotation else statement.object)
    topic = (fold(statement.subject), statement.predicate, *filter(None, [project]))
    slot = digest(*topic) if statement.exclusive else digest(*topic, value)
    # Two trips to Rome are two facts; living in Rome is one, whatever dates come with it.
    occasion = None if statement.exclusive else statement.happens_on
    return slot, f"{slot}.{digest(value, statement.negated, occasion, length=8)}"


def essence(phrase: str) -> str:
    """A phrase without what does not change its meaning: case, articles and inflection."""
    found = words(phrase)
    if len(found) > 1 and found[0] in _DETERMINERS:
        found = found[1:]
    return " ".join([*map(stem, found), *_SIGNS.findall(phrase)]) or fold(phrase)


def contradict(one: Claim, other: Claim) -> bool:
    if one.slot != other.slot or one.key == other.key:
        return False
    if one.negated == other.negated:
        return one.exclusive and not one.negated
    if one.exclusive:
        return essence(one.object) == essence(other.object)
    return None in (one.happens_on, other.happens_on) or one.happens_on == other.happens_on


def restates(statement: Statement, claim: Claim) -> bool:
    """Whether the statement says what the claim from the same turn says, in other words."""
    ours, theirs = set(essence(statement.object).split()), set(essence(claim.object).split())
    alike = (ours <= theirs or theirs <= ours) and bool(ours) == bool(theirs)
    return alike and fold(statement.subject) == fold(claim.subject)
