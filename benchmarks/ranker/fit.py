"""Fit the shipped ranker, and measure it cross-validated by user.

python benchmarks/ranker/fit.py STORES FOLDER... [--write] [--ablate]

Each FOLDER holds events.jsonl and questions.jsonl. STORES is where their stores are kept between
runs. The last user of the first folder is the crowd in which short histories are hidden.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from statistics import fmean

import numpy as np
from lessons import Example, examples_of, stock_of
from network import Recipe, fit

from lorewell import Lorewell
from lorewell.core.measures import evidence_recall, first_events
from lorewell.recall.rankers import UNFITTED, Ranker
from lorewell.schemas.evaluation import ALL, Figures
from lorewell.schemas.ranker import Weights
from lorewell.tasks.evaluate import Attempt, baselines_for, figures_of, read_questions, recall_for

TARGET = Path(__file__).parents[2] / "lorewell/recall/data/all-MiniLM-L6-v2.json"
ABOUT = (
    "Fitted on questions about LoCoMo (Maharana et al. 2024, CC BY-NC 4.0), BEAM (Tavakoli et al.,"
    " no licence stated), PrefEval (Zhao et al., CC BY-NC 4.0) and benchmarks/data/everyday."
)
FOLDS = 5
DEPTHS = (1, 3, 5, 10, 20, 50)


def folds_of(examples: list[Example]) -> dict[str, int]:
    users = sorted({(each.data_set, each.user) for each in examples})
    return {user: at % FOLDS for at, (_, user) in enumerate(users)}


def cross_fitted(
    examples: list[Example], recipe: Recipe, without: tuple = ()
) -> dict[str, Weights]:
    """For each user, weights that never saw that user."""
    fold = folds_of(examples)
    fitted = [
        fit([e for e in examples if fold[e.user] != n], recipe, without) for n in range(FOLDS)
    ]
    return {user: fitted[n] for user, n in fold.items()}


def measure(folder: Path, well: Lorewell, weights: dict[str, Weights], deep: bool) -> dict:
    """Through the whole of recall, as `lorewell eval` does. Returns recall by method and depth."""
    services, now = well._services, datetime.now(UTC)
    questions = read_questions(folder / "questions.jsonl")

    def attempts_by(method: str, weights: dict[str, Weights], k: int) -> Iterator[Attempt]:
        for user, asked in groupby(questions, lambda question: question.user_id):
            well.set_ranker(weights.get(user, UNFITTED))
            for each in asked:
                attempt = recall_for(services, each, now, k=k, deep=method == "deep")
                yield attempt._replace(method=method)
        well.set_ranker(None)

    curves = defaultdict(dict)
    for k in DEPTHS:
        ours = list(attempts_by("lorewell", weights, k))
        others = [
            attempt for each in questions for attempt in baselines_for(services, each, now, k)
        ]
        if k == 10:
            others += [
                *attempts_by("unfitted", {}, k),
                *(attempts_by("deep", weights, k) if deep else ()),
            ]
            print_figures(folder.name, figures_of(services, ours + others), ours)
        for row in figures_of(services, ours + others):
            if row.category == ALL:
                curves[row.method][k] = round(row.recall, 3)
    return curves


def print_figures(name: str, figures: tuple[Figures, ...], ours: list[Attempt]) -> None:
    for row in figures:
        if row.category == ALL or row.method == "lorewell":
            print(
                f"{name:9}{row.category:26}{row.method:9}{row.questions:4} questions"
                f"  recall {row.recall:.3f}  MRR {row.mrr:.3f}  {row.tokens:5.0f} tokens"
                f"  {row.milliseconds:.1f} ms"
            )
    for answerable in (True, False):
        if flags := [each.all_weak for each in ours if bool(each.question.evidence) == answerable]:
            print(f"{name:9}only weak matches, {answerable=}: {fmean(flags):.2f}", flush=True)


def scored(
    examples: list[Example], weights: dict[str, Weights]
) -> list[tuple[Example, np.ndarray]]:
    rankers = {user: Ranker(each) for user, each in weights.items()}
    return [(each, rankers[each.user].log_odds(each.signals)) for each in examples]


def print_calibration(results: list[tuple[Example, np.ndarray]]) -> None:
    whole = [(each, odds) for each, odds in results if each.variant == "whole"]
    scores = np.concatenate([1 / (1 + np.exp(-odds[each.counted])) for each, odds in whole])
    relevant = np.concatenate([each.relevant[each.counted] for each, _ in whole])
    band = np.digitize(scores, [0.03, 0.1, 0.2, 0.5, 0.8])
    for inside in (band == number for number in np.unique(band)):
        print(f"mean score {scores[inside].mean():.3f}: {relevant[inside].mean():.3f} are evidence")


def print_ablation(name: str, results: list[tuple[Example, np.ndarray]]) -> None:
    shares = defaultdict(list)
    for each, odds in results:
        if each.variant in ("whole", "crowded") and (evidence := set(each.question["evidence"])):
            ranked = ([each.events[at]] for at in np.argsort(-odds) if each.events[at])
            if each.variant == "whole":
                shares[each.data_set].append(evidence_recall(first_events(ranked, 10), evidence))
            else:
                share = evidence_recall(first_events(ranked, 5), evidence)
                shares[f"crowded {each.question['category']}@5"].append(share)
    print(
        f"{name:20}", *(f"{key} {fmean(values):.3f} " for key, values in shares.items()), flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--write", action="store_true", help="only fit on all, and ship that")
    parser.add_argument("--ablate", action="store_true", help="leave out each group of signals")
    parser.add_argument("--deep", action="store_true", help="measure deep recall too")
    parser.add_argument("--curves", type=Path, help="save recall at each depth here, as JSON")
    given = parser.parse_args()
    with ExitStack() as stack:
        wells = {f: stack.enter_context(Lorewell(given.stores / f.name)) for f in given.folders}
        for folder, well in wells.items():
            if not well.status().events:
                well.ingest_file(folder / "events.jsonl", progress=True)
                well.nightly()
        first = given.folders[0]
        _, crowd = stock_of(wells[first], read_questions(first / "questions.jsonl")[-1].user_id)
        examples = [each for f, well in wells.items() for each in examples_of(f, well, crowd)]
        if given.write:
            encoder = wells[first]._services.encoders.configured().stamp.identity
            weights = fit(examples, Recipe()).model_copy(
                update={"encoder": encoder, "about": ABOUT}
            )
            TARGET.write_text(weights.model_dump_json() + "\n")
        elif given.ablate:
            groups = dict.fromkeys(name.partition(".")[0] for name in examples[0].signals.names)
            recipes = {
                "everything": (Recipe(members=2), ()),
                "no hidden layer": (Recipe(hidden=0, members=1), ()),
            }
            recipes |= {f"no {group}": (Recipe(members=2), (f"{group}.",)) for group in groups}
            for name, (recipe, without) in recipes.items():
                print_ablation(name, scored(examples, cross_fitted(examples, recipe, without)))
        else:
            weights = cross_fitted(examples, Recipe())
            print_calibration(scored(examples, weights))
            curves = {f.name: measure(f, well, weights, given.deep) for f, well in wells.items()}
            if given.curves:
                given.curves.write_text(json.dumps(curves))


if __name__ == "__main__":
    main()
