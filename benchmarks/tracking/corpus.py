"""Gathers the turns on which the tagger is fitted: our own, and some of Memora's."""

import json
import random
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import written
from extractor import marks as statement_marks
from tracking.marks import Marked, lines_of, parse

from lorewell.core.language.lexicon import parts_of_speech
from lorewell.core.language.text import STOP_WORDS
from lorewell.core.tracking.matching import locate
from lorewell.core.tracking.tagger import AMOUNTS, EDITS, ITEMS, OPENINGS, TASTES

FITTED_USERS = ("memora-financial_analyst", "memora-marketing_manager", "memora-software_engineer")
"""The other two users of Memora, who are those of its quarter, are kept for measuring."""

_HELD_OUT_EVERY = 12
_SMALL_TALK_SHARE = 0.4
_OPENING = re.compile(r"(?i)(?:^|(?<=[.!?] ))(?:well, )?speaking of [^,]{1,60}, ")
_MAY_BE_TRACKED = re.compile(r"(?i)\d|\|(?:plan|did|wants|item|value)|need|have to|must|got|remind")
_SWAPS = {"done": 2, "drop": 2, "move": 1, "most": 1, "least": 1}
_SWAPS |= {"like": 2, "dislike": 3, "tired": 2}
"""How many more turns are made from each that has this label."""
_ON_DOCUMENTS = re.compile(r"(?i)\b(?:an? (?:new )?email|the email|proposal|meeting notes|post)\b")
_ON_CALENDAR = re.compile(r"(?i)\d|schedul|calendar|appointment|birthday|finished|remember")
_KINDS = {"todo_list": "todo", "calendar_event": "event"}


def examples(data: Path, chance: random.Random) -> tuple[list[Marked], list[Marked]]:
    """Those to fit on, and those held out."""
    own = [
        parse(line)._replace(language=language, has_tastes=path.stem == "tastes")
        for path in sorted((written.DATA / "spans").glob("*.txt"))
        for _, language, line in lines_of(path)
    ]
    sessions = written.rows(data / "memora/statements.jsonl")
    theirs = [turn for it in sessions if it["user_id"] in FITTED_USERS for turn in _of(it, chance)]
    held_out = [each for each in own if zlib.crc32(each.text.encode()) % _HELD_OUT_EVERY == 0]
    fitted = [each for each in own if zlib.crc32(each.text.encode()) % _HELD_OUT_EVERY]
    theirs += [*_statements(chance), *_small_talk(data)]
    chatter = [each.text for each in (*fitted, *theirs) if not each.marks and len(each.text) < 120]
    long_tastes = [it for it in theirs if it.has_tastes and it.marks and len(it.text) > 100]
    swapped = list(_swapped([*fitted, *long_tastes], chance))
    marked = [each for each in (*fitted, *swapped) if each.marks and len(each.text) < 120]
    mixed = [
        _amid(each, chance.choice(chatter), chance) for each in marked if chance.random() < 0.2
    ]
    return [*fitted, *theirs, *swapped, *mixed], held_out


def _statements(chance: random.Random) -> Iterator[Marked]:
    """The fact labeller's turns that state a taste or a lasting fact, and nothing to do."""
    for path in sorted((written.DATA / "statements").glob("*.txt")):
        for before, line in pairwise(["", *path.read_text().splitlines()]):
            if (
                line[:2] not in ("U ", "> ")
                or before.startswith("Q ")
                or _MAY_BE_TRACKED.search(line)
            ):
                continue
            turn = statement_marks.parse(line[2:])
            tastes = [it for it in turn.marks if it.relation in ("likes", "favourite")]
            if tastes and "<" not in line:
                marks = sorted((it.start, it.end, _stance(it.flags)) for it in tastes)
                yield Marked(turn.text, marks, has_tastes=True)
            elif line[0] == "U" and "ended" not in line and chance.random() < 0.2:
                yield Marked(turn.text, [], has_tastes=True)


def _stance(flags: frozenset[str]) -> str:
    return "tired" if "ended" in flags else "dislike" if "not" in flags else "like"


def _tastes(session: dict[str, Any], text: str) -> Marked:
    details = session["details"]
    stances = {
        details["item"]: "tired" if session["operation"] == "delete" else details["preference"]
    }
    if "old_item" in details:
        stances[details["old_item"]] = "tired"
    found = ((locate(item, text), stance) for item, stance in stances.items())
    marks = sorted((it.start, it.end, stance) for it, stance in found if it.score > 0.8)
    return Marked(text, marks, has_tastes=len(marks) == len(stances))


