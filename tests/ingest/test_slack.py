"""A Slack workspace's export, and finding the user among a group's members."""

import pytest
from typer.testing import CliRunner

from lorewell.cli import app
from lorewell.flows.runner import redacted_errors
from lorewell.infra.importers import read_rows
from lorewell.schemas.errors import InvalidInputError

from support.exports import zipped
from support.importing import each, read, warnings_of

DAY = 1_743_588_000
PORTO, HULL = "I live in Porto.", "I live in Hull."
USERS = [
    {"id": "U1", "name": "asilva", "real_name": "Ana Silva", "profile": {"email": "a.s@x.example"}},
    {"id": "U2", "name": "bo", "profile": {"real_name": "Bo Lind", "display_name": "Bosse"}},
    {"id": "U3", "name": "cy", "real_name": "Cy Young"},
    {"id": "U9", "name": "deploy", "is_bot": True},
]


def ts(second):
    return f"{DAY + second}.000100"


def post(second, user, text, **fields):
    return {"type": "message", "user": user, "text": text, "ts": ts(second), **fields}


@pytest.fixture
def workspace(tmp_path):
    def write(*general, users=USERS, **more):
        listed = {
            "users.json": users,
            "channels.json": [{"id": "C1", "name": "general"}],
            "groups.json": [{"id": "G1", "name": "managers", "members": ["U2", "U3"]}],
            "dms.json": [
                {"id": "D1", "members": ["U1", "U2"]},
                {"id": "D2", "members": ["U2", "U3"]},
            ],
        }
        days = {
            f"{name}/2025-04-02.json": held for name, held in {"general": general, **more}.items()
        }
        return zipped(tmp_path / "slack.zip", listed | days)

    return write


BOTH = post(0, "U1", PORTO), post(1, "U2", HULL)


@pytest.mark.both_ways
def test_only_the_users_own_words_make_facts_about_them(well, workspace):
    first = well.ingest_file(workspace(*BOTH), user_id="ana")
    again = well.ingest_file(workspace(*BOTH, post(2, "U1", "Thanks.")), user_id="ana")
    facts = {(fact.subject, fact.object) for fact in well.facts(user_id="ana")}
    assert facts == {("ana", "Porto"), ("Bo Lind", "Hull")}
    assert (again.accepted, again.duplicates, again.rejected) == (1, 2, 0)
    assert first.warnings == ("In slack.zip, ana was taken to be Ana Silva (U1).",)


@pytest.mark.parametrize(
    "name", ["U1", "u1", "@asilva", "ana silva", "a.s@x.example", "a.s", "Ana"]
)
def test_user_is_found_by_any_of_their_names(workspace, name):
    for options in ({"user_id": name}, {"user_id": "bo", "member": name}):
        assert each("speaker", read(workspace(*BOTH), **options)[0]) == [None, "Bo Lind"]


def test_unknown_user_owns_nothing_sees_nothing_private_and_is_told_the_members(workspace):
    path = workspace(*BOTH, managers=[post(2, "U2", "ZEBRA")], D1=[post(3, "U2", "ZEBRA")])
    events, skipped = read(path, user_id="me")
    assert (each("speaker", events), skipped.total()) == (["Ana Silva", "Bo Lind"], 2)
    [warning] = warnings_of(path, user_id="me")
    assert "no member is called 'me'" in warning
    assert warning.endswith("Ana Silva (U1), Bo Lind (U2), Cy Young (U3).")


def test_user_called_me_is_not_the_member_whose_address_begins_so(workspace):
    bo = {"id": "U2", "name": "me", "real_name": "Bo", "profile": {"email": "me@bo.example"}}
    path = workspace(*BOTH, users=[USERS[0], bo], D2=[post(2, "U2", "ZEBRA")])
    assert each("speaker", read(path, user_id="me")[0]) == ["Ana Silva", "Bo"]
    assert each("speaker", read(path, user_id="me", member="me")[0]) == [None, "Ana Silva", None]


def test_channel_is_known_though_slack_does_not_mark_its_folder_as_utf8(tmp_path):
    held = {
        "channels.json": [{"id": "C1", "name": "café"}],
        "groups.json": [{"id": "G1", "name": "人事", "members": ["U2"]}],
        "_open/2025-04-02.json": [BOTH[0]],
        "_close/2025-04-02.json": [post(1, "U2", "ZEBRA <@U1>")],
    }
    path = zipped(tmp_path / "slack.zip", held)
    renamed = path.read_bytes().replace(b"_open/", "café/".encode())
    path.write_bytes(renamed.replace(b"_close/", "人事/".encode()))
    for user_id in ("me", "U1"):
        [event], _ = read(path, user_id=user_id)
        assert event["session_id"] == "slack-C1-2025-04-02"
        assert event["metadata"]["channel"] == "café"


@pytest.mark.parametrize("user_id", ["me", "ana"])
def test_folder_that_no_list_names_is_not_taken_for_public(workspace, user_id):
    path = workspace(BOTH[0], **{"FC:F1:Salaries": [post(1, "U2", "ZEBRA <@U1>")]})
    assert each("content", read(path, user_id=user_id)[0]) == [PORTO]


def test_member_who_changed_their_name_adds_nothing_to_a_later_import(workspace):
    said = post(0, "U1", "Where, <@U2>?"), BOTH[1]
    first, _ = read(workspace(*said))
    later, _ = read(workspace(*said, users=[USERS[0], {"id": "U2", "real_name": "Bo Berg"}]))
    assert each("event_id", later) == each("event_id", first)


def test_prompt_in_a_block_of_code_is_no_quotation(workspace):
    text = f"See:\n```\n&gt;&gt;&gt; 1 + 1\n&gt; npm test\n```\n&gt; ```{HULL}```\n{PORTO}"
    [event], _ = read(workspace(post(0, "U1", text)))
    assert event["content"] == f"See:\n```\n>>> 1 + 1\n> npm test\n```\n{PORTO}"


