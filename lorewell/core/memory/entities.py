"""Builds the console's entity graph, in which each fact links its subject to its object."""

from collections import Counter
from collections.abc import Sequence

from lorewell.core.language.text import fold, stem, words
from lorewell.schemas.api.console import Graph, Link
from lorewell.schemas.memory.memories import Fact

_ARTICLES = frozenset({"a", "an", "the"})


def graph_of(facts: Sequence[Fact], around: str | None, most: int) -> Graph:
    """A graph of at most `most` facts: those that name the entity `around`, or any."""
    pairs = [(fact, key_of(fact.subject), key_of(fact.object)) for fact in facts]
    chosen = [pair for pair in pairs if around is None or _touches(around, *pair)]
    named = Counter(target for _, target in {pair[1:] for pair in pairs})
    named.update({source for _, source, _ in pairs})
    # Prefer facts whose object joins other entities: a list would not show that.
    chosen.sort(key=lambda it: (named[it[2]] < 2, -it[0].importance, it[0].id))
    names: dict[str, str] = {}
    links = []
    for fact, source, target in chosen[:most]:
        names = {source: fact.subject, target: fact.object} | names
        label = fact.predicate.replace("_", " ")
        links.append(
            Link(source=source, target=target, label=label, fact_id=fact.id, status=fact.status)
        )
    for subject in sorted({names[link.source] for link in links}):
        if possessor := _possessor(subject):
            names.setdefault(key_of(possessor), possessor)
            links.append(Link(source=key_of(possessor), target=key_of(subject), label=""))
    return Graph(names=names, links=links, facts=len(chosen))


def key_of(name: str) -> str:
    """An entity's key, which is the same for "a cat" and "Cats"."""
    return " ".join(stem(word) for word in words(name) if word not in _ARTICLES) or fold(name)


def _touches(entity: str, fact: Fact, source: str, target: str) -> bool:
    return entity in (source, target, key_of(_possessor(fact.subject)))


def _possessor(subject: str) -> str:
    """ "Ana" for "Ana's brother", or empty if the subject has no possessor."""
    return subject.rpartition("'s ")[0]
