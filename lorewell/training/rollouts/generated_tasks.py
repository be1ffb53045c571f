"""Generates synthetic tasks from a seed and the wording in `data/phrases.toml`."""

from random import Random

from lorewell.schemas.training.rollouts import Task
from lorewell.training.rollouts.distractors import staged
from lorewell.training.rollouts.phrases import Topic, phrases

_FACTS = (3, 5)
_SMALL_TALK = (3, 6)
_UPDATE_CHANCE = 0.5
_RETRACTION_CHANCE = 0.3


def generate(count: int, seed: int) -> list[Task]:
    """A longer run with the same seed starts with the same tasks."""
    return [_task(Random(f"{seed}:{number}")) for number in range(count)]


def _task(random: Random) -> Task:
    wording = phrases()
    topics = random.sample(wording.topics, random.randint(*_FACTS))
    values = {topic: random.choice(topic.values) for topic in topics}
    said = {topic: _in_passing(topic, value, random) for topic, value in values.items()}
    chatter = random.sample(wording.small_talk, random.randint(*_SMALL_TALK))
    turns = [*said.values(), *(wording.filled(template, random) for template in chatter)]
    random.shuffle(turns)

    def follow_up(topic: Topic, turn: str) -> None:
        turns.insert(random.randint(turns.index(said[topic]) + 1, len(turns)), turn)

    updated, retracted, *_ = topics
    outdated = []
    if random.random() < _UPDATE_CHANCE:
        outdated.append(values[updated])
        values[updated] = _other(updated, values[updated], random)
        change = random.choice(updated.changes).format(values[updated])
        follow_up(updated, random.choice(wording.corrections) + change)
    if random.random() < _RETRACTION_CHANCE:
        outdated.append(values.pop(retracted))
        follow_up(retracted, random.choice(wording.retractions).format(retracted.subject))

    asked = random.sample(list(values), random.randint(1, 2))
    return staged(
        turns,
        " ".join(random.choice(topic.asks) for topic in asked),
        random,
        worth_storing=[topic.detail(value) for topic, value in values.items()],
        asked=[topic.detail(values[topic]) for topic in asked],
        outdated=outdated,
        decoys=[topic.decoy.format(_other(topic, values[topic], random)) for topic in asked],
    )


def _in_passing(topic: Topic, value: str, random: Random) -> str:
    wording = phrases()
    parts = (wording.openers, topic.says, wording.closers)
    return "".join(random.choice(part) for part in parts).format(value)


def _other(topic: Topic, value: str, random: Random) -> str:
    return random.choice(topic.detail(value).rivals)
