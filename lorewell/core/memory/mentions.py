"""Tells whether a passage speaks of a keyed fact's matter, and whether it agrees with its value.

It reads the words alone, so that it holds where the extractor made no fact of a turn.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import pairwise

import regex

from lorewell.core.extraction.words import Words
from lorewell.core.language.negation import sounds_negative
from lorewell.core.language.tagger import default_tagger
from lorewell.core.language.text import fold, sentences, stem, terms, words
from lorewell.core.memory.keyed import plain_key
from lorewell.schemas.english_words import number_words

# Products' commonest keys, where people use another word or the extractor has a predicate.
_SAME_THING = frozenset(terms("plan tier subscription"))
_KEYS_OF = {
    "lives_in": frozenset(terms("city town location country")),
    "works_at": frozenset(terms("employer company organisation organization")),
    "works_as": frozenset(terms("job title profession occupation")),
    "speaks": frozenset(terms("language")),
}
# The last word of `plan_name` or `seat_count` is not how people name it. That of `first_name` is.
_SUFFIX = regex.compile(
    r"(?<!\b(?:first|last|middle|full|given|family|legal|preferred|display|user|customer))"
    r" (?:name|count|enabled)$"
)
_OWN = frozenset({"i", "i'm", "im", "i've", "my", "me", "we", "we're", "we've", "our", "us"})
_ON_IT = regex.compile(r"\b(?:on|onto|to|for|have|got) (?:the|your) \S+ $|\bon (?:an? )?\S+ $")
_HAS = regex.compile(r"\b(?:on|onto|to|for|have|got|use) (?:the )?$")
_MINE = regex.compile(r"\b(?:my|our) (?:current |new )?$")
_IS = regex.compile(
    r"(?: name)?\s*(?::|(?:is|are|was|'s|should be|says)\b)(?! (?:not )?(?:to|that|for)\b)"
)
_CHANGED = regex.compile(
    r"\b(?:cancell?ed|changed|switched|turned|(?:en|dis)abled|(?:un)?subscribed|opted|paused"
    r"|(?:up|down)graded) (?:(?:on|off|in|out|of|to|from|the|my|our|your) )*$"
)
# A change of plan needs no word for it. "To Windows 11" is too long to be one.
_REGRADING = frozenset(terms("upgraded downgraded"))
_REGRADED = regex.compile(
    r"\b(?i:(?:i|we)(?:['’]ve| have)?(?: just| already| recently)? (?:up|down)graded)"
    r"(?! (?:my|our|the|an?|it)\b| (?:from \S+ )?to (?:an? |the )?\w+ \d)"
)
_LEFT = regex.compile(r"\b(?:from|was on|were on|cancel\w*|dropped) (?:the |my |our )?$")
_LEFT_SINCE = regex.compile(
    r"\b(?:cancel\w*|(?:up|down)graded|switched|moved|left|quit|expired|no longer|not any ?more)\b"
)
_OFF = regex.compile(r"\b(?:false|cancel\w*|disabled|unsubscribed|opted out|paused)\b")
_CLAUSE_BREAK = regex.compile(r"[,;.!?]\s|\b(?:and|but|(?:al)?though|because|yet|so)\b")
_CAPITALISED_NEXT = regex.compile(r" (\p{Lu}\p{L}+)")
_NUMBER = regex.compile(r"-?\d[\d,]*(?:\.\d+)?")
_NUMBER_WORDS = {word: str(number) for word, number in number_words(1, 20).items()}
_BOOLEANS = ("true", "false")
_DISTINCT_CHARS = 3


class Bearing(IntEnum):
    """What a passage says of a key."""

    NONE = 0
    AGREES = 1
    MAY_DIFFER = 2
    DIFFERS = 3


@dataclass(frozen=True)
class Matter:
    key: str
    value: str | None
    """None once it has ended."""
    former: frozenset[str] = frozenset()
    listed: tuple[str, ...] = ()
    """The values that the tenant's schema allows it."""

    @cached_property
    def names(self) -> frozenset[str]:
        """The stems by which people name it: "address" for `shipping_address`."""
        head = frozenset(terms(_SUFFIX.sub("", self._plain_key))[-1:])
        return _SAME_THING if head & _SAME_THING else head

    @cached_property
    def cues(self) -> frozenset[str]:
        """A passage with none of these stems says nothing of it in its own words."""
        values = (term for each in (*self._values, *self.listed) for term in terms(each)[:1])
        return self.names.union(values, _REGRADING if self.names == _SAME_THING else ())

    @cached_property
    def _values(self) -> list[str]:
        return _as_names(filter(None, (self.value, *self.former)))

    @cached_property
    def _plain_key(self) -> str:
        return plain_key(self.key)

    def is_filled_by(self, predicate: str) -> bool:
        """Whether a fact that was read in chat with this predicate gives a value for the key."""
        is_same = predicate.replace("_", " ") == self._plain_key
        return is_same or not self.names.isdisjoint(_KEYS_OF.get(predicate, ()))

    def bearing(self, text: str, question: str = "", at_least: Bearing = Bearing.NONE) -> Bearing:
        """`at_least` is what other evidence makes of it, unless its words agree with the value."""
        if not self.names.isdisjoint(terms(question)) and "?" not in text:
            at_least = Bearing.DIFFERS
        own = max(map(self._of_sentence, sentences(text)), default=Bearing.NONE)
        if at_least and own != Bearing.DIFFERS and self._agrees(text):
            return Bearing.AGREES
        return max(own, at_least)

    def _of_sentence(self, sentence: str) -> Bearing:
        is_own = not _OWN.isdisjoint(words(sentence))
        found = max(self._namings(sentence, is_own), default=Bearing.NONE)
        if self.names == _SAME_THING and _REGRADED.search(sentence):
            found = Bearing.DIFFERS
        if is_own and self._has_a_value(sentence):
            found = max(found, Bearing.MAY_DIFFER if "?" in sentence else Bearing.DIFFERS)
        return Bearing.AGREES if found and self._agrees(sentence) else found

    def _has_a_value(self, sentence: str) -> bool:
        """One that this user never had may be any word, so "on" or the like must lead to it."""
        listed = (_place_of(value, sentence) for value in _as_names(self.listed))
        return any(_place_of(value, sentence) for value in self._values) or any(
            found and _HAS.search(sentence[: found.start()]) for found in listed
        )

    def _namings(self, sentence: str, is_own: bool) -> Iterator[Bearing]:
        """ "The Basic plan" and "my plan is Basic" give a value, unlike "I plan to go"."""
        said = Words.of(sentence)
        each = said.each
        places = [at for at, word in enumerate(each) if stem(fold(word)) in self.names]
        tags = default_tagger().tag(each) if places else []
        for at in places:
            start, end = said.spans[at]
            before, after = fold(sentence[:start]), fold(sentence[end:])
            if is_own and _CHANGED.search(before):
                yield Bearing.DIFFERS
            if not tags[at].startswith("NN"):
                continue
            has_name = at > 1 and (each[at - 1][0].isupper() or self._is_number(each[at - 1]))
            is_defined = (at == 0 or _MINE.search(before)) and _IS.match(after)
            if is_defined or (is_own and (has_name or _ON_IT.search(before))):
                yield Bearing.DIFFERS
            elif has_name or (is_own and _IS.match(after)):
                yield Bearing.MAY_DIFFER

    def _is_number(self, word: str) -> bool:
        return word.isdigit() or (word in _NUMBER_WORDS and (self.value or "").isdigit())

    def _agrees(self, text: str) -> bool:
        if not self.value:
            return False
        if fold(self.value) in _BOOLEANS:
            return self._says_on(text) == (fold(self.value) == "true")
        counts = self._counts(text) if _NUMBER.fullmatch(self.value) else {}
        if any(number != self.value for number in counts.values()):
            return False
        value, text = (it.replace("’", "'") for it in (next(iter(counts), self.value), text))
        found = _place_of(value, text, regex.IGNORECASE)
        return found is not None and self._is_held(text[: found.start()], text[found.end() :])

    def _is_held(self, before: str, after: str) -> bool:
        """Of a value between these words. A "can't" in another clause denies something else."""
        following = _CAPITALISED_NEXT.match(after)
        is_part = following is not None and stem(fold(following[1])) not in self.names  # "Pro Plus"
        lead = _CLAUSE_BREAK.split(fold(before))[-1]
        is_left = _LEFT.search(lead) or _LEFT_SINCE.search(fold(after))
        return not (is_part or is_left or sounds_negative(lead))

    def _counts(self, text: str) -> dict[str, str]:
        """The numbers that stand before its name, from their wording to their digits."""
        return {
            word: _NUMBER_WORDS.get(word) or word.replace(",", "")
            for word, following in pairwise(words(text))
            if stem(following) in self.names and (word in _NUMBER_WORDS or _NUMBER.fullmatch(word))
        }

    def _says_on(self, text: str) -> bool | None:
        """For a boolean, by the last clause that names it, or else by an opening yes or no."""
        clauses = _CLAUSE_BREAK.split(fold(text))
        if named := [each for each in clauses if not self.names.isdisjoint(terms(each))]:
            return not (_OFF.search(named[-1]) or sounds_negative(named[-1]))
        return {"yes": True, "no": False}.get("".join(words(text)[:1]))


def _as_names(values: Iterable[str]) -> list[str]:
    """Those that are recognised without the key, which a number or a "true" is not.

    People write a product's "pro" as "Pro", and in lower case it may be any word.
    """
    return [
        each.capitalize() if each.islower() else each
        for each in values
        if len(each) >= _DISTINCT_CHARS and not (fold(each) in _BOOLEANS or _NUMBER.fullmatch(each))
    ]


def _place_of(value: str, text: str, flags: int = 0) -> regex.Match[str] | None:
    """As a whole word or number: "5" is not in "5,000"."""
    return regex.search(rf"(?<!\w|\d[.,]){regex.escape(value)}(?!\w|[.,]\d)", text, flags)
