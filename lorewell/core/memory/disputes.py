"""Makes a question for each dispute between facts, and reads the user's short answer."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from lorewell.core.language.text import terms, words
from lorewell.core.memory.timeline import Interval
from lorewell.schemas.base import digest
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.memories import Episode, Fact, Question

_MAX_ANSWER = 12
_DOUBT = frozenset({"no", "not", "neither", "never", "maybe", "perhaps", "if", "was", "used"})


def questions(facts: Iterable[Fact]) -> list[Question]:
    """One for each dispute among these facts."""
    disputed = {fact.id: fact for fact in facts if fact.status == "disputed"}
    groups = {
        tuple(sorted({fact.id, *fact.disputed_with} & disputed.keys()))
        for fact in disputed.values()
    }
    return [_ask([disputed[each] for each in group]) for group in sorted(groups) if len(group) > 1]


def _ask(options: list[Fact]) -> Question:
    choices = " or ".join(f"“{option.text.rstrip('.')}”" for option in options)
    return Question(text=f"Which is right: {choices}?", options=tuple(options))


def short_answers(timeline: Sequence[Interval], episodes: Sequence[Episode]) -> Iterator[Claim]:
    """Claims from replies such as "Ghent", which state no fact unless read with their question."""
    contested = [interval for interval in timeline if interval.rivals]
    for question, reply in pairwise(episodes if contested else ()):
        if question.role == "assistant" and reply.role == "user" and _is_plain_answer(reply.text):
            for interval in contested:
                if _picks(interval, question, reply):
                    yield _confirmation(interval.claims[0], reply)


def _is_plain_answer(text: str) -> bool:
    said = words(text)
    doubtful = any(word in _DOUBT or word.endswith("n't") for word in said)
    return len(said) <= _MAX_ANSWER and "?" not in text and not doubtful


def _picks(interval: Interval, question: Episode, reply: Episode) -> bool:
    asked, answered = set(terms(question.text)), set(terms(reply.text))
    sides = [interval, *interval.rivals]
    chosen, *others = values = [set(terms(side.claims[0].object)) for side in sides]
    return (
        all(side.claims[0].said_at < question.first_seen for side in sides)
        and all(side.is_open(reply.first_seen) for side in sides)
        and interval.claims[0].project in (None, reply.project)
        and "?" in question.text
        and all(value and value <= asked for value in values)
        and not asked.isdisjoint(terms(interval.claims[0].predicate.replace("_", " ")))
        and chosen <= answered
        and not any(other <= answered for other in others)
    )


def _confirmation(claim: Claim, reply: Episode) -> Claim:
    return claim.model_copy(
        update={
            "id": digest(reply.id, claim.key),
            "origin": "answer",
            "quote": reply.text,
            "event_id": reply.sources[0],
            "episode_id": reply.id,
            "said_at": reply.first_seen,
            "misdated": reply.misdated,
            "emotion_entropy": reply.emotion_entropy,
            "agent_id": next(iter(reply.agent_ids), None),
            "session_id": next(iter(reply.session_ids), None),
        }
    )