def test_namesakes_are_neither_taken_for_the_user_nor_for_each_other(workspace):
    path = workspace(*BOTH, users=[{"id": it, "real_name": "Ana"} for it in ("U1", "U2")])
    assert each("speaker", read(path)[0]) == ["Ana (U1)", "Ana (U2)"]
    assert "more than one member may be 'ana'" in warnings_of(path)[0]
    path = workspace(*BOTH, users=[{"id": "U2", "real_name": "Ana"}])
    assert each("speaker", read(path, member="U1")[0]) == [None, "Ana (a member)"]


def test_member_who_is_not_there_is_refused_and_prefect_learns_no_names(workspace):
    with pytest.raises(InvalidInputError, match=r"no member is called 'Di'.*Bo Lind"):
        read(workspace(*BOTH), member="Di")
    with pytest.raises(InvalidInputError, match="lists its members") as refusal, redacted_errors():
        read(workspace(*BOTH), member="Di")
    assert "Lind" not in str(refusal.value)


def test_command_names_the_members_and_takes_one(workspace, home):
    def ingest(*options):
        command = ["ingest", str(workspace(*BOTH)), *options]
        return CliRunner().invoke(app, command, env={"LOREWELL_HOME": str(home)}).stdout

    assert "Choose from: Ana Silva (U1)" in ingest("--user", "me")
    told = ingest("--user", "u7", "--member", "Bosse")
    assert ("2 accepted" in told, "Choose" in told) == (True, False)


def test_threads_and_days_are_sessions_and_only_the_users_are_taken(workspace):
    path = workspace(
        post(0, "U2", "Where?", thread_ts=ts(0)),
        post(1, "U1", "Here.", thread_ts=ts(0), subtype="thread_broadcast"),
        post(2, "U2", "ZEBRA", thread_ts=ts(2)),
        post(3, "U3", "Ask <@U1>."),
        post(86_400, "U3", "ZEBRA"),
        post(86_401, "U1", "<@U1> has joined the channel", subtype="channel_join"),
        managers=[post(4, "U2", "ZEBRA <@U1>")],
        D1=[post(5, "U2", "Lunch?")],
        D2=[post(6, "U2", "ZEBRA <@U1>")],
    )
    events, skipped = read(path)
    assert [(it["content"], it["session_id"]) for it in events] == [
        ("Lunch?", "slack-D1-2025-04-02"),
        ("Where?", f"slack-C1-{ts(0)}"),
        ("Here.", f"slack-C1-{ts(0)}"),
        ("Ask @Ana Silva.", "slack-C1-2025-04-02"),
    ]
    assert events[1]["occurred_at"] == "2025-04-02T10:00:00.000100+00:00"
    assert skipped == {
        "in a conversation that the user took no part in": 4,
        "notice from the app": 1,
    }


@pytest.mark.parametrize(
    "edit",
    [
        {"message": {"ts": ts(0), "text": PORTO}},
        {"text": PORTO, "original_ts": ts(0), "previous": {"text": HULL}},
        {"text": PORTO, "original": {"ts": ts(0), "text": HULL}},
    ],
)
def test_edit_log_gives_the_last_text_and_takes_out_what_was_deleted(workspace, edit):
    path = workspace(
        post(0, "U1", HULL),
        post(1, "U1", "ZEBRA"),
        post(2, None, "", subtype="message_changed") | edit,
        post(3, None, "", subtype="message_deleted", deleted_ts=ts(1)),
    )
    events, skipped = read(path)
    assert (each("content", events), skipped["deleted"]) == ([PORTO], 1)


def test_bots_quotations_and_bare_files_are_counted(workspace):
    path = workspace(
        post(0, "U1", f"&gt; {HULL}\n{PORTO}", attachments=[{"text": HULL}]),
        post(1, "U1", f"&gt;&gt;&gt; Bo wrote:\n{HULL}"),
        post(2, "U1", "", files=[{"name": "a.png"}]),
        post(3, "U1", HULL, bot_id="B1"),
        post(4, "U9", HULL),
        post(5, "USLACKBOT", HULL),
        post(6, None, HULL, subtype="bot_message"),
    )
    events, skipped = read(path)
    assert each("content", events) == [PORTO]
    assert skipped == {
        "only quotes someone": 1,
        "picture, recording or file with no text": 1,
        "written by a bot": 4,
    }


def test_markup_is_read_as_it_was_shown(workspace):
    text = (
        "<b><!here> <@U2> &amp; <@U7|di> in <#C1|general>: 1 &lt; 2, &amp;lt; at"
        " <https://x.example/?a=1&amp;b=2|Halden>, <https://y.example>, <mailto:a@x.example>"
    )
    [event], _ = read(workspace(post(0, "U1", text)))
    assert event["content"] == (
        "<b>@here @Bo Lind & @di in #general: 1 < 2, &lt; at Halden, https://y.example, a@x.example"
    )
    assert event["metadata"]["links"] == ["https://x.example/?a=1&b=2"]


def test_guest_is_named_by_the_profile_in_their_messages(workspace):
    guest = post(1, "W5", "Hi", user_profile={"real_name": "Di Guest"})
    assert each("speaker", read(workspace(BOTH[0], guest))[0]) == [None, "Di Guest"]


def test_broken_message_holds_up_no_other(workspace):
    rows = list(read_rows(workspace({"ts": "noon"}, BOTH[0]), user_id="ana"))
    assert [(row.place, bool(row.problem)) for row in rows] == [
        ("general/2025-04-02.json, item 1", True),
        ("general/2025-04-02.json, item 2", False),
    ]
