"""`Draft`: a step's changes to one user's memories, held in RAM until they are written."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from lorewell.core.memory.changelog import changes_between
from lorewell.core.memory.edits import Rulings
from lorewell.core.memory.facts import derive_facts
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.ledger import Claim, Edit, Ledger
from lorewell.schemas.memory.memories import Episode, Fact, Memory, Summary
from lorewell.schemas.memory.storage import ChangeSet, DeadLetter, Job, Records, UserState


class Draft:
    """The ledger must hold all the records of every slot that the step touches."""

    def __init__(self, user_state: UserState, ledger: Ledger) -> None:
        self.user_state = user_state
        self.stored = ledger
        self.claims = {claim.id: claim for claim in ledger.claims}
        self.edits = {edit.id: edit for edit in ledger.edits}
        self.memories: dict[str, Memory] = {memory.id: memory for memory in ledger.memories}
        self.events: list[LoggedEvent] = []
        self.jobs: list[Job] = []
        self.finished_jobs: list[str] = []
        self.dead_letters: list[DeadLetter] = []

    @property
    def facts(self) -> list[Fact]:
        return [memory for memory in self.memories.values() if memory.kind == "fact"]

    @property
    def episodes(self) -> list[Episode]:
        """In the order in which they were said."""
        found = (memory for memory in self.memories.values() if memory.kind == "episode")
        return sorted(found, key=lambda each: (each.first_seen, each.sources, each.position))

    @property
    def summaries(self) -> list[Summary]:
        return [memory for memory in self.memories.values() if memory.kind == "summary"]

    @property
    def quotes(self) -> dict[str, list[str]]:
        """For each episode's id, the words in it that state a fact."""
        quotes: defaultdict[str, list[str]] = defaultdict(list)
        for claim in sorted(self.claims.values(), key=lambda claim: claim.id):
            if claim.episode_id:
                quotes[claim.episode_id].append(claim.quote)
        return quotes

    def add(
        self,
        claims: Iterable[Claim] = (),
        edits: Iterable[Edit] = (),
        texts: Iterable[Episode | Summary] = (),
    ) -> None:
        """Adds the records, and derives the memories again."""
        self.claims = {claim.id: claim for claim in claims} | self.claims
        self.edits = {edit.id: edit for edit in edits} | self.edits
        rulings = Rulings(list(self.edits.values()))
        verbatim = [m for m in (*self.memories.values(), *texts) if m.kind != "fact"]
        facts = derive_facts(self.user_state.scope, list(self.claims.values()), rulings)
        self.memories = {m.id: m for m in (*(_ruled(m, rulings) for m in verbatim), *facts)}

    def retract(self, records: Iterable[Claim | Edit]) -> None:
        """Removes what came of a turn that has been read anew. Call `add` next."""
        for record in records:
            del (self.claims if isinstance(record, Claim) else self.edits)[record.id]

    def withdraw(self, summaries: Iterable[Summary]) -> None:
        for summary in summaries:
            del self.memories[summary.id]

    def change_set(self, now: datetime) -> ChangeSet:
        before = {memory.id: memory for memory in self.stored.memories}
        known = {each.id for each in self.stored.edits}
        stored = {claim.id: claim for claim in self.stored.claims}
        claims = tuple(c for c in self.claims.values() if stored.get(c.id) is not c)
        retracted = tuple(name for name, c in stored.items() if self.claims.get(name) is not c)
        edits = tuple(edit for edit in self.edits.values() if edit.id not in known)
        gone = tuple(before.keys() - self.memories.keys())
        return ChangeSet(
            self.user_state,
            Records(
                events=tuple(self.events),
                jobs=tuple(self.jobs),
                dead_letters=tuple(self.dead_letters),
                claims=claims,
                edits=edits,
                memories=tuple(m for m in self.memories.values() if before.get(m.id) != m),
                changes=changes_between(before, self.memories, claims, edits, self.user_state, now),
            ),
            removed={
                "claims": retracted,
                "edits": tuple(known - self.edits.keys()),
                "memories": gone,
                "jobs": tuple(self.finished_jobs),
            },
        )


def _ruled(memory: Episode | Summary, rulings: Rulings) -> Episode | Summary:
    status = "deleted" if memory.id in rulings.deleted else "active"
    pinned = memory.id in rulings.pinned
    if (status, pinned) == (memory.status, memory.pinned):
        return memory
    return memory.model_copy(update={"status": status, "pinned": pinned})
