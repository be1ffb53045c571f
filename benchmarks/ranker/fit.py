"""Fit the probes, the links and the ranker that ship with Lorewell. It needs the train extra.

cd benchmarks && python -m ranker.fit STORE DATA [--check]

DATA holds the public sets ikat, memora and xpersona. STORE keeps the histories between runs.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from ranker.corpus import FOLDS, History, histories
from ranker.examples import Example, Library, link_examples, ranker_examples
from ranker.network import Recipe, fit
from ranker.probes import Text, fit_probes, texts_of

import lorewell.recall
from lorewell import Lorewell
from lorewell.recall.index.probes import Probes
from lorewell.recall.ranking.models import ANY_ENCODER, DEFAULT_ENCODER, for_any_encoder
from lorewell.recall.ranking.network import Ranker
from lorewell.schemas.ranker import Weights

TARGET = Path(lorewell.recall.__file__).with_name("data")
ABOUT = (
    "Fitted on benchmarks/data, which is model-written and model-labelled, and on Memora"
    " (geniesinc/Memora, Apache-2.0), TREC iKAT (MIT) and XPersona (Lin et al., MIT)."
)
RANKER = Recipe(
    {"threads": 6, "projects": 4, "friends": 3.5, "tastes": 1.5, "memora": 0.3}
    | dict.fromkeys(("short threads", "plans", "advice", "diary", "ikat"), 0.6)
)
LINKS = Recipe(
    {"threads": 12, "short threads": 6, "projects": 2},
    hidden=16,
    members=3,
    steps=2_500,
    batch=256,
    decay=0.1,
    dropout=0.1,
    listwise=0,
    pointwise=1,
)


class Fitter:
    """Fits the models for the default encoder, or those for any encoder."""

    def __init__(
        self, library: Library, corpus: Sequence[History], texts: Sequence[Text], name: str
    ) -> None:
        self._library, self._corpus, self._name = library, corpus, name
        self._texts = texts
        self._any_encoder = name == ANY_ENCODER
        # The later models must learn how far the probes can be trusted on new users.
        self._held_out = [Probes(self._probes(without=fold)) for fold in range(FOLDS)]

    def examples(self, make: Callable[..., Iterator[Example]]) -> list[Example]:
        models = [for_any_encoder()._replace(probes=each) for each in self._held_out]
        return [
            example
            for history in self._corpus
            if history.events
            for example in make(self._library, history, models[history.fold])
        ]

    def write(self) -> None:
        np.savez_compressed(TARGET / f"{self._name}.probes.npz", **self._probes())
        # An endpoint gives no vectors of words.
        without = ["closest"] if self._any_encoder else []
        self._save("links", fit(self.examples(link_examples), LINKS, without))
        if not self._any_encoder:
            self._save("ranker", fit(self.examples(ranker_examples), RANKER))

    def _probes(self, without: int | None = None) -> dict[str, np.ndarray]:
        texts = [text for text in self._texts if text.fold != without]
        return fit_probes(texts, any_encoder=self._any_encoder)

    def _save(self, part: str, weights: Weights) -> None:
        encoder = None if self._any_encoder else self._library.encoder.stamp.identity
        credited = weights.model_copy(update={"encoder": encoder, "about": ABOUT})
        (TARGET / f"{self._name}.{part}.json").write_text(credited.model_dump_json() + "\n")


def cross_validated(examples: Sequence[Example], recipe: Recipe) -> list[np.ndarray]:
    """Each example's log-odds, by weights that never saw its user."""
    rankers = [
        Ranker(fit([each for each in examples if each.fold != fold], recipe))
        for fold in range(FOLDS)
    ]
    return [rankers[each.fold].log_odds(each.signals) for each in examples]


def check(fitter: Fitter) -> None:
    examples, found = fitter.examples(ranker_examples), defaultdict(list)
    for each, odds in zip(examples, cross_validated(examples, RANKER), strict=True):
        if wanted := each.relevant.sum():
            found[each.source].append(each.relevant[np.argsort(-odds)[:10]].sum() / wanted)
    for source, shares in found.items():
        print(f"{source:10} {fmean(shares):.3f} of the evidence among candidates is in the top 10")
    examples = fitter.examples(link_examples)
    odds = np.concatenate(cross_validated(examples, LINKS))
    linked = np.concatenate([each.relevant for each in examples])
    for bar in (-3, -2, -1, 0):
        recall, precision = (odds[linked] > bar).mean(), linked[odds > bar].mean()
        print(f"links above {bar:2}: recall {recall:.2f}, precision {precision:.2f}")


def library_of(well: Lorewell, corpus: Sequence[History]) -> Library:
    reports = [well.ingest(each.events) for each in corpus if each.events]
    if any(report.accepted for report in reports):
        well.nightly()
    return Library(well, corpus)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--check", action="store_true", help="cross-validate, and write nothing")
    given = parser.parse_args()
    corpus = histories(given.data)
    with Lorewell(given.store) as well:
        library = library_of(well, corpus)
        texts = [text for each in corpus for text in texts_of(each, library.encoder)]
        if given.check:
            check(Fitter(library, corpus, texts, DEFAULT_ENCODER))
        else:
            for name in (DEFAULT_ENCODER, ANY_ENCODER):
                Fitter(library, corpus, texts, name).write()


if __name__ == "__main__":
    main()
