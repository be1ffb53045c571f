"""Claude Code's transcripts and Codex's rollouts."""

import pytest

from lorewell.infra.directories import project_of
from lorewell.infra.importers import read_rows
from lorewell.schemas.errors import InvalidInputError

from support.importing import each, lines, read, saved

AT = "2025-11-02T10:00:00.000Z"
PORTO, HULL = "I live in Porto.", "I live in Hull."


def line(content, kind="user", **fields):
    return {
        "parentUuid": None,
        "isSidechain": False,
        "cwd": "/srv/shop",
        "sessionId": "s1",
        "type": kind,
        "message": {"role": kind, "content": content},
        "uuid": f"{kind}-1",
        "timestamp": AT,
        **fields,
    }


def queued(prompt, mode="prompt", **fields):
    attachment = {"type": "queued_command", "prompt": prompt, "commandMode": mode, **fields}
    return line(None, "attachment", message=None, attachment=attachment)


def blocks(*texts, kind="text"):
    return [{"type": kind, "text": text} for text in texts]


def command(name, arguments):
    return f"<command-name>/{name}</command-name>\n  <command-args>{arguments}</command-args>"


@pytest.fixture
def transcript(tmp_path):
    return lambda *held: saved(tmp_path / "session.jsonl", lines(*held))


@pytest.mark.parametrize(
    "written",
    [
        line(PORTO),
        line(PORTO, origin={"kind": "human"}),
        line(blocks(f"<ide_opened_file>{HULL}</ide_opened_file>", PORTO)),
        line(f"<system-reminder>{HULL}</system-reminder>\n{PORTO}"),
        line(f"{PORTO}\n<system-reminder>\n{HULL}\n</system-reminder>"),
        line([{"type": "image", "source": {}}, *blocks(f"[Image #1] {PORTO}")]),
        line([{"type": "tool_result", "content": HULL}, *blocks(PORTO)]),
        line(f"<user-memory-input>{PORTO}</user-memory-input>"),
        line(command("note", PORTO)),
        queued(PORTO),
        queued(blocks(PORTO), origin={"kind": "human"}),
    ],
)
def test_what_was_typed_to_claude_code_is_the_users(transcript, written):
    [event], skipped = read(transcript(written))
    assert [event[field] for field in ("role", "content", "session_id", "occurred_at")] == [
        "user",
        PORTO,
        "s1",
        "2025-11-02T10:00:00+00:00",
    ]
    assert skipped == {}


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        (line(HULL, isMeta=True), "inserted"),
        (line(HULL, isCompactSummary=True), "inserted"),
        (line(HULL, origin={"kind": "task-notification"}), "inserted"),
        (line(f"This session is being continued from a previous conversation. {HULL}"), "inserted"),
        (line(blocks("[Request interrupted by user]")), "inserted"),
        (line(f"Implement the following plan:\n\n# Plan\n{HULL}"), "inserted"),
        (line("Unknown skill: deploy"), "inserted"),
        (line([{"type": "tool_result"}, *blocks("Tool loaded.")]), "tool"),
        (line(command("model", "opus")), "inserted"),
        (line(f"<local-command-stdout>{HULL}</local-command-stdout>"), "inserted"),
        (line(f"<bash-stdout>{HULL}</bash-stdout><bash-stderr></bash-stderr>"), "inserted"),
        (line(f'<teammate-message teammate_id="bo">{HULL}</teammate-message>'), "inserted"),
        (line(blocks("API Error: 529"), "assistant", isApiErrorMessage=True), "inserted"),
        (queued(HULL, origin={"kind": "peer"}), "inserted"),
        (line(HULL, isSidechain=True), "subagent"),
        (line([{"type": "tool_result", "content": blocks(HULL)}]), "tool"),
        (line([{"type": "tool_use", "input": {"text": HULL}}], "assistant"), "tool"),
        (line([{"type": "thinking", "thinking": HULL}], "assistant"), "reasoning"),
        (line([{"type": "image", "source": {}}]), "picture"),
        (queued(HULL, "task-notification"), "bookkeeping"),
        ({"type": "queue-operation", "operation": "enqueue", "content": HULL}, "bookkeeping"),
        ({"type": "last-prompt", "lastPrompt": HULL, "sessionId": "s1"}, "bookkeeping"),
        ({"type": "summary", "summary": HULL, "leafUuid": "u1"}, "bookkeeping"),
        (line(None, "system", subtype="compact_boundary") | {"content": HULL}, "bookkeeping"),
    ],
)
def test_what_claude_code_wrote_itself_is_counted_and_left_out(transcript, written, reason):
    events, skipped = read(transcript(written))
    assert (events, [reason in why for why in skipped.elements()]) == ([], [True])


