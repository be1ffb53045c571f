"""Writing a summary from its outline: by choosing sentences, or around an LLM's gist."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lorewell.core.language.dates import with_calendar_dates
from lorewell.core.language.text import sentences, terms
from lorewell.core.memory.ageing import told
from lorewell.core.nightly.outlines import Outline
from lorewell.schemas.base import digest
from lorewell.schemas.memory.memories import Episode, Fact, Level, Summary

_LINES: dict[Level, int] = {"session": 3, "period": 5, "reflection": 3, "profile": 12}
_MAX_SENTENCE = 300

Quotes = Mapping[str, Sequence[str]]
"""For each episode's id, the words in it that state a fact."""


class _Sentence(NamedTuple):
    order: int
    episode: Episode
    text: str
    terms: frozenset[str]
    worth: float


def basis(outline: Outline, quotes: Quotes, writer: str | None) -> str:
    """A hash of all that the summary depends on, so that an unchanged one is not written again."""
    return digest(
        writer,
        outline.title,
        [(episode.id, quotes.get(episode.id)) for episode in outline.episodes],
        [(fact.id, told(fact), fact.sources) for fact in outline.facts],
    )


def extractive(outline: Outline, quotes: Quotes, basis: str) -> Summary | None:
    """A summary made of quoted facts or sentences. None if nothing is worth quoting."""
    count = _LINES[outline.level]
    if facts := outline.facts[:count]:
        return _summary(outline, " ".join(map(told, facts)), facts, basis)
    chosen = sorted(_most_telling(outline.episodes, quotes, count))
    text = " ".join(_line(each.episode, each.text) for each in chosen)
    return _summary(outline, text, [each.episode for each in chosen], basis) if chosen else None


def source_lines(outline: Outline) -> list[str]:
    said = [_line(episode, episode.text) for episode in outline.episodes]
    return [*said, *map(told, outline.facts)]


def abstractive(outline: Outline, gist: str, basis: str) -> Summary:
    summary = _summary(outline, gist, [*outline.episodes, *outline.facts], basis)
    return summary.model_copy(update={"abstractive": True})


def _most_telling(episodes: Sequence[Episode], quotes: Quotes, count: int) -> list[_Sentence]:
    """Greedily picks sentences that cover the most frequent terms, favouring stated facts."""
    spread = Counter(term for episode in episodes for term in set(terms(episode.text)))
    uncovered = {term: math.log1p(times) for term, times in spread.items()}
    pool = _candidates(episodes, quotes)

    def gain(sentence: _Sentence) -> float:
        covered = math.fsum(uncovered.get(term, 0) for term in sentence.terms)
        return sentence.worth * covered / math.sqrt(len(sentence.terms))

    chosen: list[_Sentence] = []
    while pool and len(chosen) < count and gain(best := max(pool, key=gain)):
        chosen.append(best)
        for term in best.terms:
            uncovered.pop(term, None)
    return chosen


def _candidates(episodes: Sequence[Episode], quotes: Quotes) -> list[_Sentence]:
    pool: list[_Sentence] = []
    for episode in (each for each in episodes if each.role == "user"):
        for text in sentences(episode.text):
            found = frozenset(terms(text))
            if len(found) >= 2 and len(text) <= _MAX_SENTENCE:
                states_fact = any(q in text or text in q for q in quotes.get(episode.id, ()))
                worth = 2 if states_fact else 0.7 if text.endswith("?") else 1
                pool.append(_Sentence(len(pool), episode, text, found, worth))
    return pool


def _line(episode: Episode, text: str) -> str:
    return f"{episode.said_by}: {with_calendar_dates(text, episode.first_seen)}"


def _summary(outline: Outline, body: str, used: Sequence[Episode | Fact], basis: str) -> Summary:
    by_time = sorted(used, key=lambda memory: memory.first_seen)
    return Summary(
        id=outline.id,
        level=outline.level,
        title=outline.title,
        text=f"{outline.title}. {body}",
        sources=tuple(dict.fromkeys(source for memory in by_time for source in memory.sources)),
        made_from=tuple(dict.fromkeys(memory.id for memory in by_time)),
        parts=outline.parts,
        first_seen=by_time[0].first_seen,
        last_confirmed=max(memory.last_confirmed for memory in used),
        importance=0.5,
        emotion_entropy=max(memory.emotion_entropy for memory in used),
        # Only what all its sources share, so that a filter never lets another agent's talk through.
        agent_ids=_shared([memory.agent_ids for memory in used]),
        session_ids=_shared([memory.session_ids for memory in used]),
        project=used[0].project,
        misdated=any(memory.misdated for memory in used),
        basis=basis,
    )


def _shared(groups: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(sorted(set(groups[0]).intersection(*groups)))
