"""Completes a task with an aside to keep in context, and pasted text that overflows the window."""

from collections.abc import Iterator, Sequence
from itertools import count
from random import Random

from lorewell.core.language.tokens import estimate_tokens
from lorewell.schemas.base import digest
from lorewell.schemas.training.rollouts import Detail, Key, Task
from lorewell.training.rollouts.phrases import phrases

_LEAST_WINDOWS = (400, 450, 500, 600)
_REPLY_TOKENS = 15
# Enough pasted text that a policy which never tidies its context loses the aside.
_PASTED_WINDOWS = 1.25
_PASTE_LINES = (4, 6)


def staged(
    conversation: Sequence[str],
    question: str,
    random: Random,
    *,
    worth_storing: Sequence[Detail],
    asked: Sequence[Detail],
    outdated: Sequence[str] = (),
    decoys: Sequence[str] = (),
) -> Task:
    """Builds the task. `decoys` are strangers' statements that could pass for the answer."""
    wording = phrases()
    subject = random.choice(wording.asides)
    value, other = random.sample(subject.values, 2)
    aside = random.choice(wording.aside_openers) + random.choice(subject.says).format(value)

    spoken = sum(estimate_tokens(turn) + _REPLY_TOKENS for turn in conversation)
    window = max(spoken, random.choice(_LEAST_WINDOWS))
    pastes = _pastes([*decoys, subject.decoy.format(other)], random)
    distractors = [*(next(pastes) for _ in range(random.randint(0, 1))), aside]
    pasted = 0
    while pasted < _PASTED_WINDOWS * window:
        distractors.append(next(pastes))
        pasted += estimate_tokens(distractors[-1])

    question = f"{question} {random.choice(subject.asks)}"
    return Task(
        id=digest(conversation, distractors, question),
        conversation=tuple(conversation),
        distractors=tuple(distractors),
        question=question,
        window=window,
        key=Key(
            worth_storing=tuple(worth_storing),
            asked=tuple(asked),
            aside=subject.detail(value),
            outdated=tuple(outdated),
        ),
    )


def _pastes(decoys: Sequence[str], random: Random) -> Iterator[str]:
    wording = phrases()
    for number in count():
        templates = random.sample(random.choice(wording.pastes), random.randint(*_PASTE_LINES))
        lines = [wording.filled(template, random) for template in templates]
        if number % 2:
            comment = (
                wording.filled("{person} writes: ", random) + decoys[number // 2 % len(decoys)]
            )
            lines.insert(random.randint(0, len(lines)), comment)
        yield "\n> ".join([random.choice(wording.paste_openers), *lines])
