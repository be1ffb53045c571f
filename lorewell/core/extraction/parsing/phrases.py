"""Noun phrases and lists of them, and whether one names anything worth remembering."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import regex

from lorewell.core.extraction import lexicon
from lorewell.core.extraction.parsing.tokens import NAMING, SECRET, Phrase, Token, mentions, spell

_DETERMINERS = frozenset({"DT", "PRP$"})
_ARTICLES = frozenset({"a", "an", "the", "my", "our", "some", "any", "no", "both", "another"})
_JOINERS = frozenset({",", "and", "or", "nor", "plus", "but", "not", "also"})
# What follows these is a comparison or a reason, and no part of the thing itself.
_ASIDES = frozenset(
    {"over", "than", "rather", "instead", "like", "such", "as", "including"}
    | {"because", "since", "due", "so"}
)
_POINTERS = frozenset(
    {"you", "your", "it", "its", "them", "this", "these", "those", "here", "there", "ones", SECRET}
)
_ADJECTIVES = frozenset({"JJ", "VBN", "VBD"})
_QUOTE_MARKS = regex.compile(r"[\"“”`«»]|(?<!\w)['‘]|['’]$")
_MAX_OBJECT = 14
_MAX_LIST = 30


class Item(NamedTuple):
    """One member of a list."""

    words: Phrase
    denied: bool = False
    """As "coffee" is in "tea but not coffee", and "pets" in "no pets"."""


def noun_phrase(tokens: Phrase) -> Phrase:
    """The noun or adjective phrase that these tokens begin with, if any."""
    if tokens and tokens[0].tag == "PRP":
        return tokens[:1]
    end = 0
    while end < len(tokens) and _continues(tokens, end):
        end += 1
    if 0 < end < len(tokens) - 1 and tokens[end].word == "of":
        owner = noun_phrase(tokens[end + 1 :])
        if owner and not tokens[end - 1].is_a("relative", "role"):
            end += 1 + len(owner)
    return tokens[:end]


def _continues(tokens: Phrase, at: int) -> bool:
    token, previous = tokens[at], tokens[at - 1] if at else None
    after_noun = previous is not None and previous.is_noun
    noun_follows = at + 1 < len(tokens) and tokens[at + 1].is_noun
    if token.tag in _DETERMINERS:
        return previous is None or previous.tag == "DT"
    if token.word in NAMING or token.word in _ASIDES:
        return False
    if token.tag == "CD":
        if previous and (previous.word, token.word) == ("number", "one"):
            return True
        return not after_noun or not noun_follows or mentions(tokens[:at], "name") or at == 1
    if token.tag in {"JJ", "VBN", "VBD", "VBG"}:
        if not after_noun:
            return token.tag != "VBD" or noun_follows
        if token.tag == "VBG":
            return at + 1 == len(tokens) or tokens[at + 1].tag in {"CC", ","}
        return (noun_follows and token.tag == "JJ") or token.is_a("afflicted", "trait")
    if token.tag in {"VB", "VBP", "VBZ"}:
        return not after_noun and "n" in lexicon.parts_of_speech(token.word).lower()
    return token.is_noun or token.tag in {"POS", "X"}


def whole_phrase(tokens: Phrase) -> Phrase:
    """Everything up to the next member of a list: "hiking in the rain"."""
    relative = False
    for at, token in enumerate(tokens):
        compares = token.word == "to" and at > 0 and tokens[at - 1].tag != "VBG"
        relative = relative or token.tag in {"WDT", "WP"}
        parts = token.is_punctuation or (token.word in _JOINERS and not relative)
        if parts and not _joins_within(tokens, at):
            return tokens[:at]
        if token.word in _ASIDES or (compares and not relative and tokens[at - 1].is_noun):
            return tokens[:at]
    return tokens


def _joins_within(tokens: Phrase, at: int) -> bool:
    """In "warm, quiet rooms" and "rooms with plants and books", the list is inside one member."""
    if not 0 < at < len(tokens) - 1 or tokens[at].word not in {",", "and", "or"}:
        return False
    before, after = tokens[at - 1], tokens[at + 1]
    if before.tag in _ADJECTIVES and not before.is_a("language", "food"):
        return after.tag in {*_ADJECTIVES, "VBG", "NN"}
    if at == 1 and before.tag == "NN" and tokens[at].tag == "CC":  # "Action and sci-fi films"
        second = noun_phrase(tokens[2:])
        return (
            len(second) > 1 and second[-1].is_a("has_genres") and not before.is_a("food", "pastime")
        )
    linked = any((t.tag == "IN" and t.word != "of") or t.word == "about" for t in tokens[1:at])
    is_parallel = after.tag == tokens[0].tag == "VBG"
    return linked and tokens[at].tag == "CC" and not is_parallel and after.tag != "PRP"


def items(tokens: Phrase, *, whole: bool = False) -> Iterator[Item]:
    """The members of the list that these tokens begin with."""
    denied, read = False, whole_phrase if whole else noun_phrase
    for _ in range(_MAX_LIST):
        if not (words := read(tokens)):
            return
        yield Item(words, denied or words[0].word == "no")
        if words[0].tag == "PRP":
            return
        tokens = tokens[len(words) :]
        if len(tokens) > 1 and tokens[0].word in NAMING:
            tokens = tokens[1 + len(noun_phrase(tokens[1:])) :]
        joiners = next((at for at, t in enumerate(tokens) if t.word not in _JOINERS), len(tokens))
        between = {token.word for token in tokens[:joiners]}
        tokens = tokens[joiners:]
        if not between or between == {"but"} or (between == {","} and not _goes_on(tokens, read)):
            return
        # "I finished the course, scoring 90%" lists one thing.
        is_deed = len(read(tokens)) > 1 and tokens[0].tag in {"VBG", "VBD"} and "," in between
        if is_deed and not whole:
            return
        denied = denied or "not" in between


def _goes_on(tokens: Phrase, read: Callable[[Phrase], Phrase]) -> bool:
    """After a comma comes a member only if the list then ends or goes on; else it is a remark."""
    words = read(tokens)
    after = tokens[len(words) : len(words) + 1]
    is_noun = (
        bool(words) and len(words) < 5 and words[0].tag not in {"IN", "DT", "PRP", "WDT", "WP"}
    )
    return is_noun and (not after or after[0].word in _JOINERS or after[0].tag == ".")


def around(item: Item, listed: Sequence[Item], tokens: Phrase) -> Phrase:
    """The rest of the list that an item is in, with its commas and its "and"."""
    if len(listed) < 2:
        return ()
    is_cut_short = len(listed) == _MAX_LIST
    start = listed[0].words[0].start
    end = tokens[-1].end if is_cut_short else _end(listed[-1], tokens)
    own_start, own_end = item.words[0].start, _end(item, tokens)
    return tuple(t for t in tokens if start <= t.start < own_start or own_end <= t.start < end)


def _end(item: Item, tokens: Phrase) -> int:
    after = [token for token in tokens if token.start >= item.words[-1].end][:2]
    return (after if after and after[0].word in NAMING else item.words)[-1].end


def bare(phrase: Phrase) -> Phrase:
    """A phrase without its article and without "a lot of"."""
    while len(phrase) > 1:
        if phrase[0].word in _ARTICLES or phrase[0].tag == "TO" or phrase[0].is_a("age"):
            phrase = phrase[1:]
        elif len(phrase) > 2 and phrase[0].is_a("quantity") and phrase[1].word == "of":
            phrase = phrase[2:]
        else:
            break
    return phrase


def head(phrase: Phrase) -> Token:
    """The word that says what the phrase is: "van" in "an old van of mine"."""
    phrase = bare(phrase)
    words = noun_phrase(phrase) or phrase
    words = words[: next((at for at, t in enumerate(words) if at and t.word == "of"), len(words))]
    return next((t for t in reversed(words) if t.tag not in {"CD", "POS"}), words[-1])


def is_a(phrase: Phrase, *names: str) -> bool:
    """Whether a phrase names something of one of these classes."""
    phrase = bare(phrase)
    word = head(phrase)
    before = phrase[: phrase.index(word)]
    if before:
        compound = f"{before[-1].word} {word.lemma}"
        if not (lexicon.kinds(compound) | lexicon.classes(compound)).isdisjoint(names):
            return True
    if "name" in names and mentions(noun_phrase(phrase), "name") and not word.is_a("vague"):
        return True
    # Of these the first word decides: "Honda Civic", "amateur photographer".
    if mentions(before, *{"product" if word.is_a("name") else "amateur"}.intersection(names)):
        return True
    if "noun" in names and word.is_noun:
        return True
    if "doing" in names and word.word.endswith("ing"):
        return True
    if "illness" in names and word.is_a("body") and mentions(before, "impaired"):
        return True
    return word.is_a(*names)


def is_definite_enough(phrase: Phrase) -> bool:
    """Whether a phrase means something away from its conversation, as "it" or "the idea" do not."""
    words = bare(phrase)
    if not words or len(words) > _MAX_OBJECT or words[0].tag in {"PRP", "WP", "WRB", "IN"}:
        return False
    if words[0].is_a("deictic") or words[0].word == "their" or any(map(points_elsewhere, phrase)):
        return False
    if words[0].tag == "VBZ" and len(words) > 1:  # What is left of "a thing I love makes me glad".
        return False
    if len(words) == 2 and words[1].tag == "IN" and not words[1].is_a("particle"):
        return False  # What is left of "talking about what we saw".
    if words[0].is_verb and words[0].tag != "VBN" and _is_idle(words):
        return False
    word = head(words)
    if word.word in {"being", "anything"} and len(words) > 2:  # "Anything with nuts"
        return words[-1].is_noun and not words[-1].is_a("vague")
    if word.is_a("function", "evaluative") or not any(map(str.isalnum, word.text)):
        return False
    narrowed = (
        (not token.is_a("vague", "evaluative", "function", "number") or token.is_a("time_of_day"))
        and (token.is_noun or word.tag == "NNS")
        for token in words[: words.index(word)]
    )
    return (
        not word.is_a("vague")
        or word.is_a("name", "shift")
        or any(narrowed)
        or words[0].tag == "VBG"
    )


def points_elsewhere(token: Token) -> bool:
    """Whether a word stands for something that only the conversation holds."""
    if token.word == "that":
        return token.tag == "DT"
    return token.word in _POINTERS and token.text != "IT"


def _is_idle(doing: Phrase) -> bool:
    """As in "hate to ask", "love seeing that" and "like doing things"."""
    if len(doing) == 1:
        return doing[0].is_a("talk", "needs_object")
    return doing[1].is_a("deictic") or (doing[-1].is_a("vague") and len(doing) == 2)


def times_of_day(phrase: Phrase) -> list[str]:
    """Also those inside one token, as in "every morning"."""
    bases = (lexicon.lemma(word, "n") for word in spell(phrase).lower().split())
    return [word for word in bases if "time_of_day" in lexicon.classes(word)]


def as_object(phrase: Phrase) -> str:
    kept = [token for token in bare(phrase) if not token.is_a("former", "ornament")]
    return _QUOTE_MARKS.sub("", spell(kept or phrase)).strip(",.")
