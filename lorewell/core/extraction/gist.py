"""A statement's gist: a few bytes on its topic and manner, by which later ones are matched to it.

Gists are stored. One from an earlier edition of the weights is ignored until a backfill.
"""

import base64

import numpy as np

from lorewell.core.extraction import labels
from lorewell.core.extraction.reading import Reading
from lorewell.core.extraction.weights import update_weights
from lorewell.schemas.ports import Vectors

EDITION = "1:"
CHANGE, TOPIC, THING, MANNER = 0, slice(1, 113), slice(113, 161), slice(161, 180)
"""A gist's parts: the chance that it tells a change, its clause, its object, and how it is said."""
_SCALE = 127


def pooled(reading: Reading, clause: range, thing: range, with_question: bool) -> Vectors:
    """The topics of a clause and of its object, and the labeller's view of the clause."""
    topics = reading.vectors[:, labels.TOPIC]
    said = topics[[*range(reading.asked * with_question), *clause]].mean(axis=0)
    means = [each / (np.linalg.norm(each) or 1) for each in (said, topics[thing].mean(axis=0))]
    return np.concatenate([*means, reading.mean(clause, slice(labels.OUTDATES, None))])


def gist_of(reading: Reading, clause: range, thing: range, with_question: bool) -> str:
    given, weights = pooled(reading, clause, thing, with_question), update_weights()
    values = np.tanh(weights["gist.weight"] @ given + weights["gist.bias"])
    return EDITION + base64.b64encode((values * _SCALE).round().astype(np.int8).tobytes()).decode()


def vector_of(gist: str) -> Vectors | None:
    if not gist.startswith(EDITION):
        return None
    values = np.frombuffer(base64.b64decode(gist.removeprefix(EDITION)), np.int8)
    return (values / _SCALE).astype(np.float32)
