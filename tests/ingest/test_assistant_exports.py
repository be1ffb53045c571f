"""Claude.ai's export, ShareGPT, and ChatGPT's privacy portal and group chats."""

import zipfile

import pytest

from lorewell.core.flywheel.conversation import Conversation
from lorewell.infra.importers import read_rows
from lorewell.infra.importers.formats import zip_files
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import LoggedEvent

from support.exports import conversation, message, zipped
from support.importing import each, lines, read, saved, warnings_of
from support.paths import SHARED_DATA
from support.talk import at

SAMPLES = SHARED_DATA / "exports"
PORTO, HULL = "I live in Porto.", "I live in Hull."
ROOT = "00000000-0000-4000-8000-000000000000"


@pytest.mark.skipif(not SAMPLES.exists(), reason="the shared data is absent")
@pytest.mark.parametrize(
    ("name", "member", "subject", "own"),
    [
        ("claude.zip", None, "me", {"celery"}),
        ("claude-code.jsonl", None, "me", {"celery"}),
        ("codex.jsonl", None, "me", {"celery"}),
        ("sharegpt.json", None, "me", {"celery"}),
        ("slack.zip", "U01", "me", {"celery", "Graz"}),
        ("slack.zip", None, "U01", set()),
    ],
)
def test_shared_sample_gives_the_allergy_once(well, name, member, subject, own):
    first, again = (well.ingest_file(SAMPLES / name, user_id="me", member=member) for _ in "12")
    assert (first.rejected, again.accepted, again.duplicates) == (0, 0, first.accepted)
    facts = well.facts(user_id="me")
    assert (subject, "allergic_to", "celery") in [(f.subject, f.predicate, f.object) for f in facts]
    assert {fact.object for fact in facts if fact.subject == "me"} == own


def chat(number, sender, text, parent=None, **fields):
    return {
        "uuid": f"m{number}",
        "sender": sender,
        "text": text,
        "content": [{"type": "text", "text": text}],
        "created_at": f"2025-04-02T10:0{number}:00.000000Z",
        "attachments": [],
        "files": [],
        "parent_message_uuid": parent,
        **fields,
    }


def talk(*messages, account="a1"):
    return {"uuid": "c1", "name": "Soup", "account": {"uuid": account}, "chat_messages": messages}


def test_claude_export_gives_what_was_said_and_counts_the_rest(tmp_path):
    thinking, tool = {"type": "thinking", "thinking": HULL}, {"type": "tool_result", "content": []}
    upload = {"file_name": "cv.txt", "extracted_content": HULL}
    held = talk(
        chat(1, "human", PORTO, attachments=[upload], files=[{"file_name": "cv.txt"}]),
        chat(2, "assistant", HULL, content=[thinking, tool, {"type": "Text ", "text": "Noted."}]),
        chat(3, "human", "", attachments=[upload]),
        chat(4, "assistant", HULL, content=[thinking]),
        chat(5, "human", "", content=[{"type": "voice_note", "text": "Spoken."}]),
        chat(6, "assistant", f'Here.<antArtifact title="a">{HULL}</antArtifact>', content=None),
    )
    archive = zipped(tmp_path / "a.zip", {"data/conversations.json": [held], "data/users.json": []})
    events, skipped = read(archive)
    assert each("content", events) == [PORTO, "Noted.", "Spoken.", "Here."]
    assert each("role", events) == ["user", "assistant"] * 2
    assert (events[0]["session_id"], events[0]["occurred_at"], events[0]["metadata"]) == (
        "c1",
        "2025-04-02T10:01:00+00:00",
        {"imported_from": "claude", "title": "Soup", "files": ["cv.txt"]},
    )
    assert skipped == {"picture, recording or file with no text": 1, "model's reasoning": 1}
    assert read(saved(tmp_path / "conversations.json", [held]))[0] == events


@pytest.mark.parametrize(
    ("parents", "kept"),
    [
        ([ROOT, "m1", ROOT, "m3"], [PORTO, "b"]),
        ([None] * 4, [HULL, "a", PORTO, "b"]),
        ([ROOT] * 4, [HULL, "a", PORTO, "b"]),
        ([ROOT, "m1", "lost", "m3"], [HULL, "a", PORTO, "b"]),
    ],
    ids=["edited", "no parents", "one parent for all", "a gap"],
)
def test_edited_prompt_replaces_its_branch_only_where_the_tree_is_whole(tmp_path, parents, kept):
    said = zip(["human", "assistant"] * 2, [HULL, "a", PORTO, "b"], parents, strict=True)
    held = talk(*(chat(number, *each) for number, each in enumerate(said, 1)))
    assert each("content", read(saved(tmp_path / "a.json", [held]))[0]) == kept


def test_reply_that_was_saved_with_its_prompts_time_comes_after_it(tmp_path):
    first = chat(1, "human", "Hi")
    held = talk(first, chat(2, "assistant", "Yes?", created_at=first["created_at"]))
    prompt, reply = each("occurred_at", read(saved(tmp_path / "a.json", [held]))[0])
    assert prompt < reply


TEAM = {
    "conversations.json": [
        talk(chat(1, "human", HULL), account="a2"),
        talk(chat(2, "human", PORTO)),
    ],
    "users.json": [
        {"uuid": "a1", "full_name": "A. Silva", "email_address": "ana@shop.example"},
        {"uuid": "a2", "full_name": "Bo Lind", "email_address": None},
    ],
}


