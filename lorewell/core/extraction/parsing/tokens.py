"""A sentence as words in their standard spelling, each tied to its place in the original."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import regex

from lorewell.core.extraction.parsing.spelling import respell, respell_run
from lorewell.core.extraction.parsing.tagger import FINITE
from lorewell.core.language.dates import DateMention

SECRET = "[secret]"
NAMING = frozenset({"named", "called"})
QUOTATION = regex.compile(
    r"\"[^\"\n]{1,600}\"|“[^“”\n]{1,600}”|«[^«»\n]{1,600}»|`[^`\n]{1,200}`"
    r"|(?<!\w)['‘](?=\w)(?!cause\b|em\b)(?:[^'’\n]|(?<=\w)['’](?=\w)){2,300}['’](?!\w)"
)
_TOKEN = regex.compile(
    rf"{QUOTATION.pattern}|\[secret\]|\w+://\S*[\w/]|\b[wW]/(?!o\b)"
    r"|\b(?:[DM]r|Mr?s|Prof)\.|(?<!\w)['’](?:cause|em)\b"
    r"|(?:[$€£#]|\+(?=\d))?\w+(?:(?:[-'’/@&+]|(?<=\d)[,:](?=\d)|\.(?=[\p{Ll}\d]))\w+)*(?:%|\+\+?|#)?"
    r"|[.!?…]+|[-–—]+|(?<!\S)[:;]-?[()DPp](?!\w)|\S"
)
_EMOJI = regex.compile(r"[\p{So}\p{Sk}\p{Mn}\p{Cf}*_~]+|[:;]-?[()DPp]")
_TIGHT = regex.compile(r" (?=[,;:.!?)](?: |$)|'s?(?: |$))|(?<=\() ")


@dataclass(slots=True, eq=False)
class Token:
    """Equal only to itself: two "and"s in one sentence are different words."""

    text: str
    start: int
    end: int
    tag: str = ""
    """A Penn Treebank tag, or "TIME" for a whole expression of time."""
    lemma: str = ""
    classes: frozenset[str] = frozenset()
    date: DateMention | None = None
    word: str = field(init=False)

    def __post_init__(self) -> None:
        self.word = self.text.lower()

    @property
    def is_noun(self) -> bool:
        return self.tag.startswith("NN")

    @property
    def is_verb(self) -> bool:
        return self.tag.startswith(("VB", "MD"))

    @property
    def is_finite(self) -> bool:
        return self.tag in FINITE

    @property
    def is_punctuation(self) -> bool:
        return self.tag in {",", "."}

    def is_a(self, *names: str) -> bool:
        return not self.classes.isdisjoint(names)


Phrase = tuple[Token, ...]


def spell(phrase: Iterable[Token]) -> str:
    return _TIGHT.sub("", " ".join(token.text for token in phrase))


def mentions(phrase: Iterable[Token], *names: str) -> bool:
    """Whether any word is of one of these classes."""
    return not all(token.classes.isdisjoint(names) for token in phrase)


def has_word(phrase: Iterable[Token], *words: str) -> bool:
    return any(token.word in words for token in phrase)


def has_tag(phrase: Iterable[Token], *tags: str) -> bool:
    return any(token.tag in tags for token in phrase)


def tokenise(sentence: str) -> list[Token]:
    found = [match for match in _TOKEN.finditer(sentence) if match[0] != "*"]
    return list(_respelt(found, shouted=sentence.isupper()))


def _respelt(found: list[regex.Match[str]], *, shouted: bool) -> Iterator[Token]:
    texts = [match[0].lower() if shouted else match[0] for match in found]
    at = 0
    while at < len(found):
        length, words = respell_run(texts[at : at + 3]) or (1, respell(texts[at]))
        if _EMOJI.fullmatch(found[at][0]):
            words = (",",)  # People end a clause with an emoji as they would with a comma.
        yield from (Token(word, found[at].start(), found[at + length - 1].end()) for word in words)
        at += length
