"""Works out what is true in a fact's place, from an editor's text and the parts that they set."""

from datetime import datetime
from typing import NamedTuple

from lorewell.core.editing import phrasing, replies
from lorewell.core.editing.reader import Reader
from lorewell.core.ingest.claims import essence, slot_and_key
from lorewell.core.ingest.secrets import MASK, mask
from lorewell.core.language.text import fold, terms, words
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.memory.amendment import Amendment
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.memories import Fact
from lorewell.schemas.memory.statement import OF_ITS_TYPE, Statement


class Amended(NamedTuple):
    statements: list[Statement]
    """The first takes the old fact's place. None does after a bare retraction."""
    never_true: bool
    sets_dates: bool


def amended(fact: Fact, old: Claim, asked: Amendment, reader: Reader) -> Amended:
    """`old` is the claim whose wording the fact has."""
    parts = reader.parts(asked.text or "")
    denials = [part for part in parts if replies.denies(part, old)]
    never_true = asked.never_true or bool(denials)
    rest = [part for part in parts if not (part in denials and replies.adds_nothing(part, old))]
    text = asked.text if rest == parts else " ".join(rest)
    if text and not asked.has_triple and (value := replies.bare_value(text, old)):
        text, asked = None, asked.model_copy(update={"object": value})
    if text and not asked.has_triple:
        first, *others = _from_text(text, old, reader)
    elif asked.has_triple or asked.has_dates:
        first, others = _from_parts(fact, old, asked, reader), []
        first = reader.worded(first, text) if text else first
    else:
        return Amended([], never_true, sets_dates=False)
    first = first.model_copy(update={"happens_on": asked.happens_on or first.happens_on})
    sets_dates = never_true or bool(asked.valid_from or asked.valid_to)
    if sets_dates:
        keeps_time = never_true or slot_and_key(first, old.project)[1] == old.key
        first = first.model_copy(update=_dates(first, asked, fact if keeps_time else None))
    first = first.model_copy(update={"replaces": (old.key,)})
    statements = [_crediting(each, old, asked.text or "", reader) for each in (first, *others)]
    return Amended(statements, never_true, sets_dates)


def check_dates(result: Fact, asked: Amendment) -> None:
    """Refuses dates that the timeline had to bend, or that leave the fact no time."""
    if asked.valid_from not in (None, result.valid_from):
        raise InvalidInputError(
            "valid_from: must lie in the past, and not before the start of the fact that this one "
            "replaces. If that fact was never true, retract it."
        )
    if isinstance(end := asked.valid_to, datetime):
        is_empty = end <= result.valid_from and result.status != "superseded"
        if is_empty or end != result.valid_to:
            raise InvalidInputError("valid_to: must come after the fact's start.")


def _crediting(new: Statement, old: Claim, written: str, reader: Reader) -> Statement:
    """Ties a statement to the old fact's events, if "she" or "he" took a name from there."""
    name = set(terms(old.subject)) - set(terms(f"{reader.own} {written}"))
    is_borrowed = not name.isdisjoint(terms(f"{new.subject} {new.text}"))
    return new.model_copy(update={"context": old.lineage}) if is_borrowed else new


def _dates(new: Statement, asked: Amendment, kept: Fact | None) -> dict[str, datetime | None]:
    start = asked.valid_from or new.valid_from or (kept.valid_from if kept else None)
    end = asked.valid_to or new.valid_to or (kept.valid_to if kept else None)
    return {"valid_from": start, "valid_to": end if isinstance(end, datetime) else None}


def _from_text(text: str, old: Claim, reader: Reader) -> list[Statement]:
    if found := reader.read(text):
        return sorted(found, key=lambda each: (each.predicate != old.predicate, each.ended))
    if replies.negates(text, old):
        opposite = _like(old, negated=True)
        if replies.adds_nothing(text, old):
            text = phrasing.sentence(
                reader.name_of(old.subject), old.predicate, old.object, negated=True
            )
        return [reader.worded(opposite, text)]
    if replies.is_negative(text):
        return [reader.noted(text)]
    # Wording that the extractor cannot read still fills the old slot, for later updates.
    slot = old.model_dump(include={"subject", "predicate", "category", "exclusive", *OF_ITS_TYPE})
    return [reader.noted(text).model_copy(update=slot | {"context": old.lineage})]


def _from_parts(fact: Fact, old: Claim, asked: Amendment, reader: Reader) -> Statement:
    predicate, negated = _positive(asked.predicate or fact.predicate)
    is_over = fact.valid_to is not None and fact.valid_to <= reader.now
    new = _like(
        old,
        subject=reader.subject_named(asked.subject or old.subject),
        predicate=predicate,
        object=asked.object or old.object,
        negated=negated,
        ended=old.ended,
        valid_to=None if is_over else fact.valid_to,
    )
    is_same = (new.predicate, essence(new.object)) == (old.predicate, essence(old.object))
    # The day of a move is not the next one's. The day of a plan outlasts a change of its object.
    keeps_day = not old.exclusive and (is_same or asked.never_true or old.category == "plan")
    day = asked.happens_on or (old.happens_on if keeps_day else None)
    text = _sentence(new, old, asked, reader.name_of(new.subject))
    if day:
        text = f"{text.removesuffix('.')} on {day}."
    if (safe := mask(text)) != text and new.object not in safe:
        new = new.model_copy(update={"object": MASK})
    update = {"text": safe, "quote": safe, "happens_on": day}
    if is_same:
        return new.model_copy(update=update | {"known_as": old.known_as})
    return new.model_copy(update=update | _traits(new, old, safe, reader))


def _sentence(new: Statement, old: Claim, asked: Amendment, name: str) -> str:
    """The old wording with the new object, if that stays true, or else a plain sentence."""
    same_frame = all(
        getattr(new, part) == getattr(old, part) for part in ("subject", "predicate", "negated")
    )
    if same_frame and old.object == old.text:
        return new.object
    is_dated = old.valid_from or old.valid_to or old.happens_on
    wording = phrasing.undated(old.text) if is_dated else old.text
    # "Moved to Lisbon" would tell of an event that the editor did not mention.
    tells_event = old.marks_change and (old.exclusive or (asked.object and not asked.never_true))
    kept = phrasing.with_value(wording, old.object, new.object)
    if kept and same_frame and not tells_event:
        return kept
    value = phrasing.with_article(new.object, old.text, old.object)
    return phrasing.sentence(name, new.predicate, value, negated=new.negated)


def _traits(new: Statement, old: Claim, text: str, reader: Reader) -> dict[str, object]:
    """How the new fact competes and is ended, as it would if the user had said it."""
    is_other = new.predicate != old.predicate
    for read in reader.read(text):
        if (fold(read.subject), read.predicate) == (fold(new.subject), new.predicate):
            return read.model_dump(include={"known_as", *["category", "exclusive"] * is_other})
    return {"exclusive": False} if is_other else {}


def _positive(predicate: str) -> tuple[str, bool]:
    """A fact's predicate as its claims hold it, and whether it is negated."""
    if not (name := "_".join(words(predicate))):
        raise InvalidInputError("predicate: must have a word, such as lives_in")
    if name == "dislikes":
        return "likes", True
    return name.removeprefix("not_"), name.startswith("not_")


def _like(old: Claim, **changes: object) -> Statement:
    kept = {"subject", "predicate", "object", "text", "quote", "category", "exclusive"}
    return Statement.model_validate(
        old.model_dump(include=kept | OF_ITS_TYPE) | {"context": old.lineage} | changes
    )