def _small_talk(data: Path) -> Iterator[Marked]:
    """Whole conversations' other turns, since most of real talk has nothing to track."""
    events = written.rows(data / "memora/events.jsonl")
    turns = [it for it in events if it["user_id"] in FITTED_USERS and it["role"] == "user"]
    questions = written.rows(data / "memora/questions.jsonl")
    ended = [task for it in questions if "remaining_tasks" in it["answer"] for task in it["ended"]]
    cited = {
        event for it in questions if it["category"] != "recommending" for event in it["evidence"]
    }
    cited |= {event for task in ended for event in task["by"]}
    busy = {it["session_id"] for it in turns if _ON_DOCUMENTS.search(it["content"])}
    texts = {
        it["content"]: None
        for it in turns
        if it["event_id"] not in cited and it["session_id"] not in busy
    }
    for text in texts:
        is_task = any(locate(task["value"], text).score > 0.6 for task in ended)
        if not (is_task or _ON_CALENDAR.search(text)):
            yield Marked(text, [])


def _swapped(turns: list[Marked], chance: random.Random) -> Iterator[Marked]:
    """The same frames around other turns' words, so that no noun comes to mean a label."""
    pools = defaultdict(list)
    english = [turn for turn in turns if turn.language == "en"]
    for turn in english:
        for start, end, label in turn.marks:
            pools[_pool(turn.text[start:end], label)].append(turn.text[start:end])
    pools["noun"] += [*pools["start"], *pools["resume"]]
    for turn in english:
        uses = max((_SWAPS.get(label, 0) for *_, label in turn.marks), default=0)
        for _ in range(uses):
            text, marks, done = "", [], 0
            for start, end, label in turn.marks:
                words = turn.text[start:end]
                words = chance.choice(pools[pool]) if (pool := _pool(words, label)) else words
                text += turn.text[done:start]
                marks.append((len(text), len(text) + len(words), label))
                text, done = text + words, end
            yield turn._replace(text=text + turn.text[done:], marks=marks)


def _pool(words: str, label: str) -> str:
    """Phrases of one pool fit each other's places. The empty pool's stay where they are."""
    first = words.split()[0].lower()
    if first in STOP_WORDS or first in ("everything", "whole"):
        return ""
    if label in (*ITEMS, *OPENINGS):
        parts = parts_of_speech(first)
        if "V" in parts and not first.endswith("s"):
            return "verb-ing" if first.endswith("ing") else "verb-ed"
        is_verb = (
            "v" in parts and " " in words and (parts[0] == "v" or words.split()[1] in STOP_WORDS)
        )
        if label in ("buy", *OPENINGS):
            return label
        return "verb" if is_verb else "noun"
    if label in TASTES:
        return "name" if words[0].isupper() else "taste"
    if label in AMOUNTS:
        return "money" if re.search(r"[$£€]", words) else "steps" if "step" in words else ""
    return "content" if label in EDITS and len(words) > 20 else ""


def _amid(turn: Marked, chatter: str, chance: random.Random) -> Marked:
    """The same words, as an aside before or after others."""
    if chance.random() < 0.4:
        return Marked(f"{_closed(turn.text)} {chatter}", turn.marks)
    shift = len(lead := _closed(chatter) + " ")
    return Marked(lead + turn.text, [(a + shift, b + shift, label) for a, b, label in turn.marks])


def _closed(text: str) -> str:
    return text if text[-1] in ".!?" else f"{text}."


def _of(session: dict[str, Any], chance: random.Random) -> Iterator[Marked]:
    """Memora labels whole sessions. A turn is used only where its words show what is meant."""
    details = session["details"]
    for at, turn in enumerate(session["turns"]):
        # Its way of changing the subject comes before facts alone, and must not become a cue.
        text = _OPENING.sub("", turn["text"]) if chance.random() < 0.8 else turn["text"]
        text = text[:1].upper() + text[1:]
        if session["type"] == "preference" and not at:
            yield _tastes(session, text)
        elif session["type"] in ("no_memory", "preference") and "category" not in details:
            if chance.random() < _SMALL_TALK_SHARE:
                yield Marked(text, [], has_tastes=session["type"] == "no_memory")
        elif wanted := list(_wanted(session, text, is_first=not at)):
            found = [(locate(words, text), label) for words, label in wanted]
            marks = sorted((it.start, it.end, label) for it, label in found if it.score > 0.7)
            if len(marks) == len(wanted):
                yield Marked(text, marks)


def _wanted(session: dict[str, Any], text: str, *, is_first: bool) -> Iterator[tuple[str, str]]:
    details, operation = session["details"], session["operation"]
    item, category = details.get("item"), details.get("category")
    if category == "food_expenses" and (paid := re.search(r"\$[\d.]*\d", text)):
        yield from ((paid[0], "spent"), (item["expense_type"], "on"))
    elif category == "step_tracker" and is_first:
        yield f"{item['step_count']:,} steps", "did"
    elif category in _KINDS and is_first and operation in ("add", "delete"):
        ending = "done" if category == "todo_list" else "drop"
        name = item.get("description") or item["event_name"]
        yield name, _KINDS[category] if operation == "add" else ending
    elif changes := details.get("memory_deletes") or details.get("memory_updates"):
        for change in changes:
            words = change.get("removed_item") or change.get("added_item")
            if (
                isinstance(words, str)
                and words.rstrip(".") in text
                and "value" not in json.dumps([*change])
            ):
                yield words, "cut" if "removed_item" in change else "put"
                yield change["field"].replace("_", " "), "part"
