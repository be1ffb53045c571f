"""Whether a default prompt states Memora's totals and open tasks, in its words or in others.

cd benchmarks && python -m tracking.measure STORES DATA/memora [--reworded] [--prompts FILE]

STORES keeps the stores between runs. With --prompts, each question's prompt is written for a
reader, as JSON lines.
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any

import written

from lorewell import Lorewell
from lorewell.core.tracking.matching import locate
from lorewell.schemas.recall.prompt import Prompt

_TOTALS = ("total_amount", "total_steps", "category_total", "actual_value", "max_value")
_FIGURE = re.compile(r"\d[\d,]*(?:\.\d+)?")
_READERS_TOKENS = 2_000


def reworded(name: str, prefix: str = "") -> dict[str, str]:
    lines = (written.DATA / "reworded" / f"{name}.tsv").read_text().splitlines()
    return {prefix + key: text for key, text in (line.split("\t") for line in lines)}


def build(well: Lorewell, folder: Path, other_words: dict[str, str]) -> None:
    events = written.rows(folder / "events.jsonl")
    well.ingest(it | {"content": other_words.get(it["event_id"], it["content"])} for it in events)
    well.nightly()


def scores(well: Lorewell, row: dict[str, Any], prompt: Prompt) -> Iterator[tuple[str, bool]]:
    answer = json.loads(row["answer"])
    lines = "\n".join(line for each in prompt.rollups for line in each.lines)
    stated = [float(figure.replace(",", "")) for figure in _FIGURE.findall(lines)]
    for total in (answer[name] for name in _TOTALS if name in answer):
        yield "totals stated within 2%", any(abs(each - total) <= 0.02 * total for each in stated)
    if "remaining_tasks" in answer:
        yield from _tasks(well, row, prompt)


def _tasks(well: Lorewell, row: dict[str, Any], prompt: Prompt) -> Iterator[tuple[str, bool]]:
    """A task is known by the turns that added or ended it, so its wording does not matter."""
    asked_at = datetime.fromisoformat(row["asked_at"])
    lines = [line for each in prompt.rollups for line in each.lines]
    items = well.tracked(user_id=row["user_id"], as_of=asked_at).items
    listed = [it for it in items if it.status == "open" and any(it.text in line for line in lines)]
    told = {event for item in listed for event in item.sources}
    for event in row["evidence"]:
        yield "open tasks listed", event in told
    still = set(map(_session, row["evidence"]))
    others = [item for item in listed if still.isdisjoint(map(_session, item.sources))]
    # The data does not say which turn added a finished task, so those are known by their words.
    names = {task["value"] for task in row["ended"]}
    stale = [it for it in others if any(locate(name, it.words).score > 0.6 for name in names)]
    for at in range(len(row["ended"])):
        yield "finished tasks listed as open", at < len(stale)
    for item in listed:
        yield "listed items that the data has as no task", item in others and item not in stale


def _session(event_id: str) -> str:
    return event_id.rpartition(".")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--reworded", action="store_true")
    parser.add_argument("--prompts", type=Path)
    given = parser.parse_args()
    name = given.folder.name
    turns, asks = (reworded(name, "memora-"), reworded("questions")) if given.reworded else ({}, {})
    results, prompts = defaultdict(list), []
    with Lorewell(given.stores / (name + "-reworded" * given.reworded)) as well:
        if not well.status().events:
            build(well, given.folder, turns)
        for row in written.rows(given.folder / "questions.jsonl"):
            question = asks.get(row["question"], row["question"])
            asked = {"user_id": row["user_id"], "now": datetime.fromisoformat(row["asked_at"])}
            for measure, is_so in scores(well, row, well.prompt(question, **asked)):
                results[measure].append(is_so)
            if given.prompts:
                prompt = well.prompt(question, memory_budget=_READERS_TOKENS, **asked)
                prompts.append(json.dumps({"messages": prompt.messages}) + "\n")
    for measure, each in results.items():
        print(f"{measure}: {sum(each)} of {len(each)}, {fmean(each):.2f}")
    if given.prompts:
        given.prompts.write_text("".join(prompts))


if __name__ == "__main__":
    main()
