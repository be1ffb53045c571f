"""Makes a statement of a fact that an LLM proposed, unless it is invented.

What a turn means is the model's to say. The checks only tie the fact to the person's own words.
"""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import TypedDict

import regex

from lorewell.core.declared.statements import as_declared
from lorewell.core.extraction.llm.grounding import Source, content, numbers
from lorewell.core.extraction.llm.predicates import canonical, describe
from lorewell.core.extraction.llm.prompt import Prompt
from lorewell.core.extraction.llm.proposal import Proposal
from lorewell.core.extraction.llm.quotes import own_words
from lorewell.core.extraction.llm.transcript import Line
from lorewell.core.language.dates import DateMention, find_dates, with_calendar_dates
from lorewell.core.language.text import fold
from lorewell.schemas.memory.statement import Statement, Turn

_SELF = {"i", "me", "myself", "we", "user", "the user", "speaker", "the speaker", "ich", "我", "私"}
_THE_USER = regex.compile(r"(?i)^(?:the )?(?:user|speaker)\b")
_OWNED = regex.compile(r"(?i)(?:my|our|(?P<owner>.+?)['’]s) (?P<whom>.+)")


class _Timing(TypedDict, total=False):
    valid_from: datetime
    valid_to: datetime
    happens_on: date


def vet(proposal: Proposal, line: Line, prompt: Prompt) -> Statement | None:
    turn = line.turn
    name, denied = canonical(proposal.predicate)
    quote = own_words(proposal.quote, turn.text)
    if not (name and quote):
        return None
    said = _terms(f"{proposal.subject} {proposal.object} {proposal.text}")
    said -= _terms(f"user {turn.name}")
    if not _has_their_words(proposal, said, line, prompt):
        return None
    own = Source(turn.text)
    borrowed = {term for term in said - _terms(name) if not _has(own, term)}
    subject, predicate = _subject(proposal.subject, turn), describe(name)
    text = with_calendar_dates(_THE_USER.sub(lambda _: turn.name, proposal.text), turn.said_at)
    is_unnamed = subject == turn.subject and fold(turn.name) not in fold(text)
    statement = Statement(
        subject=subject,
        predicate=name,
        object=with_calendar_dates(proposal.object, turn.said_at),
        text=f"{turn.name}: {text}" if is_unnamed else text,
        category=predicate.category or proposal.category,
        quote=quote,
        negated=proposal.negated or denied,
        exclusive=predicate.exclusive,
        ended=proposal.ended,
        context=_drawn_on(borrowed, line, prompt),
        **_timing(proposal, text, turn.said_at),
    )
    schema = prompt.schema
    if not (schema and (declared := schema.named(proposal.predicate) or schema.named(name))):
        return statement
    if declared.never_stored:
        return statement.model_copy(update={"predicate": declared.name})
    return as_declared(statement, declared, schema.version, turn)


def _terms(text: str) -> set[str]:
    return content(text.replace("_", " ")) | numbers(text)


def _has(source: Source, term: str) -> bool:
    return source.has_names_and_numbers(term) if term[0].isdigit() else source.knows(term)


def _has_their_words(proposal: Proposal, said: set[str], line: Line, prompt: Prompt) -> bool:
    """With a real quote but not one word of the exchange, it is an invention or a translation."""
    texts = [line.turn.text, *(earlier.text for earlier in line.before)]
    if proposal.replaces:  # "I sold it" takes its words from the fact that it ends.
        texts += (text for text, _ in _shown_beside(line, prompt))
    source = Source(*texts)
    return any(_has(source, term) for term in said) or bool(own_words(proposal.object, line.text))


def _drawn_on(borrowed: set[str], line: Line, prompt: Prompt) -> tuple[str, ...]:
    """The question that the turn answers, and for each borrowed term the nearest event with it.

    The model is not asked, as an erasure must not depend on its honesty.
    """
    events = [line.question.event_id] if line.question else []
    for text, event_ids in _shown_beside(line, prompt):
        if not borrowed:
            break
        source = Source(text)
        if found := {term for term in borrowed if _has(source, term)}:
            borrowed = borrowed - found
            events += event_ids
    return tuple(each for each in dict.fromkeys(events) if each != line.turn.event_id)


def _shown_beside(line: Line, prompt: Prompt) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each text of the prompt, with the events behind it. The nearest come first."""
    lines = [*prompt.lines.values()]
    at = lines.index(line)
    for other in (*lines[at::-1], *lines[at + 1 :]):
        yield other.text, (other.turn.event_id,)
        yield from ((earlier.text, (earlier.event_id,)) for earlier in reversed(other.before))
    for claim in (*prompt.known.values(), *prompt.drafts.values()):
        yield claim.text, (claim.event_id, *claim.context)


def _subject(given: str, turn: Turn) -> str:
    speaker = _SELF | {fold(turn.name), fold(turn.subject)}
    if fold(given) in speaker:
        return turn.subject
    if (owned := _OWNED.fullmatch(given)) and fold(owned["owner"] or "I") in speaker:
        return f"{turn.subject}'s {owned['whom']}"
    return given


def _timing(proposal: Proposal, text: str, said_at: datetime) -> _Timing:
    def period(word: str, given: str) -> DateMention | None:
        """A model may leave the field empty, and have the date in its sentence."""
        dated = f"{word} {given}" if given else text
        found = (
            mention
            for mention in find_dates(dated, said_at)
            if (given or dated[: mention.start].endswith(f" {word} "))
            and not mention.ends_the_calendar
        )
        return next(found, None)

    def midnight(day: date) -> datetime:
        return datetime.combine(day, time(), said_at.tzinfo)

    timing = _Timing()
    # "I moved today" starts at the turn: from midnight, it would lose to this morning.
    if (since := period("since", proposal.since)) and since.last < said_at.date():
        timing["valid_from"] = midnight(since.first)
    if until := period("until", proposal.until):
        timing["valid_to"] = midnight(until.last) + timedelta(days=1)
    if on := period("on", proposal.on):
        timing["happens_on"] = on.last
    return timing
