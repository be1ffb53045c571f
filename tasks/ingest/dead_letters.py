"""Finds a dead letter and replays it, as it is or with a fixed row."""

import json
from collections.abc import Callable, Mapping
from datetime import datetime

from lorewell.core.ingest.dead_letters import in_scope
from lorewell.schemas.errors import InvalidInputError, NotFoundError, check_encodable
from lorewell.schemas.events.rows import Row
from lorewell.schemas.memory.storage import DeadLetter, Job
from lorewell.schemas.reports import IngestReport, Rejection
from lorewell.tasks.ingest.run import ingest
from lorewell.tasks.services import Services


def find(services: Services, letter_id: str) -> DeadLetter:
    check_encodable(letter_id=letter_id)
    for dead_letter in services.store.dead_letters():
        if dead_letter.id == letter_id:
            return dead_letter
    raise NotFoundError("Dead letter not found.")


def replay(
    services: Services, dead_letter: DeadLetter, fixed: Mapping[str, object] | None, now: datetime
) -> IngestReport:
    """Removes the dead letter only once its row is stored, queued or known to be erased."""
    if dead_letter.stage == "llm" and dead_letter.scope:
        if fixed is not None:
            raise InvalidInputError("This event is in the log already. Replay it as it is.")
        with services.drafting(dead_letter.scope, ()) as draft:
            if not services.store.user(dead_letter.scope).events([dead_letter.raw]):
                raise NotFoundError("Dead letter not found.")
            draft.jobs.append(Job(id=dead_letter.raw))
            services.commit(draft.change_set(now))
        services.store.drop_dead_letter(dead_letter)
        return IngestReport(accepted=1)
    if fixed is None and not dead_letter.replayable:
        return IngestReport(rejected=1, rejections=(Rejection.of(dead_letter),))

    def discard(letter_id: str) -> None:
        is_own = letter_id == dead_letter.id
        services.store.drop_dead_letter(dead_letter if is_own else find(services, letter_id))

    data = json.loads(dead_letter.raw) if fixed is None else in_scope(dead_letter, fixed)
    return replay_row(dead_letter, data, lambda rows: ingest(services, rows, now), discard)


def replay_row(
    letter: DeadLetter,
    data: object,
    take_in: Callable[[list[Row]], IngestReport],
    discard: Callable[[str], None],
) -> IngestReport:
    """Takes `data` in as if it had arrived in the letter's place, and at its time."""
    row = Row(
        letter.source,
        letter.place,
        data,
        position=letter.position,
        received_at=letter.at,
        live=letter.position is None,
    )
    report = take_in([row]).model_copy(update={"live_ids": {}})
    if not report.rejections:
        discard(letter.id)
        return report
    [rejection] = report.rejections
    if rejection.letter_id != letter.id:
        discard(rejection.letter_id)  # The edit goes, as the letter is the original's only copy.
    rejection = rejection.model_copy(update={"letter_id": letter.id})
    return report.model_copy(update={"rejections": (rejection,)})
