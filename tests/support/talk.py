"""Short ways to write conversations, and to compare what came of them."""

import threading
from datetime import UTC, datetime

import numpy as np

from lorewell.schemas.base import digest

from support.fake_llm import bag_of_words


def at(when):
    moment = datetime.fromisoformat(when)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def said(when, content, role="user", user_id="u1", **fields):
    """An event whose id follows from what it says and when."""
    event = {"user_id": user_id, "role": role, "content": content, "occurred_at": when}
    return {"event_id": digest(when, content, role), **event, **fields}


def texts(memories):
    return [memory.text for memory in memories]


def only(things):
    [thing] = things
    return thing


def about(word, well, user_id="u1", **options):
    """The user's one fact that holds this word."""
    return only(fact for fact in well.facts(user_id=user_id, **options) if word in fact.text)


def state(well, user_id="u1"):
    return well.facts(user_id=user_id, history=True), well.summaries(user_id=user_id)


class BagEncoder:
    """For tests that need thousands of vectors, or a second model."""

    def __init__(self, identity="words", width=384):
        self.identity, self.width = identity, width

    def encode(self, texts):
        rows = np.array([bag_of_words(text, self.width) for text in texts], dtype=np.float32)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


class HeldEncoder(BagEncoder):
    """Holds up any text with the word HEAVY, as a huge event does, until the test lets it go."""

    def __init__(self):
        super().__init__()
        self.reached, self.released = threading.Event(), threading.Event()

    def encode(self, texts):
        if any("HEAVY" in text for text in texts):
            self.reached.set()
            self.released.wait()
        return super().encode(texts)
