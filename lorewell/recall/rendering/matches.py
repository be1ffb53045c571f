"""`Match`, a memory with its score, and the passes that flag weak matches and drop repeats."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lorewell.schemas.memory.memories import Episode, Memory, Status
from lorewell.schemas.recall.search import Explanation

WEAK_BELOW = 0.03
UNANSWERED_BELOW = 0.2
"""If even the best match scores less, memory probably holds no answer, and all are weak."""


@dataclass(frozen=True)
class Match:
    memory: Memory
    score: float
    status: Status
    candidate: int | None = None
    """The position of the candidate whose signals gave it its score."""
    rule: str | None = None
    briefer: "Match | None" = None
    """A fact that can take a passage's place where the passage does not fit."""
    weak: bool = False
    question: Episode | None = None
    header: str | None = None
    """For a passage that starts inside a table, the table's header."""
    explanation: Explanation | None = None

    def by(self, path: str) -> "Match":
        """A copy whose explanation, if it has one, also lists this path in `found_by`."""
        if self.explanation is None:
            return self
        paths = {"found_by": (*self.explanation.found_by, path)}
        return replace(self, explanation=self.explanation.model_copy(update=paths))

    def forms(self) -> Iterator["Match"]:
        """The match itself, and then its briefer fact if it has one."""
        yield self
        if short := self.briefer:
            yield replace(self, memory=short.memory, status=short.status, briefer=None)


def with_weak_flagged(matches: Sequence[Match], *, seeks_advice: bool) -> Iterator[Match]:
    """Flags low scores as weak. `matches` must come best first.

    A request for advice is exempt from `UNANSWERED_BELOW`: memory informs it without answering it.
    """
    answered = seeks_advice or (matches and matches[0].score >= UNANSWERED_BELOW)
    bar = WEAK_BELOW if answered else math.inf
    return (match if match.score >= bar else replace(match, weak=True) for match in matches)


def without_repeats(matches: Sequence[Match], *, days_matter: bool) -> Iterator[Match]:
    """Keeps the latest of identical texts, and drops what repeats a memory already shown."""

    def wording_of(match: Match) -> object:
        day = days_matter and match.memory.first_seen.date()
        asked = match.question and match.question.text
        return match.memory.search_text, match.memory.project, asked, match.status, day

    latest = {wording_of(m): m for m in sorted(matches, key=lambda m: m.memory.last_confirmed)}
    wordings: set[object] = set()
    shown: set[str] = set()
    stated: set[str] = set()
    """The passages behind the facts shown. These are skipped, but not their other facts."""
    for match in matches:
        wording = wording_of(match)
        memory = latest[wording].memory
        if memory.kind == "episode":
            retells = memory.id in stated
        elif memory.kind == "fact":
            retells = not shown.isdisjoint(memory.episode_ids)
        else:
            retells = any(each in shown or each in stated for each in memory.made_from)
        if not (retells or wording in wordings or memory.id in shown):
            wordings.add(wording)
            if match.status != "superseded":
                shown.add(memory.id)
            stated.update(memory.episode_ids if memory.kind == "fact" else ())
            yield match if memory is match.memory else replace(match, memory=memory)
