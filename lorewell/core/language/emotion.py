"""Scores a text's emotion: its intensity and swing (emotion entropy), and its mood."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from lorewell.core.language.text import fold
from lorewell.schemas.events.event import Prosody

# Code's "!", capitals and repeats are syntax. A fence left open runs to the end.
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|https?://\S+", re.DOTALL)
# Marks end a sentence only before a gap, which leaves out "!=", "!done" and "notes.txt".
_SENTENCE_END = re.compile(r"((?<![.!?])[.!?]++(?![\w=(\[])|[。！？]+|\n)")
_TOKEN = re.compile(r"[^\W\d_]+(?:'[a-z]+)?|[\u2600-\u27bf\U0001f300-\U0001faff]|:['-]?[()](?!\S)")
_STRETCH = re.compile(r"([a-hj-vyz])\1\1+")  # Not "www" or Roman numerals.
_STAMMER = re.compile(r"\b([a-z]{1,4}+)(?:-|, )\1\b")
_CAPITALS = re.compile(r"[A-Z]{3,}")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PERSONAL = _set("i i'm im i've i'd i'll me my myself we we're us our you're she he her him")
# Not english_words.NEGATIONS: "no" seldom reverses a feeling, as in "oh no, how awful".
_REVERSERS = _set("not never don't dont didn't isn't wasn't aren't doesn't won't hardly")
_INTENSIFIERS = _set("so really very totally absolutely completely extremely utterly such too")
_COURTESY = _set(
    "hi hello hey there bye thanks thank you please sure certainly absolutely of course ok okay "
    "good great morning question welcome"
)
_CALM_TONES = _set("calm neutral flat normal relaxed bored polite even steady")

_GREETED = 0.1
_EXCLAIMED = 0.3
_EXCLAIMED_TWICE = 0.5
_SHOUTED = 0.4
_STRETCHED = 0.25
_STAMMERED = 0.12
_INTENSIFIED = 0.05
_TONE = 0.6
_MILD = 0.25


class _Cue(NamedTuple):
    strength: float
    side: int
    """1 for pleasant, -1 for unpleasant, 0 for either."""


_NO_CUE = _Cue(0.0, 0)


class _Lexicon(NamedTuple):
    cues: dict[str, _Cue]
    starts: frozenset[str]
    """The first word of every cue."""


class _Sentence(NamedTuple):
    length: int
    arousal: float
    joy: float
    pain: float


def emotion_entropy(text: str, signals: Prosody | None = None) -> float:
    """From 0 for flat talk to 1 for strong emotion, or for joy and pain in one turn."""
    pieces = [*_SENTENCE_END.split(_NOT_PROSE.sub(" ", text)), ""]
    read = [
        _read(body, marks) for body, marks in zip(pieces[::2], pieces[1::2], strict=True) if body
    ]
    return round(_any_of([_written(read), _voiced(signals) if signals else 0.0]), 4)


def mood(text: str, signals: Prosody | None = None) -> float:
    """From -1 for a turn that opens in anger to 1 for one that opens in delight."""
    opening = "".join(_SENTENCE_END.split(_NOT_PROSE.sub(" ", text))[:2])
    tone = signals.tone if signals and signals.tone else ""
    valence: float = _sentiment().polarity_scores(f"{opening} {tone}")["compound"]
    return valence * (2 + emotion_entropy(opening, signals)) / 3 if abs(valence) > _MILD else 0


def is_pleasant(word: str) -> bool:
    """Whether a folded word, such as "glad" or "support", is clearly positive."""
    valence: float = _sentiment().lexicon.get(word, 0)
    return valence > 1


def _any_of(strengths: Iterable[float]) -> float:
    """Independent evidence adds up, with diminishing returns, and never passes 1."""
    calm = 1.0
    for strength in strengths:
        calm *= 1.0 - strength
    return 1.0 - calm


def _written(read: list[_Sentence]) -> float:
    peak = max((sentence.arousal for sentence in read), default=0.0)
    if not peak:
        return 0.0
    swing = _swing(max(s.joy for s in read), max(s.pain for s in read))
    # A long text has more chances of a stray cue, so its peak counts by how much of the text
    # shares it. The stronger the peak, the less likely it is stray and the less it is diluted.
    mean = sum(s.arousal * s.length for s in read) / sum(s.length for s in read)
    return _any_of([peak, swing]) * math.pow(mean / peak, 0.6 * (1.0 - peak))


def _swing(joy: float, pain: float) -> float:
    """The entropy of the split between the two, in bits, scaled by how far both pass mild."""
    weaker = min(joy, pain)
    if weaker <= _MILD:
        return 0.0
    shares = (joy / (joy + pain), pain / (joy + pain))
    return (weaker - _MILD) / (1.0 - _MILD) * -sum(share * math.log2(share) for share in shares)


def _read(body: str, marks: str) -> _Sentence:
    folded = fold(body)
    tokens = _TOKEN.findall(folded)
    if not tokens:
        return _Sentence(0, 0.0, 0.0, 0.0)
    personal = not _PERSONAL.isdisjoint(tokens)
    exclaimed = _exclaimed(fold(marks), tokens)
    manner = [exclaimed]
    if _shouted(body, personal and len(tokens) > 2):
        manner.append(_SHOUTED)
    if _STRETCH.search(folded):
        manner.append(_STRETCHED)
        tokens = [_unstretched(token) for token in tokens]
    if personal and _STAMMER.search(folded):
        manner.append(_STAMMERED)
    if personal and not _INTENSIFIERS.isdisjoint(tokens):
        manner.append(_INTENSIFIED)
    # "The build died" tells of a thing and "my dog died" of a feeling. A fragment ("So sad.")
    # leaves its speaker unsaid.
    weight = 1.0 if personal or exclaimed or len(tokens) <= 4 else 0.5
    # Only the strongest few count, or a long sentence would pile up weak cues.
    cues = sorted(_cues(tokens), reverse=True)[:3]
    if not cues:
        return _Sentence(len(tokens), _any_of(manner), 0.0, 0.0)
    return _Sentence(
        length=len(tokens),
        arousal=_any_of([*manner, *(weight * cue.strength for cue in cues)]),
        joy=weight * _any_of(cue.strength for cue in cues if cue.side > 0),
        pain=weight * _any_of(cue.strength for cue in cues if cue.side < 0),
    )


def _exclaimed(marks: str, tokens: list[str]) -> float:
    if "!" not in marks:
        return _EXCLAIMED if "??" in marks else 0.0
    if "!!" in marks or "?" in marks:
        return _EXCLAIMED_TWICE
    return _GREETED if _COURTESY.issuperset(tokens) else _EXCLAIMED


def _shouted(body: str, personal: bool) -> bool:
    """Whether a whole remark or an emotion word is in capitals. Acronyms and SQL do not count."""
    if personal and body.isupper():
        return True
    cues = _lexicon().cues
    return any(cues.get(word.lower(), _NO_CUE).strength for word in _CAPITALS.findall(body))


def _unstretched(token: str) -> str:
    doubled = _STRETCH.sub(r"\1\1", token)
    return doubled if doubled in _lexicon().cues else _STRETCH.sub(r"\1", token)


def _cues(tokens: list[str]) -> Iterator[_Cue]:
    cues, starts = _lexicon()
    taken = 0
    for at in [at for at, token in enumerate(tokens) if token in starts]:
        if at < taken:
            continue
        for end in range(at + 4, at, -1):
            if cue := cues.get("_".join(tokens[at:end])):
                taken = end
                break
        else:
            continue
        before = tokens[max(at - 2, 0) : at]
        if not _REVERSERS.isdisjoint(before):
            # "Not happy" is a mild complaint; "not worried" is hardly a feeling at all.
            yield _Cue(cue.strength * (0.6 if cue.side > 0 else 0.25), -abs(cue.side))
        elif not _INTENSIFIERS.isdisjoint(before):
            yield _Cue(_any_of([cue.strength, cue.strength / 2]), cue.side)
        else:
            yield cue


def _voiced(signals: Prosody) -> float:
    tone = _TOKEN.findall(fold(signals.tone or ""))
    felt = any(word in _lexicon().cues and word not in _CALM_TONES for word in tone)
    return _any_of([_TONE if felt else 0.0, _unusual(signals.speed), _unusual(signals.volume)])


def _unusual(ratio: float | None) -> float:
    """A score for speed or volume: 0 within a tenth of the usual, up to 0.5 at double or half."""
    return min(0.5, max(0.0, abs(math.log2(ratio or 1.0)) - 0.15) * 0.6)


@cache
def _sentiment() -> SentimentIntensityAnalyzer:
    return SentimentIntensityAnalyzer()


@cache
def _lexicon() -> _Lexicon:
    cues: dict[str, _Cue] = {}
    for line in (
        files("vaderSentiment").joinpath("vader_lexicon.txt").read_text("utf-8").split("\n")
    ):
        word, rating, *_ = line.split("\t")
        valence = float(rating)
        # Ratings run to 4. Below 1.5 they mostly mark useful or awkward things, not feelings.
        if abs(valence) > 1.5:
            cues[word] = _Cue((abs(valence) - 1.5) * 0.15, 1 if valence > 0 else -1)
    cue = _NO_CUE
    for line in files(__package__).joinpath("emotion_words.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            strength, side = line.strip("[]").split()
            cue = _Cue(float(strength), "-=+".index(side) - 1)
        elif not line.startswith("#"):
            cues.update(dict.fromkeys(line.split(), cue))
    return _Lexicon(cues, frozenset(key.split("_")[0] for key in cues))
