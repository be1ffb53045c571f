"""Other products' exports, and tables with their own column names."""

import json
import struct
import tracemalloc
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from lorewell import Lorewell
from lorewell.cli import app, views
from lorewell.infra.importers import read_rows
from lorewell.infra.importers.formats import json_arrays, json_files, zip_files
from lorewell.infra.importers.products.mem0_notes import in_first_person
from lorewell.schemas.errors import InvalidInputError
from lorewell.tasks.ingest.consume import drain

from support.broker import variables
from support.exports import START, conversation, memory, message, zipped
from support.importing import each, lines, read, saved
from support.paths import SHARED_DATA
from support.servers import served
from support.talk import said

pytest_plugins = ["support.broker"]

REAL_EXPORT = SHARED_DATA / "chatgpt" / "conversations.json"


BEES = conversation("bees", message("user", "I keep bees."), message("assistant", "Lovely!"))
MOVE = conversation("move", message("user", "I live in Ghent.", at=START + 60))
CHAT = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": "yes"},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "c1"}]},
    {"role": "tool", "tool_call_id": "c1", "content": "42"},
    {"role": "assistant", "content": [{"type": "text", "text": "Sure?"}]},
    {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]},
    {"role": "user", "content": "yes"},
]


@pytest.fixture
def save(tmp_path):
    return lambda name, held: saved(tmp_path / name, held)


@pytest.mark.skipif(not REAL_EXPORT.exists(), reason="the shared data is absent")
def test_real_chatgpt_export_is_recalled(well, tmp_path):
    report = well.ingest_file(REAL_EXPORT, user_id="ana")
    assert (report.accepted, report.rejected) == (7, 0)
    assert report.skipped == {
        "tool call or result": 6,
        "hidden from the conversation": 2,
        "empty": 2,
        "custom instructions, repeated": 1,
    }
    found = well.recall("how warm is Seoul in autumn?", user_id="ana", k=2).context
    assert "19-21°C" in found
    assert "†source" not in found
    archive = zipped(tmp_path / "export.zip", {"conversations.json": REAL_EXPORT.read_bytes()})
    assert well.ingest_file(archive, user_id="ana").duplicates == 7


@pytest.mark.both_ways
def test_later_export_adds_only_what_is_new(well, save):
    well.ingest_file(save("a.json", [BEES]), user_id="ana")
    longer = conversation(
        "bees",
        message("user", "I keep bees."),
        message("assistant", "Lovely!"),
        message("user", "Thanks."),
    )
    report = well.ingest_file(save("b.json", [MOVE, longer]), user_id="ana")
    assert (report.accepted, report.duplicates, report.rejected) == (2, 2, 0)


def test_published_export_arrives_as_the_ingested_one_would(well, save, kafka):
    files = [save("a.json", [BEES]), save("b.json", CHAT)]
    command = ["publish", *map(str, files), "--user", "ana"]
    done = CliRunner().invoke(app, command, env=variables(kafka))
    assert ("5 delivered" in done.stdout, "tool call or result" in done.stdout) == (True, True)
    assert drain(kafka, well.ingest_rows).accepted == 5
    assert [well.ingest_file(path, user_id="ana").duplicates for path in files] == [2, 3]


@pytest.mark.parametrize(
    "members",
    [
        {"conversations.json": [BEES, MOVE], "shared_conversations.json": [{}], "chat.html": "<"},
        {"Export/conversations.json": [BEES, MOVE], "__MACOSX/Export/._conversations.json": "\0"},
        {"conversations-001.json": [MOVE], "conversations-000.json": [BEES]},
        {"Export\\Conversations.JSON": "\ufeff" + json.dumps([BEES, MOVE], indent=2)},
    ],
    ids=["plain", "in a folder", "split", "saved again"],
)
def test_archive_gives_what_its_conversations_do(tmp_path, save, members):
    events, _ = read(zipped(tmp_path / "export.ZIP", members))
    assert events == read(save("renamed.json", [BEES, MOVE]))[0]
    assert each("session_id", events) == ["bees", "bees", "move"]


@pytest.mark.parametrize(
    ("current", "kept"), [("talk-1", "Porto"), ("edit", "Ghent"), (None, "Ghent")]
)
def test_only_the_kept_branch_is_taken(save, current, kept):
    talk = conversation("talk", message("user", "Porto"))
    talk["mapping"]["edit"] = {
        "parent": "talk-0",
        "message": message("user", "Ghent", at=START + 9),
    }
    events, skipped = read(save("a.json", [talk | {"current_node": current}]))
    assert (each("content", events), skipped) == ([kept], {"on a branch that was not kept": 1})


