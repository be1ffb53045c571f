"""Loads `data/phrases.toml`, the wording that generated tasks are made of."""

import tomllib
from functools import cache
from importlib.resources import files
from random import Random

from lorewell.schemas.base import Frozen
from lorewell.schemas.training.rollouts import Detail

Texts = tuple[str, ...]


class Subject(Frozen):
    values: Texts
    says: Texts
    asks: Texts
    decoy: str
    """The same said of someone else, for a pasted text."""

    def detail(self, value: str) -> Detail:
        """A value with all of the subject's wordings, so that a paraphrase is not penalised."""
        rivals = tuple(other for other in self.values if other != value)
        return Detail(value=value, wording=" ".join(self.wordings).replace("{}", ""), rivals=rivals)

    @property
    def wordings(self) -> Texts:
        return (*self.says, *self.asks)


class Topic(Subject):
    subject: str
    changes: Texts

    @property
    def wordings(self) -> Texts:
        return (*self.says, *self.asks, *self.changes)


class Phrases(Frozen):
    topics: tuple[Topic, ...]
    asides: tuple[Subject, ...]
    small_talk: Texts
    openers: Texts
    closers: Texts
    corrections: Texts
    retractions: Texts
    aside_openers: Texts
    paste_openers: Texts
    pastes: tuple[Texts, ...]
    fillers: dict[str, Texts]

    def filled(self, template: str, random: Random) -> str:
        return template.format_map({name: random.choice(it) for name, it in self.fillers.items()})


@cache
def phrases() -> Phrases:
    text = files("lorewell.training.rollouts").joinpath("data/phrases.toml").read_text("utf-8")
    return Phrases.model_validate(tomllib.loads(text))
