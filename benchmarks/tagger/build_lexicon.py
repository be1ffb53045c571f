"""Boil WordNet down to the extractor's lexicon.

python benchmarks/tagger/build_lexicon.py /usr/share/wordnet
"""

import gzip
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

TARGET = Path(__file__).parents[2] / "lorewell/core/language/data/wordnet.tsv.gz"
PARTS = {"1": "n", "2": "v", "3": "a", "4": "r", "5": "a"}

# By the number of WordNet's lexicographer file.
BROAD_KINDS = {
    4: "act",
    5: "animal",
    6: "artifact",
    8: "body",
    11: "act",
    13: "food",
    14: "group",
    15: "place",
    17: "nature",
    18: "person",
    20: "plant",
    21: "asset",
    27: "substance",
    28: "time",
}
# By ancestor: a noun and the rank of its sense.
NARROW_KINDS = {
    "illness": "ill_health.1 disorder.1 symptom.1 injury.1 mental_illness.1 syndrome.2"
    " disability.1 addiction.1 cardiovascular_disease.1 inflammation.1",
    "drug": "medicine.2 hormone.1 vitamin.1 anesthetic.1 tranquilizer.1 contraceptive.1",
    "treatment": "medical_procedure.1 therapy.1 operation.6",
    "language": "natural_language.1 artificial_language.1 sign_language.1",
    "pastime": "sport.1 game.1 musical_instrument.1 dancing.1 martial_art.1 music_genre.1",
    "discipline": "discipline.1",
    "beverage": "beverage.1",
    "city": "municipality.1 country.2 state.1 state.4",
    "vehicle": "vehicle.1",
    "building": "building.1 housing.1 establishment.4 workplace.1 facility.1",
    "occasion": "social_event.1 social_gathering.1 journey.1 ceremony.1 vacation.1",
    "occupation": "worker.1 professional.1 creator.2 engineer.1 scientist.1 entertainer.1"
    " writer.1 writer.2 businessperson.1 administrator.1 expert.1 official.1 lawman.1 coach.1",
    "insult": "unwelcome_person.1 bad_person.1 simpleton.1 unfortunate.1",
    "nationality": "inhabitant.1",
}
# A noun is of a kind when senses of that kind make up this share of its use.
PROMINENT = 0.22


@dataclass(frozen=True)
class Synset:
    file: int
    spellings: list[str]
    parents: list[str]


def read_synsets(folder: Path) -> dict[str, Synset]:
    synsets = {}
    for line in (folder / "data.noun").read_text().splitlines():
        if not line.startswith(" "):
            fields = line.split(" | ")[0].split()
            spellings = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
            parents = [fields[at + 1] for at, field in enumerate(fields) if field in {"@", "@i"}]
            synsets[fields[0]] = Synset(int(fields[1]), spellings, parents)
    return synsets


def read_senses(folder: Path) -> dict[str, list[tuple[str, str, int, float]]]:
    """For each word: part of speech, synset, rank, and weight by how often it was seen."""
    senses = defaultdict(list)
    for line in (folder / "index.sense").read_text().splitlines():
        key, synset, rank, count = line.split()
        word, code = key.split("%")
        senses[word].append((PARTS[code[0]], synset, int(rank), int(count) + int(rank) ** -0.5))
    return senses


def read_irregular(folder: Path) -> dict[str, list[str]]:
    irregular = defaultdict(list)
    for part, name in (("n", "noun"), ("v", "verb")):
        for line in (folder / f"{name}.exc").read_text().splitlines():
            form, base, *_ = line.split()
            irregular[form].append(f"{part}:{base}")
    return irregular


def main(folder: Path) -> None:
    synsets, senses, irregular = read_synsets(folder), read_senses(folder), read_irregular(folder)
    roots = {
        synset: kind
        for kind, names in NARROW_KINDS.items()
        for word, wanted in (name.split(".") for name in names.split())
        for part, synset, rank, _ in senses[word]
        if (part, rank) == ("n", int(wanted))
    }

    @cache
    def inherited(synset: str) -> frozenset[str]:
        own = frozenset([roots[synset]] if synset in roots else [])
        return own.union(*map(inherited, synsets[synset].parents))

    def kinds(word: str) -> list[str]:
        nouns = [(synset, weight) for part, synset, _, weight in senses[word] if part == "n"]
        shares: Counter[str] = Counter()
        for synset, weight in nouns:
            found = {*inherited(synset), BROAD_KINDS.get(synsets[synset].file, "abstract")}
            if word not in synsets[synset].spellings:
                found.add("proper")
            for kind in found:
                shares[kind] += weight / sum(weight for _, weight in nouns)
        return sorted(
            kind
            for kind, share in shares.items()
            if share > (0.7 if kind == "proper" else PROMINENT)
        )

    rows = []
    for word in sorted({*senses, *irregular}):
        found = kinds(word)
        if "_" in word and (word.count("_") > 1 or not NARROW_KINDS.keys() & found):
            continue
        use: Counter[str] = Counter()
        for part, _, _, weight in senses[word]:
            use[part] += weight
        parts = "".join(part for part, _ in use.most_common())
        rows.append(
            "\t".join([word.replace("_", " "), parts, " ".join(found), " ".join(irregular[word])])
        )
    TARGET.write_bytes(gzip.compress("\n".join(rows).encode(), mtime=0))
    print(f"{len(rows)} words, {TARGET.stat().st_size} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