def test_branch_that_runs_in_a_circle_ends(save):
    talk = conversation("talk", message("user", "one"), message("user", "two"))
    talk["mapping"]["talk-0"]["parent"] = "talk-2"
    assert each("content", read(save("a.json", [talk]))[0]) == ["one", "two"]


def test_what_people_saw_is_taken_and_the_machinery_is_counted(save):
    picture = {"content_type": "image_asset_pointer", "asset_pointer": "sediment://1"}
    spoken = {"content_type": "audio_transcription", "text": "I play the oboe."}
    cited = 'In \ue200entity\ue202["city","Ghent",0]\ue201. \ue200cite\ue202turn0search1\ue201'
    talk = conversation(
        "talk",
        message("System", "You are ChatGPT."),
        message("user", "unseen", notes={"is_visually_hidden_from_conversation": True}),
        message("user", picture, "My cat", kind="multimodal_text"),
        message("user", picture, kind="multimodal_text"),
        message("user", spoken, {"content_type": "audio_asset_pointer"}, kind="multimodal_text"),
        message("assistant", content={"content_type": "thoughts", "thoughts": [{"content": "Hm"}]}),
        message("assistant", content={"content_type": "reasoning_recap", "content": "Thought"}),
        message("assistant", content={"content_type": "code", "text": "1 + 1"}),
        message("assistant", "User has a cat.", recipient="bio"),
        message("tool", "Model set context updated."),
        message("assistant", cited),
    )
    events, skipped = read(save("a.json", [talk]))
    assert each("content", events) == ["My cat", "I play the oboe.", "In Ghent."]
    assert skipped == {
        "system prompt": 1,
        "hidden from the conversation": 1,
        "picture, recording or file with no text": 1,
        "model's reasoning": 2,
        "tool call or result": 3,
    }


@pytest.mark.parametrize(
    ("marked", "plain"),
    [
        ('\ue200entity\ue202["people","Al \\"Big\\" Jo",0]\ue201', 'Al "Big" Jo'),
        ('Buy \ue200product_entity\ue202["turn0product1","XM5"]\ue201.', "Buy XM5."),
        ("So. :contentReference[oaicite:0]{index=0}", "So."),
    ],
)
def test_reply_keeps_its_names_and_loses_its_marks(save, marked, plain):
    events, _ = read(save("a.json", [conversation("talk", message("assistant", marked))]))
    assert each("content", events) == [plain]


def test_import_after_an_erasure_stays_out_and_says_why(well, save):
    files = [save("a.json", [BEES]), save("b.json", CHAT), save("c.json", [memory(1, "Is tall")])]
    for path in files:
        well.ingest_file(path, user_id="ana")
    well.erase(user_id="ana")
    reports = [well.ingest_file(path, user_id="ana") for path in files]
    assert ([report.erased for report in reports], well.status().events) == ([2, 3, 1], 0)
    assert "an erasure covers 2" in list(views.ingest(reports[0]))[1]


def test_message_with_no_time_follows_the_one_before_it(save):
    times = (None, START + 60, None)
    talk = conversation("talk", *(message("user", "hi", at=time) for time in times))
    assert each("occurred_at", read(save("a.json", [talk]))[0]) == [
        "2026-03-02T09:00:00.000001+00:00",
        "2026-03-02T09:01:00+00:00",
        "2026-03-02T09:01:00.000001+00:00",
    ]


def test_custom_instructions_date_from_their_first_use_and_can_be_superseded(well, save):
    profile = {
        "content_type": "user_editable_context",
        "user_profile": "The user provided the following.\nUser profile:\n```I live in Porto.```",
    }
    talks = [
        conversation(name, message("user", at=None, content=profile), at=time)
        for name, time in {"latest": START + 999, "first": START - 999}.items()
    ]
    well.ingest_file(save("a.json", [*talks, MOVE]), user_id="ana")
    facts = well.facts(user_id="ana", history=True)
    assert {fact.object: fact.status for fact in facts} == {
        "Porto": "superseded",
        "Ghent": "active",
    }


