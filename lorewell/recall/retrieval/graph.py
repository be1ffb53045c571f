"""Graph search for queries such as "my sister's employer": a short walk through linked names.

The nodes are entities: "sister", "Marta", "Fernway". A fact or a passage that names two of them is
an edge, so an alias ("my sister Marta") is one more hop. The keyword index holds the edges.
"""

from typing import NamedTuple

import numpy as np
import regex

from lorewell.core.language.lexicon import kinds, lemma
from lorewell.core.language.text import fold, stem, terms
from lorewell.recall.index.search_entries import code
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.retrieval.parsed_query import ParsedQuery
from lorewell.schemas import english_words
from lorewell.schemas.memory.memories import Memory
from lorewell.schemas.ports import Mask

MAX_HOPS = 3
_ENTITIES_A_HOP = 4
_EDGES_AN_ENTITY = 3
_HUB = 20
"""A name in more memories than this leads everywhere, and so tells nothing."""
_BEINGS = frozenset({"person", "animal", "group"})
_OWNED = regex.compile(r"(?:\b(?:my|our)|(?<!\b(?:my|our) (?:\w+ )?\w+)'s) (\w+)(?: (\w+))?")
_CHAIN = regex.compile(
    r"(?:\b(?:my|our)|'s) (?:\w+ )?\w+'s |\b(?:that|where|which|of) my \w|\bthe \w+ my \w"
    r"|\bmy (?:employer|company|school|university)\b"
)
_NAME = regex.compile(r"(?<=[\p{L}\d,] )\p{Lu}\p{L}{2,}")
_CALENDAR = regex.compile(r"\w+day|\w+[mo]ber|" + "|".join(english_words.MONTHS).title())

Path = tuple[str, ...]


class Hop(NamedTuple):
    row: int
    path: Path
    """From the query's entity to the one by which this memory was reached."""


def walk(index: UserIndex, parsed: ParsedQuery, edges: Mask, speakers: set[str]) -> list[Hop]:
    """The memories reached, nearest first. It follows the edges that best match the query."""
    frontier: dict[str, Path] = {entity: (entity,) for entity in _anchors(parsed.text)}
    seen = {*parsed.terms, *speakers}
    steps: list[Hop] = []
    for hop in range(MAX_HOPS):
        if not frontier:
            break
        hits = index.keywords.find([code(entity) for entity in frontier], edges)
        onward: dict[str, Path] = {}
        for entity, path in frontier.items():
            naming = hits.holding(code(entity))
            if hop and np.count_nonzero(naming) > _HUB:
                continue
            naming[[step.row for step in steps]] = False
            for row in index.vectors.nearest(parsed.vector, _EDGES_AN_ENTITY, naming).tolist():
                steps.append(Hop(row, path))
                names = [name for name in _names(index.memories[row]) if name not in seen]
                onward |= {name: (*path, name) for name in names}
                seen.update(names)
        frontier = dict(list(onward.items())[:_ENTITIES_A_HOP])
    return steps


def asks_for_chain(text: str) -> bool:
    """As in "my sister's employer" and "the company that my sister works for"."""
    return bool(_CHAIN.search(fold(text)))


def _anchors(text: str) -> list[str]:
    """Where the walk starts: the beings named with a possessive, as in "Ana's new doctor"."""
    phrases = _OWNED.findall(fold(text))
    # In "my sister's employer", the employer is reached through the sister.
    owned = (word for pair in phrases for word in pair if word)
    beings = [stem(word) for word in owned if kinds(lemma(word, "n")) & _BEINGS]
    return beings[:_ENTITIES_A_HOP]


def _names(memory: Memory) -> list[str]:
    """The names in a memory: capitalised words in mid-sentence, a fact's subject and place."""
    found = [name for name in _NAME.findall(memory.text) if not _CALENDAR.fullmatch(name)]
    if memory.kind == "fact":
        found += [memory.subject] if memory.subject.istitle() else []
        found += [memory.object] if memory.predicate.endswith(("_at", "_in")) else []
    return terms(" ".join(found))
