"""Obeys "don't remember this" and "forget that", with deletes like those made by hand.

Each memory is judged by itself against each request, so the order of arrival cannot matter.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from lorewell.core.ingest.conversation import neighbours
from lorewell.core.language.text import terms, words
from lorewell.core.memory.edits import edit
from lorewell.core.memory.projects import holds_in
from lorewell.schemas.events.event import Place
from lorewell.schemas.memory.ledger import Claim, Edit
from lorewell.schemas.memory.memories import Episode
from lorewell.schemas.memory.statement import FORGET

_REASON = "the user asked"
# "What I just told you" names nothing, and so means what came before.
_POINTERS = frozenset(
    terms(
        "said say told tell mentioned shared wrote typed sent last previous earlier above message"
        " thing bit part stuff everything anything ever now u detail info information fact one"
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
_DISTINCT_CHARS = 4


def named_in(thing: str) -> set[str]:
    return {*terms(thing)} - _POINTERS


def obeyed(claims: Sequence[Claim], episodes: Sequence[Episode]) -> list[Edit]:
    turns = {each.sources[0]: each for each in episodes}
    places = (
        Place(
            name,
            each.first_seen.timestamp(),
            [*each.session_ids, None][0],
            each.role,
            each.speaker,
            each.project,
        )
        for name, each in turns.items()
    )
    replies_to = {name: near.replies_to for name, near in neighbours(places).items()}
    return [
        each
        for claim in claims
        if claim.is_request
        for each in _Request(claim, turns).edits(claims, episodes, replies_to)
    ]


def overtaken(edits: Sequence[Edit], requests: Sequence[Claim], due: Sequence[Edit]) -> list[Edit]:
    """Those of these requests' deletes that a late turn has shown to be wrong."""
    moments, kept = {each.said_at for each in requests}, {each.id for each in due}
    return [e for e in edits if e.reason == _REASON and e.at in moments and e.id not in kept]


class _Request:
    def __init__(self, claim: Claim, turns: dict[str, Episode]) -> None:
        self._claim, self._turns = claim, turns
        self._named = named_in(claim.object) if claim.predicate == FORGET else set()

    def edits(
        self,
        claims: Sequence[Claim],
        episodes: Sequence[Episode],
        replies_to: dict[str, str | None],
    ) -> Iterator[Edit]:
        facts = [c for c in claims if not (c.is_request or c.is_keyed) and self._means(c)]
        meant = {each.id for each in episodes if self._hides(each, facts)}
        told = {each.sources[0] for each in episodes if each.id in meant and each.role == "user"}
        passages = [
            each
            for each in episodes
            if each.id in meant
            or (each.role == "assistant" and replies_to[each.sources[0]] in told)
        ]
        hidden = {each.sources[0] for each in passages}
        targets = [
            *(([c.id], c.slots) for c in claims if _goes_with(c, facts, hidden)),
            *(([episode.id], [episode.id]) for episode in passages),
        ]
        at = self._claim.said_at
        for ids, slots in targets:
            yield edit("delete", ids, slots, at=at, reason=_REASON, occasion=int(at.timestamp()))

    def _means(self, claim: Claim) -> bool:
        request = self._claim
        is_own_turn = claim.event_id == request.event_id
        if claim.position > request.position if is_own_turn else claim.said_at > request.said_at:
            return False
        if not self._named:
            return is_own_turn or claim.event_id in request.context
        if not holds_in(claim.project, request.project):
            return False
        described = f"{claim.text} {claim.predicate} {_ALSO_CALLED.get(claim.predicate, '')}"
        if not (
            self._named <= {*terms(described.replace("_", " "))} and self._by_me(claim.event_id)
        ):
            return False
        # "My phone number" is not my sister's.
        other = {*terms(claim.subject.removeprefix(request.subject).removeprefix("'s"))}
        is_mine = not other or bool(other & self._named)
        return is_mine and not self._is_anothers(claim.text.partition(" ")[2])

    def _hides(self, episode: Episode, facts: Sequence[Claim]) -> bool:
        """The request itself, which often repeats the secret; what it names; and echoes of that."""
        request, event_id = self._claim, episode.sources[0]
        if event_id in (request.event_id, *request.context):
            return True
        if any(episode.id == fact.episode_id for fact in facts):
            return True
        if not self._named or episode.first_seen > request.said_at:
            return False
        if episode.role == "user" and not holds_in(episode.project, request.project):
            return False
        said = {*terms(episode.text)}
        if episode.role == "assistant":
            values = (fact.object for fact in facts if {*terms(fact.object)} <= said)
            # A bare "30" is an age only beside the word.
            return any(len(value) >= _DISTINCT_CHARS or self._named <= said for value in values)
        is_own = self._by_me(event_id) and not _OWN.isdisjoint(words(episode.text))
        return is_own and self._named <= said and not self._is_anothers(episode.text)

    def _by_me(self, event_id: str) -> bool:
        turn, own = self._turns.get(event_id), self._turns.get(self._claim.event_id)
        return not (turn and own) or turn.speaker == own.speaker

    def _is_anothers(self, text: str) -> bool:
        """As in "my sister's phone number"."""
        owners = (
            {*terms(owner.removesuffix("'s"))}
            for owner, thing in pairwise(words(text))
            if owner.endswith("'s") and self._named & {*terms(thing)}
        )
        return any(owner and not owner & self._named for owner in owners)


def _goes_with(claim: Claim, facts: Sequence[Claim], hidden: set[str]) -> bool:
    """It is meant, repeats what is meant from the same turn, or drew on a hidden turn."""
    if claim.is_request:
        return False
    return not hidden.isdisjoint(claim.context) or any(
        fact is claim or (fact.event_id == claim.event_id and fact.object in claim.text)
        for fact in facts
    )
