"""Measures what a real LLM adds to an event file's memories, and whether it harms any."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from lorewell import Lorewell
from lorewell.infra.importers import read_rows
from lorewell.schemas.reports import LLMReport

Standing = dict[tuple[str, str], tuple[str, str]]
"""Each fact's text and status, by its user and its id."""


def users_in(events: Path) -> list[str]:
    rows = (row.data for row in read_rows(events, date_order=None))
    return sorted({row["user_id"] for row in rows if isinstance(row, dict) and "user_id" in row})


def standing(well: Lorewell, users: list[str]) -> Standing:
    return {
        (user, fact.id): (fact.text, fact.status)
        for user in users
        for fact in well.facts(user_id=user, history=True)
    }


def without_llm(events: Path, users: list[str]) -> Standing:
    with TemporaryDirectory() as home, Lorewell(home, llm_url="", llm_model="") as well:
        well.ingest_file(events)
        well.nightly()
        return standing(well, users)


def show(step: str, report: LLMReport, began: float) -> None:
    print(f"{step}, {time.monotonic() - began:.0f} s: {report.model_dump(exclude_defaults=True)}")


def with_llm(well: Lorewell, events: Path, users: list[str]) -> Standing:
    well.ingest_file(events)
    began = time.monotonic()
    show("extract", well.extract(), began)
    for night in ("first night", "second night", "third night"):
        began = time.monotonic()
        show(night, well.nightly().llm, began)
    for summary in (each for user in users for each in well.summaries(user_id=user)):
        print("abstractive:" if summary.abstractive else "extractive:", summary.text)
    return standing(well, users)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path, help="a file of events of the default tenant")
    parser.add_argument("--url", required=True, help="such as http://localhost:11434/v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--timeout", type=float, default=600, help="seconds for one call")
    args = parser.parse_args()
    users = users_in(args.events)
    local = without_llm(args.events, users)
    with (
        TemporaryDirectory() as home,
        Lorewell(home, llm_url=args.url, llm_model=args.model, llm_timeout=args.timeout) as well,
    ):
        both = with_llm(well, args.events, users)
    changed = [name for name in local if both.get(name) != local[name]]
    added = [both[name] for name in both if name not in local]
    print(f"{len(local)} facts without the LLM; it changed {len(changed)} and added {len(added)}")
    for name in changed:
        print("changed:", local[name], "to", both.get(name))
    for each in added:
        print("added:", each)


if __name__ == "__main__":
    main()
