"""Builds one user's training examples from feedback: SFT, preference, RAG and triplet rows."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import regex

from lorewell.core.flywheel.contact_masking import mask_contacts
from lorewell.core.flywheel.conversation import Exchange
from lorewell.core.flywheel.credit import draws_on
from lorewell.core.ingest.secrets import mask
from lorewell.core.language.text import fold, words
from lorewell.core.prompt.block_tags import without_echo
from lorewell.core.prompt.story import block
from lorewell.recall.rendering.lines import line
from lorewell.recall.rendering.matches import Match
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.flywheel.feedback import LoggedRecall, Verdict
from lorewell.schemas.flywheel.procedures import Guidance, Procedure, Wording
from lorewell.schemas.memory.memories import Memory
from lorewell.schemas.training.examples import Example, ExampleKind, ExampleMessage
from lorewell.tasks.flywheel.feedback import Feedback

NOT_IN_MEMORY = "I don't have that in my memory of our conversations. Could you tell me?"
_SHARE_WITH_NONE = 0.25
_DISTRACTORS = 4
_PRESUMED = 5
_NEGATIVES = 2
_EARLIER_CHARS = 6_000
_LIKED = 0.7
_SURE = 0.4
_WANTS_ANOTHER = ("correction", "regenerate", "dislike")
_ONCE_MORE = regex.compile(r"(?:no |please )*(?:(?:try )?again|retry|redo(?: it)?)(?: please)?")


@dataclass(frozen=True)
class _Answer:
    """What should be said to an exchange's question."""

    text: str
    events: tuple[str, ...]
    memories: Sequence[Memory]
    """The memories that a model must see to give this answer."""


def examples(feedback: Feedback, procedures: Sequence[Procedure]) -> tuple[Example, ...]:
    return tuple(
        {each.id: each for each in _ExampleBuilder(feedback, procedures).examples()}.values()
    )


