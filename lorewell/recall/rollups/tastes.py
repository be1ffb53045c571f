"""Answers "what do you suggest?" with present tastes, where there are too many to quote."""

from collections.abc import Sequence

import numpy as np
import regex

from lorewell.core.prompt.story import noted
from lorewell.core.tracking.matching import Likeness
from lorewell.schemas.memory.tracking import Rollup, Taste

_ASKS = regex.compile(
    r"(?i)\b(?:recommend|suggest"
    r"|(?:should|could|shall) (?:i|we) (?:watch|read|listen|go|travel|visit|try)"
    r"|what (?:do i|don't i) (?:like|enjoy)|my (?:tastes?|preferences))"
)
_HEADING = (
    "The user's present tastes, the latest first, as kept by machine. "
    "If the user's own later words say otherwise, they win:"
)
_TITLES = {"like": "Likes", "dislike": "Dislikes", "tired": "No longer cares for"}
_RELATED, _MIN_TASTES, _MAX_TASTES, _MAX_TIRED = 0.14, 8, 70, 5


def asks_for_a_suggestion(text: str) -> bool:
    return bool(_ASKS.search(text))


def related(question: str, tastes: Sequence[Taste], likeness: Likeness) -> list[Taste]:
    """Empty if they are so few that their own turns tell them better."""
    if len(tastes) < _MIN_TASTES:
        return []
    scores = np.maximum(
        *(likeness(question, [getattr(it, part) for it in tastes]) for part in ("words", "thing"))
    )
    close = [at for at in np.argsort(-scores).tolist() if scores[at] >= _RELATED]
    present = [at for at in close if tastes[at].stance != "tired"][:_MAX_TASTES]
    chosen = sorted([*present, *(at for at in close if tastes[at].stance == "tired")], reverse=True)
    return [tastes[at] for at in chosen] if len(chosen) >= _MIN_TASTES else []


def present_tastes(tastes: Sequence[Taste]) -> Rollup:
    lines = []
    for speaker in dict.fromkeys(each.speaker for each in tastes):
        for stance, title in _TITLES.items():
            own = [it for it in tastes if (it.stance, it.speaker) == (stance, speaker)]
            if own := own[:_MAX_TIRED] if stance == "tired" else own:
                notes = [f"{own[-1].day} to {own[0].day}", *filter(None, [speaker])]
                lines.append(noted(notes, f"{title}: {'; '.join(each.thing for each in own)}."))
    sources = tuple(each.sources[-1] for each in tastes if each.stance != "tired")
    return Rollup(kind="tastes", heading=_HEADING, lines=tuple(lines), sources=sources)
