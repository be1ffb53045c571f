"""A passage with its spans, and what stands around each: its sentence and its dates."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Self

import regex

from lorewell.core.ingest.episodes import periods_in
from lorewell.core.language.text import sentence_spans, spans_of
from lorewell.core.tracking.tagger import SURE
from lorewell.schemas.memory.memories import Episode, Period
from lorewell.schemas.memory.tracking import Span

SPEAKER = frozenset({"i", "i've", "i'll", "me", "we", "us"})
_JOINS = ("", " ", " of ", " of a ", " and a ")
_QUOTED = regex.compile(r"""(?<!\w)(?:"([^"]+)"|“([^”]+)”|\*([^*\n]+)\*|['‘](.+?)['’](?!\w))""")


@dataclass(frozen=True)
class Passage:
    episode: Episode
    session: int
    """The same for the passages of one conversation."""

    @classmethod
    def of(
        cls,
        text: str,
        spans: tuple[Span, ...],
        at: datetime,
        memory_id: str = "",
        sources: tuple[str, ...] = ("",),
    ) -> Self:
        """For words that are no stored passage: a question, or a fact that was added by hand."""
        episode = Episode(
            id=memory_id,
            text=text,
            sources=sources,
            first_seen=at,
            last_confirmed=at,
            importance=0,
            emotion_entropy=0,
            role="user",
            dates=periods_in(text, at),
            spans=spans,
        )
        return cls(episode, session=-1)

    @property
    def text(self) -> str:
        return self.episode.text

    @property
    def event_id(self) -> str:
        return self.episode.sources[-1]

    @property
    def day(self) -> date:
        return self.episode.last_confirmed.date()

    def may_refer_to(self, other: "Passage") -> bool:
        """Speakers are apart, and so are projects. Words with no project reach them all."""
        own, theirs = self.episode, other.episode
        is_same_place = own.project == theirs.project or not (own.project and theirs.project)
        return own.speaker == theirs.speaker and is_same_place

    def spans(self, *labels: str, above: float = SURE) -> list[Span]:
        spans = self.episode.spans or ()
        return [span for span in spans if span.label in labels and span.chance >= above]

    def words(self, span: Span | None) -> str:
        return self.text[span.start : span.end] if span else ""

    def contents(self, *labels: str) -> list[str]:
        """The words of each such span, or all that stands in the quotes which it touches."""
        ranges = []
        for span in self.joined(self.spans(*labels)):
            touched = [(a, b) for a, b in self.quoted if a < span.end and span.start < b]
            starts, ends = zip((span.start, span.end), *touched, strict=True)
            ranges.append((min(starts), max(ends)))
        return [self.text[start:end] for start, end in dict.fromkeys(ranges)]

    @property
    def quotations(self) -> list[str]:
        return [self.text[start:end] for start, end in self.quoted]

    def sentence(self, span: Span) -> str:
        start, end = self._sentence_of(span)
        return self.text[start:end]

    def joined(self, spans: Iterable[Span]) -> list[Span]:
        """Spans with one label and next to nothing between them become one."""
        whole: list[Span] = []
        for span in spans:
            last = whole[-1] if whole else None
            if last and last.label == span.label and self.text[last.end : span.start] in _JOINS:
                update = {"end": span.end, "chance": max(last.chance, span.chance)}
                whole[-1] = last.model_copy(update=update)
            else:
                whole.append(span)
        return whole

    def nearest(self, span: Span, others: Iterable[Span]) -> Span | None:
        """The closest of the others, in the same sentence if there is one."""
        start, end = self._sentence_of(span)

        def distance(other: Span) -> tuple[bool, int]:
            return not start <= other.start < end, _gap(span, other.start, other.end)

        return min(others, key=distance, default=None)

    def dates(self, span: Span) -> list[Period]:
        """The dates in its sentence, the closest first."""
        start, end = self._sentence_of(span)
        inside = [(at, period) for at, period in self._dates if start <= at < end]
        inside.sort(key=lambda each: _gap(span, each[0], each[0] + len(each[1].phrase)))
        return [period for _, period in inside]

    def dates_before(self, span: Span) -> list[Period]:
        return [period for at, period in reversed(self._dates) if at < span.start]

    def _sentence_of(self, span: Span) -> tuple[int, int]:
        start = max((at for at in self._starts if at <= span.start), default=0)
        return start, min((at for at in self._starts if at >= span.end), default=len(self.text))

    @cached_property
    def quoted(self) -> list[tuple[int, int]]:
        """Where words stand in quotes or between asterisks."""
        return [found.span(found.lastindex or 0) for found in _QUOTED.finditer(self.text)]

    @cached_property
    def _starts(self) -> list[int]:
        return [start for start, _ in sentence_spans(self.text)]

    @cached_property
    def _dates(self) -> list[tuple[int, Period]]:
        spans = spans_of((period.phrase for period in self.episode.dates), self.text)
        return [(at, period) for (at, _), period in zip(spans, self.episode.dates, strict=True)]


def _gap(span: Span, start: int, end: int) -> int:
    return max(start - span.end, span.start - end, 0)
