"""Finds a dead letter and replays it, as it is or with a fixed row."""

import json
from collections.abc import Mapping
from datetime import datetime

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
    """Removes the dead letter only once its row is stored, queued or rejected in a new form."""
    if dead_letter.stage == "llm" and dead_letter.scope:
        if fixed is not None:
            raise InvalidInputError("This event is in the log already. Replay it as it is.")
        with services.drafting(dead_letter.scope, ()) as draft:
            if not services.store.user(dead_letter.scope).events([dead_letter.raw]):
                raise NotFoundError("Dead letter not found.")
            draft.jobs.append(Job(id=dead_letter.raw))
            services.commit(draft.change_set(now))
        report = IngestReport(accepted=1)
    elif fixed is not None or dead_letter.replayable:
        row = Row(
            dead_letter.source,
            dead_letter.place,
            json.loads(dead_letter.raw) if fixed is None else fixed,
        )
        report = ingest(services, [row], now)
    else:
        return IngestReport(rejected=1, rejections=(Rejection.of(dead_letter),))
    if all(rejection.letter_id != dead_letter.id for rejection in report.rejections):
        services.store.drop_dead_letter(dead_letter)
    return report