@pytest.mark.both_ways
def test_broken_conversation_holds_up_no_other_and_is_erased_with_its_user(well, save):
    broken = conversation("broken", message("user", "ZEBRA", at="noon"))
    report = well.ingest_file(save("a.json", [broken, MOVE]), user_id="ana")
    [rejection] = report.rejections
    assert (report.accepted, rejection.place, "ZEBRA" in rejection.cause) == (1, "item 1", False)
    well.erase(user_id="ana")
    assert well.dead_letters() == []


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"events.jsonl": "{}"}, "no conversations.json"),
        ({"conversations.json": [{"turns": []}]}, "no conversations.json of ChatGPT's"),
        ({"conversations.json": {"ZEBRA": 1}}, "an object where"),
        ({"conversations.json": json.dumps([BEES, "ZEBRA"])[:-3]}, "cut short"),
        ({"conversations.json": b'["ZEBRA \xf6"]'}, "UTF-8"),
        ({"conversations.json": "[" * 1000}, "nested deeper"),
        ({"conversations.json": f"[{'9' * 10_000}]"}, "not valid JSON"),
        ({"conversations.json": " " * 2_000_000}, "unpacks to more than 1 MB"),
    ],
    ids=range(8),
)
def test_unusable_archive_is_refused_before_its_first_row(tmp_path, monkeypatch, members, cause):
    monkeypatch.setattr(zip_files, "ANY_SWELLING_UP_TO_BYTES", 1_000_000)
    with pytest.raises(InvalidInputError, match=cause) as refusal:
        next(read_rows(zipped(tmp_path / "a.zip", members), user_id="ana"))
    assert "ZEBRA" not in str(refusal.value)


def test_archive_is_held_to_its_limit_over_all_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(zip_files, "MAX_UNPACKED_BYTES", len(json.dumps([BEES])) + 1)
    members = {f"conversations-00{number}.json": [BEES] for number in range(2)}
    with pytest.raises(InvalidInputError, match="unpacks to more than"):
        read(zipped(tmp_path / "a.zip", members))


@pytest.mark.parametrize(
    ("method", "cause"), [(zipfile.ZIP_DEFLATED, "damaged"), (zipfile.ZIP_BZIP2, "compression")]
)
def test_archive_whose_header_lies_is_refused_without_being_unpacked(tmp_path, method, cause):
    size = 10_000_000
    path = zipped(tmp_path / "a.zip", {"conversations.json": "[]".ljust(size)}, method)
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", size), struct.pack("<I", 100)))
    with pytest.raises(InvalidInputError, match=cause), Peak() as peak:
        read(path)
    assert peak.bytes < size / 10


def test_one_endless_conversation_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(json_arrays, "MAX_ITEM_BYTES", 1_000_000)
    with pytest.raises(InvalidInputError, match="single item of more than 1 MB"):
        read(zipped(tmp_path / "a.zip", {"conversations.json": ["x" * 2_000_000]}))


class Peak:
    def __enter__(self):
        tracemalloc.start()
        return self

    def __exit__(self, *_):
        self.bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()


@pytest.mark.parametrize("shape", ["chatgpt", "mem0"])
def test_large_export_is_never_held_whole(save, monkeypatch, shape):
    monkeypatch.setattr(json_files, "MAX_DOCUMENT_BYTES", 10)
    monkeypatch.setattr(json_files, "STREAMED_FROM_BYTES", 10)
    text = "x" * 20_000
    talks = [conversation(f"c{number}", message("user", text)) for number in range(120)]
    page = {"count": 120, "next": None, "results": [memory(n, text) for n in range(120)]}
    path = save("a.json", talks if shape == "chatgpt" else page)
    with Peak() as peak:
        taken = sum(row.data["content"] == text for row in read_rows(path, user_id="ana"))
    assert (taken, peak.bytes < path.stat().st_size / 2) == (120, True)


@given(st.lists(st.sampled_from(["😀", "\ude00", "\ud83d ", "\\", "ude00", "é", "x" * 13])))
def test_half_an_emoji_is_dropped_wherever_a_chunk_ends(tmp_path_factory, pieces):
    text = "".join(pieces)
    path = tmp_path_factory.getbasetemp() / "halves.json"
    path.write_text(json.dumps([text]))
    with pytest.MonkeyPatch.context() as patch, path.open("rb") as file:
        patch.setattr(json_arrays, "_CHUNK_BYTES", 16)
        assert list(json_arrays.array_items(file, "a")) == [text.encode(errors="ignore").decode()]


@pytest.mark.parametrize(
    ("name", "held"),
    [
        ("bare.json", CHAT),
        ("request.json", {"model": "any", "messages": CHAT}),
        ("several.json", [{"Messages": CHAT}]),
        ("lists.json", [CHAT]),
        ("wrapped.json", {"conversations": [{"messages": CHAT}]}),
        ("tuning.jsonl", lines({"messages": CHAT}, {"messages": []})),
        ("lists.jsonl", lines(CHAT)),
        ("messages.jsonl", lines(*CHAT)),
    ],
)
def test_message_list_gives_the_same_turns_in_every_form(save, name, held):
    events, skipped = read(save(name, held))
    assert each("content", events) == ["yes", "Sure?", "yes"]
    assert each("event_id", events) == each("event_id", read(save("a.json", CHAT))[0])
    assert len(set(each("event_id", events))) == 3
    assert skipped == {
        "system prompt": 1,
        "tool call or result": 2,
        "picture, recording or file with no text": 1,
    }


