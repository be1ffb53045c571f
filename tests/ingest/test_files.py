import csv
import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorewell.infra.importers import count_rows, read_rows, records
from lorewell.infra.importers.formats import csv_files, json_files, parquet_files
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import Event

EVENTS = [
    {"user_id": "007", "role": "user", "content": "Köln, at last", "session_id": "s1"},
    {"user_id": "ana", "role": "assistant", "content": 'Two\n"lines"'},
]
CSV = '''user_id,role,content,session_id
007,user,"Köln, at last",s1
ana,assistant,"Two
""lines""",
'''
JSONL = "".join(json.dumps(event) + "\n" for event in EVENTS)
FAR_TIMES = pl.Series([[10**15], []]).cast(pl.List(pl.Datetime("ms")))
GOOD = '{"user_id": "ana", "content": "hi"}\n'


@pytest.fixture
def read(tmp_path):
    def save_and_read(name, content, **options):
        path = tmp_path / name
        if isinstance(content, pl.DataFrame):
            content.write_parquet(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_rows(path, **options))

    return save_and_read


def dated(*times):
    return "user_id;content;occurred_at\n" + "".join(f"ana;hi;{time}\n" for time in times)


def problems(rows):
    return [row.place for row in rows if row.problem]


SAVED = {
    "clean.csv": CSV,
    "WINDOWS.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "semicolons.csv": CSV.replace(",", ";").replace("Köln;", "Köln,"),
    "declared.csv": "sep=^\n" + CSV.replace(",", "^").replace("Köln^", "Köln,"),
    "tabs.tsv": CSV.replace(",", "\t").replace("Köln\t", "Köln,"),
    "headings.csv": CSV.replace("user_id,role,content", " User ID ,ROLE,Content"),
    "padded.csv": CSV.replace("007,user,", " 007 , User , "),
    "titled.csv": "Chat export,,,\nMade by,Ana\n\n" + CSV + ",,,\n\n",
    "empty-columns.csv": "," + CSV.replace("\n0", ",\n,0").replace("\na", ",\n,a"),
    "nulls.csv": CSV.replace('""",\n', '""",NULL\n'),
    "joined.csv": CSV.replace("\nana", "\n\ufeffuser_id,role,content,session_id\nana"),
    "clean.jsonl": JSONL,
    "windows.ndjson": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "keys.jsonl": JSONL.replace("user_id", "userId").replace('"user"', '" USER"'),
    "lines.json": JSONL,
    "array.json": json.dumps(EVENTS),
    "array.jsonl": json.dumps(EVENTS, indent=2),
    "wrapped.json": json.dumps({"count": 2, "Events": EVENTS}, indent=2),
    "jq.json": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    "clean[1].parquet": pl.DataFrame(EVENTS),
}


@pytest.mark.parametrize("name", SAVED)
def test_file_as_people_save_it_gives_the_same_events(read, name):
    assert [(row.source, row.data) for row in read(name, SAVED[name])] == [
        (name, event) for event in EVENTS
    ]


def test_places_count_titles_blank_lines_and_line_breaks_in_cells(read):
    rows = read("a.csv", "Title\n\n" + CSV + "\nbo,user,hi,\n")
    assert [row.place for row in rows] == ["line 4", "line 5", "line 8"]


def test_one_object_is_one_event(read):
    assert [row.data for row in read("a.json", json.dumps(EVENTS[0], indent=1))] == EVENTS[:1]


def test_wrapped_events_inherit_the_fields_beside_them(read):
    document = {"tenant": "a", "user_id": "bo", "events": [{"content": "x"}, {"User ID": "cy"}]}
    assert [row.data for row in read("a.json", json.dumps(document))] == [
        {"tenant": "a", "user_id": "bo", "content": "x"},
        {"tenant": "a", "user_id": "cy"},
    ]


def test_json_in_cells_is_decoded_and_unknown_columns_go_under_metadata(read):
    [row] = read(
        "a.tsv",
        "schema_version\tuser_id\tcontent\tmetadata\tattachments\tsignals.speed\tmemory_ids\tPlan\n"
        '1\tana\t[{"type": "text", "text": "hi"}]\t{"a": 1}\t[{"caption": "a cat"}]'
        "\t1.5\tm1, m2\tpro",
    )
    event = Event.model_validate(row.data)
    assert (event.text, event.attachments[0].caption, event.signals.speed) == ("hi", "a cat", 1.5)
    assert (event.metadata, event.memory_ids) == ({"a": 1, "Plan": "pro"}, ("m1", "m2"))


def test_json_that_a_user_typed_stays_text(read):
    [row] = read("a.tsv", 'user_id\tcontent\nana\t[{"type": "car"}]')
    assert row.data["content"] == '[{"type": "car"}]'


def test_unknown_key_does_not_overwrite_metadata(read):
    [row] = read("a.jsonl", '{"user_id": "a", "plan": "new", "metadata": {"plan": "old"}}')
    assert row.data["metadata"] == {"plan": "old", "plan_2": "new"}


