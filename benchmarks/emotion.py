"""How well emotion entropy tells MELD's emotional lines from its neutral ones."""

import argparse
import json
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from pathlib import Path

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from lorewell.core.language.emotion import emotion_entropy

Line = tuple[str, bool]
"""A text, and whether it is labelled with any emotion but neutral."""


def load(data: Path) -> list[Line]:
    with (data / "meld" / "utterances.jsonl").open(encoding="utf-8") as file:
        return [(row["text"], row["emotion"] != "neutral") for row in map(json.loads, file)]


def auc(score: Callable[[str], float], lines: list[Line]) -> float:
    """The chance that an emotional line outscores a neutral one, a tie counting half."""
    neutral = sorted(score(text) for text, emotional in lines if not emotional)
    felt = [score(text) for text, emotional in lines if emotional]
    doubled_wins = sum(bisect_left(neutral, s) + bisect_right(neutral, s) for s in felt)
    return doubled_wins / (2 * len(felt) * len(neutral))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds meld/utterances.jsonl")
    try:
        lines = load(parser.parse_args().data)
    except FileNotFoundError as error:
        parser.error(f"{error.filename} does not exist")
    vader = SentimentIntensityAnalyzer()

    def sentiment(text: str) -> float:
        return abs(float(vader.polarity_scores(text)["compound"]))

    scorers: dict[str, Callable[[str], float]] = {
        "emotion entropy": emotion_entropy,
        "baseline: VADER's strength": sentiment,
        "baseline: has an exclamation mark": lambda text: float("!" in text),
        "baseline: the sum of those two": lambda text: sentiment(text) + ("!" in text),
    }
    print(f"AUC on {len(lines)} lines, {sum(emotional for _, emotional in lines)} emotional")
    for name, score in scorers.items():
        print(f"{auc(score, lines):.3f}  {name}")


if __name__ == "__main__":
    main()
