"""Checks that an LLM's words, names and numbers come from the text that it was shown."""

from collections.abc import Iterable

import regex

from lorewell.core.language.text import fold, sentences, stem, terms, words
from lorewell.schemas.english_words import number_words

_ENGLISH = frozenset(
    """about and any are at been but can can't does don't for from got had has have he here his how
    i'd i'll i'm i've im is it it's just likes my not of our please she that the their they this to
    what with you your""".split()  # noqa: SIM905
)
# Common words of other languages that can be typed in plain ASCII.
_FOREIGN = frozenset(
    """abito aku avec bin da dan das de del dem der di du een ein eine el em en es est et eu habe
    heb het ich ik il ist jag je jeg jest kein keine ko la las le les los mein meine mi mijn minha
    meu mit mon na nicht niet och og olen que sa saya se sono sou soy suis tengo tenho um uma un
    una und une w y yang yo""".split()  # noqa: SIM905
)
_PRONOUN_I = regex.compile(r"\bI\b|^i\b")
_DATE = regex.compile(r"((\d{4})-\d\d)(?:-(\d\d))?(?!\d)")
_NUMBER = regex.compile(r"\d{4}(?:-\d\d){1,2}(?!\d)|\d+(?:[.,]\d+)*")
_NUMBER_WORDS = {word: str(value) for word, value in number_words(2, 12).items()}
_CAPITALISED = regex.compile(r"(?<![\p{L}\p{N}'’])\p{Lu}[\p{L}\p{M}]+")
_CASELESS = regex.compile(r"[\p{Lo}\p{Lm}]")
_POSSESSIVE = regex.compile(r"'s$")
_SHORTEST_ROOT = 4
_MAX_ENDING = 2


def is_english(text: str) -> bool:
    """Whether the text is English. In doubt it is, because the English checks are stricter."""
    found = words(text)
    if all(word.isascii() and word not in _FOREIGN for word in found):
        return True
    common = sum(word in _ENGLISH for word in found) + len(_PRONOUN_I.findall(text))
    foreign = sum(len(word) for word in found if not word.isascii())
    return 6 * common >= len(found) and 2 * foreign < len(text)


def numbers(text: str) -> set[str]:
    """The numbers in a text. A date counts as one, so that its month cannot support a dose."""
    digits = {found.replace(",", "").lstrip("0") or "0" for found in _NUMBER.findall(fold(text))}
    return digits | {_NUMBER_WORDS[word] for word in words(text) if word in _NUMBER_WORDS}


def names(text: str) -> list[str]:
    """The capitalised words, except for the first of each sentence."""
    return [found[0] for each in sentences(text) for found in _CAPITALISED.finditer(each, 1)]


def content(text: str) -> set[str]:
    """The stems that carry meaning. Numbers are left out, and checked separately."""
    spoken = (_POSSESSIVE.sub("", word) for word in words(text) if word not in _NUMBER_WORDS)
    return set(terms(_NUMBER.sub(" ", " ".join(spoken))))


class Source:
    """The words that a model may use. The `allowed` stems count neither for nor against it."""

    def __init__(self, *texts: str, allowed: Iterable[str] = ()) -> None:
        text = "\n".join(texts)
        self._allowed = frozenset(allowed)
        self._stems = content(text) | {stem(word) for word in words(text)}
        self._roots = {root for each in self._stems for root in _roots(each)}
        date_parts = (part for found in _DATE.findall(text) for part in found)
        self._numbers = numbers(" ".join([text, *date_parts]))

    def knows(self, term: str) -> bool:
        return term in self._stems or not self._roots.isdisjoint(_roots(term))

    def share(self, text: str) -> float:
        """How much of a text's content is found here, from 0 to 1, in its worst-matched script."""
        found = content(text) - self._allowed
        # A Chinese name yields a term for each character and pair, which would outvote any words.
        caseless = set(filter(_CASELESS.match, found))
        scripts = filter(None, (caseless, found - caseless))
        return min((sum(map(self.knows, each)) / len(each) for each in scripts), default=1.0)

    def has_names_and_numbers(self, text: str) -> bool:
        named = content(" ".join(names(text))) - self._allowed
        return numbers(text) <= self._numbers and named <= self._stems

    def supports(self, text: str, at_least: float) -> bool:
        return self.share(text) >= at_least and self.has_names_and_numbers(text)


def _roots(term: str) -> set[str]:
    """Joins forms that the English stemmer leaves apart: allergic and allergy, wohne and wohnt."""
    shortest = max(_SHORTEST_ROOT, len(term) - _MAX_ENDING)
    return {term[:length] for length in range(shortest, len(term) + 1)}