@pytest.mark.parametrize("beside", [{}, {"id": "c1"}, {"created_at": "2026-03-02 09:00"}])
def test_message_lists_that_grew_and_moved_add_only_what_is_new(well, save, beside):
    well.ingest_file(save("a.jsonl", lines(beside | {"messages": CHAT})), user_id="ana")
    other, more = ([{"role": "user", "content": text}] for text in ("Hello", "Goodbye"))
    later = save("b.jsonl", lines(other, beside | {"messages": CHAT + more}))
    report = well.ingest_file(later, user_id="ana")
    assert (report.accepted, report.duplicates, report.rejected) == (2, 3, 0)


TALK = [
    {"role": ("user", "assistant")[at % 2], "content": text}
    for at, text in enumerate(["Hi", "Tea?", "yes", "Milk?", "yes", "Sugar?", "no", "Here."])
]


def request(sent, first=0, **beside):
    """As a gateway logs it: with an id and a time of its own."""
    own = {"id": f"r{sent}", "created": START + 60 * sent, "model": "any"}
    return own | {"messages": [CHAT[0], *TALK[first:sent]]} | beside


@pytest.mark.parametrize(
    "logged",
    [
        request,
        lambda sent: request(sent, created=None),
        lambda sent: request(sent, first=max(0, sent - 5)),
        lambda sent: request(sent, id=None, model=None),
        lambda sent: request(sent, response=TALK[sent]["content"]),
        lambda sent: request(sent, choices=[{"message": TALK[sent]}]),
        lambda sent: request(sent + 1, response=TALK[sent]),
        lambda sent: {"request": request(sent), "response": {"choices": [{"message": TALK[sent]}]}},
        lambda sent: {"custom_id": sent, "body": request(sent)},
        lambda sent: {"input": TALK[:sent], "output": [{"type": "reasoning"}, TALK[sent]]},
    ],
)
def test_log_of_requests_gives_each_turn_once_in_one_session(save, logged):
    events, _ = read(save("a.jsonl", lines(*map(logged, (1, 3, 5, 7)))))
    assert each("content", events) in (each("content", TALK), each("content", TALK[:7]))
    assert len(set(each("session_id", events))) == 1


def test_log_of_requests_that_grew_adds_only_what_is_new(well, save):
    log = [request(sent, user=user) for sent in (1, 3, 5) for user in ("bo", 42)]
    assert well.ingest_file(save("a.jsonl", lines(*log[:4]))).accepted == 6
    report = well.ingest_file(save("b.jsonl", lines(*log)))
    assert (report.accepted, report.duplicates, well.status().users) == (4, 6, 2)
    assert report.skipped["sent again with a later request"] == 8


def test_request_that_only_brings_a_tools_result_adds_only_the_reply(save):
    log = [request(1), request(1, messages=[TALK[0], *CHAT[2:4]], response=TALK[1])]
    assert each("content", read(save("a.jsonl", lines(*log)))[0]) == ["Hi", "Tea?"]


@pytest.mark.parametrize(
    "talks",
    [
        [{"id": "c1", "messages": TALK[:2]}, {"id": "c2", "messages": TALK[:4]}],
        [{"date": f"2026-03-0{day}", "model": "any", "messages": TALK[:3]} for day in (1, 2)],
        [{"chat_id": 1, "date": f"2026-03-0{day}", "messages": TALK[2:4]} for day in (1, 2, 3)],
        [{"messages": TALK[2:4]}, {"messages": [TALK[1], *TALK[2:4], TALK[6]]}],
    ],
    ids=["another conversation", "a daily routine", "one exchange a line", "the same farewell"],
)
def test_turns_that_were_really_said_again_are_all_kept(save, talks):
    events, skipped = read(save("a.jsonl", lines(*talks)))
    assert (len(events), skipped) == (6, {})


def test_endlessly_wrapped_list_holds_up_no_other(save):
    path = save("a.jsonl", '{"results":[' * 400 + "]}" * 400 + "\n" + lines(TALK[:1]))
    assert [row.problem for row in read_rows(path, user_id="ana")] == ["is nested too deeply", None]


