"""The apply step: commits a user's draft, unless the user changed since it was read."""

from lorewell.tasks.nightly.user_run import UserRun
from lorewell.tasks.services import Services


def apply(services: Services, user_run: UserRun) -> None:
    draft = user_run.draft
    version = draft.user_state.version + 1
    update = {"nightly_version": version, "due_at": min(user_run.due, default=None)}
    if user_run.is_reviewed:
        update["reviewed_version"] = version
    draft.user_state = draft.user_state.model_copy(update=update)
    change_set = draft.change_set(user_run.now)
    services.commit(change_set)
    user_run.applied = change_set.records.changes
