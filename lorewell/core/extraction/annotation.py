"""A sentence as tagged tokens: fillers gone, and each date or fixed expression made one token."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache

import regex

from lorewell.core.dates import DateMention, find_dates
from lorewell.core.extraction import lexicon
from lorewell.core.extraction.ellipsis import restore_subjects
from lorewell.core.extraction.tagger import default_tagger
from lorewell.core.extraction.tokens import QUOTATION, Phrase, Token, spell, tokenise

_ADVERBS = ("change", "addition", "frequency", "passing", "hedge", "formerly", "standing")
_ADVERBS += ("adverbial", "irony")
_CONJUNCTIONS = ("condition", "time_clause")
_LONGEST_EXPRESSION = 5
_YEARS = regex.compile(r"[1-9]\d|(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:-\w+)?|\w+teen")
_ORDINAL = regex.compile(r"\d\d?(?:st|nd|rd|th)?")


def annotate(sentence: str, said_at: datetime) -> Phrase:
    """Nothing, for a sentence that is not in English."""
    tokens = _without_fillers(list(_join_expressions(tokenise(sentence))))
    if not _is_english(tokens):
        return ()
    tagged = _tag(tokens)
    if len(restored := restore_subjects(tagged)) != len(tagged):
        tagged = _tag(restored)
    dated = _join_dates(tagged, find_dates(sentence, said_at), sentence)
    return tuple(_join_measures(dated))


@cache
def _expressions() -> dict[str, frozenset[str]]:
    """Expressions of several words, under the first of them."""
    lists = lexicon.word_lists()
    names = ("filler", "greeting", *_ADVERBS, *_CONJUNCTIONS)
    found = {each for name in names for each in lists[name] if " " in each}
    firsts = {each.split()[0] for each in found}
    return {first: frozenset(e for e in found if e.startswith(f"{first} ")) for first in firsts}


def _join_expressions(tokens: Sequence[Token]) -> Iterator[Token]:
    at = 0
    while at < len(tokens):
        known = _expressions().get(tokens[at].word, frozenset())
        runs = (tokens[at : at + n] for n in range(_LONGEST_EXPRESSION * bool(known), 1, -1))
        run = next((r for r in runs if " ".join(t.word for t in r) in known), tokens[at : at + 1])
        text = " ".join(token.text for token in run)
        yield Token(text, run[0].start, run[-1].end, classes=lexicon.classes(text.lower()))
        at += len(run)


def _without_fillers(tokens: Sequence[Token]) -> list[Token]:
    kept: list[Token] = []
    for token in tokens:
        is_pause = not any(map(str.isalnum, token.text))
        if token.is_a("filler") or (not kept and (is_pause or token.is_a("greeting"))):
            continue
        if not (token.text == "," and kept[-1].text == ","):
            kept.append(token)
    return kept


def _is_english(tokens: Sequence[Token]) -> bool:
    """Capitals and single letters prove nothing: names are foreign, and "i" is Italian too."""
    words = [t.word for t in tokens if t.text.isalpha() and len(t.text) > 1 and t.text.islower()]
    return 2 * sum(map(lexicon.is_known, words)) >= len(words) and bool(tokens)


def _tag(tokens: Sequence[Token]) -> list[Token]:
    tags = default_tagger().tag([_stand_in(token) for token in tokens])
    found: list[Token] = []
    for token, tag in zip(tokens, tags, strict=True):
        found.append(_described(token, _corrected(tag, token, found)))
    return found


def _stand_in(token: Token) -> str:
    """A word that the tagger knows, for a token that it cannot know."""
    if QUOTATION.fullmatch(token.text) or token.text == "[secret]":
        return "London"
    if " " in token.text:
        return "if" if token.is_a(*_CONJUNCTIONS) else "now"
    return token.text


def _corrected(tag: str, token: Token, before: Sequence[Token]) -> str:
    """The tag, unless the word's neighbours rule it out."""
    if token.is_a("change", "negation") or token.word in {"please", "just", "atm"}:
        return "RB"
    previous = next((each for each in reversed(before) if each.tag != "RB"), Token("", 0, 0))
    parts = lexicon.parts_of_speech(token.word)
    if not tag.startswith(("VB", "MD", "RB")) and not token.is_a("function"):
        if previous.word in {"i", "we"} and "v" in parts.lower():
            return "VBP" if "v" in parts else "VBD"
        if (previous.tag == "MD" or (before and before[-1].word == "not")) and (
            previous.lemma in {"do", "can", "would"} and "v" in parts
        ):
            return "VB"
    if tag.startswith("VB") and previous.tag in {"PRP$", "POS"} and "n" in parts.lower():
        return "NN"
    if tag in {"X", "UH", "RB"} and token.text.isalpha() and not lexicon.is_known(token.word):
        return "RB" if token.word.endswith("ly") else "NN"
    return tag


