"""Fits the local extractor, and writes its weights into the package. It needs torch and onnx.

cd benchmarks && python -m extractor.fit DATA
"""

import argparse
import random
from pathlib import Path

from extractor import corpus, labeller, updates

from lorewell.core.extraction import LocalExtractor
from lorewell.core.extraction.weights import labeller_network
from lorewell.infra.embeddings.loading import load_extractors_encoder
from lorewell.infra.embeddings.word_labeller import WordLabeller

TARGET = Path(__file__).parents[2] / "lorewell/core/extraction/data"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with memora, ikat, tau and xpersona")
    parser.add_argument("--updates-only", action="store_true", help="keep the labeller as it is")
    given = parser.parse_args()
    # It reads the network's file when it first labels, which is after that is written.
    models = WordLabeller(lambda: load_extractors_encoder("default"), labeller_network)
    if not given.updates_only:
        sets = corpus.examples(given.data, random.Random(0))
        network = labeller.fit(*(labeller.rows_of(each, models) for each in sets))
        labeller.save(network, TARGET / "labeller.onnx")
    updates.fit(LocalExtractor(models), TARGET / "updates.npz")
