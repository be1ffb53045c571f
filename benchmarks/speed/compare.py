"""Ingest and recall beside the bare encoder and mem0, as ratios within one run.

python benchmarks/speed/compare.py LOCOMO_FOLDER [--mem0 PYTHON] [--large STORE]
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import count, islice
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import numpy as np

from lorewell import Lorewell
from lorewell.core.evaluation import evidence_recall, first_events
from lorewell.core.extraction import LocalExtractor
from lorewell.infra.embeddings import loading
from lorewell.schemas.events.event import Scope

LARGE = 100_000
BATCH = 16


def read(path: Path) -> list[dict]:
    return list(map(json.loads, path.read_text().splitlines()))


def timed(work: Callable, *arguments: object, **options: object) -> tuple[float, float, object]:
    """CPU seconds, wall seconds and the result."""
    cpu, wall = time.process_time(), time.perf_counter()
    result = work(*arguments, **options)
    return time.process_time() - cpu, time.perf_counter() - wall, result


def bare_encoder(texts: list[str]) -> None:
    """The model and nothing else, on one thread, in batches sorted by length."""
    model = loading.load_encoder("default")._model
    tokens = sorted((model.tokenizer.encode(text).ids for text in texts), key=len)
    for batch in (tokens[at : at + BATCH] for at in range(0, len(tokens), BATCH)):
        ids = np.array([[*each, *[0] * (len(batch[-1]) - len(each))] for each in batch])
        feed = {"input_ids": ids, "attention_mask": (ids > 0) * 1, "token_type_ids": ids * 0}
        model._session.run(None, feed)


def recall_at_10(found: list[list[str]], questions: list[dict]) -> float:
    pairs = zip(found, questions, strict=True)
    return fmean(evidence_recall(events[:10], set(asked["evidence"])) for events, asked in pairs)


def measure_ingest(well: Lorewell, events: list[dict]) -> float:
    """User by user, in turn with the encoder, so that both meet the same load on the machine."""
    well.ingest({**event, "user_id": "warm-up"} for event in events[:30])
    ours = bare = 0
    for user in dict.fromkeys(event["user_id"] for event in events):
        own = [event for event in events if event["user_id"] == user]
        ours += timed(well.ingest, own)[0]
        passages = well._services.store.user(Scope(user_id=user)).memories(kind="episode")
        bare += timed(bare_encoder, [each.search_text for each in passages])[0]
    print(f"Events per CPU second: {len(events) / ours:.0f}; bare encoder {len(events) / bare:.0f}")
    print(f"  of the encoder's rate: {bare / ours:.0%}")
    return ours


def measure_recall(well: Lorewell, questions: list[dict]) -> float:
    encoder, recalls, encodings, colds = loading.load_encoder("default"), [], [], []
    for at, asked in enumerate(questions):
        if at % 20 == 0 or asked["user_id"] != questions[at - 1]["user_id"]:
            well._services.recaller.forget(Scope(user_id=asked["user_id"]))
            colds.append(timed(well.recall, asked["question"], user_id=asked["user_id"], k=20)[1])
        recalls.append(timed(well.recall, asked["question"], user_id=asked["user_id"], k=20))
        encodings.append(timed(encoder.encode, [asked["question"]])[0])
    cpu, wall, results = zip(*recalls, strict=True)
    found = [first_events((item.sources for item in each.items), 10) for each in results]
    print(f"Recall at k=20: p50 {median(wall) * 1000:.1f} ms")
    print(f"  evidence recall@10, in sample: {recall_at_10(found, questions):.3f}")
    print(f"  mean CPU time, in query encodings: {fmean(cpu) / fmean(encodings):.1f}")
    print(f"  a user's first recall, in warm ones: {median(colds) / median(wall):.1f}")
    return median(wall)


def beside_mem0(python: Path, folder: Path, ingest_seconds: float, p50: float) -> None:
    model = loading._HUB_MODELS["default"]
    files = [loading._hub_file(model, name) for name in (model.weights, "tokenizer.json")]
    command = [python, Path(__file__).with_name("mem0_peer.py"), folder, *files]
    theirs = json.loads(subprocess.check_output(command).splitlines()[-1])
    rate = len(read(folder / "events.jsonl")) / theirs["ingest_seconds"]
    found = recall_at_10(theirs["found"], read(folder / "questions.jsonl"))
    their_p50 = median(theirs["seconds"])
    print(
        f"mem0: {rate:.0f} events per CPU second, p50 {their_p50 * 1000:.1f} ms, found {found:.3f}"
    )
    print(f"  our ingest rate, in mem0's: {theirs['ingest_seconds'] / ingest_seconds:.1f}")
    print(f"  our p50, in mem0's: {p50 / their_p50:.2f}")


def retold(events: list[dict]) -> Iterator[dict]:
    """The same turns again and again under new ids and dates, so that vectors are reused."""
    for round_ in count():
        for event in events:
            when = datetime.fromisoformat(event["occurred_at"]) - timedelta(days=round_)
            ids = {name: f"{round_}:{event[name]}" for name in ("event_id", "session_id")}
            yield {**event, **ids, "user_id": "large", "occurred_at": when}


def read_once(extractor: LocalExtractor) -> None:
    """Makes filling quicker: a turn told again gets the statements of its first telling."""
    extract, known = extractor.extract, {}
    extractor.extract = lambda turns: [
        known[each.text] if each.text in known else known.setdefault(each.text, extract([each])[0])
        for each in turns
    ]


def measure_large_user(home: Path, events: list[dict], questions: list[dict]) -> None:
    with Lorewell(home) as well:
        if not well.status().events:
            read_once(well._services.extractor)
            well.ingest(islice(retold(events), LARGE))
            well.ingest({**event, "user_id": "small"} for event in events[:600])
        seconds = {"small": [], "large": []}
        for asked in questions[::4]:
            for user, times in seconds.items():
                times.append(timed(well.recall, asked["question"], user_id=user, k=20)[1])
    ratio = median(seconds["large"]) / median(seconds["small"])
    print(f"Recall for a user with {LARGE:,} events, in those for one with 600: {ratio:.1f}")
    print(f"  that user's first recall: {seconds['large'][0]:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mem0", type=Path, help="the Python of an environment that has mem0")
    parser.add_argument("--large", type=Path, help="where to fill and keep a large user's store")
    given = parser.parse_args()
    events, questions = read(given.folder / "events.jsonl"), read(given.folder / "questions.jsonl")
    with TemporaryDirectory() as home:
        with Lorewell(home) as well:
            ingest_seconds = measure_ingest(well, events)
            well.nightly()
            p50 = measure_recall(well, questions)
        size = sum(path.stat().st_size for path in Path(home).rglob("*") if path.is_file())
    print(f"On disk, Data Docs included: {size / len(events) / 1000:.1f} KB an event")
    if given.mem0:
        beside_mem0(given.mem0, given.folder, ingest_seconds, p50)
    if given.large:
        measure_large_user(given.large, events, questions)
    command = [Path(sys.executable).with_name("lorewell"), "--help"]
    seconds = median(timed(subprocess.check_output, command)[1] for _ in range(5))
    print(f"lorewell --help: {seconds:.2f} s")


if __name__ == "__main__":
    main()
