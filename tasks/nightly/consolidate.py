"""The consolidate step: derives a user's facts again, with their answers to open disputes."""

from lorewell.core.memory.disputes import short_answers
from lorewell.core.memory.edits import Rulings
from lorewell.core.memory.timeline import stretches
from lorewell.tasks.nightly.user_run import UserRun
from lorewell.tasks.services import Services


def consolidate(services: Services, user_run: UserRun) -> None:
    draft = user_run.draft
    rulings = Rulings(list(draft.edits.values()))
    claims = rulings.amended(list(draft.claims.values()))
    standing = [claim for claim in claims if claim.id not in rulings.deleted]
    episodes = [episode for episode in draft.episodes if episode.status != "deleted"]
    draft.add(claims=short_answers(stretches(standing, rulings.merged), episodes))
