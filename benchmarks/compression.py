"""Measures how many answers survive compression, against baselines, and a session's cost."""

import argparse
import gc
import random
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import mean

from compression_data import Conversation, answer_words, load, model_written, survival
from compression_fit import examples_of, fit
from compression_plot import plot

from lorewell.context import Compressor
from lorewell.core.language.text import sentences
from lorewell.core.language.tokens import estimate_tokens
from lorewell.schemas.recall.context import Segment

Method = Callable[[Compressor, Conversation, int], Sequence[Segment]]

SHARES = (0.05, 0.1, 0.25, 0.35, 0.5)
_FOLDS = 4
_STEP_BUDGET = 2_000
_EARLY, _LATE = 1_000, 10_000
_WINDOW = 400


def one_shot(compressor: Compressor, talk: Conversation, budget: int) -> Sequence[Segment]:
    return compressor.compress(talk.events, budget).segments


def rolling(compressor: Compressor, talk: Conversation, budget: int) -> Sequence[Segment]:
    session = compressor.session(budget)
    for event in talk.events:
        session.add(event)
    return session.context.segments


def newest_turns(_: Compressor, talk: Conversation, budget: int) -> Sequence[Segment]:
    return _fill([(it["event_id"], it["content"]) for it in reversed(talk.events)], budget)


def random_sentences(_: Compressor, talk: Conversation, budget: int) -> Sequence[Segment]:
    found = _sentences(talk)
    return _fill(random.Random(0).sample(found, len(found)), budget)


def novel_sentences(_: Compressor, talk: Conversation, budget: int) -> Sequence[Segment]:
    """A baseline: keeps the sentences with the most new words for their length."""
    heard: set[str] = set()
    ranked = []
    for source, text in _sentences(talk):
        new = answer_words(text) - heard
        heard |= new
        ranked.append((-len(new) / (estimate_tokens(text) + 3), source, text))
    return _fill([(source, text) for _, source, text in sorted(ranked)], budget)


METHODS: dict[str, Method] = {
    "one shot": one_shot,
    "rolling": rolling,
    "novel sentences": novel_sentences,
    "newest turns": newest_turns,
    "random sentences": random_sentences,
}


def _sentences(talk: Conversation) -> list[tuple[str, str]]:
    return [(it["event_id"], text) for it in talk.events for text in sentences(it["content"])]


def _fill(best_first: Sequence[tuple[str, str]], budget: int) -> list[Segment]:
    """Takes texts until the budget is spent. Labels and line breaks cost a baseline nothing."""
    kept = []
    for source, text in best_first:
        budget -= estimate_tokens(text)
        if budget < 0:
            break
        kept.append(Segment(role="user", content=text, sources=(source,)))
    return kept


def _scores(method: Method, talks: Sequence[Conversation], share: float) -> list[list[float]]:
    """Each conversation's survival scores, with the shipped weights."""
    return [
        survival(talk.questions, method(Compressor(), talk, int(share * talk.size)))
        for talk in talks
    ]


def _overall(scores: Sequence[Sequence[float]]) -> float:
    return mean(score for of_user in scores for score in of_user)


def report_survival(data: Path, picture: Path | None) -> None:
    talks = load(data / "locomo")
    questions = sum(len(talk.questions) for talk in talks)
    print(f"Answer survival on locomo: {questions} questions, with the shipped weights")
    print(f"{'share of the size':18}", *(f"{share:5.2f}" for share in SHARES), " by user at 0.25")
    curves = {}
    for name, method in METHODS.items():
        scores = {share: _scores(method, talks, share) for share in SHARES}
        curves[name] = {share: _overall(scores[share]) for share in SHARES}
        by_user = (f"{mean(of_user):.2f}" for of_user in scores[0.25])
        print(f"{name:18}", *(f"{it:.3f}" for it in curves[name].values()), "", *by_user)
    if picture:
        picture.write_text(plot(curves), "utf-8")


