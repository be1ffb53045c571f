"""How much of Memora's evidence reaches a prompt, and its CPU cost against an earlier release.

python benchmarks/prompt.py STORES DATA [--before CHECKOUT]

DATA holds memora, locomo and beam. STORES keeps their stores between runs.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import written
from ranker.corpus import MEMORA_USERS

from lorewell import Lorewell

_ROUNDS, _QUESTIONS = 2, 75


def built(stores: Path, folder: Path) -> Path:
    with Lorewell(stores / folder.name) as well:
        if not well.status().events:
            well.ingest_file(folder / "events.jsonl", progress=True)
            well.nightly()
    return stores / folder.name


def report_memora(store: Path, folder: Path) -> None:
    session_of = {
        row["event_id"]: row["session_id"] for row in written.rows(folder / "events.jsonl")
    }
    shares = defaultdict(list)
    with Lorewell(store) as well:
        for row in (row for row in written.rows(folder / "questions.jsonl") if row["evidence"]):
            asked_at = datetime.fromisoformat(row["asked_at"])
            prompt = well.prompt(row["question"], user_id=row["user_id"], now=asked_at)
            shown = (*prompt.procedures, *prompt.profile, *prompt.recalled, *prompt.updates)
            told = {session_of[event] for each in shown for event in each.sources}
            wanted = {session_of[event] for event in row["evidence"]}
            for users in ("all", *(["unseen"] if row["user_id"] not in MEMORA_USERS else [])):
                shares[row["category"], users].append(len(wanted & told) / len(wanted))
    for (category, users), each in sorted(shares.items()):
        print(f"memora {category:13}{users:7} users: {fmean(each):.3f} of the evidence sessions")


def cpu_seconds(store: Path, folder: Path) -> dict[str, float]:
    """Mean CPU seconds for a prompt: a user's first, a usual one, and one just after a write."""
    rows = written.rows(folder / "questions.jsonl")
    rows, spent = rows[:: max(len(rows) // _QUESTIONS, 1)], defaultdict(list)

    def prompt(case: str, question: str, user_id: str) -> None:
        started = time.process_time()
        well.prompt(question, user_id=user_id)
        spent[case].append(time.process_time() - started)

    with TemporaryDirectory() as home, Lorewell(shutil.copytree(store, Path(home, "s"))) as well:
        well.ingest([{"user_id": "warm-up", "content": "I live in Ghent."}])
        well.prompt("Where do I live?", user_id="warm-up")
        for user_id in dict.fromkeys(row["user_id"] for row in rows):
            prompt("a user's first", "What is new?", user_id)
        for row in rows:
            prompt("usual", row["question"], row["user_id"])
        for row in rows:
            well.ingest([{"user_id": row["user_id"], "content": row["question"]}])
            prompt("after a write", row["question"], row["user_id"])
    return {case: fmean(each) for case, each in spent.items()}


def report_cpu(store: Path, folder: Path, before: Path) -> None:
    """Each release runs in a process of its own, in turn, so that both meet the same load."""
    runs = defaultdict(list)
    for checkout in [before, Path(__file__).parents[1]] * _ROUNDS:
        command = [sys.executable, __file__, store, folder, "--time"]
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        runs[checkout == before].append(
            json.loads(subprocess.check_output(command, env=environment))
        )
    for case in runs[True][0]:
        then, now = (fmean(run[case] for run in runs[is_old]) for is_old in (True, False))
        print(f"{folder.name:7}{case:15}{1000 * now:6.1f} ms, {now / then:.2f} times the earlier")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--before", type=Path, help="a checkout that can open these stores")
    parser.add_argument("--time", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.time:
        print(json.dumps(cpu_seconds(given.stores, given.data)))
        return
    report_memora(built(given.stores, given.data / "memora"), given.data / "memora")
    for name in ("memora", "locomo", "beam") if given.before else ():
        report_cpu(built(given.stores, given.data / name), given.data / name, given.before)


if __name__ == "__main__":
    main()
