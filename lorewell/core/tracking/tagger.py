"""Labels the spans of a passage that name an amount, a list item or a document's edit.

`benchmarks/data/spans/README.md` explains each label by examples. A change of them needs a new fit.
"""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex

from lorewell.core.extraction.prose import own_prose
from lorewell.core.extraction.reading import inputs_of
from lorewell.core.extraction.words import Words
from lorewell.core.language.text import sentence_spans
from lorewell.schemas.memory.memories import Episode
from lorewell.schemas.memory.statement import Turn
from lorewell.schemas.memory.tracking import Span
from lorewell.schemas.ports import Labeller, Vectors

ADDS, CLOSES = ("todo", "buy", "event"), ("done", "drop")
ITEMS = (*ADDS, *CLOSES, "move")
GOALS = ("most", "least")
AMOUNTS = ("spent", "earned", "did", "sofar", "again", "fix", "wrong", *GOALS)
OPENINGS, EDITS = ("start", "resume"), ("put", "cut", "set")
QUESTIONS = ("total?", "todo?", "buy?", "event?")
TASTES = ("like", "dislike", "tired")
_DETAILS = ("list", "per", "on", "title", "part")
_FAMILIES = [ITEMS, AMOUNTS, OPENINGS, EDITS, QUESTIONS, TASTES, *((label,) for label in _DETAILS)]

LABELS = ("", *(label for family in _FAMILIES for label in family))
"""The network's first columns."""
OPENS = len(LABELS)
"""The chance that a word opens its span."""
OF_SENTENCES = (ADDS, CLOSES)
SENTENCE = slice(OPENS + 1, OPENS + 1 + len(OF_SENTENCES))
"""The chances that a word's sentence adds an item, and that it closes one."""
SURE = 0.5
"""A span below this chance only ever raises a doubt."""
MAY_ASK = 0.35
"""The chance from which a question is answered. A needless answer costs only tokens."""

_MIN_CHANCE, _MIN_CLOSING, _CLEARLY_OPENS = 0.25, 0.04, 0.7
_UNPLACED = 0.75
"""Lowers the chance of an item whose words were not found, so that its sentence stands for it."""
# In passages. The middle of a longer turn is a pasted document.
_READ_AT_EACH_END = 8
_QUOTES = regex.compile(r"[\s:]['\"‘“]")
_LASTING = regex.compile(
    r"\b(?:forget|remember|your? (?:memory|know)|always|never|from now|whenever|in future"
    r"|every time|(?:repl|answer|respon)\w*)\b"
)
_MEMBERS = np.array([[label in family for family in _FAMILIES] for label in LABELS], np.float32)


class _Run(NamedTuple):
    words: range
    label: str
    chance: float


def tagger_network() -> bytes:
    return (files(__package__) / "data" / "tagger.onnx").read_bytes()


class Tagger:
    def __init__(self, labeller: Labeller) -> None:
        self._labeller = labeller

    def tagged(self, episodes: Sequence[Episode], turn: Turn | None) -> list[Episode]:
        """Only a person's own words count, and not what they pasted, or a product added."""
        prose = own_prose(turn.text) if turn else ""
        middle = range(_READ_AT_EACH_END, len(episodes) - _READ_AT_EACH_END)
        return [
            each.model_copy(update={"spans": () if at in middle else self._own(each, prose)})
            if each.role == "user"
            else each
            for at, each in enumerate(episodes)
        ]

    def _own(self, episode: Episode, prose: str) -> tuple[Span, ...]:
        spans = self.spans(episode.text, episode.speaker) if prose else ()
        return tuple(span for span in spans if episode.text[span.start : span.end] in prose)

    def spans(self, text: str, speaker: str | None = None) -> tuple[Span, ...]:
        words = Words.of(text)
        if not words.spans:
            return ()
        scores = self._labeller.scores(*inputs_of(self._labeller, words, None, speaker or ""))
        return tuple(_decoded(words, scores))


def edits_a_text(episodes: Sequence[Episode]) -> bool:
    """Whether a turn's orders are about a document or a list, and not about memory or manners."""
    text = " ".join(each.text for each in episodes).lower()
    labels = {it.label for each in episodes for it in each.spans or () if it.chance >= SURE}
    is_on_list = "list" in text and not labels.isdisjoint(ITEMS)
    is_on_document = "resume" in labels or (
        labels & {*EDITS} and ("part" in labels or _QUOTES.search(text))
    )
    return bool(is_on_list or is_on_document) and not _LASTING.search(text)


def sentences_of(words: Words) -> list[range]:
    starts = {start for start, _ in sentence_spans(words.text)}
    cuts = [at for at, (start, _) in enumerate(words.spans) if start in starts or not at]
    return [range(*ends) for ends in pairwise([*cuts, len(words.spans)])]


def _decoded(words: Words, scores: Vectors) -> list[Span]:
    found = list(_runs(scores))
    for sentence in sentences_of(words):
        found = _weighed(found, sentence, scores[sentence, SENTENCE].mean(axis=0))
    whole = range(len(scores))
    widened = ((words.widened(run.words, whole), run) for run in found if _is_kept(run))
    spans = (
        Span(
            label=run.label,
            start=words.spans[inside[0]][0],
            end=words.spans[inside[-1]][1],
            chance=round(float(run.chance), 2),
        )
        for inside, run in widened
        if inside
    )
    return sorted({(it.start, it.label): it for it in spans}.values(), key=lambda it: it.start)


def _is_kept(run: _Run) -> bool:
    """A faint sign of an ending is enough, should the sentence turn out to name an open item."""
    return run.chance > (_MIN_CLOSING if run.label in CLOSES else _MIN_CHANCE)


def _runs(scores: Vectors) -> Iterator[_Run]:
    """A span's extent is found by its family, so doubt between two labels does not split it."""
    chances = scores[:, :OPENS]
    families = chances @ _MEMBERS
    chance = families.max(axis=1)
    family = np.where(chance > _MIN_CHANCE, families.argmax(axis=1), -1)
    is_new = (scores[:, OPENS] > _CLEARLY_OPENS) | (np.diff(family, prepend=-2) != 0)
    for start, stop in pairwise([*np.flatnonzero(is_new).tolist(), len(family)]):
        if family[start] >= 0:
            clear = start + np.flatnonzero(chance[start:stop] >= chance[start:stop].max() / 2)
            label = (chances[clear].sum(axis=0) * _MEMBERS[:, family[start]]).argmax()
            yield _Run(range(clear[0], clear[-1] + 1), LABELS[label], chance[clear].mean())


def _weighed(runs: list[_Run], sentence: range, chances: Vectors) -> list[_Run]:
    """Whether a sentence adds or closes an item is surer than which of its words name it."""
    for labels, chance in zip(OF_SENTENCES, chances, strict=True):
        own = [run for run in runs if run.words[0] in sentence and run.label in labels]
        runs = [it._replace(chance=(it.chance + chance) / 2) if it in own else it for it in runs]
        if not own:
            runs.append(_Run(sentence, labels[0], _UNPLACED * chance))
    return runs
