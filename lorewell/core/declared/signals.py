"""How much a sentence, and each of its words, is like a type's few examples.

No signal names a type, so weights that were fitted on some types serve any other.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np
import regex

from lorewell.core.extraction import labels
from lorewell.core.extraction.words import Words
from lorewell.core.language.lexicon import kinds, lemma
from lorewell.core.language.text import STOP_WORDS, fold, stem, terms
from lorewell.schemas.memory.fact_types import MARKED_VALUE, FactType
from lorewell.schemas.ports import Labeller, Mask, Scores, Vectors

_LAYERS = 3
_NEAR_WORDS = 5
_BLANK = "it"
_CLOSE_ENOUGH = 0.45
_OWN = frozenset({"i", "im", "ive", "my", "me", "mine", "we", "our", "us"})
_OTHERS = frozenset({"he", "she", "his", "her", "their"})
_UNREAL = frozenset({"if", "might", "wish", "maybe", "perhaps", "considering"})
_LEFT_BEHIND = frozenset({"from", "than", "not", "of"})
_SUPPOSING = regex.compile(r"\b(?:may|hope|should|would|could|thinking)\b|'d l")
# Or any sentence about a customer would be like "The customer's illnesses".
_WHOSE = regex.compile(r"(?i)\b(?:the|an?) \w+['’]s ")
_WISHES = [labels.RELATION.start + labels.RELATIONS.index(name) for name in ("plan", "wants")]


class Sentence:
    """A sentence as the extractor's encoder reads it. `centre` is the mean of words' vectors."""

    def __init__(self, text: str, labeller: Labeller, centre: Vectors) -> None:
        self.text, self._labeller = text, labeller
        self.words = Words.of(text)
        self.folded = [fold(word) for word in self.words.each]
        self._raw = labeller.vectors(self.words.each)
        self.layers = _unit((self._raw - centre).reshape(len(self.folded), _LAYERS, -1))
        """For each word, a unit vector from each of three layers, the last layer first."""
        self.is_content: Mask = np.array(
            [(len(word) > 1 and word not in STOP_WORDS) or word.isdigit() for word in self.folded]
        )

    @cached_property
    def scores(self) -> Vectors:
        return self._labeller.scores(self._raw, self.words.features())

    @cached_property
    def meaning(self) -> Vectors:
        return self.meaning_of(slice(None))

    def meaning_of(self, words: slice | Mask) -> Vectors:
        return _unit(self._raw[words, labels.TOPIC].sum(axis=0))

    @cached_property
    def stretches(self) -> Vectors:
        """The meanings of the whole and of its parts, as an aside is lost in a long sentence."""
        starts = range(0, len(self.folded) - _NEAR_WORDS, _NEAR_WORDS)
        parts = (self.meaning_of(slice(at, at + 2 * _NEAR_WORDS)) for at in starts)
        return np.array([self.meaning, *parts])

    @cached_property
    def shapes(self) -> Vectors:
        """For each word, whether it has a digit, and whether it has a capital that a name has."""
        return np.array(
            [
                (any(map(str.isdigit, word)), at > 0 and word not in ("I", word.lower()))
                for at, word in enumerate(self.words.each)
            ],
            np.float32,
        )

    @cached_property
    def kinds(self) -> frozenset[str]:
        """What its nouns name, by WordNet: "animal", "illness"."""
        content = (word for word in self.folded if word not in STOP_WORDS)
        return frozenset[str]().union(*(kinds(lemma(word, "n")) for word in content))

    def among(self, stems: frozenset[str]) -> Mask:
        return np.array([stem(word) in stems for word in self.folded])

    def within(self, spans: Iterable[tuple[int, int]]) -> Mask:
        """The words that begin within these spans of characters."""
        spans = list(spans)
        return np.array([any(a <= at < b for a, b in spans) for at, _ in self.words.spans])


class Prototype:
    """A type's name, description and examples, read once."""

    def __init__(self, declared: FactType, read: Callable[[str], Sentence], talk: Vectors) -> None:
        """`talk` has the meanings of everyday sentences, to which some types are much closer."""
        self.declared, self._read = declared, read
        marked = [unmarked(example) for example in declared.sentences]
        if value := MARKED_VALUE.search(declared.sentences[0]):
            marked.append(unmarked(declared.plainly(value[0])))
        self._examples = [read(text) for text, _ in marked]
        self._is_value = [s.within(it) for s, (_, it) in zip(self._examples, marked, strict=True)]
        self._about = read(f"{declared.label}: {_WHOSE.sub('', declared.description)}")
        self._meanings = np.array([each.meaning for each in self._examples])
        self._centroid = _unit(self._meanings.sum(axis=0))
        self._usual = np.quantile(talk @ self._centroid, 0.98)
        self.name = frozenset(terms(declared.label))
        self._vocabulary = self.name.union(*map(terms, declared.sentences))
        sorts = Counter(kind for each in (*self._examples, self._about) for kind in each.kinds)
        self._kinds = {kind for kind, times in sorts.items() if times > 1}

    @cached_property
    def _wordings(self) -> Vectors:
        """The meanings of the examples without their values."""
        blanked = (MARKED_VALUE.sub(_BLANK, each) for each in self.declared.sentences)
        return np.array([self._read(each).meaning for each in blanked])

    def of_topic(self, said: Sentence) -> Scores:
        """The signals that a sentence is about the type, whoever says it of whom."""
        topical = self._words(each.is_content for each in self._examples)
        about = self._about.layers[self._about.is_content]
        content = said.layers[said.is_content] if said.is_content.any() else said.layers
        whole = _unit(self._centroid + self._about.meaning)
        return np.array(
            [
                (said.stretches @ self._meanings.T).max(),
                (said.stretches @ self._centroid).max(),
                (said.stretches @ self._about.meaning).max(),
                said.meaning @ whole,
                *_closest(content, topical).max(axis=0),
                *_closest(content, about).max(axis=0),
                (content[:, 0] @ whole).max(),
                (content[:, 0] @ self._about.meaning).max(),
                np.log(len(said.folded)),
                self._usual,
                said.among(self._vocabulary & frozenset(terms(self._about.text))).any(),
                not said.kinds.isdisjoint(self._kinds),
            ]
        )

    def of_words(self, said: Sentence) -> Scores:
        """For each word, the signals that it is part of a value."""
        like_value = _closest(said.layers, self._words(self._is_value))
        before, after = (
            _closest(said.layers, self._words(_beside(it, step) for it in self._is_value))[:, 1:]
            for step in (-1, 1)
        )
        shapes = np.concatenate(
            [each.shapes[it] for each, it in zip(self._examples, self._is_value, strict=True)]
        ).mean(axis=0)
        roles = said.scores[:, labels.ROLE]
        is_object = roles[:, labels.OPENS] + roles[:, labels.CONTINUES]
        return np.column_stack(
            [
                self._like_values(said),
                like_value - like_value.max(axis=0),
                _closest(said.layers, self._words(~it for it in self._is_value)),
                _moved(before, 1),
                _moved(after, -1),
                _moved(like_value, 1),
                _moved(like_value, -1),
                said.layers[:, 0] @ self._about.meaning,
                said.shapes,
                said.shapes * shapes,
                is_object,
                roles[:, labels.ATTRIBUTE],
                said.is_content,
                [not word[0].isalnum() for word in said.folded],
                said.among(self.name),
                self.beside_name(said),
                _moved(np.array([word in _LEFT_BEHIND for word in said.folded]), 1),
            ]
        )

    def of_statement(self, said: Sentence, value: range, odds: Scores) -> Scores:
        """The signals that the speaker states this value of themselves. `odds` are the words'."""
        near = slice(max(value.start - _NEAR_WORDS, 0), value.stop + _NEAR_WORDS)
        own = said.scores[value]
        frame = said.layers[[at for at in range(len(odds)) if at not in value] or value]
        frames = self._words(
            e.is_content & ~it for e, it in zip(self._examples, self._is_value, strict=True)
        )
        lead = " ".join(said.folded[: value.start]).replace(" ' ", "'")
        start, end = said.words.spans[value[0]][0], said.words.spans[value[-1]][1]
        following = said.text[end:]
        return np.array(
            [
                *self.of_topic(said),
                said.meaning_of(near) @ self._centroid,
                odds[value].max().clip(-4, 4),
                *self._like_values(said)[value].mean(axis=0),
                *_closest(frame, frames).max(axis=0),
                *self._apart(said.text[:start], said.text[start:end], following),
                said.among(self.name).any(),
                self.beside_name(said)[value].any(),
                1 - own[:, labels.OUTSIDE].mean(),
                own[:, labels.UNREAL].mean(),
                own[:, _WISHES].sum(axis=1).mean(),
                not _OWN.isdisjoint(said.folded),
                "?" in following and "," not in following,
                bool(_SUPPOSING.search(lead)),
            ]
        )

    def may_be_held(self, said: Sentence, value: range) -> bool:
        """Whether it can be the speaker's: not asked about, supposed, left, or another's."""
        before, after = said.folded[: value.start], said.folded[value.stop :]
        if "from" in before[-2:] and "to" in after[:2]:
            return False
        if said.text.endswith("?") and _OWN.isdisjoint(said.folded):
            return False
        if _UNREAL.intersection(before) or (said.text.endswith("?") and "would" in before):
            return False
        is_own = True
        for owner, word in pairwise(["", *before]):
            is_person = owner in ("my", "our") and "person" in kinds(lemma(word, "n"))
            # "My editor is Vim" names the type, and no person.
            if word in _OTHERS or (is_person and stem(word) not in self._vocabulary):
                is_own = False
            is_own |= word in ("i", "me", "we", "us")
        return is_own

    def _apart(self, before: str, value: str, after: str) -> list[float]:
        """Judges the wording and the value each alone, as both must fit.

        Read together, a Friday makes any sentence look like "Deliver on Fridays".
        """
        wording = self._read(before + _BLANK + after).stretches
        like_examples = (wording @ self._wordings.T).max()
        on_topic = (wording @ self._about.meaning).max()
        like_values = (self._values @ self._read(value).meaning).max()
        fits = max(like_examples, on_topic)
        enough = (min(each, _CLOSE_ENOUGH) for each in (fits, like_values))
        return [like_examples, on_topic, like_values, *enough, fits * like_values]

    @cached_property
    def _values(self) -> Vectors:
        values = (it for each in self.declared.sentences for it in MARKED_VALUE.findall(each))
        return np.array([self._read(each).meaning for each in {*values, *self.declared.values}])

    def _like_values(self, said: Sentence) -> Scores:
        """For each word and layer, its cosine with the nearest value, and with their mean."""
        values = self._words(self._is_value)
        means = np.einsum("wld,ld->wl", said.layers, _unit(values.sum(axis=0)))
        return np.column_stack([_closest(said.layers, values), means])

    def beside_name(self, said: Sentence) -> Mask:
        """As in "the Starter plan", "size 42" and "my plan is Basic"."""
        named = said.among(self.name)
        linked = _beside(named, 1) & np.isin(said.folded, ("is", "are", ":"))
        return _beside(named, -1) | _beside(named, 1) | _beside(linked, 1)

    def _words(self, chosen: Iterable[Mask]) -> Vectors:
        pairs = zip(self._examples, chosen, strict=True)
        return np.concatenate([each.layers[words] for each, words in pairs])


def unmarked(example: str) -> tuple[str, list[tuple[int, int]]]:
    """The example without its brackets, and where its values then are."""
    spans = [
        (found.start() - 2 * at, found.end() - 2 * at - 2)
        for at, found in enumerate(MARKED_VALUE.finditer(example))
    ]
    return MARKED_VALUE.sub(r"\1", example), spans


def _closest(words: Vectors, known: Vectors) -> Scores:
    """For each word and layer, its cosine with the nearest known word."""
    cosines: Scores = (words.swapaxes(0, 1) @ known.transpose(1, 2, 0)).max(axis=2, initial=0)
    return cosines.T


def _beside(chosen: Mask, step: int) -> Mask:
    return (_moved(chosen, step) > 0) & ~chosen


def _moved(rows: Scores, step: int) -> Scores:
    """Each row's predecessor, or with a step of -1 its successor. Zeros at the edge."""
    moved = np.roll(rows, step, axis=0).astype(np.float32)
    moved[0 if step > 0 else -1] = 0
    return moved


def _unit(vectors: Vectors) -> Vectors:
    unit: Vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)
    return unit
