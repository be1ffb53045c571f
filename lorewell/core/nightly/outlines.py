"""Which summaries a user should have, and what each is to be made from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from lorewell.core.ingest.conversation import SESSION_GAP
from lorewell.core.language.text import STOP_WORDS, stem, words
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.memories import Episode, Fact, Level

_SESSION_TURNS = 3
_RECURRING_SESSIONS = 3
_REFLECTIONS = 5
_PROFILE_FACTS = 40
_CORE = frozenset({"identity", "health", "relation", "instruction", "preference"})


@dataclass(frozen=True)
class Outline:
    id: str
    level: Level
    title: str
    episodes: Sequence[Episode] = ()
    facts: Sequence[Fact] = ()
    parts: tuple[str, ...] = ()


def outlines(
    scope: Scope, episodes: Sequence[Episode], facts: Sequence[Fact], now: datetime
) -> list[Outline]:
    """`episodes` are in the order in which they were said."""
    shown = [each for each in episodes if each.status != "deleted"]
    found: list[Outline] = []
    # No summary mixes projects, since a query of either could then not be shown it.
    for project in dict.fromkeys(each.project for each in shown):
        owner = digest(scope.key, project) if project else scope.key
        grouped = sessions(each for each in shown if each.project == project)
        own = [fact for fact in facts if fact.project == project]
        found += [*_by_time(owner, grouped), *_reflections(owner, grouped, own)]
    if core := profile((fact for fact in facts if fact.project is None), now):
        found.append(Outline(digest(scope.key, "profile"), "profile", "Profile", facts=core))
    return found


def profile(facts: Iterable[Fact], now: datetime) -> list[Fact]:
    return core_facts(fact for fact in facts if fact.is_live(now))


def core_facts(facts: Iterable[Fact]) -> list[Fact]:
    """The facts for a profile: all that lead it, then pinned ones, then the rest by importance."""
    core = [fact for fact in facts if fact.leads or fact.pinned or fact.category in _CORE]
    core.sort(key=lambda f: (not f.pinned, -f.importance, -f.last_confirmed.timestamp(), f.id))
    leading = sorted((fact for fact in core if fact.leads), key=lambda fact: not fact.keyed)
    return [*leading, *[fact for fact in core if not fact.leads][:_PROFILE_FACTS]]


def sessions(episodes: Iterable[Episode]) -> dict[tuple[str, str], list[Episode]]:
    """Groups episodes by session id. Those with none are split at each long silence."""
    grouped: defaultdict[tuple[str, str], list[Episode]] = defaultdict(list)
    opener = previous = None
    for episode in episodes:
        if episode.session_ids:
            grouped["named", episode.session_ids[0]].append(episode)
            continue
        if not (opener and previous) or episode.first_seen - previous.first_seen >= SESSION_GAP:
            opener = episode
        grouped["opened by", opener.id].append(episode)
        previous = episode
    return grouped


def _by_time(owner: str, grouped: dict[tuple[str, str], list[Episode]]) -> Iterator[Outline]:
    months: defaultdict[str, list[Outline]] = defaultdict(list)
    for name, episodes in grouped.items():
        began = episodes[0].first_seen
        title = f"Session of {began:%Y-%m-%d}"
        months[f"{began:%Y-%m}"].append(Outline(digest(owner, name), "session", title, episodes))
    for month, inside in months.items():
        long_enough = [each for each in inside if _is_long(each.episodes)]
        yield from long_enough
        whole = [episode for session in inside for episode in session.episodes]
        if len(inside) > 1 and _is_long(whole):
            parts = tuple(session.id for session in long_enough)
            yield Outline(digest(owner, month), "period", f"Month of {month}", whole, (), parts)


def _is_long(episodes: Sequence[Episode]) -> bool:
    return len({episode.sources for episode in episodes}) >= _SESSION_TURNS


def _reflections(
    owner: str, grouped: dict[tuple[str, str], list[Episode]], facts: Sequence[Fact]
) -> Iterator[Outline]:
    session_of = {episode.id: name for name, episodes in grouped.items() for episode in episodes}
    themes: defaultdict[tuple[str, str], list[Fact]] = defaultdict(list)
    for fact in sorted(facts, key=lambda fact: (fact.last_confirmed, fact.id), reverse=True):
        if fact.status == "active" and (word := _head_word(fact.object)):
            themes[fact.subject, stem(word)].append(fact)
    spread = Counter(
        {
            theme: len({session_of[e] for f in about for e in f.episode_ids if e in session_of})
            for theme, about in themes.items()
        }
    )
    for theme, count in spread.most_common(_REFLECTIONS):
        if count >= _RECURRING_SESSIONS:
            title = f"“{_head_word(themes[theme][0].object)}” came up in {count} sessions"
            yield Outline(digest(owner, "theme", theme), "reflection", title, (), themes[theme])


def _head_word(phrase: str) -> str | None:
    """The last word of the opening noun phrase: "class" in "a pottery class with Ana"."""
    said = words(phrase)
    while said and said[0] in STOP_WORDS:
        del said[0]
    opening = [word for word in takewhile(lambda w: w not in STOP_WORDS, said) if word.isalpha()]
    return opening[-1] if opening else None