def test_preference_file_gives_the_preferred_reply(save):
    sides = {"preferred_output": [TALK[1]], "non_preferred_output": [TALK[3]]}
    events, _ = read(save("a.jsonl", lines({"input": {"messages": TALK[:1]}, **sides})))
    assert each("content", events) == ["Hi", "Tea?"]


@pytest.mark.parametrize(
    "said",
    [
        {"text": "Hi"},
        {"message": "Hi"},
        {"content": None, "refusal": "Hi"},
        {"content": {"type": "text", "text": "Hi"}},
        {"parts": [{"type": "reasoning", "text": "Hm"}, {"text": "Hi"}]},
    ],
)
def test_text_of_a_message_is_found_where_other_products_put_it(save, said):
    [event], _ = read(save("a.json", [{"role": "assistant", **said}]))
    assert (event["content"], event.get("metadata")) == ("Hi", None)


def test_message_whose_text_is_not_found_does_not_pass_for_empty(save):
    [row] = read_rows(save("a.json", [{"role": "user", "body": "Hi"}]), user_id="ana")
    assert row.problem == 'is a message with no "content"'


def test_messages_of_several_people_on_their_own_lines_are_kept_apart(save):
    rows = [
        TALK[0] | {"user": "bo", "conversation_id": "a"},
        TALK[0] | {"user": {"id": "cy"}, "conversation_id": "b"},
        TALK[1] | {"conversation_id": "a"},
        {"role": "user", "content": "c", "conversation_id": "c"},
    ]
    events, _ = read(save("a.jsonl", lines(*rows)))
    assert each("user_id", events) == ["bo", "cy", "bo", "ana"]
    assert each("session_id", events) == ["a", "b", "a", "c"]


def test_conversations_keep_their_own_users_sessions_and_times(save):
    hello = {"role": "Human", "name": "Bo", "content": "Hello", "timestamp": START}
    talks = [{"user_id": "bo", "id": 7, "messages": [hello]}, {"user": "cy", "messages": CHAT[:2]}]
    events, _ = read(save("a.jsonl", lines(*talks, CHAT[:2], CHAT[4:5])))
    assert each("user_id", events) == ["bo", "cy", "ana", "ana"]
    assert [events[0][field] for field in ("role", "speaker", "session_id", "occurred_at")] == [
        "user",
        "Bo",
        "7",
        "2026-03-02T09:00:00+00:00",
    ]
    assert events[2]["session_id"] != events[3]["session_id"]


@pytest.mark.both_ways
def test_file_that_names_no_user_gets_one_message_and_leaves_nothing(well, save):
    for name, held in {
        "chatgpt.json": [BEES],
        "list.json": CHAT,
        "lists.jsonl": lines(*[{"messages": CHAT}] * 300),
        "mem0.json": {"results": [memory(1, "Likes tea", user_id=None, agent_id="chef")]},
        "table.csv": "content\nhello\n",
    }.items():
        with pytest.raises(InvalidInputError, match="--user"):
            well.ingest_file(save(name, held))
    assert (well.status().events, well.status().dead_letters) == (0, 0)


def test_row_with_no_user_among_others_is_a_dead_letter_or_the_given_users(well, save):
    path = save("a.jsonl", lines(CHAT[1], said("2026-03-02", "hello")))
    report = well.ingest_file(path)
    assert (report.accepted, report.rejected) == (1, 1)
    assert each("user_id", read(path)[0]) == ["ana", "u1"]


def test_key_that_is_bound_to_a_user_still_owns_a_file_that_names_none(well, save):
    key = well.create_key(["publish"], tenant="default", user_id="ana")
    with served(well) as url, Lorewell(url, api_key=key.secret) as remote:
        assert remote.ingest_file(save("a.jsonl", lines({"content": "I keep bees."}))).accepted == 1
    assert [fact.object for fact in well.facts(user_id="ana")] == ["bees"]


def test_event_that_happens_to_have_an_exports_keys_stays_an_event(save):
    extra = {"memory": "x", "messages": CHAT, "mapping": {}, "results": []}
    [event], skipped = read(save("a.json", [{"user_id": "bo", "content": "hi", **extra}]))
    assert (event, skipped) == ({"user_id": "bo", "content": "hi", "metadata": extra}, {})


COLUMNS = {"content": "message", "role": "From", "occurred_at": "Sent at"}
TABLE = {"Sent At": ["14/03/2026"], "From": ["Customer"], "Message": ["Hi"], "Role": ["nurse"]}