def report_transfer(data: Path) -> None:
    print("Answer survival at a tenth of the size, on sets that the weights were not fitted on")
    for folder in ("beam", "prefeval"):
        talks = load(data / folder)
        for name in ("one shot", "novel sentences", "newest turns"):
            scores = _scores(METHODS[name], talks, 0.1)
            print(f"{folder:9}{name:18} {_overall(scores):.3f}")


def report_written() -> None:
    """Each user is scored by weights fitted without that user."""
    talks = model_written()
    examples = [examples_of(talk) for talk in talks]
    held_out = [
        Compressor(weights=fit([it for at, it in enumerate(examples) if at % _FOLDS != fold]))
        for fold in range(_FOLDS)
    ]
    columns = [(name, share) for name in ("one shot", "novel sentences") for share in (0.25, 0.5)]
    scores = defaultdict(lambda: defaultdict(list))
    for at, talk in enumerate(talks):
        for name, share in columns:
            kept = METHODS[name](held_out[at % _FOLDS], talk, int(share * talk.size))
            for question, score in zip(talk.questions, survival(talk.questions, kept), strict=True):
                scores[talk.genre][name, share].append(score)
                if question.kind == "new":
                    scores[f"{talk.genre}, changes"][name, share].append(score)
    print(f"Answer survival on benchmarks/data, in {_FOLDS} folds by user")
    print(f"{'':18}{'answers':>8}", *(f"{name:>16} {share:.2f}" for name, share in columns))
    for genre, row in scores.items():
        print(f"{genre:18}{len(row[columns[0]]):8}", *(f"{mean(row[it]):21.3f}" for it in columns))


def report_steps(data: Path) -> None:
    """Compares a step's cost after a short and a long history, on the same turns."""
    events = [event for talk in load(data / "locomo") for event in talk.events]
    history, window = cycle(events[:-_WINDOW]), events[-_WINDOW:]
    session, states = Compressor().session(_STEP_BUDGET), []
    for turn in (_EARLY, _LATE):
        for event in islice(history, turn - session.state.received):
            session.add(event)
        states.append(session.state.model_dump_json())
    # The least of three, as other work on the machine can only add time.
    trials = [[_seconds(state, window) for state in states] for _ in range(3)]
    costs = {
        "CPU ms a step": [1_000 * min(each) / _WINDOW for each in zip(*trials, strict=True)],
        "peak memory, kB": [_peak_bytes(state, window) / 1_000 for state in states],
        "saved state, kB": [len(state.encode()) / 1_000 for state in states],
    }
    print(f"A session with a budget of {_STEP_BUDGET:,}, over the next {_WINDOW} steps")
    print(f"{'at turn':18}{_EARLY:9,}{_LATE:9,}    ratio")
    for name, (early, late) in costs.items():
        print(f"{name:18}{early:9.1f}{late:9.1f}{late / early:9.2f}")
    print(f"{sum(_steps(states[-1], window))} of the steps after turn {_LATE:,} compacted")


def _steps(state: str, events: Sequence[dict[str, object]]) -> Iterator[bool]:
    session = Compressor().session(_STEP_BUDGET, state=state)
    return (session.add(event).compacted for event in events)


def _seconds(state: str, events: Sequence[dict[str, object]]) -> float:
    steps, start = _steps(state, events), time.process_time()
    sum(steps)
    return time.process_time() - start


def _peak_bytes(state: str, events: Sequence[dict[str, object]]) -> int:
    gc.collect()
    tracemalloc.start()
    sum(_steps(state, events))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds locomo, beam and prefeval")
    parser.add_argument("--only", choices=["survival", "transfer", "written", "steps"])
    parser.add_argument("--plot", type=Path, help="an SVG file for survival against budget")
    given = parser.parse_args()
    try:
        if given.only in (None, "survival"):
            report_survival(given.data, given.plot)
        if given.only in (None, "transfer"):
            report_transfer(given.data)
        if given.only in (None, "written"):
            report_written()
        if given.only in (None, "steps"):
            report_steps(given.data)
    except FileNotFoundError as error:
        parser.error(f"{error.filename} does not exist")


if __name__ == "__main__":
    main()
