"""Builds `kinds.tsv.gz` from WordNet: what each concrete noun is a kind or part of, or made from.

python benchmarks/ranker/build_kinds.py /usr/share/wordnet
"""

import gzip
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from lorewell.core.language.text import stem, words

TARGET = Path(__file__).parents[2] / "lorewell/recall/data/kinds.tsv.gz"
# Lexicographer files: acts, animals, artifacts, foods, places, plants, states, substances.
CONCRETE = {4, 5, 6, 13, 15, 20, 26, 27}
FOOD, PLACE = 13, 15
SENSES = 3
LEVELS = 4
VAGUEST = 2_500
"""A term above more nouns than this says next to nothing about any of them."""


class Synset(NamedTuple):
    file: int
    names: list[str]
    above: list[str]
    gloss: str


def read_synsets(folder: Path) -> dict[str, Synset]:
    synsets = {}
    for line in entries(folder / "data.noun"):
        head, gloss = line.split(" | ", 1)
        fields = head.split()
        file = int(fields[1])
        links = {"@", "@i", "%s"} | ({"#p"} if file == PLACE else set())
        above = [fields[at + 1] for at, field in enumerate(fields) if field in links]
        names = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
        synsets[fields[0]] = Synset(file, names, above, gloss.split(";")[0])
    return synsets


def read_senses(folder: Path) -> dict[str, list[str]]:
    """Each noun's synsets, the commonest first."""
    lines = map(str.split, entries(folder / "index.noun"))
    return {fields[0]: fields[-int(fields[2]) :] for fields in lines}


def entries(path: Path) -> list[str]:
    return [line for line in path.read_text().splitlines() if not line.startswith(" ")]


def main(folder: Path) -> None:
    synsets, senses = read_synsets(folder), read_senses(folder)
    foods = {
        stem(word)
        for word, found in senses.items()
        if any(synsets[s].file == FOOD for s in found[:2])
    }

    def terms_above(synset: Synset, levels: int) -> set[str]:
        # The last word names the thing: a "musical instrument" is an instrument.
        found = {stem(name.lower().split("_")[-1]) for name in synset.names[:3]}
        for parent in (synsets[each] for each in synset.above) if levels else ():
            found |= terms_above(parent, levels - 1) if parent.file in CONCRETE else set()
        return found

    above: defaultdict[str, set[str]] = defaultdict(set)
    for word, found in senses.items():
        for synset in (synsets[each] for each in found[:SENSES]):
            if word.isalpha() and len(word) > 2 and synset.file in CONCRETE:
                above[stem(word)] |= terms_above(synset, LEVELS)
                if synset.file == FOOD:  # Only its definition says that tahini is made of sesame.
                    above[stem(word)] |= foods.intersection(map(stem, words(synset.gloss)))
    below: defaultdict[str, int] = defaultdict(int)
    for term in (term for terms in above.values() for term in terms):
        below[term] += 1
    kept = {
        word: sorted(term for term in terms - {word} if term.isalpha() and below[term] <= VAGUEST)
        for word, terms in sorted(above.items())
    }
    lines = [f"{word}\t{' '.join(terms)}" for word, terms in kept.items() if terms]
    TARGET.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))
    print(f"{len(lines)} terms, {TARGET.stat().st_size} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
