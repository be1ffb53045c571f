"""Teach the part-of-speech tagger, with spaCy's en_core_web_md as the teacher.

python benchmarks/tagger/train_tagger.py /usr/share/wordnet /usr/share/games/fortunes
"""

import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import regex
import spacy
from invented import invent
from spacy.tokens import Doc

from lorewell.context.scoring.words import tokens_of
from lorewell.core.language.tagger import Tagger, history_features, windows, word_features
from lorewell.core.language.text import sentences

HERE = Path(__file__).parent
TARGET = HERE.parents[1] / "lorewell/core/language/data/tagger.npz"
TAGS = [
    *(",", ".", "CC", "CD", "DT", "EX", "IN", "JJ", "MD", "NN", "NNP", "NNS", "POS", "PRP", "PRP$"),
    *("RB", "RP", "TO", "UH", "VB", "VBD", "VBG", "VBN", "VBP", "VBZ", "WDT", "WP", "WRB", "X"),
]
MERGED = {
    **dict.fromkeys([":", "HYPH", "-LRB-", "-RRB-"], ","),
    "JJR": "JJ",
    "JJS": "JJ",
    "RBR": "RB",
    "RBS": "RB",
    "NNPS": "NNP",
    "PDT": "DT",
    "WP$": "WP",
}
PLAIN = regex.compile(r"[A-Za-z][A-Za-z0-9 ,'-]{12,160}[.!?]")
EPOCHS = 5
CHAT_COPIES = 4
INVENTED = 6_000
FEATURES_KEPT = 90_000

Tagged = list[tuple[str, str]]


def public_sentences(wordnet: Path, fortunes: Path) -> Iterator[str]:
    for path in sorted(wordnet.glob("data.*")):
        for example in regex.findall(r'"([^"]+)"', path.read_text()):
            if example.count(" ") > 3:
                yield example[0].upper() + example[1:] + "." * example[-1].isalnum()
    for path in sorted(fortunes.glob("*.u8")):
        for fortune in path.read_text().split("\n%\n"):
            for passage in fortune.split("\t--")[0].split('"'):
                yield from sentences(" ".join(passage.split()))


def teach(texts: list[str]) -> list[Tagged]:
    nlp = spacy.load("en_core_web_md", enable=["tok2vec", "tagger"])
    docs = (Doc(nlp.vocab, words=tokens_of(text)) for text in texts)
    return [
        [(t.text, tag if (tag := MERGED.get(t.tag_, t.tag_)) in TAGS else "X") for t in doc]
        for doc in nlp.pipe(docs, batch_size=256)
    ]


def untidy(tagged: list[Tagged], rng: random.Random) -> Iterator[Tagged]:
    """Half as written; the rest in lower case, mostly unpunctuated, some run together."""
    for sentence in tagged:
        if rng.random() < 0.5:
            yield sentence
            continue
        pairs = sentence + (rng.choice(tagged) if rng.random() < 0.25 else [])
        if rng.random() < 0.7:
            pairs = [(text, tag) for text, tag in pairs if tag not in ",."]
        yield [(text if text == "I" else text.lower(), tag) for text, tag in pairs]


def fit(tagged: list[Tagged], rng: random.Random) -> Tagger:
    counts: Counter[str] = Counter()
    for sentence in tagged:
        history = ["<>", "<>", *(tag for _, tag in sentence)]
        for at, window in enumerate(windows([text for text, _ in sentence])):
            counts.update(word_features(window) + history_features(window, *history[at : at + 2]))
    rows = {name: row for row, name in enumerate(name for name in counts if counts[name] > 1)}
    weights = np.zeros((len(rows), len(TAGS)), np.float32)
    lateness, step = np.zeros(weights.shape), 0
    for _ in range(EPOCHS):
        rng.shuffle(tagged)
        for sentence in tagged:
            history = ["<>", "<>"]
            for window, (_, tag) in zip(windows([t for t, _ in sentence]), sentence, strict=True):
                names = word_features(window) + history_features(window, *history[-2:])
                active = [rows[name] for name in names if name in rows]
                guess, truth = weights.take(active, axis=0).sum(axis=0).argmax(), TAGS.index(tag)
                step += 1
                if guess != truth:
                    for column, change in ((truth, 1), (guess, -1)):
                        weights[active, column] += change
                        lateness[active, column] += change * step
                history.append(TAGS[guess])
    return pruned(list(rows), weights - lateness / step, np.array([counts[n] for n in rows]))


def pruned(names: list[str], weights: np.ndarray, counts: np.ndarray) -> Tagger:
    kept = np.sort(np.argsort(-np.abs(weights).sum(axis=1) * np.log1p(counts))[:FEATURES_KEPT])
    scaled = np.round(weights[kept] * 127 / np.abs(weights).max()).astype(np.int8)
    return Tagger(TAGS, {names[old]: new for new, old in enumerate(kept)}, scaled)


def agreement(tagger: Tagger, tagged: list[Tagged]) -> float:
    same = [
        guess == tag
        for sentence in tagged
        for guess, (_, tag) in zip(tagger.tag([t for t, _ in sentence]), sentence, strict=True)
    ]
    return sum(same) / len(same)


def main(wordnet: Path, fortunes: Path) -> None:
    rng = random.Random(0)
    public = teach(sorted(set(filter(PLAIN.fullmatch, public_sentences(wordnet, fortunes)))))
    chat = teach((HERE / "chat.txt").read_text().splitlines())
    rng.shuffle(public)
    held_out, public = public[:2000], public[2000:]
    seen = defaultdict(list)
    for text, tag in (pair for sentence in public for pair in sentence[1:]):
        seen[tag].append(text)
    invented = invent(INVENTED, seen, rng)
    tagger = fit(list(untidy(public + chat * CHAT_COPIES + invented, rng)), rng)
    features = np.frombuffer("\n".join(tagger.rows).encode(), np.uint8)
    np.savez_compressed(TARGET, tags=TAGS, features=features, weights=tagger.weights)
    print(f"{len(public)} public and {len(chat)} chat sentences, {TARGET.stat().st_size} bytes")
    print(f"agrees with the teacher, tidy: {agreement(tagger, held_out):.3f}")
    print(f"agrees with the teacher, mixed: {agreement(tagger, list(untidy(held_out, rng))):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
