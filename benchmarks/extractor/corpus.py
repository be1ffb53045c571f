"""Gathers the turns on which the labeller is fitted, and turns their marks into word labels."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import written
from extractor import marks
from extractor.marks import Mark, Marked

from lorewell.core.extraction import labels
from lorewell.core.extraction.prose import question_in
from lorewell.core.extraction.words import Words

UNKNOWN = -100
FITTED_USERS = ("memora-academic_researcher", "memora-content_writer")
"""The other three users of Memora are kept for measuring."""

_SPEAKERS = [
    "Ana",
    "Bo",
    "Caleb",
    "Dina",
    "Emeka",
    "Farah",
    "Greg",
    "Hana",
    "Ivo",
    "Jolene",
    "Kai",
    "Lucy",
    "Maria",
    "Nate",
    "Priya",
    "Tom",
]
_SWAPPED = {
    "name",
    "lives_in",
    "comes_from",
    "works_at",
    "works_as",
    "studies",
    "studies_at",
    "kin",
}
_SWAPPED |= {"speaks", "likes", "has", "uses", "allergic_to", "takes", "has_condition"}
_SWAPPED |= {"instruction", "partner"}
_BASIC_USES = 8
_USES = {"void": 14, "private": 16, "kept": 14, "brief": 12}


class Example(NamedTuple):
    turn: Marked
    known: str = "all"
    """Which labels are complete: "all", "clauses", "objects" (those marked) or "some" (clauses)."""
    speaker: str = ""


def statements() -> dict[str, list[Marked]]:
    return {p.stem: list(marks.read(p)) for p in sorted(written.DATA.glob("statements/*.txt"))}


def held_out(text: str) -> bool:
    """One turn in twenty, by its words, so that added files move no turn across the line."""
    return random.Random(text).random() < 0.05


def examples(shared: Path, chance: random.Random) -> tuple[list[Example], list[Example]]:
    """Those to fit on, and those held out."""
    files = statements()
    every = [turn for turns in files.values() for turn in turns]
    own = [turn for turn in every if not held_out((turn.earlier or turn).text)]
    # A trap can void the rest of its turn, so it is joined to nothing.
    joinable = [
        turn
        for name, turns in files.items()
        for turn in turns
        if not name.startswith(("traps", "memory", "languages", "answers"))
        and not (turn.question or held_out((turn.earlier or turn).text))
    ]
    rare = [turn for turn in own if any(_is_rare(mark) for mark in turn.marks)]
    rare += [turn for name in files if name.startswith("memory") for turn in files[name]]
    turns = [
        *own,
        *_swapped(own, files["basic-1"] + files["basic-2"], chance),
        *_joined(joinable, chance),
        *_reasked(own, chance),
    ]
    turns += [*_framed(own, chance), *(turn for turn in rare if not held_out(turn.text))]
    fitted = [*map(Example, turns), *_threads(), *_chats(chance), *_memora(shared, chance)]
    fitted += [*_personas(shared), *_support(shared)]
    voiced = [
        each._replace(speaker=chance.choice(_SPEAKERS)) if chance.random() < 0.25 else each
        for each in fitted
    ]
    return voiced, [Example(turn) for turn in every if held_out((turn.earlier or turn).text)]


def _is_rare(mark: Mark) -> bool:
    """Turns with these marks are seen twice."""
    return mark.relation in ("forget", "private", "died") or "brief" in mark.flags


def _moved(turn: Marked, at: int, by: int) -> list[Mark]:
    return [
        m._replace(start=m.start + by * (m.start >= at), end=m.end + by * (m.end >= at))
        for m in turn.marks
    ]


def _swapped(turns: list[Marked], basic: list[Marked], chance: random.Random) -> Iterator[Marked]:
    """Short turns with other objects of the same relation, so that the frame is what is learnt."""
    objects = defaultdict(list)
    for turn in turns:
        for mark in turn.marks:
            words = turn.text[mark.start : mark.end]
            if len(words.split()) <= 3 or mark.relation == "instruction":
                objects[_sort(turn, mark)].append(words)
    short = [turn for turn in turns if len(turn.text) < 70 and turn.marks]
    for turn in (*chance.sample(short, len(short) // 3), *basic * _BASIC_USES):
        text, found = turn.text, turn.marks
        for at in range(len(found)):
            mark = found[at]
            is_job_lost = mark.relation == "works_at" and text[mark.start].islower()
            if mark.relation in _SWAPPED and not is_job_lost and chance.random() < 0.85:
                other = chance.choice(objects[_sort(turn, mark)] or [text[mark.start : mark.end]])
                found = _moved(Marked(text, found), mark.end, len(other) - mark.end + mark.start)
                text = text[: mark.start] + other + text[mark.end :]
        if text != turn.text or turn in basic:
            yield replace(turn, text=text, marks=found)


def _sort(turn: Marked, mark: Mark) -> tuple[object, ...]:
    return turn.language, mark.relation, mark.flags & {"brief", "months"}


def _framed(turns: list[Marked], chance: random.Random) -> Iterator[Marked]:
    """Plain sentences inside the frames of `frames.txt`, which void, hide, limit or keep them."""
    plain = [t for t in turns if t.language == "en" and not t.question and _is_one_clause(t)]
    orders = [turn for turn in plain if any(m.relation == "instruction" for m in turn.marks)]
    own = [turn for turn in plain if re.match(r"(?i)(i|im|my|we)\b", turn.text)]
    for line in (written.DATA / "frames.txt").read_text().splitlines():
        if line.startswith("["):
            effect = line.strip("[]")
        elif "…" in line and not line.startswith("#"):
            for inner in chance.sample(orders if effect == "brief" else own, _USES[effect]):
                if effect in ("void", "private") and chance.random() < 0.3:
                    more = chance.choice([" and ", ", ", ". "]) + chance.choice(own).text
                    inner = Marked(inner.text.rstrip(".!") + more)
                yield _within(marks.parse(line.replace("\\n", "\n")), inner, effect)


def _is_one_clause(turn: Marked) -> bool:
    whole = Mark("clause", 0, len(turn.text.rstrip(".!")))
    is_request = any(mark.relation in ("forget", "private") for mark in turn.marks)
    return whole in turn.marks and len(turn.text) < 60 and not is_request


def _within(frame: Marked, inner: Marked, effect: str) -> Marked:
    at, text = frame.text.index("…"), inner.text.rstrip(".!")
    text += "." * (not frame.text[at + 1 :] or bool(re.match(r" ?[A-Z\n]", frame.text[at + 1 :])))
    kept = _moved(inner, 0, at) if effect in ("kept", "brief") else []
    if effect == "brief":
        kept = [m._replace(flags=m.flags | {"brief"}) if m.relation else m for m in kept]
    found = [*_moved(frame, at + 1, len(text) - 1), *kept]
    return Marked(frame.text.replace("…", text), found, is_unreal=effect == "void")


def _joined(turns: list[Marked], chance: random.Random) -> Iterator[Marked]:
    """Several turns as one, since people write longer ones than the writers did."""
    short = [turn for turn in turns if len(turn.text) < 110]
    for _ in range(len(turns) // 8):
        whole = Marked("")
        for turn in chance.sample(short, chance.choice([2, 2, 3, 4])):
            whole.marks += _moved(turn, 0, len(whole.text))
            whole.text += turn.text + ("" if turn.text[-1] in ".?!" else ".")
            whole.text += chance.choice("     \n")
        yield replace(whole, text=whole.text.strip())


def _reasked(turns: list[Marked], chance: random.Random) -> Iterator[Marked]:
    """Turns after a question that they ignore, and bare answers without theirs."""
    idle = [turn.question for turn in turns if turn.question and not turn.marks]
    unasked = [turn for turn in turns if not turn.question and 25 < len(turn.text) < 200]
    for turn in chance.sample(unasked, len(unasked) // 10):
        yield replace(turn, question=Marked(chance.choice(idle).text))
    for turn in turns:
        is_bare = len(turn.text.split()) <= 3 and not re.search(r"(?i)\b(i|my|we)\b", turn.text)
        if turn.question and is_bare:
            yield Marked(turn.text, language=turn.language)


def _threads() -> Iterator[Example]:
    """The recall threads mark only the words that matter, and tell which turns change things."""
    effects = {"new": ">", "decoy": "+", "old": "+", "fact": "+"}
    for thread in written.threads():
        if thread.kind == "answer" or not any(turn.marked for turn in thread.turns):
            continue
        for turn in thread.turns:
            starts = [(turn.text.find(words), words) for words in turn.marked]
            found = [Mark("clause", at, at + len(words)) for at, words in starts if at >= 0]
            if found and turn.role == "user" and not held_out(thread.user):
                marked = Marked(
                    turn.text, found, thread.language, effect=effects.get(turn.label, "")
                )
                yield Example(marked, "clauses")


def _memora(shared: Path, chance: random.Random) -> Iterator[Example]:
    for row in written.rows(shared / "memora/statements.jsonl"):
        if row["user_id"] not in FITTED_USERS:
            continue
        if row["type"] == "no_memory":
            turn = chance.choice(row["turns"])
            asked = question_in(turn["before"] or "")
            yield Example(Marked(turn["text"], question=Marked(asked) if asked else None))
        elif row["type"] == "preference" and (found := _tastes(row)):
            yield Example(Marked(row["turns"][0]["text"], found), "objects")


def _tastes(row: dict) -> list[Mark]:
    change, text = row["details"], row["turns"][0]["text"]
    news = {"add": [], "update": ["new"], "delete": ["ended"]}[row["operation"]]
    told = [(change["item"], [*news, *["not"] * (change["preference"] == "dislike")])]
    if "old_item" in change:
        told.append(
            (change["old_item"], ["ended", *["not"] * (change["old_preference"] != "like")])
        )
    found = ((re.search(rf"(?i){re.escape(item)}\w*", text), flags) for item, flags in told)
    return [Mark("object", *at.span(), "likes", frozenset(flags)) for at, flags in found if at]


def _chats(chance: random.Random) -> Iterator[Example]:
    """Turns of the recall chats in which the writer marked nothing."""
    turns = []
    for path in sorted(written.DATA.glob("chats/*.txt")):
        said = re.findall(r"(?m)^\d+ (?!A:)[^:]{1,30}: (.*)", text := path.read_text())
        turns += [turn for turn in said if "[[" in text and "[[" not in turn and len(turn) < 400]
    for turn in chance.sample(turns, min(len(turns), 1500)):
        yield Example(Marked(turn.replace("\\n", "\n")), "clauses")


def _support(shared: Path) -> Iterator[Example]:
    """Later turns of every second conversation of tau-bench, which only steer the task."""
    for row in written.rows(shared / "tau/chats.jsonl")[::2]:
        said = [m for m in row["messages"] if m["role"] in ("user", "assistant") and m["content"]]
        for before, turn in list(pairwise(said))[2:]:
            is_own = re.search(r"(?i)\bID\b|_|member|name is|born|birth", turn["content"])
            if turn["role"] == "user" and not is_own:
                asked = question_in(before["content"])
                yield Example(Marked(turn["content"], question=Marked(asked) if asked else None))


def _personas(shared: Path) -> Iterator[Example]:
    """Whole lines that state a fact. Every second line of XPersona is kept for measuring."""
    lines = [(r["text"], r["language"]) for r in written.rows(shared / "xpersona/statements.jsonl")]
    told = {row["content"] for row in written.rows(shared / "ikat/events.jsonl")}
    for text, language in (*lines[::2], *((each, "en") for each in sorted(told))):
        end = len(text.rstrip(".。!！ "))
        if not re.search(r"[.!?] ", text[:end]):
            yield Example(Marked(text, [Mark("clause", 0, end)], language), "some")


def targets(example: Example) -> np.ndarray:
    """For each word, its question's first: clause, role, relation, flags and the three others."""
    turn = example.turn
    parts = [_labels(each, example.known) for each in filter(None, (turn.question, turn))]
    rows = np.concatenate(parts)
    rows[:, -3], rows[:, -2] = turn.is_unreal, turn.language != "en"
    changes = any(mark.flags & {"new", "ended"} for mark in turn.marks)
    if turn.effect == ">":
        rows[:, -1] = rows[:, 0] > 0 if turn.marks else 1
    elif turn.effect or example.known == "all":
        rows[:, -1] = np.where((rows[:, 0] > 0) & changes & (not turn.effect), UNKNOWN, 0)
    return rows


