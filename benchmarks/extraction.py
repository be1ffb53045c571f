"""Precision and recall of the no-LLM fact extractor on model-labelled chat messages.

docs/benchmarks.md describes the labels and what counts as right.
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from lorewell.core.language.text import fold
from lorewell.schemas.base import Frozen
from lorewell.schemas.memory.statement import Statement, Turn
from lorewell.wiring import local_extractor

SPEAKER = "user"
SAID_AT = datetime(2026, 3, 2, 9, tzinfo=UTC)
# An instruction or an aversion may carry its denial in words: (instruction, "never use emojis").
_DENIAL = re.compile(r"\b(?:no|not|never|don'?t|without|stop|avoids?|dislikes?|hates?)\b")

State = Literal["holds", "denied", "ended", "denial_ended"]


class Reading(Frozen):
    """One acceptable way to state a fact."""

    who: tuple[str, ...]
    """Any of: "I" for the speaker, or a keyword of another subject."""
    has: tuple[tuple[str, ...], ...]
    """Groups of keywords, one of each being needed. A keyword matches the start of a word."""
    states: tuple[State, ...]

    def accepts(self, statement: Statement) -> bool:
        claim = fold(f"{statement.predicate} {statement.object}").replace("_", " ")
        wording = f"{claim} {fold(statement.text)}"
        subject = fold(statement.subject)
        others = [keyword for keyword in self.who if keyword != "I"]
        state = _state(statement)
        denied_in_words = state == "holds" and _DENIAL.search(claim) is not None
        return (
            ("I" in self.who if subject == SPEAKER else _mentions(subject, others))
            and all(_mentions(wording, keywords) for keywords in self.has)
            and (state in self.states or (denied_in_words and "denied" in self.states))
        )


class Fact(Frozen):
    readings: tuple[Reading, ...]
    optional: bool = False
    """A reasonable extractor may give it or leave it out, so it counts neither way."""

    def accepts(self, statement: Statement) -> bool:
        return any(reading.accepts(statement) for reading in self.readings)


class Message(Frozen):
    text: str
    slices: tuple[str, ...]
    facts: tuple[Fact, ...]


class Verdict(NamedTuple):
    right: list[Statement]
    wrong: list[Statement]
    found: list[Fact]
    missed: list[Fact]


def _mentions(text: str, keywords: Sequence[str]) -> bool:
    return any(re.search(rf"\b{re.escape(keyword)}", text) for keyword in keywords)


def _state(statement: Statement) -> State:
    if statement.ended:
        return "denial_ended" if statement.negated else "ended"
    return "denied" if statement.negated else "holds"


def judge(message: Message, statements: Sequence[Statement]) -> Verdict:
    """Saying a fact twice earns nothing, so repeats cannot raise precision."""
    verdict = Verdict([], [], [], [fact for fact in message.facts if not fact.optional])
    for statement in statements:
        if new := [fact for fact in verdict.missed if fact.accepts(statement)]:
            verdict.right.append(statement)
            verdict.found.extend(new)
            verdict.missed[:] = [fact for fact in verdict.missed if fact not in new]
        elif not any(fact.accepts(statement) for fact in message.facts):
            verdict.wrong.append(statement)
    return verdict


def load(path: Path) -> list[Message]:
    return [Message.model_validate_json(line) for line in path.read_text("utf-8").splitlines()]


def extract(messages: Sequence[Message]) -> list[list[Statement]]:
    turns = [
        Turn(event_id=str(at), text=message.text, said_at=SAID_AT, subject=SPEAKER, name="User")
        for at, message in enumerate(messages)
    ]
    return [[s for s in found if s.is_asserted] for found in local_extractor().extract(turns)]


def _share(good: int, bad: int) -> str:
    return f"{good / (good + bad):.3f} ({good}/{good + bad})" if good + bad else "-"


def print_figures(judged: Sequence[tuple[Message, Verdict]]) -> None:
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for message, verdict in judged:
        counts = {name: len(items) for name, items in verdict._asdict().items()}
        kind = "with facts" if verdict.found or verdict.missed else "without facts"
        for name in ("all", f"all {kind}", *message.slices):
            totals[name].update(counts, messages=1)
    print(f"{'slice':<18}{'messages':>9}{'precision':>18}{'recall':>18}")
    for name, total in sorted(totals.items()):
        precision = _share(total["right"], total["wrong"])
        recall = _share(total["found"], total["missed"])
        print(f"{name:<18}{total['messages']:>9}{precision:>18}{recall:>18}")


def print_misses(judged: Sequence[tuple[Message, Verdict]]) -> None:
    for message, verdict in judged:
        if verdict.wrong or verdict.missed:
            print(f"\n{message.text}")
        for wrong in verdict.wrong:
            print(f"  wrong: {wrong.subject} | {wrong.predicate} | {wrong.object}", _state(wrong))
        for fact in verdict.missed:
            print(f"  missed: {fact.readings[0]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).parent / "data" / "facts.jsonl"
    parser.add_argument("file", nargs="?", type=Path, default=default)
    parser.add_argument(
        "--misses", action="store_true", help="show the errors; the set is then no longer held out"
    )
    arguments = parser.parse_args()
    messages = load(arguments.file)
    judged = [
        (message, judge(message, statements))
        for message, statements in zip(messages, extract(messages), strict=True)
    ]
    print_figures(judged)
    if arguments.misses:
        print_misses(judged)


if __name__ == "__main__":
    main()
