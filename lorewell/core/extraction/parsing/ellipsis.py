"""Putting back the "I", "I am" or "my" that people leave out: "moved to Leeds", "vegan here"."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

from lorewell.core.extraction import lexicon
from lorewell.core.extraction.parsing.tokens import Token, mentions

_DESCRIPTIONS = ("describes_self", "diet", "afflicted", "marital", "trait")
_PERSONS = ("occupation", "role", "given_name")


def restore_subjects(tokens: Sequence[Token]) -> list[Token]:
    restored: list[Token] = []
    for part in _parts(tokens):
        words = list(dropwhile(lambda token: token.tag in {"RB", "CC"}, part))
        verbs = [token.word for token in restored if token.is_verb]
        if not words or part[-1].text == "?" or (verbs and set(verbs) != {"am"}):
            restored += part
            continue
        if not verbs and (here := _introduction(part)):
            supplied, part = "I am", here
        elif _is_description(part, words, goes_on=bool(verbs)):
            supplied = "I am"
        else:
            supplied = "" if verbs else _missing(words)
            # "Kids love pasta" may be about one's own; "in my view, kids love pasta" is not.
            supplied = "" if supplied == "my" and restored and words[0].tag == "NNS" else supplied
        start = part[0].start
        at = part[0].tag == "CC"
        if supplied == "I am" and _lacks_article(part[at:]):
            supplied += " an" if part[at].word[0] in "aeiou" else " a"
        added = [Token(w, start, start, "VBP" if w == "am" else "") for w in supplied.split()]
        first = part[at] if not added or part[at].is_a("name") else _lowered(part[at])
        restored += [*part[:at], *added, first, *part[at + 1 :]]
    return [
        _agreeing(token, restored[at - 1]) if at else token for at, token in enumerate(restored)
    ]


def _agreeing(token: Token, previous: Token) -> Token:
    """Notes about oneself come in the third person, and "I lives" would mislead the tagger."""
    if previous.text != "I" or not _is_third_person(token):
        return token
    base = "am" if token.word == "is" else lexicon.lemma(token.word, "v")
    return Token(base, token.start, token.end, classes=lexicon.classes(base))


def _is_third_person(verb: Token) -> bool:
    is_inflected = verb.word.endswith("s") and lexicon.lemma(verb.word, "v") != verb.word
    return is_inflected and verb.word != "was"


def _lacks_article(part: list[Token]) -> bool:
    """As "big jazz fan" does."""
    for token in part[:4]:
        if token.is_a("function", "negation", "given_name", "number", *_DESCRIPTIONS[1:]):
            return False
        if token.is_a("enthusiast", "occupation", "role"):
            return token.tag != "NNS"
    return False


def _parts(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """The stretches between commas, each with its closing mark."""
    part: list[Token] = []
    for token in tokens:
        part.append(token)
        if token.is_punctuation or token is tokens[-1]:
            yield part
            part = []


def _lowered(token: Token) -> Token:
    return Token(token.word, token.start, token.end, token.tag, token.lemma, token.classes)


def _introduction(part: list[Token]) -> list[Token]:
    """ "Night nurse here" without its "here"."""
    for at, token in enumerate(part[1:6], start=1):
        if token.word == "here" and part[at - 1].is_a(*_DESCRIPTIONS, *_PERSONS, "enthusiast"):
            return [] if _has_finite_verb(part[:at]) else part[:at] + part[at + 1 :]
    return []


def _is_description(part: list[Token], words: list[Token], *, goes_on: bool) -> bool:
    first, second = words[0], words[min(1, len(words) - 1)]
    if _is_third_person(first) or first.word == "got":
        return False
    if (part[0].word, first.word) == ("not", "into"):
        return True
    if first.word in {"allergic", "born"} or (second.word == "fan" and first.word != "my"):
        return True
    if _has_finite_verb(_up_to_next_subject(words[1:])):
        return False
    verb = lexicon.lemma(first.word, "v")
    if first.word.endswith("ing") and "under_way" in lexicon.classes(verb):
        # Not so in "learning the names and dates is hard".
        return not _has_finite_verb(list(takewhile(lambda t: t.tag != "PRP", words[1:])))
    modifies = second is not first and second.is_noun and not second.is_a(*_DESCRIPTIONS)
    if mentions(words[:3], "describes_self") or (first.is_a(*_DESCRIPTIONS) and not modifies):
        return first.tag not in {"PRP", "PRP$"}
    if first.word == "from" or (first.is_a("years") and second.lemma in {"year", ",", "and"}):
        return goes_on or second.lemma == "year" or part[0].word == "originally"
    return goes_on and len(words) < 8 and mentions(words[:4], "occupation", "role")


def _missing(words: list[Token]) -> str:
    first, *rest = words
    following = next((token for token in rest if token.tag != "RB"), first)
    parts = lexicon.parts_of_speech(first.word)
    if first.is_a("relative", "favourite", "pet") or first.word in {"name", "birthday"}:
        is_one = first.tag != "NNS" or first.word in {"kids", "parents"}
        return "my" if is_one and (_has_finite_verb(rest[:3]) or following.word == "'s") else ""
    if following.tag == "PRP" and following.word not in {"it", "myself"}:
        return ""
    if first.word == "been" or (first.word, following.word) == ("new", "job"):
        return "I have" if first.word == "been" else "I got a"
    if _is_third_person(first):
        return "I" if _is_note(lexicon.lemma(first.word, "v"), rest) else ""
    if first.word in {"do", "can"}:
        return "I" if rest and rest[0].word == "not" and following.is_a("stative") else ""
    if first.is_a("drops_subject") and not first.word.endswith("ing"):
        return "" if following.tag in {"VBZ", "MD"} or following.word == "was" else "I"
    is_past = (
        "V" in parts
        and not first.word.endswith(("s", "ing"))
        and not first.is_a("function", "prepositional")
    )
    return "I" if is_past or first.word in {"quit", "had"} else ""


def _is_note(verb: str, rest: list[Token]) -> bool:
    """ "Plays chess" is a note about a person, where "runs fine" and "works for me" are not."""
    if verb == "be":
        return bool(rest) and (rest[0].tag in {"JJ", "DT"} or rest[0].word == "not")
    if verb == "do":
        return len(rest) > 2 and rest[0].word == "not" and _is_note(rest[1].word, rest[2:])
    if verb == "work" and rest and rest[0].word in {"in", "on", "with"}:  # "Works in Firefox"
        return mentions(rest[:3], "field", "workplace")
    if not rest or _has_finite_verb(_up_to_next_subject(rest[1:])):
        return False
    of_a_person = not lexicon.classes(verb).isdisjoint({"pursuit", "drops_subject", "skill"})
    is_general = rest[0].word != "the" or verb == "play"
    return of_a_person and is_general and any(t.is_noun or t.is_a("pastime") for t in rest[:4])


def _up_to_next_subject(words: Sequence[Token]) -> Sequence[Token]:
    ends = (
        at
        for at, token in enumerate(words)
        if token.tag in {"CC", "WRB", "WP"} or token.word in {"i", "so", "any"}
    )
    return words[: next(ends, len(words))]


def _has_finite_verb(words: Sequence[Token]) -> bool:
    return any(token.is_finite for token in words)
