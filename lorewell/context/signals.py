"""The signs that a word will be asked about later. `weights.json` says what each is worth.

Every count is capped, so that a long document cannot outbid a conversation by length alone.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from lorewell.context import cues
from lorewell.context.background import Listener
from lorewell.context.clauses import Reading, enclosed
from lorewell.context.words import Word, mentions
from lorewell.core.emotion import emotion_entropy
from lorewell.core.extraction.lexicon import classes, kinds, lemma
from lorewell.core.text import terms
from lorewell.schemas.context import Turn

Signals = dict[str, float]

_LIST_MARKS = (",", "and", "、")
_KINDS = ("person", "artifact", "act", "animal", "place", "food", "group", "pastime", "abstract")


class Described(NamedTuple):
    shared: Signals
    """Of the clause and its turn."""
    words: dict[int, Signals]
    """Of each content word, by its place in the clause."""


@dataclass(frozen=True, slots=True)
class _Scene:
    listener: Listener
    question: frozenset[str] | None
    reply: frozenset[str]
    said: set[str]
    """The terms of this turn so far."""

    def novelty(self, words: Sequence[Word]) -> float:
        heard = [self.listener.terms.get(word.term, 0) for word in words if word.is_content]
        return sum(1 / (1 + count) for count in heard) / (len(heard) + 1)


def describe(
    turn: Turn, clauses: Sequence[Reading], following: Turn | None, listener: Listener
) -> Iterator[Described]:
    """The signals of each clause. When they are all read, the listener has heard the turn."""
    for each in filter(None, (turn, following)):
        listener.meet(each)
    reply = frozenset(terms(following.text or "") if following else ())
    scene = _Scene(listener, listener.question_to(turn), reply, set())
    of_turn = _of_turn(clauses, scene)
    for clause in clauses:
        shared = of_turn | _of_clause(clause, scene) | {"ends_turn": clause is clauses[-1]}
        if clause.is_english:
            shared |= _of_english_clause(clause.words)
        else:
            shared["first_person"] = bool(cues.OWN_ABROAD.search(clause.text))
        yield Described(shared, dict(_of_words(clause, scene)))
    listener.hear(turn, clauses)


def _of_turn(clauses: Sequence[Reading], scene: _Scene) -> Signals:
    words = [word for clause in clauses for word in clause.words]
    return {
        "turn_is_novel": scene.novelty(words),
        "turn_asks": any(clause.is_question for clause in clauses),
        "turn_answers": scene.question is not None,
        "turn_tells_when": mentions(words, cues.TIMES),
        "history": _log(scene.listener.turns, 200),
    }


def _of_clause(clause: Reading, scene: _Scene) -> Signals:
    content = [word.term for word in clause.words if word.is_content]
    return {
        "clause_is_novel": scene.novelty(clause.words),
        "clause_length": _log(len(content), 12),
        "clause_asks": clause.is_question,
        "clause_is_caption": clause.form == "caption",
        "clause_lists": min(sum(word.lower in _LIST_MARKS for word in clause.words[3:]), 3),
        "clause_depth": _log(len(scene.said), 16),
        "opens_answer": scene.question is not None and len(scene.said) < 4,
        "takes_up_question": not (scene.question or frozenset()).isdisjoint(content),
        "emotion": emotion_entropy(clause.text + clause.stop),
    }


def _of_english_clause(words: Sequence[Word]) -> Signals:
    return {
        "first_person": mentions(words, cues.FIRST_PERSON),
        "second_person": mentions(words, cues.SECOND_PERSON),
        "tells_when": mentions(words, cues.TIMES),
        "past_tense": any("VBD" in word.tags for word in words),
        "modal": any("MD" in word.tags for word in words),
        "points_back": words[0].lower in cues.POINTERS,
    }


def _of_words(clause: Reading, scene: _Scene) -> Iterator[tuple[int, Signals]]:
    words, listener = clause.words, scene.listener
    quoted = enclosed(words)
    # In code, data, headings and shouting, capitals and quotation marks single nothing out.
    is_plain = clause.form in ("prose", "item", "caption") and not clause.text.isupper()
    for at, word in enumerate(words):
        if not word.is_content:
            continue
        is_capital = word.text[0].isupper()
        signals = {
            "commonness": math.log(
                (listener.terms.get(word.term, 0) + 0.3) / (listener.turns + 30)
            ),
            "repeats_turn": word.term in scene.said,
            "repeats_question": word.term in (scene.question or ()),
            "echoed_in_reply": word.term in scene.reply,
            "names_speaker": is_capital and listener.is_speaker(word.lower),
            "capitalised": is_capital and at > 0 and is_plain,
            "number": word.tag == "CD" or any(map(str.isdigit, word.text)),
            "quoted": quoted[at] and is_plain and clause.form != "caption",
            "length": _log(word.letters, 12),
            "lateness": at / len(words),
        }
        if clause.is_english:
            signals |= _of_english_word(word.lower, word.tag) | _of_neighbours(words, at)
        scene.said.add(word.term)
        yield at, signals


@lru_cache(maxsize=4_096)
def _of_english_word(word: str, tag: str) -> Signals:
    is_noun = tag.startswith("NN")
    base = lemma(word, "n" if is_noun else "v")
    lists = classes(word) | classes(base)
    return {
        "noun": is_noun,
        "proper_noun": tag.startswith("NNP"),
        "adjective": tag.startswith("JJ"),
        "adverb": tag.startswith("RB"),
        "gerund": tag == "VBG",
        "past_verb": tag == "VBD",
        "aside": word in cues.INTERJECTIONS or word in cues.INTENSIFIERS,
        "time_word": word in cues.TIMES,
        "vague": word in cues.NEEDY or "vague" in lists,
        "praise": "evaluative" in lists,
        "verb_of_talk": not is_noun and "talk" in lists,
        "pursuit": not lists.isdisjoint({"pursuit", "milestone"}),
        **{f"is_{kind}": is_noun and kind in kinds(base) for kind in _KINDS},
    }


def _of_neighbours(words: Sequence[Word], at: int) -> Signals:
    before, after = words[max(at - 1, 0) : at], words[at + 1 : at + 2]
    tag = words[at].tag[:2]
    return {
        "in_compound": tag == "NN" and any(it.tag.startswith("NN") for it in (*before, *after)),
        "describes_noun": tag == "JJ" and any(it.tag.startswith("NN") for it in after),
        "in_list": any(it.lower in _LIST_MARKS for it in (*before, *after)),
        "newly_mentioned": any(it.lower in ("a", "an") for it in before),
    }


def _log(count: float, cap: int) -> float:
    return math.log1p(min(count, cap))