@pytest.mark.parametrize(
    "text",
    ["<div>Hi</div> is not centred", "Why is <system-reminder> here?", "Fix <my-tag>a</my-tag>"],
)
def test_markup_that_a_person_typed_is_kept(transcript, text):
    assert each("content", read(transcript(line(text)))[0]) == [text]


def test_transcript_that_opens_with_unknown_lines_is_recognised(transcript):
    events, _ = read(transcript({"type": "brand-new", "content": HULL}, line(PORTO)))
    assert each("content", events) == [PORTO]


def test_event_with_a_type_and_a_session_is_no_transcript(transcript):
    events, _ = read(
        transcript({"type": "user", "sessionId": "s", "parentUuid": 1, "content": "Hi"})
    )
    assert each("content", events) == ["Hi"]


def test_resumed_transcript_adds_only_its_new_turns(well, transcript):
    talk = [line(PORTO), line(blocks(HULL), "assistant")]
    well.ingest_file(transcript(*talk), user_id="ana")
    resumed = [it | {"sessionId": "s2"} for it in (*talk, line("Thanks.", uuid="u2"))]
    report = well.ingest_file(transcript(*resumed), user_id="ana")
    assert (report.accepted, report.duplicates, report.rejected) == (1, 2, 0)
    assert [fact.object for fact in well.facts(user_id="ana")] == ["Porto"]


def test_broken_line_of_a_transcript_holds_up_no_other(tmp_path):
    path = saved(tmp_path / "a.jsonl", lines(line(7), line(PORTO)) + '{"parentUuid": "u1", "ty')
    rows = list(read_rows(path, user_id="ana"))
    assert [bool(row.problem) for row in rows] == [True, False, True]
    assert {row.data["user_id"] for row in rows} == {"ana"}


@pytest.mark.parametrize(
    ("directory", "project"),
    [
        ("/srv/shop/", "/srv/shop"),
        ("C:\\code\\shop", "C:/code/shop"),
        ("c:/code/shop", "C:/code/shop"),
        ("/srv/shop/.claude/worktrees/fix-login", "/srv/shop"),
        ("/deep" * 200, "/deep" * 100),
        ("/", "/"),
        (None, None),
    ],
)
def test_project_is_the_path_of_the_working_directory(directory, project):
    assert project_of(directory) == project


def test_session_stays_in_the_project_where_it_began(well, transcript):
    path = transcript(
        line("I'm allergic to celery."),
        line("We deploy to Heroku.", uuid="u2", cwd="/srv/shop/src"),
        line("We deploy to Netlify.", uuid="u3", cwd="/opt/shop", sessionId="s2"),
    )
    assert each("project", read(path)[0]) == ["/srv/shop", "/srv/shop", "/opt/shop"]
    well.ingest_file(path, user_id="ana")
    told = str(well.prompt("Where do we deploy?", user_id="ana", project="/opt/shop").messages)
    assert [word in told for word in ("Netlify", "celery", "Heroku")] == [True, True, False]


def said(role, *texts):
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": blocks(*texts, kind=kind)}


def wrapped(payload, kind="response_item"):
    return {"timestamp": AT, "type": kind, "payload": payload}


HEADER = {"id": "s1", "timestamp": AT, "instructions": HULL}
ITEMS = [
    said("developer", HULL),
    said("user", f"<user_instructions>\n{HULL}\n</user_instructions>"),
    said(
        "user",
        f"# AGENTS.md instructions for /srv/shop\n\n<INSTRUCTIONS>\n{HULL}\n</INSTRUCTIONS>",
        "<environment_context>\n  <cwd>/srv/shop</cwd>\n</environment_context>",
    ),
    said("user", f"# Context from my IDE setup:\n{HULL}\n## My request for Codex:\n{PORTO}"),
    {"type": "reasoning", "summary": [], "content": None},
    {"type": "function_call", "name": "shell", "call_id": "c1"},
    {"type": "function_call_output", "call_id": "c1", "output": HULL},
    said("assistant", "Noted."),
    said("user", f"<turn_aborted>{HULL}</turn_aborted>", f"<skill>{HULL}</skill>"),
    said("user", "<image name=[Image #1]>", "</image>", "yes"),
    said("user", "yes"),
]
ROLLOUTS = {
    "wrapped.jsonl": lines(
        wrapped(HEADER, "session_meta"),
        *map(wrapped, ITEMS),
        wrapped({"type": "user_message", "message": PORTO}, "event_msg"),
    ),
    "bare.jsonl": lines(HEADER, {"record_type": "state"}, *ITEMS),
    "whole.json": {"session": HEADER, "items": ITEMS},
}