def test_teams_export_gives_only_the_users_conversations(tmp_path):
    events, skipped = read(zipped(tmp_path / "a.zip", TEAM))
    assert (each("content", events), skipped.total()) == ([PORTO], 1)


def test_teams_export_is_refused_while_the_user_is_unknown(tmp_path):
    with pytest.raises(InvalidInputError, match=r"no member is called 'me'.*Silva.*Bo Lind"):
        next(read_rows(zipped(tmp_path / "a.zip", TEAM), user_id="me"))
    unpacked = saved(tmp_path / "a.json", TEAM["conversations.json"])
    for order in (None, "dmy"):
        with pytest.raises(InvalidInputError, match="several people"):
            next(read_rows(unpacked, user_id="ana", date_order=order))


def shared(*turns):
    return [{"from": sender, "value": text} for sender, text in turns]


TUNING = shared(
    ("system", HULL),
    ("human", "Is &amp; an entity?"),
    ("function_call", "{}"),
    ("observation", HULL),
    ("human", f"<tool_response>{HULL}</tool_response>"),
    ("gpt", f"<think>{HULL}</think>Yes."),
)
TUNING.insert(0, {"from": "system"})


@pytest.mark.parametrize(
    ("name", "held"),
    [
        ("a.json", [{"id": "c1", "conversations": TUNING}]),
        ("a.json", {"id": "c1", "items": TUNING}),
        ("a.jsonl", lines({"id": "c1", "Conversations": TUNING, "tools": "[]"})),
    ],
)
def test_sharegpt_gives_the_same_turns_in_every_form(tmp_path, name, held):
    events, skipped = read(saved(tmp_path / name, held))
    assert [(it["role"], it["content"], it["session_id"]) for it in events] == [
        ("user", "Is &amp; an entity?", "c1"),
        ("assistant", "Yes.", "c1"),
    ]
    assert skipped == {"system prompt": 2, "tool call or result": 3}


def test_sharegpt_page_is_read_as_it_was_shown(tmp_path):
    reply = '<div class="markdown prose"><p>A &lt; B</p><button>Copy</button><p>So.</p></div>'
    held = [{"conversations": shared(("human", "Salt &amp; <pepper>"), ("bing", reply))}]
    events, _ = read(saved(tmp_path / "a.json", held))
    assert each("content", events) == ["Salt & <pepper>", "A < B\nSo."]


def portal(tmp_path, method=zipfile.ZIP_DEFLATED, **parts):
    inner = {
        f"User Online Activity/{name}.zip": zipped(tmp_path / "part.zip", held).read_bytes()
        for name, held in parts.items()
    }
    return zipped(tmp_path / "portal.zip", {"report.html": "<", "notes.txt": "Hi", **inner}, method)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
def test_privacy_portals_zip_gives_the_conversations_of_all_its_parts(tmp_path, method):
    one, two, upload = (conversation(it, message("user", it)) for it in ("one", "two", "upload"))
    path = portal(
        tmp_path,
        method,
        Conversations__1={"conversations-000.json": [{}, one]},
        Conversations__2={"conversations-001.json": [two]},
        Conversations__3={"file-1.dat": "x"},
        Files__1={"conversations.json": [upload]},
    )
    assert each("content", read(path)[0]) == ["one", "two"]


def test_inner_archive_is_held_to_the_outer_ones_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(zip_files, "ANY_SWELLING_UP_TO_BYTES", 1_000_000)
    with pytest.raises(InvalidInputError, match="unpacks to more than 1 MB"):
        read(portal(tmp_path, Conversations__1={"conversations.json": " " * 2_000_000}))


def test_other_members_turn_is_no_reaction_to_a_reply_and_no_question_to_learn_from():
    said = [("user", False), ("assistant", False), ("user", True), ("assistant", False)]
    events = (
        LoggedEvent(
            event_id=str(n),
            user_id="ana",
            role=role,
            overheard=overheard,
            content="Hi",
            occurred_at=at(f"2025-01-01T09:0{n}Z"),
            fingerprint="",
        )
        for n, (role, overheard) in enumerate(said)
    )
    first, second = Conversation(events).exchanges.values()
    assert (first.reaction, first.is_all_text, second.is_all_text) == (None, True, False)


def group_chats(members):
    messages = [
        {"id": "g2", "role": "assistant", "text": "Nice. \ue200cite\ue202turn0\ue201"},
        {"id": "g1", "role": "user", "text": PORTO, "created_at": "2025-12-01T09:00:00+00:00"},
        {"id": "g0", "role": "system", "text": "Bo joined"},
    ]
    ids = [{"id": f"user-{number}"} for number in range(members)]
    return {"chats": [{"id": "trip", "name": "Trip", "members": ids, "messages": messages}]}


@pytest.mark.parametrize(("members", "speaker"), [(1, None), (3, "A group member")])
def test_group_chats_words_are_the_users_only_if_nobody_else_is_in_it(tmp_path, members, speaker):
    held = {"conversations.json": [], "group_chats.json": group_chats(members)}
    for path in zipped(tmp_path / "a.zip", held), saved(tmp_path / "a.json", group_chats(members)):
        events, skipped = read(path)
        assert [(it["content"], it.get("speaker"), it["session_id"]) for it in events] == [
            ("Nice.", None, "trip"),
            (PORTO, speaker, "trip"),
        ]
        assert (skipped.total(), len(warnings_of(path))) == (1, bool(speaker))