@pytest.mark.parametrize("name", ["a.csv", "titled.csv", "a.parquet", "a.jsonl"])
def test_columns_are_read_through_a_mapping(tmp_path, name):
    table, path = pl.DataFrame(TABLE), tmp_path / name
    if name == "titled.csv":
        path.write_text("Message\nFrom;Sent at\n\n" + table.write_csv(separator=";"))
    else:
        getattr(table, f"write_{path.suffix[1:].replace('jsonl', 'ndjson')}")(path)
    [event], _ = read(path, columns=COLUMNS)
    assert event == {
        "user_id": "ana",
        "role": "user",
        "content": "Hi",
        "occurred_at": "2026-03-14T00:00:00+00:00",
        "metadata": {"Role": "nurse"},
    }


@pytest.mark.parametrize(
    ("header", "cells", "time"),
    [
        ("Timestamp", "1772442000", "2026-03-02T09:00:00+00:00"),
        ("Time,Date", "9:30 PM,14/03/2026", "2026-03-14T21:30:00+00:00"),
        ("Time,Date", "12,14/03/2026", "2026-03-14T00:00:00+00:00"),
        ("Time", "00:12", None),
    ],
)
def test_table_of_another_product_keeps_its_times_and_roles(save, header, cells, time):
    table = save("a.csv", f"Role,Text,{header}\nAgent,Hi,{cells}\n")
    [event], _ = read(table, columns={"content": "Text"})
    assert (event["role"], event.get("occurred_at")) == ("assistant", time)


def test_later_table_with_its_newest_rows_on_top_adds_only_those(well, save):
    rows = ["2026-03-02 09:00,Hi\n", "2026-04-02 09:00,Bye\n"]
    for table in (rows[0], rows[1] + rows[0]):
        path = save("a.csv", f"Sent at,Text\n{table}")
        assert well.ingest_file(path, user_id="ana", columns={"content": "Text"}).accepted == 1


def test_misspelt_key_of_a_json_file_is_refused_and_a_rare_one_is_not(save):
    path = save("a.jsonl", lines({"text": "Hi"}, {"text": "Bye", "ts": START}))
    assert len(read(path, columns={"content": "text", "occurred_at": "ts"})[0]) == 2
    with pytest.raises(InvalidInputError, match="no column named 'tz'"):
        read(path, columns={"content": "text", "occurred_at": "tz"})


