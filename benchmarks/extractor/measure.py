"""Measures the local extractor on public data. docs/benchmarks.md defines each measure.

cd benchmarks && python -m extractor.measure DATA [--misses] [MEASURE ...]
"""

import argparse
import random
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean

import written
from extractor.corpus import FITTED_USERS

from lorewell import Lorewell
from lorewell.core.language.text import terms, words
from lorewell.schemas.memory.memories import Fact
from lorewell.schemas.memory.statement import EarlierTurn, Statement, Turn
from lorewell.wiring import local_extractor

EXTRACTOR = local_extractor()
# Words of a question that say how it is asked, and not what about.
_FRAME = set(terms("like enjoy fan love want interested usually ever go get good any much think"))

Outcome = tuple[str, bool, object]
"""A figure's name, whether this case counts towards it, and what to show if that is a miss."""


def read(text: str, question: str = "") -> list[Statement]:
    asked = EarlierTurn(event_id="0", text=question) if question else None
    now = datetime(2026, 3, 2, tzinfo=UTC)
    turn = Turn(event_id="1", text=text, said_at=now, subject="u", name="User", replies_to=asked)
    return [each for each in EXTRACTOR.extract([turn])[0] if each.is_asserted]


def personaext(data: Path) -> Iterator[Outcome]:
    for row in written.rows(data / "personaext/statements.jsonl"):
        found, last = read(row["text"]), words(row["object"])[-1:]
        objects = [words(each.object) for each in found]
        is_found = any(len(each) <= 6 and {*last} <= {*each} for each in objects)
        yield "found", is_found, (row["text"], row["object"], objects)


def xpersona(data: Path) -> Iterator[Outcome]:
    for row in written.rows(data / "xpersona/statements.jsonl")[1::2]:
        yield "found", bool(read(row["text"])), row["text"]


def circa(data: Path) -> Iterator[Outcome]:
    for row in written.rows(data / "circa/answers.jsonl"):
        topic = [term for term in terms(row["question"]) if term not in _FRAME][-1:]
        found = read(row["answer"], row["question"])
        kept = [each for each in found if {*topic} <= {*terms(each.text)}]
        plain = [s for s in kept if not s.is_quotation and {*topic} <= {*terms(s.object)}]
        flipped = any((each.negated or each.ended) == row["holds"] for each in plain)
        yield "kept", bool(kept), (row["question"], row["answer"])
        yield "not flipped", not flipped, (row["question"], row["answer"], [s.text for s in plain])


def small_talk(data: Path) -> Iterator[Outcome]:
    rows = written.rows(data / "memora/statements.jsonl")
    idle = [r for r in rows if r["type"] == "no_memory" and r["user_id"] not in FITTED_USERS]
    for turn in random.Random(0).sample([turn for row in idle for turn in row["turns"]], 1500):
        found = read(turn["text"], turn["before"] or "")
        yield "Memora's give none", not found, [each.text for each in found]
    for row in written.rows(written.DATA / "small_talk.jsonl"):
        found = read(row["text"])
        yield "ours give none", not found, row["text"]


def tastes(data: Path) -> Iterator[Outcome]:
    rows = [
        row
        for row in written.rows(data / "memora/statements.jsonl")
        if (row["type"], row["operation"]) == ("preference", "update")
        and row["user_id"] not in FITTED_USERS
    ]
    with tempfile.TemporaryDirectory() as home, Lorewell(home) as well:
        for number, row in enumerate(rows):
            change, user = row["details"], str(number)
            old = change.get("old_item", change["item"])
            seed = f"I {'really like' if change['old_preference'] == 'like' else 'dislike'} {old}."
            said = [("user", seed, "2025-01-01")]
            for turn in row["turns"]:
                said += [("assistant", turn["before"], row["date"])] * bool(turn["before"])
                said += [("user", turn["text"], row["date"])]
            fields = ("role", "content", "occurred_at")
            well.ingest(
                dict(zip(fields, each, strict=True), user_id=user, event_id=str(at))
                for at, each in enumerate(said)
            )
            facts = well.facts(user_id=user, history=True)
            seeded = [fact for fact in facts if "0" in fact.sources]
            ended = bool(seeded) and all(fact.status == "superseded" for fact in seeded)
            held = any(_holds(fact, change["item"], change["preference"]) for fact in facts)
            shown = (ended, held, change["item"], said[2:3], [(f.status, f.text) for f in facts])
            yield "old ended and new held", ended and held, shown


def _holds(fact: Fact, item: str, preference: str) -> bool:
    names = not {*terms(item)}.isdisjoint(terms(fact.text))
    wanted = {"said", "likes" if preference == "like" else "dislikes"}
    return (
        fact.status == "active" and "0" not in fact.sources and names and fact.predicate in wanted
    )


MEASURES = {each.__name__: each for each in (personaext, xpersona, circa, small_talk, tastes)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("measures", nargs="*", default=[*MEASURES])
    parser.add_argument("--misses", type=int, default=0, help="show this many of each")
    given = parser.parse_args()
    for measure in given.measures:
        outcomes = list(MEASURES[measure](given.data))
        for figure in dict.fromkeys(name for name, _, _ in outcomes):
            own = [(counts, shown) for name, counts, shown in outcomes if name == figure]
            print(f"{measure}, {figure}: {mean(counts for counts, _ in own):.3f} of {len(own)}")
            for shown in [shown for counts, shown in own if not counts][: given.misses]:
                print("   ", shown)
