"""The decay step: archives the facts that have expired or faded."""

from lorewell.core.nightly.decay import archival
from lorewell.tasks.nightly.user_run import UserRun
from lorewell.tasks.services import Services


def decay(services: Services, user_run: UserRun) -> None:
    draft = user_run.draft
    usage = services.store.user(user_run.scope).usage()
    archivals = [edit for fact in draft.facts if (edit := archival(fact, usage.get(fact.id)))]
    draft.add(edits=[edit for edit in archivals if edit.at <= user_run.now])
    user_run.due += [edit.at for edit in archivals if edit.at > user_run.now]
