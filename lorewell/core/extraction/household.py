"""Family and pets that a turn takes for granted: "my daughter" tells that there is one."""

from collections.abc import Iterator, Sequence

import regex

from lorewell.core.extraction import gist, labels, wording
from lorewell.core.extraction.reading import Reading
from lorewell.core.language.lexicon import classes, lemma
from lorewell.core.language.text import terms
from lorewell.schemas.memory.statement import Statement, Turn

_MAX_UNREAL = 0.1
_OWN = regex.compile(r"(?i)\b(?:my|our) ")


def household(reading: Reading, turn: Turn, found: Sequence[Statement]) -> Iterator[Statement]:
    """Those of whom no other statement tells."""
    is_over = any(each.ended or each.predicate == "died" or each.is_request for each in found)
    if is_over or not _OWN.search(reading.words.text):
        return
    told = {term for each in found if not each.is_hint for term in terms(each.subject)}
    told |= {term for each in found for term in terms(each.object)}
    words = [*map(str.lower, reading.words.each), ""]
    for at in range(reading.asked + 1, len(words) - 1):
        word, said = words[at], range(at - 1, at + 1)
        if words[at - 1] not in ("my", "our") or not told.isdisjoint(terms(word)):
            continue
        is_one = "household" in classes(word)
        # In "my dog walker" the noun that counts comes next.
        is_head = words[at + 1] != "-" and not _names_a_thing(words[at + 1])
        is_kin = is_one or "household" in classes(lemma(word, "n"))
        if is_kin and is_head and reading.mean(said, labels.UNREAL) < _MAX_UNREAL:
            yield Statement(
                subject=turn.subject,
                predicate="has",
                object=word,
                text=wording.sentence(turn.name, "has", "a" * is_one, word),
                category="relation",
                quote=reading.text(said),
                confidence=0.5,
                gist=gist.gist_of(reading, said, said[1:], with_question=False),
            )


def _names_a_thing(word: str) -> bool:
    return "after_kin" in classes(lemma(word, "n"))
