"""The extractor's CPU time a turn, against that of the rules in an earlier release.

git archive b133a7d | tar x -C OLD; cd benchmarks && python -m extractor.cost DATA OLD
"""

import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import written

from lorewell.core.ingest.episodes import passages
from lorewell.infra.embeddings.loading import load_encoder
from lorewell.schemas.memory.statement import EarlierTurn, Turn
from lorewell.wiring import local_extractor

TURNS = 600
OLD = """
import sys, time
from lorewell.core.extraction import LocalExtractor
from lorewell.schemas.statement import Turn
turns = [Turn.model_validate_json(line) for line in sys.stdin]
LocalExtractor().extract(turns[:50])
began = time.process_time()
LocalExtractor().extract(turns[50:])
print(time.process_time() - began)
"""


def turns_of(events: list[dict]) -> list[Turn]:
    return [
        Turn(
            event_id=event["event_id"],
            text=event["content"],
            said_at=datetime.now(UTC),
            subject="u",
            name=event.get("speaker") or "User",
            replies_to=EarlierTurn(event_id=before["event_id"], text=before["content"]),
        )
        for before, event in pairwise(events)
        if event.get("role", "user") == "user"
    ][:TURNS]


def seconds(turns: list[Turn]) -> tuple[float, float]:
    """Those of the index's pass of the encoder, and those that extraction adds to it."""
    encoder, extractor = load_encoder("default"), local_extractor()
    extractor.extract(turns[:50])
    encoding = extracting = 0.0
    for turn in turns[50:]:
        lead = "" if turn.name == "User" else f"{turn.name}: "
        began = time.process_time()
        for passage in passages(turn.text):
            encoder.encode([lead + passage])
        encoded = time.process_time()
        extractor.extract([turn])
        encoding, extracting = (
            encoding + encoded - began,
            extracting + time.process_time() - encoded,
        )
    return encoding, extracting


def old_seconds(turns: list[Turn], release: str) -> float:
    lines = "\n".join(
        json.dumps(t.model_dump(mode="json", exclude={"replies_to", "follows"})) for t in turns
    )
    environment = os.environ | {"PYTHONPATH": release}
    done = subprocess.run(
        [sys.executable, "-c", OLD],
        input=lines,
        env=environment,
        cwd=release,
        capture_output=True,
        text=True,
        check=True,
    )
    return float(done.stdout)


if __name__ == "__main__":
    data, release = sys.argv[1:]
    for name in ("locomo", "beam", "memora"):
        turns = turns_of(written.rows(Path(data) / name / "events.jsonl"))
        (encoding, extracting), old = seconds(turns), old_seconds(turns, release)
        print(
            f"{name}: {1000 * extracting / (TURNS - 50):.1f} ms a turn, {extracting / old:.2f} of"
            f" the rules'; {(extracting + encoding) / old:.1f} times with another recall encoder"
        )
