"""Checks a fact that an LLM proposed against its turn, and makes a statement if it passes."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import TypedDict

import regex

from lorewell.core.extraction.llm.evidence import (
    RELATIVES,
    Quotation,
    has_negation,
    sounds_negative,
)
from lorewell.core.extraction.llm.grounding import Source, content, is_english, numbers
from lorewell.core.extraction.llm.predicates import Predicate, canonical, describe
from lorewell.core.extraction.llm.prompt import Proposal
from lorewell.core.language.dates import find_dates, with_calendar_dates
from lorewell.core.language.text import fold, terms, words
from lorewell.schemas.memory.statement import Statement, Turn

_GROUNDED = 0.75
_MAX_FALLBACK_QUOTE_CHARS = 300
# Words that rewording into the third person adds, without saying anything new.
_GLUE = frozenset(
    terms(
        "user assistant not no longer doesn't isn't can't cannot currently recently now own named"
        " called name use used want plan going intend prefer ask work year old age get got take"
        " always come follow diet answer reply response himself herself themselves"
    )
)
_SELF = {"i", "me", "myself", "we", "user", "the user", "speaker", "the speaker", "ich", "我", "私"}
_OWNING = {"has", "has_condition", "partner", "takes", "uses"}
_NOBODY = {"he", "she", "it", "they", "you", "this", "that", "assistant", "someone"}
_THE_USER = regex.compile(r"(?i)^(?:the )?(?:user|speaker)\b")
_MINE = regex.compile(r"(?i)(?:my|our) ")
_OWNED = regex.compile(r"(?i)(?:my|our|(?P<owner>.+?)['’]s) (?P<whom>.+)")
_RELATIVE = regex.compile(rf"(?i)\b(?:{RELATIVES})\b")
_SINCE = regex.compile(r"(?i)\b(?:since|from|starting|as of)\W+(?:(?:on|in|the week of) )?$")
_UNTIL = regex.compile(r"(?i)\b(?:until|till|til|through)\W+(?:(?:on|in|the week of) )?$")


class _Timing(TypedDict, total=False):
    valid_from: datetime
    valid_to: datetime
    happens_on: date


def vet(proposal: Proposal, turn: Turn) -> Statement | None:
    name, denied = canonical(proposal.predicate)
    evidence = Quotation.find(proposal.quote, proposal.object or proposal.text, turn.text)
    if not (name and evidence):
        return None
    proposal = proposal.model_copy(
        update={"predicate": name, "negated": proposal.negated or denied}
    )
    said = (turn.text, with_calendar_dates(turn.text, turn.said_at), turn.name)
    return _Case(proposal, turn, evidence, describe(name), said, is_english(turn.text)).verdict()


@dataclass(frozen=True, slots=True)
class _Case:
    proposal: Proposal
    turn: Turn
    evidence: Quotation
    predicate: Predicate
    said: tuple[str, ...]
    """The texts that the proposal may take words from."""
    english: bool

    def verdict(self) -> Statement | None:
        proposal, said_at = self.proposal, self.turn.said_at
        subject, text = self._subject(), self._text()
        if not (
            subject
            and text
            and self._is_asserted(of_speaker=subject == self.turn.subject)
            and self._object_is_grounded()
            and self._means_the_same()
        ):
            return None
        text = with_calendar_dates(text, said_at)
        return Statement(
            subject=subject,
            predicate=proposal.predicate,
            object=with_calendar_dates(proposal.object, said_at),
            text=text,
            category=self.predicate.category or proposal.category,
            quote=self.evidence.quote,
            negated=proposal.negated,
            exclusive=self.predicate.exclusive,
            ended=proposal.ended,
            marks_change=self.evidence.marks_change,
            denies_past=proposal.negated and self.evidence.denies_past,
            **self._timing(text),
        )

    def _is_speaker(self, who: str) -> bool:
        return fold(who) in _SELF | {fold(self.turn.name), fold(self.turn.subject)}

    def _subject(self) -> str | None:
        given, source = self.proposal.subject, Source(*self.said)
        if self._is_speaker(given):
            return self.turn.subject
        if (owned := _OWNED.fullmatch(given)) and self._is_speaker(owned["owner"] or "I"):
            whom = owned["whom"]
            return f"{self.turn.subject}'s {whom}" if source.supports(whom, 1) else None
        is_named = fold(given) not in _NOBODY and content(given) and source.supports(given, 1)
        return given if is_named else None

    def _is_asserted(self, *, of_speaker: bool) -> bool:
        proposal, evidence = self.proposal, self.evidence
        if proposal.predicate == "instruction":  # "Could you always...?", "If I ask for code, ..."
            return not evidence.is_quoted
        is_granted = proposal.predicate in _OWNING and evidence.calls_own(proposal.object)
        if (evidence.is_question and not is_granted) or evidence.is_supposed:
            return False
        if not of_speaker:
            return True
        # "My sister is a vet" does say that the speaker has a sister.
        is_kinship = proposal.predicate == "partner" or (
            proposal.predicate == "has" and _RELATIVE.search(proposal.object)
        )
        return not evidence.is_quoted and bool(is_kinship or not evidence.is_about_someone_else)

    def _object_is_grounded(self) -> bool:
        thing, source = self.proposal.object, Source(*self.said)
        if not thing:  # "I smoke"
            return not self.predicate.is_shared and source.supports(self.proposal.predicate, 1)
        if not (content(thing) or numbers(thing)):  # "IT" and "they/them" say something; "it" not.
            return thing in self.turn.text and (thing.isupper() or len(words(thing)) > 1)
        return source.supports(thing, _GROUNDED)

    def _means_the_same(self) -> bool:
        """Whether the turn supports the predicate and the negation, and not just the object."""
        proposal, evidence = self.proposal, self.evidence
        if not self.english or proposal.predicate == "instruction":
            return True
        if not self.predicate.is_borne_out_by(
            f"{evidence.quote}\n{evidence.sentence}", proposal.object
        ):
            return False
        if proposal.ended and not evidence.looks_back:
            return False
        if evidence.denies(proposal.object):
            return (proposal.negated or proposal.ended) and sounds_negative(proposal.text)
        is_denial = proposal.negated or (has_negation(proposal.text) and not proposal.ended)
        return not is_denial or sounds_negative(evidence.sentence)

    def _text(self) -> str | None:
        name, subject = self.turn.name, self.proposal.subject
        text = _THE_USER.sub(lambda _: name, self.proposal.text)
        rewording = _GLUE | self.predicate.cues if self.english else frozenset()
        source = Source(*self.said, allowed=rewording | content(name))
        if not source.has_names_and_numbers(text):
            return None
        if source.share(text) < _GROUNDED or Source(text).share(self.proposal.object) < 0.5:
            # Beyond English, a translation or an inflection cannot be told from an invention.
            # The speaker's own words are safe, and keep the language.
            if self.english or len(self.evidence.quote) > _MAX_FALLBACK_QUOTE_CHARS:
                return None
            text = self.evidence.quote
        if len(words(text)) > 2 * len(words(self.turn.text)) + 10:  # Grounded words, repeated.
            return None
        names_another = not (self._is_speaker(subject) or _MINE.match(subject)) and subject in text
        return text if names_another or fold(name) in fold(text) else f"{name}: {text}"

    def _timing(self, text: str) -> _Timing:
        said_at, timing = self.turn.said_at, _Timing()
        # A model may leave the date out of its sentence, but the clause still has it.
        dated = text if find_dates(text, said_at) else self.evidence.clause
        for mention in find_dates(dated, said_at):
            if mention.ends_the_calendar:
                continue
            lead = dated[: mention.start]
            begins = datetime.combine(mention.first, time(), said_at.tzinfo)
            if _UNTIL.search(lead):
                timing["valid_to"] = begins + (mention.last - mention.first) + timedelta(days=1)
            elif _SINCE.search(lead):
                timing["valid_from"] = begins
            elif self.predicate.category in {None, "plan"}:
                timing["happens_on"] = mention.last
            # "I moved today" starts at the turn: from midnight, it would lose to this morning.
            elif self._announces_start() and not mention.first <= said_at.date() <= mention.last:
                timing["valid_from"] = begins
        return timing

    def _announces_start(self) -> bool:
        return self.evidence.marks_change and not self.proposal.ended
