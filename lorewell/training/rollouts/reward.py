"""Computes an episode's reward. Texts are compared by word stems, so no model has to judge."""

from collections.abc import Iterable, Sequence
from statistics import fmean, harmonic_mean
from typing import NamedTuple

from lorewell.core.language.text import terms
from lorewell.schemas.training.rollouts import Detail, Key, Reward, Task

ANSWER, CONTEXT, STORAGE = 0.5, 0.2, 0.3
_OVERFLOW, _EXTRA_STEP, _WORST_PENALTY = 0.1, 0.02, 0.3
# What an answer may say for each detail, besides its value and the question's own words.
_SPARE_TERMS = 12
_FACT_TERMS = frozenset({"user"})


class Outcome(NamedTuple):
    """How an episode ended."""

    answer: str
    context: str
    """The working context in which the answer was given."""
    retrieved: str
    """What retrieve_memory returned between the question and the answer."""
    memories: Sequence[str]
    overflows: int
    calls: int
    unanswered: int
    """Turns of the user's that got no reply."""


def reward(task: Task, outcome: Outcome) -> Reward:
    extra_steps = max(outcome.calls - _calls_needed(task), 0) + outcome.unanswered
    return Reward(
        answer=ANSWER * _answer(task, outcome),
        context=CONTEXT * _context(task, outcome.context),
        storage=STORAGE * _storage(task.key, outcome.memories),
        overflow=0 - min(_OVERFLOW * outcome.overflows, _WORST_PENALTY),
        steps=0 - min(_EXTRA_STEP * extra_steps, _WORST_PENALTY),
    )


def _answer(task: Task, outcome: Outcome) -> float:
    """Scores the answer, which needs both the stored details and the aside.

    A value counts only if it was retrieved or in context, and less if rival values are listed too.
    """
    key, said = task.key, _stems(outcome.answer)

    def right(detail: Detail, source: str) -> float:
        hedges = sum(_stems(rival) <= said for rival in detail.rivals)
        return _share(detail.value, said & _stems(source)) / (1 + hedges)

    remembered = fmean(right(detail, outcome.retrieved) for detail in key.asked)
    details = (*key.asked, key.aside)
    padding = said - _stems(task.question, *(detail.value for detail in details))
    brevity = min(_SPARE_TERMS * len(details) / max(len(padding), 1), 1)
    return remembered * right(key.aside, outcome.context) * brevity


def _context(task: Task, context: str) -> float:
    """How much of the distractors is gone, provided that the aside is not."""
    aside, held = task.key.aside, _stems(context)
    noise = _stems(*task.distractors) - _stems(aside.value, aside.wording, task.question)
    return _share(aside.value, held) * len(noise - held) / len(noise)


def _storage(key: Key, memories: Sequence[str]) -> float:
    """An F1, halved for each outdated value that is still held.

    A memory counts for one detail only, and only by the words that it adds to that detail. So
    one memory that holds everything covers little, and a repeat lowers the precision.
    """
    kept: dict[Detail, set[str]] = {detail: set() for detail in key.worth_storing}
    useful, stale = 0.0, set()
    for memory in memories:
        stems = _stems(memory) - _FACT_TERMS
        detail = max(kept, key=lambda it: _states(stems, it))
        held = {value for value in key.outdated if _stems(value) <= stems}
        if _states(stems, detail):
            new = (stems & _stems(detail.value, detail.wording)) - kept[detail]
            useful += len(new) / len(stems)
            kept[detail] |= new
            held -= {*detail.rivals}  # "Moved from Ghent to Porto" is up to date.
        stale |= held
    coverage = fmean(_share(detail.value, stems) for detail, stems in kept.items())
    precision = useful / max(len(memories), 1)
    return harmonic_mean([coverage, precision]) * 0.5 ** len(stale)


def _states(stems: set[str], detail: Detail) -> tuple[float, int] | tuple[()]:
    """How well a memory states a detail. A bare value, with no word of what it is, does not."""
    share = _share(detail.value, stems)
    about = len(stems & _stems(detail.wording) - _stems(detail.value))
    return (share, about) if share and about else ()


def _calls_needed(task: Task) -> int:
    """One to store each detail, three for each that changes, and then the tidying and asking."""
    key = task.key
    storing = len(key.worth_storing) + 3 * len(key.outdated)
    return storing + len(task.distractors) + len(key.asked) + 1


def _share(value: str, stems: Iterable[str]) -> float:
    wanted = _stems(value)
    return len(wanted.intersection(stems)) / len(wanted)


def _stems(*texts: str) -> set[str]:
    return {term for text in texts for term in terms(text)}