def test_one_known_column_is_enough_for_a_given_user(save):
    events, _ = read(save("a.csv", "Text\nNo;Text\n1;Hi, you\n"), columns={"content": "Text"})
    assert events == [{"user_id": "ana", "content": "Hi, you", "metadata": {"No": "1"}}]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (None, "--column content="),
        ({"content": "Text", "role": "From"}, "no column named 'Text'"),
        ({"content": "Text"}, "no header .* that names Text"),
        ({"role": "From"}, "no content column"),
        ({"Message": "content"}, "'Message' is no field"),
        ({"content": "From", "role": "from"}, "twice"),
    ],
)
def test_mapping_that_does_not_fit_is_refused_with_its_cause(save, columns, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(save("a.csv", "From,Message\nuser,hi\n"), columns=columns)


NOTES = [memory(1, "Lives in Ghent"), memory(2, "User is allergic to peanuts")]


@pytest.mark.parametrize(
    ("name", "held"),
    [
        ("a.json", {"results": NOTES}),
        ("a.json", NOTES),
        ("a.json", {"count": 2, "next": None, "previous": None, "results": NOTES}),
        ("a.json", [{"results": NOTES[:1]}, {"results": NOTES[1:]}, {"results": []}]),
        ("a.jsonl", lines(*NOTES)),
    ],
    ids=["library", "older", "hosted", "pages", "lines"],
)
def test_mem0_memories_are_read_in_every_form(save, name, held):
    events, _ = read(save(name, held), user_id=None)
    assert each("content", events) == ["I live in Ghent", "I am allergic to peanuts"]


def test_mem0_memory_is_not_mistaken_for_the_messages_that_it_came_from(save):
    events, _ = read(save("a.json", [memory(1, "Likes tea", input=TALK)]))
    assert each("content", events) == ["I like tea"]


def test_mem0_memory_keeps_its_dates_scope_and_metadata(save):
    full = memory(
        1,
        "Likes tea",
        updated_at="2025-07-01T10:00:00+00:00",
        metadata={"app": "shop"},
        categories=["food"],
        agent_id="chef",
        run_id="r1",
    )
    results = [
        full,
        memory(2, "User should try oolong", attributed_to="assistant"),
        memory(3, "Is it raining", role="user", actor_id="Bo"),
        memory(4, "User is vegan", role="user"),
        memory(5, "Is in Rome", expiration_date="2020-01-01"),
    ]
    path = save("a.json", {"results": results, "relations": [{"source": "ana"}]})
    (tea, advice, verbatim, note), skipped = read(path, user_id="someone else")
    assert [tea[field] for field in ("user_id", "agent_id", "session_id", "occurred_at")] == [
        "ana",
        "chef",
        "r1",
        "2025-07-01T10:00:00+00:00",
    ]
    kept = {"app": "shop", "categories": ["food"], "memory": "Likes tea", "mem0_id": "m1"}
    assert (kept | {"created_at": full["created_at"]}).items() <= tea["metadata"].items()
    assert (advice["role"], advice["content"]) == ("assistant", "User should try oolong")
    assert (verbatim["speaker"], verbatim["content"]) == ("Bo", "Is it raining")
    assert note["content"] == "I am vegan"
    assert skipped == {"expired in mem0": 1, "relation in mem0's graph": 1}


@pytest.mark.both_ways
def test_mem0_memories_become_facts_that_updates_supersede(well, save):
    def homes():
        facts = well.facts(user_id="ana")
        return [fact.object for fact in facts if fact.predicate == "lives_in"]

    well.ingest_file(save("a.json", {"results": NOTES}))
    assert homes() == ["Ghent"]
    assert "peanuts" in well.recall("what can't I eat?", user_id="ana", k=1).context
    updated = memory(1, "User lives in Porto", updated_at="2025-09-01T09:00:00+00:00")
    report = well.ingest_file(save("b.json", {"results": [updated, NOTES[1]]}))
    assert (report.accepted, report.duplicates, homes()) == (1, 1, ["Porto"])
    well.ingest([{"user_id": "ana", "content": "I moved to Leeds."}])
    assert homes() == ["Leeds"]


def change(number, event, old, new):
    """A row of what mem0's `history` returns."""
    return {
        "id": f"h{number}",
        "memory_id": "m1",
        "old_memory": old,
        "new_memory": new,
        "event": event,
        "created_at": "2025-06-01T09:00:00+00:00",
        "updated_at": f"2025-07-0{number}T09:00:00+00:00",
        "is_deleted": event == "DELETE",
        "actor_id": None,
        "role": None,
    }


GHENT, PORTO = "Lives in Ghent", "Lives in Porto"
MOVES = [change(1, "ADD", None, GHENT), change(2, "Update", GHENT, PORTO)]


@pytest.mark.parametrize(
    "held",
    [
        [*MOVES, change(3, "DELETE", PORTO, None)],
        {"results": [{"id": "m1", "memory": GHENT, "event": "delete", "user_id": "ana"}]},
    ],
    ids=["history", "what add returns"],
)
def test_memory_that_mem0_deleted_is_not_imported(save, held):
    events, skipped = read(save("a.json", held))
    assert (events, list(skipped)) == ([], ["deleted"])


@pytest.mark.both_ways
def test_deletion_in_mem0_erases_what_an_earlier_import_took_in(well, save):
    notes = save("a.json", NOTES)
    well.ingest_file(notes)
    history = save("b.json", [*MOVES, change(3, "DELETE", PORTO, None)])
    first, again = (well.ingest_file(history, user_id="ana") for _ in range(2))
    assert (len(first.warnings), again.warnings, well.ingest_file(notes).erased) == (1, (), 1)
    assert [fact.object for fact in well.facts(user_id="ana", history=True)] == ["peanuts"]


def test_memory_that_returned_to_an_earlier_text_ends_at_that(well, save):
    well.ingest_file(save("a.json", NOTES[:1]))
    history = [change(3, "UPDATE", PORTO, GHENT), *reversed(MOVES)]
    report = well.ingest_file(save("b.json", history), user_id="ana")
    assert (report.accepted, report.duplicates, report.rejected) == (2, 1, 0)
    assert [fact.object for fact in well.facts(user_id="ana")] == ["Ghent"]


@pytest.mark.parametrize(
    ("note", "retold"),
    [
        ("Is\xa0vegetarian", "I am vegetarian"),
        ("Name is John", "My name is John"),
        ("Doesn’t drink. Goes by bike.", "I don't drink. I go by bike."),
        ("Currently studies law", "I currently study law"),
        ("Was born in Lima", "I was born in Lima"),
        ("The user teaches maths and loves jazz", "I teach maths and love jazz"),
        ("User enjoys novels and plays by Ibsen", "I enjoy novels and plays by Ibsen"),
        ("User has a dog that barks and is big", "I have a dog that barks and is big"),
        ("User's sister lives with her dog", "My sister lives with her dog"),
        ("User lives with their wife", "I live with my wife"),
        ("User loves the Beatles and their films", "I love the Beatles and their films"),
        ("User no longer works at Acme", "I no longer work at Acme"),
        ("User moved to Leeds", "I moved to Leeds"),
        ("User works for the council", "I work for the council"),
        ("Plans for the weekend include a hike", None),
        ("Marcus has a wife", None),
        ("Emily lives in Oslo", None),
        ("Will lives in Oslo", None),
        ("Plans are on hold", None),
        ("User interface is too dark", None),
        ("User research takes a week", None),
        ("Woont in Gent", None),
    ],
)
def test_note_about_the_user_is_retold_and_any_other_is_left(note, retold):
    assert in_first_person(note) == (retold or note)


def as_langchain_writes(form, kind, text):
    fields = {"content": text, "additional_kwargs": {}, "type": kind, "name": None}
    name = {"ai": "AI"}.get(kind, kind.title()) + "Message"
    return {
        "flat": fields,
        "messages_to_dict": {"type": kind, "data": fields},
        "dumpd": {"lc": 1, "type": "constructor", "id": ["langchain", name], "kwargs": fields},
    }[form]


@pytest.mark.parametrize("form", ["flat", "messages_to_dict", "dumpd"])
@pytest.mark.parametrize("laid_out", [lambda it: lines(*it), list, lambda it: {"messages": it}])
def test_langchains_messages_keep_their_roles(save, form, laid_out):
    kinds = ["system", "human", "ai", "tool"]
    path = save("chat.json", laid_out([as_langchain_writes(form, it, f"By {it}") for it in kinds]))
    events, skipped = read(path)
    assert each("role", events) == ["user", "assistant"]
    assert (each("content", events), skipped.total()) == (["By human", "By ai"], 2)


@pytest.mark.parametrize(
    ("told", "facts"),
    [
        ({"type": "ai"}, 0),
        ({"type": "AIMessageChunk"}, 0),
        ({"Sender": "Bot"}, 0),
        ({"from": "gpt"}, 0),
        ({"type": "human"}, 1),
        ({"type": "model", "sender": "Ana"}, 1),
        ({"type": "ai", "role": "user"}, 1),
    ],
)
def test_role_under_another_key_is_heeded_on_every_way_in(well, save, told, facts):
    row = {"content": "I live in Paris.", **told}
    well.ingest([row | {"user_id": "call"}])
    well.ingest_file(save("a.jsonl", lines(row | {"user_id": "json"})))
    well.ingest_file(save("a.csv", pl.DataFrame([row | {"user_id": "csv"}]).write_csv()))
    assert [len(well.facts(user_id=it)) for it in ("call", "json", "csv")] == [facts] * 3


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("pages", "missing"), [(1, 2), (2, 0)])
def test_pages_that_a_mem0_export_lacks_are_reported(save, monkeypatch, streamed, pages, missing):
    monkeypatch.setattr(json_files, "STREAMED_FROM_BYTES", 0 if streamed else 10**9)
    results = [[memory(2 * page + n, "Keeps bees") for n in range(2)] for page in range(pages)]
    held = lines(*({"count": 4, "next": None, "previous": None, "results": it} for it in results))
    events, skipped = read(save("mem0.json", held))
    assert (len(events), skipped.total()) == (2 * pages, missing)
    assert all("pages that this file lacks" in reason for reason in skipped)


