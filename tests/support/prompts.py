"""What a prompt tells a model, and other talk to bury a memory in."""

import re
from datetime import timedelta

from support.paths import ROOT
from support.talk import at, said


def told(well, turn, user_id="u1", **options):
    """The remembered lines of both blocks, in order."""
    messages = well.prompt(turn, user_id=user_id, **options).messages
    lines = (line for message in messages for line in message["content"].split("\n"))
    return [line for line in lines if line.startswith("- [")]


def other_turns(count):
    chats = sorted((ROOT / "benchmarks/data/chats").glob("advice-*.txt"))
    turns = re.findall(r"(?m)^\d+ U: (.*)", "".join(path.read_text("utf-8") for path in chats))
    return [re.sub(r"\[\[|\]\]", "", turn) for turn in turns[:count]]


def other_talk(count=150):
    """A turn a day from 2026 on, far more than a prompt holds."""
    days = (at("2026-01-01T09:00") + timedelta(days=day) for day in range(count))
    return [said(day.isoformat(), turn) for day, turn in zip(days, other_turns(count), strict=True)]
