"""Obeys "don't remember this" and "forget that", with deletes like those made by hand."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from lorewell.core.language.text import terms, words
from lorewell.core.memory.edits import edit
from lorewell.schemas.memory.ledger import Claim, Edit
from lorewell.schemas.memory.memories import Episode
from lorewell.schemas.memory.statement import FORGET

_REASON = "the user asked"
# "What I just told you" names nothing, and so means the turn before.
_POINTERS = frozenset(
    terms(
        "said say told tell mentioned shared wrote typed sent last previous earlier above message"
        " thing bit part stuff everything anything ever detail info information fact one"
    )
)
# People ask to forget the matter, and the fact holds only its value.
_ALSO_CALLED = {
    "lives_in": "address home city town location",
    "works_at": "job employer workplace company",
    "works_as": "job profession occupation",
    "allergic_to": "allergy allergies",
    "has_condition": "diagnosis illness health medical",
    "takes": "medication medicine meds health medical",
    "age": "old",
    "birthday": "birth date",
}
_OWN = frozenset({"i", "i'm", "i've", "my", "we", "our"})


def obeyed(claims: Sequence[Claim], episodes: Sequence[Episode]) -> list[Edit]:
    """Each memory is judged by itself, so the order of arrival cannot matter."""
    in_order = sorted(episodes, key=lambda e: (e.session_ids, e.first_seen, e.sources, e.position))
    edits = []
    for request in (claim for claim in claims if claim.is_request):
        facts = [claim for claim in claims if _is_meant(claim, request)]
        passages = _passages(request, facts, in_order)
        hidden = [
            *(([claim.id], claim.slots) for claim in facts),
            *(([episode.id], [episode.id]) for episode in passages),
        ]
        edits += [edit("delete", *each, at=request.said_at, reason=_REASON) for each in hidden]
    return edits


def _named(request: Claim) -> set[str]:
    return {*terms(request.object)} - _POINTERS if request.predicate == FORGET else set()


def _is_meant(claim: Claim, request: Claim) -> bool:
    if claim.is_request or claim.event_id == request.event_id or claim.said_at > request.said_at:
        return False
    if not (named := _named(request)):
        return claim.event_id in request.context
    described = f"{claim.text} {claim.predicate} {_ALSO_CALLED.get(claim.predicate, '')}"
    # "My phone number" is not my sister's.
    others = {*terms(claim.subject.removeprefix(request.subject).removeprefix("'s"))}
    is_named = named <= {*terms(described.replace("_", " "))}
    return (
        is_named and (not others or bool(others & named)) and not _is_of_another(claim.quote, named)
    )


def _passages(
    request: Claim, facts: Sequence[Claim], episodes: Sequence[Episode]
) -> Iterator[Episode]:
    """The request itself, which often repeats the secret; what it names; and the replies."""
    named, values = _named(request), [{*terms(fact.object)} for fact in facts]
    turns = {request.event_id, *(() if named else request.context)}
    stating = {fact.episode_id for fact in facts}

    def is_meant(episode: Episode) -> bool:
        if episode.sources[0] in turns or episode.id in stating:
            return True
        if not named or episode.first_seen > request.said_at:
            return False
        said = {*terms(episode.text)}
        is_own = episode.role == "user" and not _OWN.isdisjoint(words(episode.text))
        echoes = episode.role == "assistant" and any(value and value <= said for value in values)
        return echoes or (is_own and named <= said and not _is_of_another(episode.text, named))

    meant = {episode.id: episode for episode in episodes if is_meant(episode)}
    yield from meant.values()
    told = {episode.sources for episode in meant.values() if episode.role == "user"}
    replies = {
        reply.sources
        for turn, reply in pairwise(episodes)
        if turn.sources in told
        and reply.role == "assistant"
        and reply.session_ids == turn.session_ids
    }
    yield from (each for each in episodes if each.sources in replies and each.id not in meant)


def _is_of_another(text: str, named: set[str]) -> bool:
    """As in "my sister's phone number"."""
    pairs = pairwise(words(text))
    return any(
        owner.endswith("'s")
        and terms(owner)
        and not named & {*terms(owner)}
        and named & {*terms(w)}
        for owner, w in pairs
    )