@pytest.mark.parametrize("name", ROLLOUTS)
def test_codex_rollout_gives_the_same_turns_in_every_layout(tmp_path, name):
    events, skipped = read(saved(tmp_path / name, ROLLOUTS[name]))
    assert each("content", events) == [PORTO, "Noted.", "yes", "yes"]
    assert each("role", events) == ["user", "assistant", "user", "user"]
    assert {(it["session_id"], it["occurred_at"][:19]) for it in events} == {("s1", AT[:19])}
    assert set(each("project", events)) == {"/srv/shop"}
    del skipped["coding agent's bookkeeping"]
    assert skipped == {
        "system prompt": 1,
        "inserted by the coding agent": 3,
        "model's reasoning": 1,
        "tool call or result": 2,
    }


@pytest.mark.parametrize("name", ["wrapped.jsonl", "bare.jsonl"])
def test_rollout_that_grew_adds_only_its_new_turns(well, tmp_path, name):
    start = "".join(ROLLOUTS[name].splitlines(keepends=True)[:10])
    assert well.ingest_file(saved(tmp_path / name, start), user_id="ana").accepted == 2
    report = well.ingest_file(saved(tmp_path / name, ROLLOUTS[name]), user_id="ana")
    assert (report.accepted, report.duplicates, report.rejected) == (2, 2, 0)


def test_subagents_rollout_is_left_out_even_after_its_parents_header(transcript):
    spawned = {"id": "s2", "source": {"subagent": {"thread_spawn": {"parent_thread_id": "s1"}}}}
    headers = (wrapped(header, "session_meta") for header in (spawned, HEADER))
    events, skipped = read(transcript(*headers, wrapped(said("user", HULL))))
    assert (events, skipped["between the coding agent and a subagent"]) == ([], 1)


@pytest.mark.parametrize(
    "opening", ["PLEASE IMPLEMENT THIS PLAN:", "A previous agent produced the plan below to do it."]
)
def test_plan_that_codex_hands_on_is_not_the_users(transcript, opening):
    events, skipped = read(transcript(wrapped(said("user", f"{opening}\n# Plan\n{HULL}"))))
    assert (events, skipped) == ([], {"inserted by the coding agent": 1})


def minted(millisecond):
    return f"019df362-{millisecond:04x}-7011-903e-4a0878d49fa0"


@pytest.mark.parametrize(
    ("old_turn", "new_turn", "second"),
    [
        (minted(1), minted(9), "00.020"),
        ("f19df362-0001-4011-903e-4a0878d49fa0", minted(5), "00.020"),
        (None, None, "04.000"),
    ],
    ids=["ids that hold a time", "a parent from before those", "only a pause"],
)
def test_fork_does_not_say_its_parents_turns_again_at_a_later_time(
    transcript, old_turn, new_turn, second
):
    def exchange(turn_id, text):
        started = {"type": "task_started", "turn_id": turn_id}
        return wrapped(started, "event_msg"), wrapped(said("user", text))

    fork = {"id": minted(5), "forked_from_id": "s1"}
    headers = (wrapped(header, "session_meta") for header in (fork, HEADER))
    later = {"timestamp": f"2025-11-02T10:00:{second}Z"}
    own = (it | later for it in (*exchange(new_turn, PORTO), wrapped(said("assistant", "Noted."))))
    events, skipped = read(transcript(*headers, *exchange(old_turn, HULL), *own))
    assert each("content", events) == [PORTO, "Noted."]
    assert set(each("session_id", events)) == {minted(5)}
    assert skipped["copied into a fork; import its parent session too"] == 3


@pytest.mark.parametrize("first", [line(PORTO), HEADER])
def test_transcript_needs_a_user(transcript, first):
    with pytest.raises(InvalidInputError, match="--user"):
        read(transcript(first), user_id=None)