class _ExampleBuilder:
    def __init__(self, feedback: Feedback, procedures: Sequence[Procedure]) -> None:
        self._feedback = feedback
        self._wordings = {(p.id, w.number): (p.kind, w) for p in procedures for w in p.versions}
        # What a person deleted from memory must not live on in a model.
        self._hidden = [memory for memory in feedback.user.deleted() if memory.kind != "summary"]
        self._deleted = {event for memory in self._hidden for event in memory.sources}
        self._verdicts: defaultdict[str | None, list[Verdict]] = defaultdict(list)
        """The verdicts by reply id, and also by recall id."""
        for verdict in feedback.verdicts:
            for name in {verdict.reply_id, verdict.recall_id}:
                self._verdicts[name].append(verdict)

    def examples(self) -> Iterator[Example]:
        found = [
            *(
                e
                for name in self._feedback.receptions
                for e in self._of_reply(self._feedback.conversation.exchanges[name])
            ),
            *(e for recall in self._feedback.recalls.values() for e in self._triplets(recall)),
        ]
        return (each for each in found if self._deleted.isdisjoint(each.events))

    def _of_reply(self, exchange: Exchange) -> Iterator[Example]:
        reply, question = exchange.reply, exchange.question
        # Without the picture or the tool's result, a row would teach a model to make things up.
        if question is None or not exchange.is_all_text or self._tells_deleted(exchange):
            return
        reception = self._feedback.receptions[reply.event_id]
        if reception >= _LIKED:
            answer = self._as_given(exchange)
            yield self._row("sft", exchange, answer)
            yield from self._among_distractors(exchange, question, answer)
        elif reception < 0:
            written = self._as_corrected(exchange)
            if written:
                yield self._row("sft", exchange, written)
            if better := written or self._second_try(exchange) or self._first_try(exchange):
                yield self._row("preference", exchange, better, rejected=reply.content)

    def _tells_deleted(self, exchange: Exchange) -> bool:
        reply = exchange.reply
        known = (m for m in self._hidden if reply.recall_id and m.first_seen <= reply.occurred_at)
        return any(draws_on(reply.content, memory, exchange.asked) for memory in known)

    def _as_given(self, exchange: Exchange) -> _Answer:
        reply = exchange.reply
        return _Answer(
            reply.content, (reply.event_id, *self._judged_by(reply.event_id)), self._shown(exchange)
        )

    def _as_corrected(self, exchange: Exchange) -> _Answer | None:
        for verdict in reversed(self._verdicts[exchange.reply.event_id]):
            parsed = self._feedback.parsed_corrections.get(verdict.event_id)
            if parsed and parsed.reply:
                approvals = self._feedback.approvals[verdict.recall_id or exchange.reply.event_id]
                sound = [m for m in self._shown(exchange) if approvals.get(m.id, 0) >= 0]
                return _Answer(parsed.reply, (verdict.event_id,), [*self._stated(verdict), *sound])
        return None

    def _second_try(self, exchange: Exchange) -> _Answer | None:
        """The first later reply to the same question that met no objection."""
        failed, stated = exchange, list[Memory]()
        while (retry := failed.next_exchange) and self._is_retry(retry, failed):
            stated += [m for v in self._verdicts[failed.reply.event_id] for m in self._stated(v)]
            if not retry.is_all_text or self._tells_deleted(retry):
                return None
            if self._feedback.receptions.get(retry.reply.event_id, 0) >= 0:
                answer = self._as_given(retry)
                return _Answer(answer.text, answer.events, [*stated, *answer.memories])
            failed = retry
        return None

    def _first_try(self, failed: Exchange) -> _Answer | None:
        """An earlier reply to the same question, to which the user went back."""
        earlier = failed.previous_exchange if self._is_refused(failed) else None
        while earlier and earlier.is_all_text and _same(earlier.asked, failed.asked):
            if self._feedback.receptions.get(earlier.reply.event_id, 0) > 0:
                return None if self._tells_deleted(earlier) else self._as_given(earlier)
            earlier = earlier.previous_exchange
        return None

    def _is_retry(self, retry: Exchange, failed: Exchange) -> bool:
        verdicts = self._verdicts[failed.reply.event_id]
        asked_again = {v.event_id for v in verdicts if v.signal == "asked_again"}
        return self._is_refused(failed) and (
            _same(retry.asked, failed.asked)
            or bool(_ONCE_MORE.fullmatch(" ".join(words(retry.asked[:100]))))
            or (retry.question is not None and retry.question.event_id in asked_again)
        )

    def _is_refused(self, exchange: Exchange) -> bool:
        """Whether the user rejected the reply. Asking "what's next?" twice does not count."""
        return any(v.signal in _WANTS_ANOTHER for v in self._verdicts[exchange.reply.event_id])

    def _among_distractors(
        self, exchange: Exchange, question: LoggedEvent, answer: _Answer
    ) -> Iterator[Example]:
        recall = self._feedback.recalls.get(exchange.reply.recall_id or "")
        right, others = self._sides(recall) if recall else ([], [])
        if not right:
            return
        wrong = [m for m in others if not draws_on(answer.text, m, question.content)][:_DISTRACTORS]
        chance = random.Random(digest(question.content, answer.text))
        alone = Exchange(exchange.reply, question, [], None)
        mixed = chance.sample([*right, *wrong], len(right) + len(wrong))
        yield self._row("rag", alone, _Answer(answer.text, answer.events, mixed))
        rests_on_them = any(draws_on(answer.text, memory, question.content) for memory in right)
        if rests_on_them and chance.random() < _SHARE_WITH_NONE:
            yield self._row("rag", alone, _Answer(NOT_IN_MEMORY, answer.events, wrong))

    def _triplets(self, recall: LoggedRecall) -> Iterator[Example]:
        right, wrong = self._sides(recall)
        query = [ExampleMessage(role="user", content=recall.query)]
        for positive in right if recall.query else ():
            for negative in wrong[:_NEGATIVES]:
                events = (*self._judged_by(recall.id), *positive.sources, *negative.sources)
                yield _example(
                    "triplets", query, positive.search_text, negative.search_text, events, recall.id
                )

    def _sides(self, recall: LoggedRecall) -> tuple[list[Memory], list[Memory]]:
        """A recall's approved memories, and the rest: the rejected first, then in ranked order."""
        approvals = self._feedback.approvals.get(recall.id, {})
        shown = self._feedback.find(item.id for item in recall.items)
        right = [memory for memory in shown if approvals.get(memory.id, 0) >= _SURE]
        sources = {event for memory in right for event in memory.sources}
        rest = (m for m in shown if approvals.get(m.id, 0) <= 0 and sources.isdisjoint(m.sources))
        # The question itself is often in memory by the time that it is asked.
        wrong = [memory for memory in rest if memory.text not in recall.query]
        return right, sorted(wrong, key=lambda memory: approvals.get(memory.id, 0))

    def _shown(self, exchange: Exchange) -> list[Memory]:
        recall = self._feedback.recalls.get(exchange.reply.recall_id or "")
        if recall:
            approvals = self._feedback.approvals.get(recall.id, {})
            items = (item for item in recall.items if item.status == "active")
            shown = self._feedback.find(
                i.id for i in items if not i.weak or approvals.get(i.id, 0) > 0
            )
        else:
            shown = self._presumed(exchange.reply, exchange.asked)
        in_view = {e.event_id for e in (*exchange.earlier, exchange.question, exchange.reply) if e}
        return [memory for memory in shown if not in_view.issuperset(memory.sources)]

    def _presumed(self, reply: LoggedEvent, asked: str) -> list[Memory]:
        """Guesses what an expired recall showed: the facts that its reply draws on."""
        facts = self._feedback.facts if reply.recall_id else ()
        held = (fact for fact in facts if fact.held_at(reply.occurred_at))
        return [*islice((fact for fact in held if draws_on(reply.content, fact, asked)), _PRESUMED)]

    def _followed(self, exchange: Exchange) -> dict[Guidance, Wording]:
        """The user's own procedures in the reply's recall. Shared ones are another user's words."""
        recall = self._feedback.recalls.get(exchange.reply.recall_id or "")
        carried = recall.procedures.items() if recall else ()
        known = (
            (name, *self._wordings[name, n]) for name, n in carried if (name, n) in self._wordings
        )
        return {Guidance.of(name, kind, wording): wording for name, kind, wording in known}

    def _stated(self, verdict: Verdict) -> list[Memory]:
        """The facts that a correction has put right."""
        if verdict.signal != "correction":
            return []
        user = self._feedback.user
        slots = {claim.slot for claim in user.claims_of_events([verdict.event_id])}
        return [
            m
            for m in user.ledger(slots).memories
            if verdict.event_id in m.sources and m.status == "active"
        ]

    def _judged_by(self, name: str) -> list[str]:
        return [verdict.event_id for verdict in self._verdicts[name]]

    def _row(
        self, kind: ExampleKind, exchange: Exchange, answer: _Answer, rejected: str | None = None
    ) -> Example:
        turns = self._turns(exchange)
        said = [
            [turn.role.replace("developer", "system"), without_echo(turn.content)] for turn in turns
        ]
        followed = self._followed(exchange)
        day = exchange.reply.occurred_at.date()
        in_order = sorted(answer.memories, key=lambda memory: memory.last_confirmed)
        lines = {line(Match(memory, 1, "active"), day): 0 for memory in in_order}
        said[-1][1] = "\n\n".join(filter(None, (block([*lines], [*followed]), said[-1][1])))
        events = (
            *(turn.event_id for turn in turns),
            exchange.reply.event_id,
            *self._judged_by(exchange.reply.event_id),
            *answer.events,
            *(event for wording in followed.values() for event in wording.evidence),
            *(event for memory in answer.memories for event in memory.sources),
        )
        return _example(
            kind, _alternating(said), answer.text, rejected, events, exchange.reply.recall_id
        )

    def _turns(self, exchange: Exchange) -> list[LoggedEvent]:
        """The latest turns that fit `_EARLIER_CHARS`, starting with one of the user's."""
        kept: list[LoggedEvent] = []
        room = _EARLIER_CHARS
        for turn in reversed(exchange.earlier):
            room -= len(turn.content)
            if room < 0 or turn.event_id in self._deleted or not turn.content.strip():
                break
            following = kept[0] if kept else exchange.question
            is_repeated = (
                following and following.role == turn.role and _same(following.content, turn.content)
            )
            is_replaced = any(v.signal == "regenerate" for v in self._verdicts[turn.event_id])
            if not (is_repeated or is_replaced):
                kept.insert(0, turn)
        while kept and kept[0].role != "user":
            del kept[0]
        return [*filter(None, (exchange.system, *kept, exchange.question))]


def _same(one: str, other: str) -> bool:
    return fold(one).split() == fold(other).split()


def _alternating(said: Iterable[list[str]]) -> list[ExampleMessage]:
    """Many chat templates refuse two turns of one role in a row."""
    turns: list[ExampleMessage] = []
    for role, text in said:
        before = [turns.pop().content] if turns and turns[-1].role == role else []
        turns.append(ExampleMessage(role=role, content="\n\n".join([*before, text])))
    return turns


def _example(
    kind: ExampleKind,
    prompt: Sequence[ExampleMessage],
    chosen: str,
    rejected: str | None,
    events: Iterable[str],
    recall_id: str | None,
) -> Example:
    row = Example(
        id="",
        kind=kind,
        prompt=tuple(
            ExampleMessage(role=turn.role, content=masked(turn.content)) for turn in prompt
        ),
        chosen=masked(chosen),
        rejected=rejected and masked(rejected),
        events=tuple(sorted(set(events))),
        recall_id=recall_id,
    )
    return row.model_copy(update={"id": digest(kind, *(fold(text).split() for text in row.texts))})


def masked(text: str) -> str:
    return mask_contacts(mask(text))
