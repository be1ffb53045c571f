"""Putting back the "I", "I am" or "my" that people leave out: "moved to Leeds", "vegan here"."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile

from lorewell.core.extraction import lexicon
from lorewell.core.extraction.tokens import Token, mentions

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
        start = part[0].start
        at = part[0].tag == "CC"
        added = [Token(w, start, start, "VBP" if w == "am" else "") for w in supplied.split()]
        first = part[at] if not added or part[at].is_a("name") else _lowered(part[at])
        restored += [*part[:at], *added, first, *part[at + 1 :]]
    return restored


def _parts(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """The stretches between commas, each with its closing mark."""
    part: list[Token] = []
    for token in tokens:
        part.append(token)
        if token.tag in {",", "."} or token is tokens[-1]:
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
    if first.word in {"allergic", "born"} or (second.word == "fan" and first.word != "my"):
        return True
    if _has_finite_verb(_up_to_next_subject(words[1:])):
        return False
    if first.word.endswith("ing") and lexicon.lemma(first.word, "v") in _list("under_way"):
        return True
    modifies = second is not first and second.is_noun and not second.is_a(*_DESCRIPTIONS)
    if mentions(words[:3], "describes_self") or (first.is_a(*_DESCRIPTIONS) and not modifies):
        return first.tag not in {"PRP", "PRP$"}
    if first.word == "from" or (first.is_a("years") and second.lemma in {"year", ",", "and"}):
        return goes_on or first.word != "from" or part[0].word == "originally"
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
    if first.word == "been":
        return "I have"
    if first.word in {"do", "can"}:
        return "I" if rest and rest[0].word == "not" and following.is_a("stative") else ""
    if first.is_a("drops_subject"):
        return "" if following.tag in {"VBZ", "MD"} or following.word == "was" else "I"
    is_past = (
        "V" in parts
        and not first.word.endswith(("s", "ing"))
        and not first.is_a("function", "prepositional")
    )
    return "I" if is_past or first.word in {"quit", "had"} else ""


def _up_to_next_subject(words: Sequence[Token]) -> Sequence[Token]:
    ends = (
        at
        for at, token in enumerate(words)
        if token.tag in {"CC", "WRB", "WP"} or token.word in {"i", "so", "any"}
    )
    return words[: next(ends, len(words))]


def _has_finite_verb(words: Sequence[Token]) -> bool:
    return any(token.tag in {"VBZ", "VBP", "VBD", "MD"} for token in words)


def _list(name: str) -> frozenset[str]:
    return lexicon.word_lists()[name]
