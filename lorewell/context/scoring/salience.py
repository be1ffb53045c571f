"""The signals that predict whether a word will be asked about later, weighted by `weights.json`.

Every count is capped, so that a long document cannot outscore a conversation by length alone.
Signals named "chat_" apply only between people, who mix facts with pleasantries and often end a
turn with a question. A user who talks to an assistant does neither.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from lorewell.context.scoring import word_lists
from lorewell.context.scoring.background import Listener
from lorewell.context.scoring.clauses import ParsedClause
from lorewell.context.scoring.words import Word, mentions
from lorewell.core.language.emotion import emotion_entropy, is_pleasant
from lorewell.core.language.lexicon import classes, is_known, kinds, lemma
from lorewell.core.language.text import terms
from lorewell.schemas.recall.context import ContextTurn

Signals = dict[str, float]

_MAX_WORD = 12
_KINDS = ("animal", "food", "illness")
_CONCRETE = frozenset({*_KINDS, "artifact", "pastime", "person", "place"})


class Described(NamedTuple):
    shared: Signals
    """The signals of the clause and its turn."""
    words: dict[int, Signals]
    """The signals of each content word, by its place in the clause."""


@dataclass(frozen=True, slots=True)
class _TurnContext:
    listener: Listener
    question: frozenset[str] | None
    reply: frozenset[str]
    is_chat: bool
    said: set[str]
    """The terms of this turn so far."""

    def novelty(self, words: Sequence[Word]) -> float:
        heard = [self.listener.terms.get(word.term, 0) for word in words if word.is_content]
        return sum(1 / (1 + count) for count in heard) / (len(heard) + 1)


def describe(
    turn: ContextTurn,
    clauses: Sequence[ParsedClause],
    following: ContextTurn | None,
    listener: Listener,
) -> Iterator[Described]:
    """Yields each clause's signals. Once exhausted, it adds the turn to the listener."""
    for each in filter(None, (turn, following)):
        listener.meet(each)
    reply = frozenset(terms(following.text or "") if following else ())
    is_chat = listener.is_chat(turn, following)
    context = _TurnContext(listener, listener.question_to(turn), reply, is_chat, set())
    asks = any(clause.is_question for clause in clauses)
    novelty = context.novelty([word for clause in clauses for word in clause.words])
    for clause in clauses:
        shared = {"turn_is_novel": novelty} | _of_clause(clause, context)
        if clause.is_english:
            shared |= _of_english_clause(clause.words)
        else:
            shared["first_person"] = bool(word_lists.OWN_ABROAD.search(clause.text))
        if clause.is_english and is_chat:
            shared |= _of_chat_clause(clause, context)
            shared |= {"chat_turn_asks": asks, "chat_ends_turn": clause is clauses[-1]}
        yield Described(shared, dict(_of_words(clause, context)))
    listener.hear(turn, clauses)


def _of_clause(clause: ParsedClause, context: _TurnContext) -> Signals:
    content = [word.term for word in clause.words if word.is_content]
    return {
        "clause_is_novel": context.novelty(clause.words),
        "clause_asks": clause.is_question,
        "clause_is_caption": clause.form == "caption",
        "opens_answer": context.question is not None and len(context.said) < 4,
        "takes_up_question": not (context.question or frozenset()).isdisjoint(content),
        "emotion": emotion_entropy(clause.text + clause.stop),
    }


def _of_english_clause(words: Sequence[Word]) -> Signals:
    return {
        "first_person": mentions(words, word_lists.FIRST_PERSON),
        "tells_change": mentions(words, word_lists.CHANGES),
        "tells_taste": mentions(words, word_lists.TASTES | word_lists.LIKINGS),
        "modal": any("MD" in word.tags for word in words),
    }


def _of_chat_clause(clause: ParsedClause, context: _TurnContext) -> Signals:
    words = clause.words
    pleasant = [is_pleasant(word.lower) for word in words if word.is_content]
    return {
        "chat": True,
        "chat_turn_answers": context.question is not None,
        "chat_clause_asks": clause.is_question,
        "chat_first_person": mentions(words, word_lists.FIRST_PERSON),
        "chat_third_person": mentions(words, word_lists.THIRD_PERSON),
        "chat_past_tense": any("VBD" in word.tags for word in words),
        "chat_participle": any("VBN" in word.tags for word in words),
        "chat_pleasantry": sum(pleasant) / max(len(pleasant), 1),
    }


def _of_words(clause: ParsedClause, context: _TurnContext) -> Iterator[tuple[int, Signals]]:
    words, listener = clause.words, context.listener
    # In code, data, headings and all-capital text, a capital does not mark a name.
    is_plain = clause.form in ("prose", "item", "caption") and not clause.text.isupper()
    subject, gives_reason = "", False
    for at, word in enumerate(words):
        subject = word.lower if word.lower in word_lists.SUBJECTS else subject
        gives_reason = gives_reason or word.lower in word_lists.REASONS
        if not word.is_content:
            continue
        is_capital = word.text[0].isupper()
        signals = {
            "commonness": math.log(
                (listener.terms.get(word.term, 0) + 0.3) / (listener.turns + 30)
            ),
            "repeats_turn": word.term in context.said,
            "repeats_question": word.term in (context.question or ()),
            "echoed_in_reply": word.term in context.reply,
            "names_speaker": is_capital and listener.is_speaker(word.lower),
            "capitalised": is_capital and at > 0 and is_plain,
            "number": word.tag == "CD" or any(map(str.isdigit, word.text)),
            "length": math.log1p(min(word.letters, _MAX_WORD)),
            "opens_clause": at == 0,
            "lateness": at / len(words),
        }
        if clause.is_english:
            signals |= _of_english_word(word.lower, word.tag) | _of_neighbours(words, at)
            signals |= {"is_comment": subject in word_lists.POINTERS, "gives_reason": gives_reason}
            if context.is_chat:
                signals |= _of_chat_word(words, at)
        context.said.add(word.term)
        yield at, signals


@lru_cache(maxsize=4_096)
def _of_english_word(word: str, tag: str) -> Signals:
    is_noun = tag.startswith("NN")
    base = lemma(word, "n" if is_noun else "v")
    lists = classes(word) | classes(base)
    return {
        "noun": is_noun,
        "adverb": tag.startswith("RB"),
        "not_in_dictionary": not is_known(word),
        "aside": word in word_lists.INTERJECTIONS or word in word_lists.INTENSIFIERS,
        "time_word": word in word_lists.TIMES,
        "vague": word in word_lists.NEEDY or "vague" in lists,
        "praise": "evaluative" in lists,
        "verb_of_talk": not is_noun and "talk" in lists,
        **{f"is_{kind}": is_noun and kind in kinds(base) for kind in _KINDS},
    }


def _of_neighbours(words: Sequence[Word], at: int) -> Signals:
    before, after = words[max(at - 2, 0) : at], words[at + 1 : at + 2]
    is_adjective = words[at].tag.startswith("JJ")
    return {
        "describes_noun": is_adjective and any(it.tag.startswith("NN") for it in after),
        "definite": mentions(before, word_lists.DEFINITES),
    }


def _of_chat_word(words: Sequence[Word], at: int) -> Signals:
    nouns = [word for word in words[max(at - 1, 0) : at + 2] if word.tag.startswith("NN")]
    word = words[at]
    if word not in nouns:
        return {}
    return {
        "chat_in_compound": len(nouns) > 1,
        "chat_concrete": not _CONCRETE.isdisjoint(kinds(lemma(word.lower, "n"))),
    }