def _labels(turn: Marked, known: str) -> np.ndarray:
    starts = np.array([start for start, _ in Words.of(turn.text).spans])
    ends = np.array([end for _, end in Words.of(turn.text).spans])
    rows = np.full((len(starts), 6 + len(labels.FLAGS)), UNKNOWN)
    rows[:, 0] = UNKNOWN if known == "objects" else labels.OUTSIDE
    rows[:, 1] = labels.OUTSIDE if known == "all" else UNKNOWN
    for mark in turn.marks:
        inside = np.flatnonzero((starts < mark.end) & (mark.start < ends))
        if mark.role in ("subject", "attribute"):
            rows[inside, 1] = labels.SUBJECT if mark.role == "subject" else labels.ATTRIBUTE
            continue
        column = int(mark.role == "object")
        rows[inside, column], rows[inside[:1], column] = labels.CONTINUES, labels.OPENS
        if column:
            rows[inside, 2] = labels.RELATIONS.index(mark.relation)
            rows[inside, 3:-3] = [flag in mark.flags for flag in labels.FLAGS]
    # The rest of a clause learns its one object's labels too, since the cues are there.
    for clause in (mark for mark in turn.marks if mark.role == "clause"):
        inside = np.flatnonzero((starts < clause.end) & (clause.start < ends))
        told = np.unique(rows[inside][rows[inside, 2] != UNKNOWN, 2:-3], axis=0)
        if len(told) == 1:
            rows[inside, 2:-3] = told
    return rows
