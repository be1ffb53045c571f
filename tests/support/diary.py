"""A user who tells of one thing after another, and then asks."""

from support.talk import at

WEDNESDAY = "2026-03-18T20:00Z"


def events_of(lines, user_id="ana"):
    """Each line is a time in 2026 and a text, or "A: " and the assistant's. A day is a session."""
    events = []
    for number, (when, text) in enumerate(lines):
        moment = f"2026-{when}Z" if "T" in when else f"2026-{when}T09:{number % 60:02}Z"
        events.append(
            {
                "user_id": user_id,
                "event_id": f"e{number}",
                "session_id": when[:5],
                "occurred_at": moment,
                "role": "assistant" if text.startswith("A: ") else "user",
                "content": text.removeprefix("A: "),
            }
        )
    return events


def write(well, *lines):
    assert well.ingest(events_of(lines)).accepted == len(lines)


def ask(well, question, now=WEDNESDAY, **options):
    return well.prompt(question, user_id="ana", now=at(now), **options)


def rolled_up(well, question, now=WEDNESDAY, **options):
    """The lines of the rollups, each of which is checked to be in what the model reads."""
    prompt = ask(well, question, now, **options)
    lines = [line for rollup in prompt.rollups for line in rollup.lines]
    assert all(line in prompt.messages[-1]["content"] for line in lines)
    return "\n".join(lines)
