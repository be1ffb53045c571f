"""Giving each token its part of speech, its base form and its classes."""

from collections.abc import Sequence
from functools import lru_cache

import regex

from lorewell.core.extraction import lexicon
from lorewell.core.extraction.parsing.tagger import default_tagger
from lorewell.core.extraction.parsing.tokens import QUOTATION, SECRET, Token
from lorewell.schemas.english_words import number_words

_YEARS = regex.compile(
    rf"[1-9]\d?|{'|'.join(number_words(2, 12))}|\w+teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:-\w+)?"
)
_MAKES = ("car_make", "phone_make", "laptop_make")
_NOTHING = Token("", 0, 0)
_MAX_OBJECT = 6


def tagged(tokens: Sequence[Token]) -> list[Token]:
    guesses = default_tagger().tag([_stand_in(token) for token in tokens])
    found: list[Token] = []
    for token, guess in zip(tokens, guesses, strict=True):
        tag = _certain_tag(token) or _corrected(guess, token, found[-3:])
        if tag == "VBZ" and _ends_object(token, found[-_MAX_OBJECT:]):
            tag = "NNS"
        text, lemma, classes = _describe(token.text, tag, opens=token is tokens[0])
        found.append(Token(text, token.start, token.end, tag, lemma, classes))
    return found


def _stand_in(token: Token) -> str:
    """A word that the tagger knows, for a token that it cannot know."""
    if _is_opaque(token.text):
        return "London"
    if " " in token.text:
        return "if" if token.is_a("condition", "time_clause") else "now"
    return "." if token.text[0] in ".!?…" else token.text


def _is_opaque(text: str) -> bool:
    return text == SECRET or (not text[0].isalnum() and QUOTATION.fullmatch(text) is not None)


def _certain_tag(token: Token) -> str:
    if _is_opaque(token.text) or token.is_a("honorific"):
        return "NNP"
    if token.text[0] in ".!?…":
        return "."
    if token.text[0] in ",;:()-–—":
        return ","
    if " " in token.text:
        return "IN" if token.is_a("condition", "time_clause") else "RB"
    return "RB" if token.is_a("change", "negation") or token.word in {"please", "just"} else ""


def _corrected(tag: str, token: Token, before: Sequence[Token]) -> str:
    """The tagger's guess, unless the word or its neighbours rule it out."""
    previous = next((each for each in reversed(before) if each.tag != "RB"), _NOTHING)
    parts = lexicon.parts_of_speech(token.word)
    if token.is_a("function"):
        if token.word == "on" and tag == "RB" and previous.lemma == "be":  # "No longer on Zalto"
            return "IN"
        return "NN" if token.word == "am" and previous.is_a("number") else tag
    if not parts and token.text.isalpha() and tag in {"X", "UH", "RB"}:
        return tag if token.word.endswith("ly") or token.classes else "NN"
    if before and (settled := _by_neighbour(tag, token, before)):
        return settled
    if tag == "VBD" and "V" not in parts and "v" in parts and not token.is_a("same_in_past"):
        return "VBP"
    if tag.startswith(("VB", "RB", "RP")):
        determined = before and before[-1].tag in {"PRP$", "POS", "JJ"} and before[-1].word != "her"
        is_noun = "n" in parts and (not tag.startswith("R") or token.word == "back")
        return "NN" if determined and is_noun and tag != "VBG" else tag
    if tag != "MD" and previous.word in {"i", "we"} and "v" in parts.lower():
        return "VBP" if "v" in parts else "VBD"
    is_denied = before and before[-1].tag == "RB" and previous.lemma in {"do", "can", "would"}
    return "VB" if is_denied and "v" in parts else tag