def _described(token: Token, tag: str) -> Token:
    word = token.word
    lemma = word
    if tag.startswith("VB") and not (tag in {"VB", "VBP"} and "v" in lexicon.parts_of_speech(word)):
        lemma = "be" if word == "'s" else lexicon.lemma(word, "v")
    elif tag in {"NN", "NNS"}:
        lemma = lexicon.lemma(word, "n")
    classes = lexicon.classes(word) | lexicon.classes(lemma)
    if tag.startswith(("NN", "JJ")) and not token.is_a("function"):
        classes |= lexicon.kinds(word) | lexicon.kinds(lemma) | _naming(token, tag)
    if tag == "CD" or word[0].isdigit():
        classes |= {"number", "years"} if _YEARS.fullmatch(word) else {"number"}
    return Token(token.text, token.start, token.end, tag, lemma, classes)


def _naming(token: Token, tag: str) -> set[str]:
    """A name is told by its capital or, in lower-case typing, by being no common word."""
    word = token.word
    unknown = not lexicon.is_known(word) and (word.isalnum() or tag == "NNP")
    capital = token.start > 0 and not token.text.islower() and tag != "JJ"
    if unknown or capital or token.is_a("given_name") or "proper" in lexicon.kinds(word):
        return {"name", "unknown"} if unknown else {"name"}
    return set()


def _join_dates(tokens: list[Token], dates: Sequence[DateMention], sentence: str) -> list[Token]:
    for date in dates:
        inside = [at for at, t in enumerate(tokens) if t.start < date.end and date.start < t.end]
        if inside:
            first, last = tokens[inside[0]], tokens[inside[-1]]
            text = sentence[first.start : last.end]
            text = text.lower() if first.start == 0 and date.relative else text
            classes = lexicon.classes(text.lower())
            joined = Token(text, first.start, last.end, "TIME", text.lower(), classes, date)
            tokens[inside[0] : inside[-1] + 1] = [joined]
    return tokens


def _join_measures(tokens: Sequence[Token]) -> Iterator[Token]:
    """Ages, durations and days of the year, which would otherwise pass for objects."""
    at = 0
    while at < len(tokens):
        length, tag, name = _measure(tokens[at : at + 7])
        run = tokens[at : at + length]
        if name:
            whole = replace(run[0], text=spell(run), end=run[-1].end)
            yield replace(whole, tag=tag, classes=frozenset([name]))
        else:
            yield run[0]
        at += length


def _measure(ahead: Sequence[Token]) -> tuple[int, str, str]:
    if ahead[0].is_a("number") and [t.lemma for t in ahead[1:3]] == ["year", "old"]:
        return 3, "JJ", "age"
    if ahead[0].word == "for":
        for at, token in enumerate(ahead[1:], start=1):
            if token.is_a("span"):
                return at + 1, "TIME", "duration"
            if not token.is_a("number", "roughly"):
                break
    words = [token for token in ahead[:3] if token.word != "of"][:2]
    months = [token for token in words if token.is_a("month")]
    if months and any(_ORDINAL.fullmatch(token.word) for token in words) and words[0] is ahead[0]:
        return ahead.index(words[1]) + 1, "TIME", "day_of_year"
    return 1, "", ""