def test_numeric_ids_become_the_text_that_was_meant(read):
    [row] = read("a.jsonl", '{"user_id": 7.0, "event_id": 12345678901234567890, "session_id": NaN}')
    assert row.data == {"user_id": "7", "event_id": "12345678901234567890"}


BROKEN_LINES = {
    "not valid JSON": b'{"user_id": "ana", "content": "ZEBRA',
    "not a JSON object": b'["ZEBRA"]',
    "nested too deeply": b"[" * 100_000,
    "number that is too long": b'{"n": ' + b"9" * 10_000 + b"}",
    "not UTF-8": b'{"user_id": "ana", "content": "ZEBRA \xf6"}',
    "user_id twice": b'{"user_id": "ana", "user_id": "ZEBRA"}',
    "too long to be exact": b'{"user_id": 1.2345678901234567e19}',
    "occurred_at": b'{"user_id": "ana", "occurred_at": "ZEBRA"}',
    "metadata is not valid JSON": b'{"user_id": "ana", "metadata": "{ZEBRA"}',
}


@pytest.mark.parametrize("cause", BROKEN_LINES)
def test_broken_line_holds_up_no_other_and_its_problem_quotes_nothing(read, cause):
    line = BROKEN_LINES[cause]
    rows = read("a.jsonl", GOOD.encode() * 411 + line + b"\n" + GOOD.encode())
    assert (len(rows), problems(rows)) == (413, ["line 412"])
    assert cause in rows[411].problem
    assert "ZEBRA" not in rows[411].problem
    assert rows[411].data.startswith(line[:20].decode())


@pytest.mark.parametrize(
    "line",
    ['ana,"never closed,s1', 'ana,"a "b" c",s1', "ana,one, two,s1", "ana,short", "1.23E+15,hi,s1"],
)
def test_broken_csv_row_is_kept_as_it_was_and_holds_up_no_other(read, line):
    rows = read("a.csv", f'user_id,content,session_id\n{line}\nbo,plain,s2\ncy,"quoted",s3\n')
    assert (problems(rows), rows[0].data) == (["line 2"], line)
    assert [row.data["user_id"] for row in rows[1:]] == ["bo", "cy"]


def test_stray_quotation_mark_on_every_line_loses_none(read):
    assert len(read("a.csv", "user_id,content\n" + 'a","b\n' * 5_000)) == 5_000


def test_unquoted_tsv_may_open_a_cell_with_a_quotation_mark(read):
    [row] = read("a.tsv", 'user_id\tcontent\nana\t"Hi" she said\n')
    assert row.data["content"] == '"Hi" she said'


def test_row_above_the_header_is_reported(read):
    assert problems(read("a.csv", "bo,user,hi,s1\n" + CSV)) == ["line 1"]


def test_long_cell_is_read_whole(read):
    [row] = read("a.csv", "user_id,content\nana," + "x" * 1_000_000)
    assert len(row.data["content"]) == 1_000_000


@pytest.mark.parametrize(("name", "good"), [("a.jsonl", GOOD), ("a.csv", "user_id,content\n")])
def test_huge_line_is_reported_and_passed_over(read, monkeypatch, name, good):
    for module in records, csv_files:
        monkeypatch.setattr(module, "MAX_RECORD_CHARS", 100)
    *_, huge, after = read(name, good + "x" * 1_000 + "\n" + GOOD)
    assert "longer than" in huge.problem
    assert (huge.place, after.place) == ("line 2", "line 3")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2026-03-02T09:00:00+05:30", "2026-03-02T09:00:00+05:30"),
        ("2026-03-02 09:00", "2026-03-02T09:00:00+00:00"),
        ("2026/3/2 9:00 PM", "2026-03-02T21:00:00+00:00"),
        ("2026-03-02 09:00:00 UTC", "2026-03-02T09:00:00+00:00"),
        ("2026-03-02 09:00 EST", "2026-03-02T09:00:00-05:00"),
        ("March 2, 2026 at 9:00\u202fam", "2026-03-02T09:00:00+00:00"),
        ("Mon, 02 Mar 2026 09:00:00 +0100", "2026-03-02T09:00:00+01:00"),
        ("Mon Mar 02 2026 09:00:00 GMT+0100 (Central European Time)", "2026-03-02T09:00:00+01:00"),
        ("14.03.2026 09:00", "2026-03-14T09:00:00+00:00"),
        ("3/14/26 9:00", "2026-03-14T09:00:00+00:00"),
        ("20260302", "2026-03-02T00:00:00+00:00"),
        ("1772442000", "2026-03-02T09:00:00+00:00"),
        ("1772442000250", "2026-03-02T09:00:00.250000+00:00"),
    ],
)
def test_time_is_read_with_its_own_offset(read, typed, meant):
    assert read("a.csv", dated(typed))[0].data["occurred_at"] == meant


@pytest.mark.parametrize(
    "typed",
    [
        "09:00",
        "March 2",
        "2026-13-02",
        "31/02/2026",
        "46083.375",
        "1.77244E+12",
        "2026-03-02 9:00 IST",
    ],
)
def test_time_that_would_have_to_be_guessed_is_a_problem(read, typed):
    assert problems(read("a.csv", dated(typed, "2026-03-02"))) == ["line 2"]


