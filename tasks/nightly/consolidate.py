"""Deriving all of a user's facts afresh, with the answers that they gave to open disputes."""

from lorewell.core.memory.disputes import short_answers
from lorewell.core.memory.edits import Rulings
from lorewell.core.memory.timeline import stretches
from lorewell.tasks.nightly.user_run import UserRun
from lorewell.tasks.services import Services


def consolidate(services: Services, night: UserRun) -> None:
    draft = night.draft
    rulings = Rulings(list(draft.edits.values()))
    standing = [claim for claim in draft.claims.values() if claim.id not in rulings.deleted]
    episodes = [episode for episode in draft.episodes if episode.status != "deleted"]
    draft.add(claims=short_answers(stretches(standing, rulings.merged), episodes))
