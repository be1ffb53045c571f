"""Reads the list items that a passage names: their words, their list and their day."""

from datetime import date

import regex

from lorewell.core.ingest.episodes import periods_in
from lorewell.core.language.lexicon import parts_of_speech
from lorewell.core.language.text import STOP_WORDS, words
from lorewell.core.tracking.matching import roots
from lorewell.core.tracking.passages import SPEAKER, Passage
from lorewell.core.tracking.tagger import ITEMS, SURE
from lorewell.schemas.memory.memories import Period
from lorewell.schemas.memory.tracking import ListItem, Span

EVERYTHING = frozenset({"everything", "all", "whole", "entire", "lot", "clear", "both"})
_VAGUE = roots("one thing last list task item stuff remember make sure reminder calendar") | roots(
    " ".join(EVERYTHING)
)
_SHOPPING = roots("shopping grocery groceries")
_GAP = regex.compile(r"(?: \w+){0,4} ")
_NEXT = frozenset({"and", "then", "also", "plus", "or"})
_REST = regex.compile(r"(?: (?!and\b)[\w-]+){1,5}")
_GOT = regex.compile(
    r"(?i)(?:^|[.!] )(?:i )?(?:got|bought|grabbed|picked up) "
    r"(?:(?!but|except|need|to |no )[^.!?])*$"
)
_LEAD = regex.compile(r"\b(?:need|have|got|remember) to (?!.* to )((?:\w+ ){1,7})$")


def item_spans(passage: Passage) -> list[Span]:
    """A task that was cut in two, or lost its verb, is made whole. A cut may be from a list."""
    found: list[Span] = []
    for span in passage.spans(*ITEMS, *([] if passage.spans("part") else ["cut"]), above=0):
        last = found[-1] if found else None
        gap = passage.text[last.end : span.start] if last and last.end <= span.start else ","
        if span.label == "cut":
            found.append(span.model_copy(update={"label": "drop", "chance": SURE / 2}))
        elif span.label == "buy" and _GOT.search(passage.text, 0, span.start):
            found.append(span.model_copy(update={"label": "done"}))
        elif last and last.label == span.label == "todo" and _continues(gap, passage.words(span)):
            update = {"end": span.end, "chance": max(last.chance, span.chance)}
            found[-1] = last.model_copy(update=update)
        elif span.label == "todo" and not _opens_with_verb(passage.words(span)):
            lead = _LEAD.search(passage.text, last.end if last else 0, span.start)
            found.append(span.model_copy(update={"start": lead.start(1)}) if lead else span)
        else:
            found.append(span)
    return [_completed(passage, span) for span in found]


def is_vague(text: str) -> bool:
    """It names no item: "that", "the last one", "everything"."""
    return not roots(text) - _VAGUE


def is_anothers(passage: Passage, span: Span) -> bool:
    """As in "my wife renewed her passport"."""
    is_theirs = not {"his", "her", "their"}.isdisjoint(words(passage.words(span)))
    sentence = passage.sentence(span)
    has_subject = not set(parts_of_speech((words(sentence) or [""])[0])) & set("vV")
    return is_theirs and has_subject and SPEAKER.isdisjoint(words(sentence))


def with_verb(passage: Passage, span: Span) -> str:
    """Its words, from the past tense that stands just before them if there is one."""
    before = [word for word in words(passage.text[: span.start])[-3:] if word not in STOP_WORDS]
    verb = [word for word in before[-1:] if "V" in parts_of_speech(word)]
    return " ".join([*verb, passage.words(span)])


def list_named(passage: Passage, span: Span) -> str:
    return passage.words(passage.nearest(span, passage.spans("list"))).lower().strip(" -:")


def own_list_name(passage: Passage, span: Span) -> str:
    """Empty for the usual lists, whose items are known by their kind."""
    name = list_named(passage, span)
    return name if roots(name) - _SHOPPING - _VAGUE - roots("todo regular main") else ""


def is_on_list(item: ListItem, name: frozenset[str]) -> bool:
    if item.list_name:
        return bool(roots(item.list_name) & name)
    return item.kind == "buy" and bool(name & _SHOPPING)


def due_day(passage: Passage, span: Span) -> date | None:
    """In "from Monday to Friday", the day that is named last is the new one."""
    named = passage.dates(span)
    if span.label == "move":
        named = [it for it in reversed(passage.episode.dates) if it in named or not named]
        named = named or _yearly(passage, span)
    elif span.label == "event":
        named = named or list(passage.episode.dates) or _yearly(passage, span)
    return next((period.last for period in named if period.last >= passage.day), None)


def _yearly(passage: Passage, span: Span) -> list[Period]:
    """A birthday has no one date in its passage, but its next one does."""
    rest = passage.sentence(span).rpartition(passage.words(span))[2]
    return list(periods_in(f"It will be {rest}", passage.episode.last_confirmed))


def _continues(gap: str, phrase: str) -> bool:
    """After "and", only a noun phrase does: "update my CV and reference list"."""
    if not _GAP.fullmatch(gap):
        return False
    return _NEXT.isdisjoint(gap.split()) or (" " in phrase and not _opens_with_verb(phrase))


def _completed(passage: Passage, span: Span) -> Span:
    """A task that breaks off at an article or a preposition runs on to the end of its clause."""
    if span.label != "todo" or not STOP_WORDS.issuperset(words(passage.words(span))[-1:]):
        return span
    rest = _REST.match(passage.text, span.end)
    return span.model_copy(update={"end": rest.end()}) if rest else span


def _opens_with_verb(phrase: str) -> bool:
    """Before an article, any word that can be a verb is one."""
    first, *rest = words(phrase) or [""]
    return "v" in parts_of_speech(first)[: 4 if rest and rest[0] in STOP_WORDS else 2]
