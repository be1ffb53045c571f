"""Archiving the facts that have expired or faded."""

from lorewell.core.nightly.decay import archival
from lorewell.tasks.nightly.user_run import UserRun
from lorewell.tasks.services import Services


def decay(services: Services, night: UserRun) -> None:
    draft = night.draft
    usage = services.store.user(draft.user_state.scope).usage()
    archivals = [edit for fact in draft.facts if (edit := archival(fact, usage.get(fact.id)))]
    draft.add(edits=[edit for edit in archivals if edit.at <= night.now])
    night.due += [edit.at for edit in archivals if edit.at > night.now]
