"""Measures how one night of simulated feedback changes recall for the users who gave none.

python benchmarks/ranker/feedback.py STORES FOLDER...

For each FOLDER, half the users ask their questions and like shown items, the flywheel runs, and
the other half are measured. It starts from the shipped ranker.
"""

import argparse
import random
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from lorewell import Lorewell
from lorewell.core.evaluation import evidence_recall, first_events
from lorewell.tasks.evaluation.labelled import read_questions

WRONG = 0.1
Liker = Callable[[list[bool], random.Random], set[int]]
"""Given which of the shown items are evidence, returns the positions of those to like."""


def honest(evidence: list[bool], chance: random.Random, bias: float = 0) -> set[int]:
    others = [at for at, is_evidence in enumerate(evidence) if not is_evidence]
    seen = (
        at for at, right in enumerate(evidence) if right and chance.random() < (at + 1) ** -bias
    )
    return {chance.choice(others) if others and chance.random() < WRONG else at for at in seen}


def hasty(evidence: list[bool], chance: random.Random) -> set[int]:
    return honest(evidence, chance, bias=0.5)


def at_random(evidence: list[bool], chance: random.Random) -> set[int]:
    return {chance.randrange(len(evidence))}


def hostile(evidence: list[bool], chance: random.Random) -> set[int]:
    return set([at for at, right in enumerate(evidence) if not right][-2:])


@dataclass(frozen=True)
class Scenario:
    name: str
    liker: Liker | None
    share: float = 1
    """The share of each user's questions that get feedback."""
    with_hostile: bool = False
    """One of the users asks each question ten times, and likes the worst that is shown."""


SCENARIOS = [
    *(Scenario("honest", honest, share) for share in (0.5, 1)),
    Scenario("position-biased", hasty),
    Scenario("honest, and one hostile", honest, with_hostile=True),
    Scenario("random", at_random),
    Scenario("one hostile", None, with_hostile=True),
    Scenario("random, and one hostile", at_random, with_hostile=True),
]


def recall_at_10(well: Lorewell, questions: list) -> float:
    found = ((q, well.recall(q.question, user_id=q.user_id).items) for q in questions)
    return fmean(
        evidence_recall(first_events((item.sources for item in items), 10), set(q.evidence))
        for q, items in found
    )


def give_feedback(
    well: Lorewell, scenario: Scenario, by_user: list[list], chance: random.Random
) -> int:
    likes = []
    for at, questions in enumerate(by_user):
        is_hostile = scenario.with_hostile and at == 0
        liker = hostile if is_hostile else scenario.liker
        asked = chance.sample(questions, round(scenario.share * len(questions))) if liker else []
        for question in asked * (10 if is_hostile else 1):
            found = well.recall(question.question, user_id=question.user_id)
            evidence = [not {*question.evidence}.isdisjoint(item.sources) for item in found.items]
            like = {"kind": "feedback", "user_id": question.user_id, "signal": "like"}
            likes += [
                like | {"target": found.id, "memory_ids": [found.items[place].id]}
                for place in sorted(liker(evidence, chance))
            ]
    return well.ingest(likes).accepted


def play(store: Path, scenario: Scenario, givers: list[list], others: list, seed: int) -> tuple:
    """The likes, whether a ranker was promoted, and if so the others' recall with it."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        Lorewell(shutil.copytree(store, Path(scratch, "s"))) as well,
    ):
        likes = give_feedback(well, scenario, givers, random.Random(seed))
        promoted = any(trial.promoted for trial in well.flywheel().trials)
        return likes, promoted, recall_at_10(well, others) if promoted else None


def measure(folder: Path, store: Path, splits: int) -> None:
    by_user = defaultdict(list)
    for question in read_questions(folder / "questions.jsonl"):
        if question.evidence:
            by_user[question.user_id].append(question)
    runs = defaultdict(list)
    for seed in range(splits):
        users = random.Random(seed).sample(list(by_user.values()), len(by_user))
        givers, others = users[: len(users) // 2], sum(users[len(users) // 2 :], [])  # noqa: RUF017
        with Lorewell(store) as well:
            before = recall_at_10(well, others)
        for scenario in SCENARIOS:
            likes, promoted, after = play(store, scenario, givers, others, seed)
            runs[scenario].append((likes, promoted, before, after - before if promoted else 0))
    for scenario, own in runs.items():
        likes, promoted, before, gains = zip(*own, strict=True)
        print(
            f"{folder.name:9}{scenario.name:25}{fmean(likes):4.0f} likes"
            f"  promoted {sum(promoted)} of {splits}  from {fmean(before):.3f}"
            f"  gain {fmean(gains):+.3f} ({min(gains):+.3f} to {max(gains):+.3f})",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--splits", type=int, default=5, help="ways of halving the users")
    given = parser.parse_args()
    for folder in given.folders:
        with Lorewell(given.stores / folder.name) as well:
            if not well.status().events:
                well.ingest_file(folder / "events.jsonl", progress=True)
                well.nightly()
        measure(folder, given.stores / folder.name, given.splits)


if __name__ == "__main__":
    main()
