"""Processes one user's feedback into corrections, memory weights, procedures and examples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from lorewell.core.flywheel import credit, lessons
from lorewell.core.flywheel.verdicts import receptions
from lorewell.core.lifecycle.revision import difference
from lorewell.core.lifecycle.tombstones import opted_out
from lorewell.schemas.events.event import Scope
from lorewell.schemas.flywheel.feedback import Checkpoint, Verdict
from lorewell.schemas.flywheel.procedures import Procedure
from lorewell.schemas.flywheel.reports import FeedbackReport
from lorewell.schemas.memory.storage import Records
from lorewell.tasks.flywheel import counting
from lorewell.tasks.flywheel.correct import correct
from lorewell.tasks.flywheel.examples import examples
from lorewell.tasks.flywheel.feedback import Feedback
from lorewell.tasks.services import Services


def process_feedback(services: Services, scope: Scope, now: datetime) -> FeedbackReport:
    user = services.store.user(scope)
    with services.store.user_lock(scope):
        if not user.user_state().version:
            return FeedbackReport()  # Erased since the run began.
        feedback, checkpoint = Feedback(user, services.extractor_for(user.scope)), user.checkpoint()
        arrived = user.event_ids(since=checkpoint.version)
        fresh = [
            v
            for v in feedback.verdicts
            if v.event_id in arrived or v.event_id in checkpoint.waiting
        ]
        corrections = [v for v in fresh if v.signal == "correction"]
        corrected = sum(correct(services, feedback, verdict, now) for verdict in corrections)
        before = Records(
            usage=tuple(user.usage().values()),
            recalls=tuple(feedback.recalls.values()),
            procedures=tuple(user.procedures()),
            examples=tuple(user.examples()),
        )
        after = _learnt(feedback, fresh, before)
        user_state = user.user_state()
        change_set = difference(user_state, before, after)
        if change_set.records != Records() or any(change_set.removed.values()):
            user_state = user_state.model_copy(update={"learnt_version": user_state.version + 1})
            services.commit(replace(change_set, user_state=user_state))
        waiting = tuple(v.event_id for v in feedback.verdicts if _waits(v, feedback))
        shared = tuple(each.id for each in services.store.shared_procedures.of(scope.tenant))
        judged = counting.judgements(feedback, after.recalls, shared, now.date())
        counted, changes = counting.recount(checkpoint.counted, judged, fresh)
        version = user.user_state().version
        user.put_checkpoint(Checkpoint(version=version, waiting=waiting, counted=counted))
        services.store.counters.amend(changes)
    services.recaller.recall_log.count(counting.of_replies(feedback, arrived))
    written, earlier = change_set.records, {each.memory_id: each for each in before.usage}
    moves = [
        each.balance - (earlier[each.memory_id].balance if each.memory_id in earlier else 0)
        for each in written.usage
    ]
    return FeedbackReport(
        users=1,
        signals=sum(v.event_id in arrived or v.is_joined for v in fresh),
        waiting=len(waiting),
        strengthened=sum(move > 0 for move in moves),
        weakened=sum(move < 0 for move in moves),
        corrections=corrected,
        procedures=len(_versions(after.procedures) - _versions(before.procedures)),
        examples=len({e.id for e in after.examples} - {e.id for e in before.examples}),
        tenants=(scope.tenant,) if any(recall.judged for recall in after.recalls) else (),
    )


def _learnt(feedback: Feedback, fresh: Sequence[Verdict], before: Records) -> Records:
    usage = {each.memory_id: each for each in before.usage}
    proposed = (each for v in fresh if not _waits(v, feedback) for each in _procedures(feedback, v))
    procedures = lessons.learnt(before.procedures, proposed)
    outcomes = lessons.outcomes(feedback.recalls, receptions(feedback.verdicts, "recall_id"))
    votes = credit.votes(feedback.verdicts, feedback.recalls)
    may_train = not opted_out(feedback.user.tombstones())
    return Records(
        usage=tuple(credit.weighed(usage, feedback.approvals.values(), votes, feedback.memories)),
        recalls=tuple(credit.judged(r, feedback.approvals.get(r.id)) for r in before.recalls),
        procedures=tuple(lessons.rated(p, outcomes) for p in procedures),
        examples=examples(feedback, procedures) if may_train and feedback.verdicts else (),
    )


def _procedures(feedback: Feedback, verdict: Verdict) -> Iterator[Procedure]:
    event, exchange = feedback.conversation.events[verdict.event_id], feedback.exchange_of(verdict)
    recall = feedback.recalls.get(verdict.recall_id or "")
    query = recall.query if recall else ""
    occasion = lessons.Occasion(event, exchange, query, feedback.project_of(verdict))
    if verdict.signal == "correction":
        changed_facts = bool(feedback.user.claims_of_events([event.event_id]))
        yield from lessons.of_correction(
            occasion, feedback.parsed_corrections[event.event_id], changed_facts
        )
    elif verdict.signal == "outcome":
        yield from lessons.of_outcome(occasion, succeeded=verdict.weight > 0)


def _waits(verdict: Verdict, feedback: Feedback) -> bool:
    event = feedback.conversation.events[verdict.event_id]
    return bool(event.target or event.reply_to or event.recall_id) and not verdict.is_joined


def _versions(procedures: Sequence[Procedure]) -> set[tuple[str, int]]:
    return {(each.id, version.number) for each in procedures for version in each.versions}
