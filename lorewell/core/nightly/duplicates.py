"""Deduplication: decides when two claims with different keys say the same thing.

Similar sentences are not enough: "5 mg in the morning" and "15 mg in the evening" are close to any
encoder. So the words in which two claims differ must themselves mean the same.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime

import numpy as np
import regex

from lorewell.core.extraction import gist, pairs
from lorewell.core.language.text import fold, stem, words
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.ports import Vectors

SIMILAR_TEXTS = 0.8
# Encoders differ in how close they put everything, so synonyms are measured against near misses.
_NEAR_MISSES = (
    ("husband", "wife"),
    ("monday", "tuesday"),
    ("weekdays", "weekends"),
    ("bought", "sold"),
    ("vegan", "vegetarian"),
    ("afternoon", "evening"),
)
_MARGIN = 0.005
_SIMILAR_GISTS = 0.45

_NUMBER = regex.compile(r"\d+(?:[.,]\d+)*|[\p{Sc}%]|(?<=\w)[+-](?!\w)")
_NAME = regex.compile(r"(?<=\s)\p{Lu}[\p{L}'’]*")
_FILLER = frozenset({"a", "an", "the", "my", "some", "very", "really", "quite", "just", "also"})


def differing_words(one: Claim, other: Claim) -> tuple[str, str] | None:
    """The words that each has and the other lacks. None if the two cannot be duplicates."""
    if one.key == other.key or _particulars(one) != _particulars(other):
        return None
    ours, theirs = _wording(one), _wording(other)
    only_ours = " ".join(word for root, word in ours.items() if root not in theirs)
    only_theirs = " ".join(word for root, word in theirs.items() if root not in ours)
    # Extra words on one side narrow the meaning: green tea is not all tea.
    if bool(only_ours) != bool(only_theirs):
        return None
    # "Tea to coffee" and "coffee to tea" have the same words.
    if [root for root in ours if root in theirs] != [root for root in theirs if root in ours]:
        return None
    return only_ours, only_theirs


def synonyms(
    suspects: Collection[tuple[str, str]], encode: Callable[[list[str]], Vectors]
) -> set[tuple[str, str]]:
    """The pairs of phrases that are equal, or closer than any of the near misses."""
    phrases = sorted({phrase for pair in (*suspects, *_NEAR_MISSES) for phrase in pair})
    meaning = dict(zip(phrases, encode(phrases), strict=True))
    bar = max(meaning[one] @ meaning[other] for one, other in _NEAR_MISSES) + _MARGIN
    return {(a, b) for a, b in suspects if a == b or meaning[a] @ meaning[b] > bar}


def restatements(
    claims: Sequence[Claim], similar: Callable[[Vectors, float], Iterable[tuple[int, int]]]
) -> Iterator[tuple[Claim, Claim]]:
    """Pairs that share few words and still say the same: "I teach", "Teaching is my job"."""
    latest_first = sorted(claims, key=_order, reverse=True)
    distinct = {(claim.key, claim.gist): claim for claim in latest_first if claim.is_asserted}
    known = [
        (claim, pairs.Traits(claim, vector))
        for claim in distinct.values()
        if (vector := gist.vector_of(claim.gist)) is not None
    ]
    if not known:
        return
    topics = np.array([traits.vector[gist.TOPIC] for _, traits in known])
    for rows in similar(topics / np.linalg.norm(topics, axis=1)[:, None], _SIMILAR_GISTS):
        (one, old), (other, new) = sorted((known[row] for row in rows), key=lambda k: _order(k[0]))
        is_possible = one.key != other.key and _particulars(one)[:-1] == _particulars(other)[:-1]
        is_possible &= _is_named_in(old, new) and _is_named_in(new, old)
        if is_possible and pairs.restates(new, old):
            yield one, other


def _is_named_in(one: pairs.Traits, other: pairs.Traits) -> bool:
    """Lisbon and Porto are close to any encoder, so a name must occur on both sides."""
    name = one.statement.object
    is_name = name[:1].isupper() and not one.statement.quote.startswith(name)
    return not is_name or one.thing <= other.wording


def _order(claim: Claim) -> tuple[datetime, str]:
    return claim.said_at, claim.id


def _particulars(claim: Claim) -> tuple[object, ...]:
    return (
        claim.project,
        fold(claim.subject),
        claim.negated,
        claim.ended,
        claim.happens_on,
        _NUMBER.findall(claim.text),
        set(_NAME.findall(claim.text)),
    )


def _wording(claim: Claim) -> dict[str, str]:
    triple = f"{claim.predicate.replace('_', ' ')} {claim.object}"
    phrase = claim.text if claim.is_quotation else triple
    return {stem(word): word for word in words(phrase) if word not in _FILLER}