def _ends_object(token: Token, before: Sequence[Token]) -> bool:
    """As "reviews" does in "I write book reviews", where the clause has its verb already."""
    if "N" not in lexicon.parts_of_speech(token.word) or token.is_a("function"):
        return False
    if not before or not before[-1].is_noun or before[-1].is_a("relative", "pet", "given_name"):
        return False
    inside = ("NN", "JJ", "CD", "DT")
    opener = next(
        (t for t in reversed(before) if not t.tag.startswith(inside) and t.word != "on"), _NOTHING
    )
    return opener.is_verb and opener is not before[0] and not opener.is_a("report", "function")


def _by_neighbour(tag: str, token: Token, before: Sequence[Token]) -> str:
    """The tag that the word before leaves no doubt about, if any."""
    previous, parts = before[-1], lexicon.parts_of_speech(token.word)
    is_named = token.text.istitle() or (token.is_a("given_name") and not parts)
    if (
        tag.startswith("VB")
        and is_named
        and previous.tag not in {"PRP", "RB", "MD", "TO", ",", "."}
    ):
        return "NNP"
    if tag == "JJ" and token.text.istitle() and token.text.isalpha() and not parts:
        return "NNP"
    if previous.word in {"i", "we"} and token.word in {"first", "last"}:
        return "RB"
    if previous.is_a("cease") and token.word.endswith("ing") and "V" in parts:
        return "VBG"
    if tag == "JJ" and token.is_a("belonging"):
        return "NN"
    resumes = previous.is_a("change") and len(before) > 1 and before[-2].tag in {"CC", ","}
    return "VBP" if resumes and tag == "NN" and token.is_a("stative") else ""


@lru_cache(maxsize=65_536)
def _describe(text: str, tag: str, *, opens: bool) -> tuple[str, str, frozenset[str]]:
    """A word's spelling in the middle of a sentence, its base form and its classes."""
    word = text.lower()
    lemma = _lemma(word, tag)
    classes = lexicon.classes(word) | lexicon.classes(lemma)
    if not classes.isdisjoint(_MAKES):
        classes |= {"product"}
    if tag == "CD" or word[0].isdigit():
        classes |= {"number", "years"} if _YEARS.fullmatch(word) else {"number"}
    if not tag.startswith(("NN", "JJ")) or "function" in classes:
        return word if opens and tag.startswith("VB") else text, lemma, classes
    kinds = lexicon.kinds(word) | lexicon.kinds(lemma)
    is_proper = _is_always_proper(word) or ("given_name" in classes and not kinds)
    # WordNet files Wilson and a familiar under occupations, and CRUD under illnesses.
    if is_proper or (tag == "JJ" and lexicon.parts_of_speech(word).startswith("a")):
        kinds -= {"occupation"}
    elif text.isupper():
        kinds -= {"illness"}
    is_unknown = not lexicon.is_known(word) and not lexicon.is_known(lemma)
    has_capital = not text[opens:].islower() and tag != "JJ" and any(map(str.isalpha, text))
    if is_proper or has_capital or (is_unknown and word.isalnum()) or "given_name" in classes:
        is_new = is_unknown and text.istitle() and text.isalpha()
        kinds |= {"name", "new_name"} if is_new else {"name"}
    elif opens:
        text = word
    return text.capitalize() if is_proper and text.islower() else text, lemma, classes | kinds


def _is_always_proper(word: str) -> bool:
    """WordNet also knows a Nice and a Sessions, but people seldom mean those."""
    kinds, parts = lexicon.kinds(word), lexicon.parts_of_speech(word)
    is_common = (
        len(word) < 3 or not parts.startswith("n") or ("N" in parts and "place" not in kinds)
    )
    return "proper" in kinds and (not is_common or bool(kinds & {"language", "nationality"}))


def _lemma(word: str, tag: str) -> str:
    if word == "'s" and tag != "POS":
        return "be"
    if tag.startswith("VB") and not (tag in {"VB", "VBP"} and "v" in lexicon.parts_of_speech(word)):
        return lexicon.lemma(word, "v")
    return lexicon.lemma(word, "n") if tag in {"NN", "NNS"} else word