def test_conversation_that_chatgpt_was_told_not_to_remember_is_skipped(save):
    held = [BEES | {"is_do_not_remember": True}, MOVE | {"is_do_not_remember": None}]
    events, skipped = read(save("conversations.json", held))
    assert each("content", events) == ["I live in Ghent."]
    assert skipped == {"in a conversation marked not to be remembered": 2}


def test_time_of_sending_under_another_name_decides_with_no_option_given(well, save):
    rows = "ana,I live in Ghent.,2026-03-02T09:00Z\nana,I live in Porto.,2025-01-10T09:00Z\n"
    well.ingest_file(save("newest-first.csv", f"user_id,content,timestamp\n{rows}"))
    assert [fact.object for fact in well.facts(user_id="ana")] == ["Ghent"]
    [booking], _ = read(save("b.csv", "user_id,content,date\nana,Book it.,2031-01-01\n"), None)
    assert "occurred_at" not in booking


@pytest.mark.parametrize("name", ["ana.parquet", "ana.CSV", "ana.jsonl.gz"])
def test_export_is_not_written_under_the_name_of_another_format(well, tmp_path, name):
    with pytest.raises(InvalidInputError, match=r"JSON Lines.*\.jsonl"):
        well.export(tmp_path / name)
    assert not (tmp_path / name).exists()
