"""A clause's own words in its passage, and the sentence that a fact makes of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import regex

from lorewell.core.extraction import wording
from lorewell.core.extraction.people import Subject
from lorewell.core.extraction.reading import Clause, Mention, Reading
from lorewell.core.extraction.relations import RELATIONS
from lorewell.core.language.text import fold

# A template puts words into the speaker's mouth, so it needs more certainty than a retelling.
_MIN_TEMPLATE = 0.75
_MAX_QUOTED_CHARS, _MAX_BARE_WORDS = 160, 6
_CONDITION = regex.compile(
    r"(?i),? (?:but )?(?:unless|except|only (?:if|when)|as long as|apart from)\b[^.,;!?\n]*"
)
_YEAR = regex.compile(r"(?<=\d(?:st|nd|rd|th)?),? (?:19|20)\d\d\b")
_STANDS_ALONE = regex.compile(r"(?i)^(?:i|i'?m|i'?ve|we|my|our)\b")
_ARTICLE = regex.compile(r"(?i)\b(?:an?|the|my|our) $")
_PAUSE = regex.compile(r"[,;:.!?](?!\S)|[\n—–，。]| - ")
_CLOSED = regex.compile(r"(?i) *(?:$|[^\w ])| (?:and|but|so|because|though|tho|btw|lol|too)\b")
_OPENS_OWN = regex.compile(r"(?i)(?:(?:and|but|so|since|because|especially) )*(?:i|we|my|our)\b")
_POINTS_BACK = regex.compile(r"(?i)(?:they|he|she|which|that|those|these)\b(?!.*\b(?:i|my|me)\b)")
_OTHER_SUBJECT = regex.compile(
    r"(?i)(?:my|our|the|his|her) (?!.* and I\b)(?!(?:\w+ )?(?:(?:nick|sur)?name|age|home\w*"
    r"|address|place|job|work|employer|company|role|title|profession|occupation|birth\w*|date|diet"
    r"|house|flat|school|uni\w*|doctor|gp)\b)"
)
_IT_IS = regex.compile(r"(?i)(?:it|that)(?:['’]?s| is)\b(?!.*\b(?:i|my|me|we|our|us)\b)")
_JOINED = regex.compile(r"(?i)\b(?:and|but) $")
_SENTENCE_SO_FAR = regex.compile(r"(?r)[^.!?\n]*$")
_THIRD_PERSON = regex.compile(
    r"(?!.*\b(?i:i|im|ive|my|me|we|our|us|it|that|this|name|home)\b)\p{Lu}\w+ (?:is|was|has|\w+es) "
)
_FIRST_PERSON = regex.compile(r"(?i)\b(?:i|my|me|we|our)\b")
_YOU = regex.compile(r"(?i)your?\b")
_MAX_LEAD_WORDS = 8
_IS = regex.compile(r"^['’]s (?=an? |\w+ing |\d)")


@dataclass(frozen=True)
class Excerpt:
    clause: Clause
    reading: Reading
    speaker: Subject

    @cached_property
    def span(self) -> tuple[int, int]:
        """Where it lies in the text, with whole words and any year or condition after it."""
        words = self.reading.words
        own = words.widened(self.clause.words, range(self.reading.asked, len(words.spans)))
        start, end = words.spans[own[0]][0], words.spans[own[-1]][1]
        rest = _YEAR.match(words.text, end) or _CONDITION.match(words.text, end)
        return start, rest.end() if rest else end

    @cached_property
    def text(self) -> str:
        return self.reading.words.text[slice(*self.span)]

    @cached_property
    def sentence(self) -> str:
        """Its whole sentence, which keeps its sense wherever the clause was cut."""
        text, (start, end) = self.reading.words.text, self.span
        touched = (
            span for span in self.reading.sentence_spans if span[0] < end and start < span[1]
        )
        bounds = [start, end, *chain.from_iterable(touched)]
        return text[min(bounds) : max(bounds)]

    @cached_property
    def question(self) -> str:
        """The question before it, if the clause makes sense only with that."""
        asked, words, mentions = self.reading.asked, self.clause.words, self.clause.mentions
        parts = [part for m in mentions for part in (m.words, m.subject, m.attribute) if part]
        borrows = any(part.start < asked for part in parts)
        is_bare = len(words) <= _MAX_BARE_WORDS and not _STANDS_ALONE.match(self.text)
        opens = words.start <= asked + 3
        return self.reading.text(range(asked)) if borrows or (is_bare and opens) else ""

    @property
    def has_condition(self) -> bool:
        return _CONDITION.search(self.text) is not None

    @cached_property
    def piece(self) -> str:
        """The sentence or, of a long one, the part between the pauses around the clause."""
        if len(self.sentence) <= _MAX_QUOTED_CHARS:
            return self.sentence
        text, (start, end) = self.reading.words.text, self.span
        pauses = [pause.end() for pause in _PAUSE.finditer(text)]
        first = max((at for at in pauses if at <= start), default=0)
        last = min((at for at in pauses if at >= end), default=len(text))
        return text[first:last].strip(" ,;:-—–\n")

    @property
    def is_whole(self) -> bool:
        """Whether a quotation of it can be understood by itself."""
        is_cut = self.piece != self.sentence and not _OPENS_OWN.match(self.piece)
        return bool(self.question) or not (is_cut or _POINTS_BACK.match(self.piece))

    def lacks_subject(self, mention: Mention) -> bool:
        """As in "You live in Ghent", or in "It's Marek" with no question to show what that is."""
        is_bare = self.clause.words == mention.words and not self.reading.is_foreign
        is_bare &= not _FIRST_PERSON.search(self.sentence)
        is_label = RELATIONS[mention.relation].category in ("health", "instruction")
        is_label |= mention.relation in ("diet", "plan")
        if _YOU.match(self.text) and mention.relation != "instruction":
            return True
        return not self.question and bool((is_bare and not is_label) or _IT_IS.match(self.text))

    def is_of_another(self, mention: Mention) -> bool:
        """Whether a clause that was taken for the speaker's opens with another subject."""
        if mention.subject or mention.attribute or self.reading.is_foreign:
            return False
        start = self.reading.words.spans[mention.words[0]][0]
        lead_in = _SENTENCE_SO_FAR.search(self.reading.words.text, 0, start)
        is_third = lead_in and _THIRD_PERSON.match(lead_in[0].lstrip())
        is_owned = mention.relation != "partner" and _OTHER_SUBJECT.match(self.text)
        return bool(is_third or (is_owned and RELATIONS[mention.relation].exclusive))

    def quoted(self, *, is_order: bool = False, whole: bool = False) -> str:
        # A one-off request in the same sentence must not become part of an order.
        words = self.text if is_order and self._is_closed and not whole else self.piece
        return wording.quoted(words, self.speaker.name, self.question, is_order=is_order)

    def worded(self, mention: Mention, who: Subject) -> str:
        if mention.relation == "instruction":
            return self.quoted(is_order=True, whole="brief" in mention.flags)
        if self.reading.is_foreign or mention.words.start < self.reading.asked:
            return self.quoted()
        # Each item of a list is a fact of its own, and a move is told as where it led.
        is_alone = sum(each.is_clear for each in self.clause.mentions) == 1
        is_move = "new" in mention.flags and RELATIONS[mention.relation].exclusive
        is_plain = is_alone and mention.relation != "name" and not is_move
        ways = [self.retold, self._from_template]
        found = (way(mention, who) for way in (ways if is_plain else reversed(ways)))
        return next(filter(None, found), None) or self.quoted()

    def retold(self, mention: Mention, who: Subject) -> str | None:
        if self.question or not self._is_closed:
            return None
        if who == self.speaker:
            is_past = mention.relation == "did" or "ended" in mention.flags
            is_bare = self.clause.words.start == mention.words.start
            # The "I" of "I live in Leeds and work at Brill" serves both clauses.
            text = "I " * bool(_JOINED.search(self.reading.words.text, 0, self.span[0])) + self.text
            text = self.text if _OPENS_OWN.match(self.text) else text
            return None if is_bare else wording.retold(text, who.name, is_past=is_past)
        subject = self.reading.text(mention.subject)
        if not self.text.startswith(subject):
            return None
        name = who.name + "'s" * (fold(subject) in ("his", "her", "their", "its"))
        rest = _IS.sub(" is ", self.text.removeprefix(subject))
        return wording.about(name + rest, self.speaker.name)

    @property
    def _is_closed(self) -> bool:
        """Whether it ends where a clause can. If not, some of its sense may be cut off."""
        return _CLOSED.match(self.reading.words.text, self.span[1]) is not None

    def _from_template(self, mention: Mention, who: Subject) -> str | None:
        reading, says, name = self.reading, RELATIONS[mention.relation].says, who.name
        if mention.relation == "value" and self.question:
            says, name = "be {}", f"{name}'s {reading.text(mention.attribute)}"
        is_checked = RELATIONS[mention.relation].exclusive  # Those are held to a bar already.
        if not says or not (
            is_checked or min(mention.certainty, mention.polarity) >= _MIN_TEMPLATE
        ):
            return None
        # Far into a long clause, the verb may be any other than the template's.
        first = next(m for m in self.clause.mentions if m.relation == mention.relation)
        if first.words.start - self.clause.words.start > _MAX_LEAD_WORDS:
            return None
        thing, start = reading.text(mention.words), reading.words.spans[mention.words[0]][0]
        if article := _ARTICLE.search(reading.words.text, 0, start):
            thing = f"{article[0].lower()}{thing}"
        if condition := _CONDITION.search(reading.words.text, start, self.span[1]):
            thing += condition[0]
        negated, ended = "not" in mention.flags, "ended" in mention.flags
        return wording.from_template(says, name, thing, negated=negated, ended=ended)