@pytest.mark.parametrize(("proof", "meant"), [("13/02/2024", "02-01"), ("02/13/2024", "01-02")])
def test_later_date_settles_the_order_of_an_earlier_one(read, proof, meant):
    assert read("a.csv", dated("01/02/2024", proof))[0].data["occurred_at"][5:10] == meant


@pytest.mark.parametrize("others", [(), ("13/02/2024", "02/13/2024"), ("26/03/02",)])
def test_unsettled_order_stops_the_file_before_its_first_row(tmp_path, others):
    path = tmp_path / "a.csv"
    path.write_text(dated("2024-01-01", "01/02/2024", *others))
    with pytest.raises(InvalidInputError, match=r"line 3.*01/02/2024.*--date-order.*_DATE_ORDER"):
        next(read_rows(path))


def test_given_order_is_used_and_a_date_against_it_is_a_problem(read):
    rows = read("a.csv", dated("01/02/2024", "13/02/2024"), date_order="mdy")
    assert (rows[0].data["occurred_at"][:10], problems(rows)) == ("2024-01-02", ["line 3"])


def test_parquet_types_arrive_as_json_with_offsets_kept(read):
    table = pl.DataFrame(
        {
            "user_id": [7.0, 8.0],
            "content": ["a", "b"],
            "occurred_at": [datetime(2026, 3, 2, 8, tzinfo=UTC), None],
            "metadata": [{"a": date(2026, 1, 2), "b": None}, {"a": None, "b": Decimal("1.5")}],
            "took": [timedelta(seconds=2), None],
        }
    ).with_columns(pl.col("occurred_at").dt.convert_time_zone("Europe/Brussels"))
    first, second = (row.data for row in read("a.parquet", table))
    assert (first["user_id"], first["occurred_at"]) == ("7", "2026-03-02T09:00:00+01:00")
    assert first["metadata"] == {"a": "2026-01-02", "took": "PT2S"}
    assert second == {"user_id": "8", "content": "b", "metadata": {"b": "1.5"}}


def test_bad_parquet_row_keeps_its_number_across_batches(read, monkeypatch):
    monkeypatch.setattr(parquet_files, "BATCH_ROWS", 2)
    times = pl.Series([0, 0, 10**15, 2**62, 0]).cast(pl.Datetime("ms"))
    content = [b"a", b"b", b"c", b"d", b"\xff"]
    rows = read(
        "a.parquet", pl.DataFrame({"user_id": "a", "content": content, "occurred_at": times})
    )
    assert (len(rows), problems(rows)) == (5, ["row 3", "row 4", "row 5"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", "ZEBRA", "jsonl"),
        ("a.csv", "ana,ZEBRA\n", "no header"),
        ("a.csv", "role,content\nuser,ZEBRA\n", "no user_id column"),
        ("a.csv", "user_id,User ID,content\n", "two columns for user_id"),
        ("a.csv", CSV.encode("utf-16"), "UTF-8"),
        ("a.jsonl", JSONL.encode("utf-16"), "UTF-8"),
        ("a.json", '[\n{"content": "ZEBRA"\n]', "line 3"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.parquet", "ZEBRA", "not a Parquet file"),
        ("a.parquet", pl.DataFrame(EVENTS).with_columns(times=FAR_TIMES), "out of range"),
    ],
    ids=range(10),
)
def test_unusable_file_is_refused_with_its_cause(read, name, content, cause):
    with pytest.raises(InvalidInputError, match=cause) as refusal:
        read(name, content)
    assert "ZEBRA" not in str(refusal.value)


def test_missing_file_is_refused(tmp_path):
    assert count_rows(tmp_path / "a.csv") is None
    with pytest.raises(InvalidInputError, match="no file"):
        list(read_rows(tmp_path / "a.csv"))


def test_large_json_document_is_refused_with_a_pointer_to_json_lines(read, monkeypatch):
    monkeypatch.setattr(json_files, "MAX_DOCUMENT_BYTES", 10)
    with pytest.raises(InvalidInputError, match="JSON Lines"):
        read("a.json", json.dumps(EVENTS))


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv"])
def test_empty_file_has_no_rows(read, name):
    assert read(name, "") == []


@pytest.mark.parametrize(
    ("name", "count"), [("clean.jsonl", 2), ("clean[1].parquet", 2), ("array.json", None)]
)
def test_rows_are_counted_where_that_is_cheap(read, tmp_path, name, count):
    read(name, SAVED[name])
    assert count_rows(tmp_path / name) == count


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text('a,;|"\t\n é').map("<{}>".format), max_size=5), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_wrote_is_read_back(tmp_path_factory, texts, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [("content", "user_id"), *((text, "ana") for text in texts)]
        csv.writer(file, delimiter=separator).writerows(rows)
    assert [row.data["content"] for row in read_rows(path)] == texts
