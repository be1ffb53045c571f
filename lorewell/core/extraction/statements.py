"""Makes statements of what the labeller read: a triple where it is sure, and else a quotation."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import regex

from lorewell.core.extraction import gist, labels, wording
from lorewell.core.extraction.excerpt import Excerpt
from lorewell.core.extraction.people import Cast, Subject, given_names, is_pronoun
from lorewell.core.extraction.reading import Clause, Mention, Reading
from lorewell.core.extraction.relations import (
    CATEGORIES,
    NEEDS_ATTRIBUTE,
    RELATIONS,
    is_limited,
    predicate_of,
)
from lorewell.core.extraction.timing import timing
from lorewell.core.language.dates import with_calendar_dates
from lorewell.core.language.text import fold, terms
from lorewell.core.memory.requests import named_in
from lorewell.schemas.memory.statement import FORGET, PRIVATE, SAID, Category, Statement, Turn

MIN_SHORT_CLAUSE, MIN_VITAL_CLAUSE, MIN_CLAUSE, _SHORT_WORDS = 0.6, 0.7, 0.93, 28
MIN_FOREIGN_CLAUSE, MAX_UNREAL = 0.75, 0.5
MIN_RELATION, MIN_POLARITY = 0.3, 0.7
# These end or hide other facts, or are hard to read.
MIN_EXCLUSIVE, MIN_REQUEST, MIN_FOREIGN, MIN_ANSWER = 0.6, 0.7, 0.75, 0.97

_MIN_DECLARED = 0.85
_DECLARED, _IN_PASSING = 0.8, 0.5
_VITAL = frozenset({"likes", "diet", "allergic_to", "has_condition", "takes", FORGET, PRIVATE})
_KEPT = frozenset({"health", "instruction", "preference"})
_BESIDES = regex.compile(r"(?i)\b(?:also|too|as well|second|another|on the side)\b")
_NEVER_HAS = regex.compile(r"(?i)(?:ve|has) never\b")
_NO_EMPLOYER = frozenset(terms("job laid retired redundant made fired sacked"))
_OPENING_WORDS = 8
_NEWS = timedelta(days=120)
_MASKED = "[secret"


def statements_in(reading: Reading, turn: Turn, cast: Cast) -> Iterator[Statement]:
    read = set[int]()
    for clause in reading.clauses():
        if clause.chance >= _needed(clause, reading):
            found = list(_Maker(Excerpt(clause, reading, cast.speaker), turn, cast).statements())
            read.update(clause.words if found else ())
            yield from found
    if (change := reading.change()) and read.isdisjoint(change.words):
        yield from _Maker(Excerpt(change, reading, cast.speaker), turn, cast).hint()


def _needed(clause: Clause, reading: Reading) -> float:
    """A long turn has many places in which to go wrong. A miss costs most for the profile."""
    if reading.is_foreign:
        return MIN_FOREIGN_CLAUSE
    if len(reading.scores) - reading.asked <= _SHORT_WORDS:
        is_answer = any(each.words.start < reading.asked for each in clause.mentions)
        return 0 if is_answer else MIN_SHORT_CLAUSE
    is_vital = any(each.is_clear and each.relation in _VITAL for each in clause.mentions)
    return MIN_VITAL_CLAUSE if is_vital else MIN_CLAUSE


@dataclass(frozen=True)
class _Maker:
    excerpt: Excerpt
    turn: Turn
    cast: Cast

    def statements(self) -> Iterator[Statement]:
        if not self._is_earnest:
            return
        sure: list[Statement] = []
        doubtful: list[tuple[Mention, Subject]] = []
        for mention in self.excerpt.clause.mentions:
            who = self._subject(mention)
            if mention.relation in (FORGET, PRIVATE):
                if min(mention.certainty, self.excerpt.clause.chance) >= MIN_REQUEST:
                    sure.append(self._request(mention))
            elif (
                who
                and terms(self._words(mention.words))
                and not self.excerpt.lacks_subject(mention)
            ):
                if self._is_sure(mention):
                    sure.append(self._triple(mention, who))
                else:
                    doubtful.append((mention, who))
        # A scrap of a long sentence is no fact, however sure its labels.
        sure = [
            s for s in sure if self.excerpt.is_whole or s.category in _KEPT or "“" not in s.text
        ]
        yield from sure
        told = " ".join(each.text for each in sure)
        doubtful = [
            (mention, who)
            for mention, who in doubtful
            if not sure or (mention.is_clear and self._words(mention.words) not in told)
        ]
        if doubtful and self.excerpt.is_whole and not any(each.is_request for each in sure):
            yield self._quotation(*max(doubtful, key=lambda each: each[0].chance))

    def hint(self) -> Iterator[Statement]:
        mention = self.excerpt.clause.mentions[0]
        if self._is_earnest and mention.relation not in (FORGET, PRIVATE):
            yield self._quotation(mention, self.cast.speaker).model_copy(update={"is_hint": True})

    @property
    def _is_earnest(self) -> bool:
        reading, words = self.excerpt.reading, self.excerpt.clause.words
        has_words = any(map(str.isalnum, reading.text(words)))
        is_real = has_words and reading.mean(words, labels.UNREAL) <= MAX_UNREAL
        return bool(is_real) and _MASKED not in self.excerpt.text

    def _words(self, words: range | None) -> str:
        return " ".join(self.excerpt.reading.text(words).split())

    def _subject(self, mention: Mention) -> Subject | None:
        if is_pronoun(self._words(mention.subject)):
            before = self.excerpt.reading.words.text[: self.excerpt.span[0]]
            if len(given_names(before)) > 1:
                return None
            self.cast.recall(before)
            if follows := self.turn.follows:
                self.cast.recall(follows.text, follows.event_id)
        return self.cast.subject_of(mention, self.excerpt.reading)

    def _is_sure(self, mention: Mention) -> bool:
        reading = self.excerpt.reading
        if not mention.is_clear or (mention.relation in NEEDS_ATTRIBUTE and not mention.attribute):
            return False
        # "I used to love it, but now…" goes on to say what holds, which an ending would lose.
        goes_on = mention.relation == "likes" and " but " in self.excerpt.text
        if "ended" in mention.flags and (goes_on or is_limited(self.excerpt.piece)):
            return False
        if self.excerpt.is_of_another(mention):
            return False
        if mention.words.start < reading.asked:
            return mention.certainty >= MIN_EXCLUSIVE and mention.polarity >= MIN_ANSWER
        if reading.is_foreign:
            return min(mention.certainty, mention.polarity) >= MIN_FOREIGN
        binds = RELATIONS[mention.relation].exclusive or mention.relation == "instruction"
        needed = MIN_EXCLUSIVE if binds else MIN_RELATION
        return mention.certainty >= needed and mention.polarity >= MIN_POLARITY

    def _is_declared(self, mention: Mention) -> bool:
        """Whether it is surely read, and the point of its sentence rather than an aside in it."""
        excerpt = self.excerpt
        stated = excerpt.reading.scores[excerpt.reading.asked :, labels.CLAUSE.start] < 0.5
        is_plain = len(excerpt.text) >= 0.8 * len(excerpt.sentence) or stated.mean() >= 0.6
        return bool(is_plain) and min(excerpt.clause.chance, mention.chance) >= _MIN_DECLARED

    def _triple(self, mention: Mention, who: Subject) -> Statement:
        relation, flags, clause = RELATIONS[mention.relation], mention.flags, self.excerpt.text
        predicate = predicate_of(mention.relation, self._words(mention.attribute), clause)
        text = self.excerpt.worded(mention, who)
        statement = self._statement(mention, who, predicate, text).model_copy(
            update={
                "confidence": _DECLARED if self._is_declared(mention) else _IN_PASSING,
                "negated": "not" in flags,
                "ended": "ended" in flags,
                "exclusive": relation.exclusive and not _BESIDES.search(clause),
                "denies_past": "not" in flags and bool(_NEVER_HAS.search(clause)),
            }
        )
        return statement.model_copy(update=self._plainer(statement, mention, who))

    def _plainer(self, said: Statement, mention: Mention, who: Subject) -> dict[str, object]:
        """Some endings are the start of another state, which then takes their slot."""
        held = {"exclusive": True, "negated": False, "ended": False, "valid_to": None}
        thing = fold(said.object)
        eats_no_meat = said.predicate in ("eat", "does") and thing == "meat"
        eats_no_meat &= said.negated != said.ended and not self.excerpt.has_condition
        if eats_no_meat or (said.predicate, thing, said.negated) == ("diet", "veggie", False):
            text = wording.sentence(who.name, "is vegetarian")
            diet = {"predicate": "diet", "object": "vegetarian", "category": "preference"}
            return held | diet | {"text": text}
        is_news = not said.valid_to or self.turn.said_at - said.valid_to < _NEWS
        if said.predicate == "works_at" and said.ended and {*terms(thing)} <= _NO_EMPLOYER:
            text = self.excerpt.retold(mention, who) or self.excerpt.quoted()
            told = {"text": with_calendar_dates(text, self.turn.said_at)}
            return told | (held | {"object": "nowhere", "marks_change": True} if is_news else {})
        return {}

    def _quotation(self, mention: Mention, who: Subject) -> Statement:
        statement = self._statement(mention, who, SAID, self.excerpt.quoted())
        lapses = None if "ended" in mention.flags else statement.valid_to
        doubtful = {
            "confidence": _IN_PASSING,
            "category": self._category(mention),
            "valid_to": lapses,
        }
        return statement.model_copy(update=doubtful)

    def _category(self, mention: Mention) -> Category:
        """The category of most of the relations that it may be."""
        chances = self.excerpt.reading.mean(mention.words, labels.RELATION)
        totals = Counter[Category]()
        for relation, chance in zip(labels.RELATIONS, chances, strict=True):
            totals[RELATIONS[relation].category] += chance
        [(category, chance)] = totals.most_common(1)
        # An order is followed without a second look, so a doubtful one is only something said.
        return category if chance > 0.5 and category != "instruction" else "other"

    def _request(self, mention: Mention) -> Statement:
        request = self._statement(mention, self.cast.speaker, mention.relation, self.excerpt.text)
        follows, before = self.turn.follows, self.excerpt.clause.words.start
        opens_turn = before - self.excerpt.reading.asked <= _OPENING_WORDS
        is_unnamed = mention.relation == FORGET and not named_in(request.object)
        meant = (follows.event_id,) if follows and is_unnamed and opens_turn else ()
        return request.model_copy(update={"context": meant})

    def _statement(self, mention: Mention, who: Subject, predicate: str, text: str) -> Statement:
        excerpt, turn = self.excerpt, self.turn
        asker = [turn.replies_to.event_id] if turn.replies_to and excerpt.question else []
        return Statement(
            subject=who.key,
            predicate=predicate,
            object=self._words(mention.words),
            text=with_calendar_dates(text, turn.said_at),
            category=CATEGORIES.get(predicate, RELATIONS[mention.relation].category),
            quote=excerpt.sentence,
            marks_change="new" in mention.flags,
            context=(*asker, *who.told_in),
            gist=gist.gist_of(excerpt.reading, excerpt.clause.words, mention.words, bool(asker)),
            **timing(mention, excerpt.text, turn.said_at)._asdict(),
        )
