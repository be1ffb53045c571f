"""Giving parked rows another chance."""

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
    for letter in services.store.dead_letters():
        if letter.id == letter_id:
            return letter
    raise NotFoundError("Dead letter not found.")


def replay(
    services: Services, letter: DeadLetter, fixed: Mapping[str, object] | None, now: datetime
) -> IngestReport:
    """The letter goes only once its row is stored, queued, or parked again in its new form."""
    if letter.stage == "llm" and letter.scope:
        if fixed is not None:
            raise InvalidInputError("This event is in the log already. Replay it as it is.")
        with services.drafting(letter.scope, ()) as draft:
            if not services.store.user(letter.scope).events([letter.raw]):
                raise NotFoundError("Dead letter not found.")
            draft.jobs.append(Job(id=letter.raw))
            services.commit(draft.change_set(now))
        report = IngestReport(accepted=1)
    elif fixed is not None or letter.replayable:
        row = Row(letter.source, letter.place, json.loads(letter.raw) if fixed is None else fixed)
        report = ingest(services, [row], now)
    else:
        return IngestReport(rejected=1, rejections=(Rejection.of(letter),))
    if all(rejection.letter_id != letter.id for rejection in report.rejections):
        services.store.unpark(letter)
    return report
