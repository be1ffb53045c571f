"""Chooses the learnt instructions and lessons to show for a task."""

from collections.abc import Iterable, Sequence

import numpy as np

from lorewell.core.memory.filtering import Filter
from lorewell.core.memory.projects import holds_in
from lorewell.core.prompt.story import Count, block
from lorewell.infra.embeddings.encoders import Encoders
from lorewell.recall.index.user_index import UserIndex
from lorewell.schemas.flywheel.procedures import Guidance, Procedure, Wording
from lorewell.schemas.recall.search import Query

_SIMILAR = 0.5
"""The least similarity of a lesson's task, where unrelated texts have 0 and equal ones 1."""
_MAX_INSTRUCTIONS = 12
_MAX_LESSONS = 3
_TASK_CHARS = 1_000
_BUDGET_SHARE = 0.4

_Choice = tuple[Procedure, Wording]


def guidance(
    index: UserIndex,
    shared: Sequence[Procedure],
    task: str,
    query: Query,
    encoders: Encoders,
) -> list[Guidance]:
    """Instructions, the user's own first, and then the lessons of the most similar tasks."""
    agent_id, wanted = query.asked_by or query.agent_id, Filter(query.where, index.labels)
    own = [
        each
        for each in reversed(index.procedures)
        if None in (agent_id, each.agent_id) or each.agent_id == agent_id
        if each.current and wanted.passes_events(each.current.evidence)
    ]
    own += [each for each in shared if each.agent_id in (None, agent_id)]
    # A procedure that is both the user's own and shared is shown once.
    unique: dict[str, _Choice] = {}
    for procedure in own:
        if (wording := procedure.current) and holds_in(procedure.project, query.project):
            unique.setdefault(wording.text, (procedure, wording))
    instructions = [each for each in unique.values() if each[0].kind == "instruction"]
    lessons = [each for each in unique.values() if each[0].kind == "lesson"]
    chosen = instructions[:_MAX_INSTRUCTIONS]
    if lessons and task.strip():
        chosen += _similar(lessons, task[:_TASK_CHARS], index, encoders)
    return [Guidance.of(procedure.id, procedure.kind, wording) for procedure, wording in chosen]


def _similar(
    lessons: Sequence[_Choice], task: str, index: UserIndex, encoders: Encoders
) -> Iterable[_Choice]:
    encoder = encoders.serving(index.user_state)
    tasks = [wording.task or wording.text for _, wording in lessons]
    for text in {*tasks} - index.task_vectors.keys():
        index.task_vectors[text] = encoder.encode([text])[0]
    cosines = np.array([index.task_vectors[text] for text in tasks]) @ encoder.encode([task])[0]
    bar = encoder.unrelated + _SIMILAR * (1 - encoder.unrelated)
    best = np.argsort(-cosines, kind="stable")[:_MAX_LESSONS]
    return (lessons[at] for at in best if cosines[at] >= bar)


def affordable(learnt: Iterable[Guidance], budget: int, count: Count) -> list[Guidance]:
    """The procedures that fit in their share of the budget. The rest of it is for memories."""
    kept: list[Guidance] = []
    for each in learnt:
        if count(block([], [*kept, each])) <= _BUDGET_SHARE * budget:
            kept.append(each)
    return kept
