"""Credits or blames recalled memories for feedback, and shifts their scores in recall."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from lorewell.core.flywheel.conversation import Conversation
from lorewell.core.language.text import terms, words
from lorewell.schemas.base import digest
from lorewell.schemas.flywheel.feedback import LoggedRecall, Verdict
from lorewell.schemas.memory.memories import Memory, Usage

Approvals = dict[str, float]
"""From -1 to 1, by memory id."""

# Limits on the shift in log-odds, which are approached but never reached.
_MAX_RISE = 1.5
_MAX_FALL = 3
_DOUBT = 2
"""How much feedback it takes to move a memory half as far as it can go."""
_MAX_FOR_A_QUERY = 5
_VOTED_QUERIES = 20
_QUERY_CHARS = 200

_DRAWN_ON = 0.3
_WORDS_FROM_WEAK = 4
_BLAME = 0.5
"""A reply can be bad for reasons that are no fault of the memories which it used."""
_MERELY_SHOWN = 0.25


def topic_of(query: str) -> str:
    """A hash shared by queries that differ only in word order, inflection and stop words."""
    return digest(sorted(set(terms(query[:_QUERY_CHARS]) or words(query[:_QUERY_CHARS]))), length=8)


def standing(memories: Sequence[Memory], usage: Mapping[str, Usage], topic: str) -> float:
    """The shift in log-odds that feedback gives to memories shown as one item.

    A health fact or a pinned memory is never moved down.
    """
    known = [usage[memory.id] for memory in memories if memory.id in usage]
    helped, misled = sum(each.helped for each in known), sum(each.misled for each in known)
    balance = (helped - misled) / (helped + misled + _DOUBT)
    voted = sum(each.votes.get(topic, 0) for each in known)
    shift = (_MAX_RISE if balance >= 0 else _MAX_FALL) * balance
    shift += _MAX_FOR_A_QUERY * voted / (abs(voted) + 1)
    vital = any(m.pinned or (m.kind == "fact" and m.category == "health") for m in memories)
    return max(shift, 0) if vital else shift


def approvals(
    verdicts: Iterable[Verdict],
    talk: Conversation,
    recalls: Mapping[str, LoggedRecall],
    memories: Mapping[str, Memory],
) -> dict[str, Approvals]:
    """The approval of memories by recall id; or by reply or event id, where no recall is known."""
    sums: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for verdict in verdicts:
        own = sums[verdict.recall_id or verdict.reply_id or verdict.event_id]
        reply = talk.events[verdict.reply_id].content if verdict.reply_id else None
        shares = _shares(verdict, recalls.get(verdict.recall_id or ""), reply, memories)
        for memory_id in shares.keys() & memories.keys():
            own[memory_id] += verdict.weight * shares[memory_id]
    return {
        occasion: {name: round(min(max(total, -1), 1), 3) for name, total in own.items()}
        for occasion, own in sums.items()
    }


def judged(recall: LoggedRecall, approval: Approvals | None) -> LoggedRecall:
    items = (i.model_copy(update={"approval": (approval or {}).get(i.id, 0)}) for i in recall.items)
    return recall.model_copy(update={"items": tuple(items), "judged": approval is not None})


def votes(
    verdicts: Iterable[Verdict], recalls: Mapping[str, LoggedRecall]
) -> dict[str, dict[str, float]]:
    """Summed feedback weights by memory and then by topic. Only the latest topics are kept."""
    sums: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for verdict in verdicts:
        if recall := recalls.get(verdict.recall_id or ""):
            topic = topic_of(recall.query)
            for own in (sums[name] for name in verdict.memory_ids):
                own[topic] = round(own.pop(topic, 0) + verdict.weight, 3)
    return {name: dict([*own.items()][-_VOTED_QUERIES:]) for name, own in sums.items()}


def weighed(
    usage: Mapping[str, Usage],
    occasions: Iterable[Approvals],
    voted: Mapping[str, dict[str, float]],
    memories: Mapping[str, Memory],
) -> list[Usage]:
    """The usage records, with their feedback totals recomputed from all feedback."""
    said: defaultdict[str, list[float]] = defaultdict(list, {name: [] for name in usage})
    for occasion in occasions:
        for name, approval in occasion.items():
            said[name].append(approval)
    return [
        (
            usage.get(name)
            or Usage(memory_id=name, uses=0, last_used=memories[name].last_confirmed)
        ).model_copy(
            update={
                "helped": round(sum(each for each in found if each > 0), 3),
                "misled": round(sum(-each for each in found if each < 0), 3),
                "votes": voted.get(name, {}),
            }
        )
        for name, found in said.items()
    ]


def draws_on(reply: str, memory: Memory, query: str, *, weak: bool = False) -> bool:
    """Whether a reply has words from a memory that it could not have had from the query."""
    own = set(terms(memory.object if memory.kind == "fact" else memory.text)) - set(terms(query))
    shared = own.intersection(terms(reply))
    # A prompt holds dozens of weak matches, and some share a word or two with any reply.
    least = _WORDS_FROM_WEAK if weak and memory.kind != "fact" else 1
    return len(shared) >= max(least, min(_DRAWN_ON * len(own), 5))


def _shares(
    verdict: Verdict, recall: LoggedRecall | None, reply: str | None, memories: Mapping[str, Memory]
) -> dict[str, float]:
    if verdict.memory_ids or recall is None:
        return dict.fromkeys(verdict.memory_ids, 1)
    if reply is None:
        return {item.id: _MERELY_SHOWN for item in recall.items if not item.weak}
    shown = (item for item in recall.items if item.id in memories)
    used = (it.id for it in shown if draws_on(reply, memories[it.id], recall.query, weak=it.weak))
    return dict.fromkeys(used, 1 if verdict.weight > 0 else _BLAME)
