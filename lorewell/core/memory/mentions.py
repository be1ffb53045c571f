"""Tells whether a passage speaks of a keyed fact's matter, and whether it agrees with its value.

It reads the words alone, so that it holds where the extractor made no fact of a turn.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import regex

from lorewell.core.extraction.words import Words
from lorewell.core.language.negation import sounds_negative
from lorewell.core.language.tagger import default_tagger
from lorewell.core.language.text import fold, sentences, stem, terms, words
from lorewell.core.memory.keyed import label, plain_key

# Products' commonest keys, where people use another word or the extractor has a predicate.
_SAME_THING = frozenset(terms("plan tier subscription"))
_KEYS_OF = {
    "lives_in": frozenset(terms("city town location country")),
    "works_at": frozenset(terms("employer company organisation organization")),
    "works_as": frozenset(terms("job title profession occupation")),
    "speaks": frozenset(terms("language")),
}
_OWN = frozenset({"i", "i'm", "im", "i've", "my", "me", "we", "we're", "we've", "our", "us"})
_ON_IT = regex.compile(r"\b(?:on|onto|to|for|have|got) (?:the|your) \S+ $|\bon (?:an? )?\S+ $")
_MINE = regex.compile(r"\b(?:my|our) (?:current |new )?$")
_IS = regex.compile(r"\s*(?::|(?:is|are|was|'s|should be|says)\b)(?! (?:not )?(?:to|that|for)\b)")
_LEFT = regex.compile(r"\b(?:from|was on|were on|cancel\w*|dropped) (?:the |my |our )?$")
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

    @cached_property
    def names(self) -> frozenset[str]:
        """The stems by which people name it: "address" for `shipping_address`."""
        head = frozenset(terms(label(self.key))[-1:])
        return _SAME_THING if head & _SAME_THING else head

    @cached_property
    def values(self) -> list[str]:
        """Those that are recognised without the key, which a number or a "true" is not."""
        known = filter(None, (self.value, *self.former))
        return [v for v in known if len(v) >= _DISTINCT_CHARS and not (v.islower() or v.isdigit())]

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
        if is_own and any(_place_of(value, sentence) for value in self.values):
            found = max(found, Bearing.MAY_DIFFER if "?" in sentence else Bearing.DIFFERS)
        return Bearing.AGREES if found and self._agrees(sentence) else found

    def _namings(self, sentence: str, is_own: bool) -> Iterator[Bearing]:
        """ "The Basic plan" and "my plan is Basic" give a value, unlike "I plan to go"."""
        said = Words.of(sentence)
        each = said.each
        places = [at for at, word in enumerate(each) if stem(fold(word)) in self.names]
        tags = default_tagger().tag(each) if places else []
        for at in (at for at in places if tags[at].startswith("NN")):
            start, end = said.spans[at]
            before, after = fold(sentence[:start]), fold(sentence[end:])
            has_name = at > 1 and (each[at - 1][0].isupper() or each[at - 1].isdigit())
            is_defined = (at == 0 or _MINE.search(before)) and _IS.match(after)
            if is_defined or (is_own and (has_name or _ON_IT.search(before))):
                yield Bearing.DIFFERS
            elif has_name or (is_own and _IS.match(after)):
                yield Bearing.MAY_DIFFER

    def _agrees(self, text: str) -> bool:
        found = self.value and _place_of(fold(self.value), said := fold(text))
        return bool(found and not (_LEFT.search(said[: found.start()]) or sounds_negative(text)))


def _place_of(value: str, text: str) -> regex.Match[str] | None:
    return regex.search(rf"(?<!\w){regex.escape(value)}(?!\w)", text)
