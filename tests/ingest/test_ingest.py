"""What is taken in, what is parked, and what is never stored."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import reduce
from io import BytesIO
from pathlib import Path

import pytest

import lorewell.schemas
from lorewell import Event, InvalidInputError, Lorewell, NotFoundError
from lorewell.core.ingest.episodes import PASSAGE_TOKENS

from support.talk import BagEncoder, about, at, only, said, state, texts

pytestmark = pytest.mark.both_ways


def everything(well):
    exported = BytesIO()
    well.export(exported)
    return exported.getvalue().decode()


def test_published_json_schema_is_current():
    published = Path(lorewell.schemas.__file__).with_name("event.schema.json")
    assert json.loads(published.read_bytes()) == Event.model_json_schema()


def test_models_and_dicts_are_the_same_event(well):
    event = said("2026-03-02T09:00Z", "I keep bees.")
    report = well.ingest([Event(**event), event])
    assert (report.accepted, report.duplicates, report.rejected) == (1, 1, 0)


def test_without_ids_two_real_turns_stay_two_and_a_rerun_adds_nothing(well):
    turns = [{"user_id": "u1", "content": "yes"}] * 2
    assert (well.ingest(turns).accepted, well.ingest(turns).duplicates) == (2, 2)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"content": "hi"}, "user_id"),
        ({"user_id": " ", "content": "hi"}, "user_id"),
        ({"user_id": "u1"}, "content is required"),
        ({"user_id": "u1", "content": "hi", "occurred_at": "soon"}, "occurred_at"),
        ({"user_id": "u1", "content": "hi", "role": "wizard"}, "role"),
        ({"user_id": "u1", "kind": "feedback"}, "needs a target"),
        ({"user_id": "u1", "content": "x" * 2_000_001}, "longer than 2,000,000"),
        (
            {
                "user_id": "u1",
                "content": "hi",
                "metadata": reduce(lambda a, _: {"a": a}, range(5000), {}),
            },
            "nested deeper",
        ),
        ({"user_id": "u1", "content": "other words", "event_id": "e1"}, "same id"),
        (42, "an event is an object"),
    ],
)
def test_bad_row_is_parked_with_its_place_and_cause_and_holds_up_no_other(well, row, cause):
    good = {"user_id": "u1", "content": "I keep bees."}
    report = well.ingest([good | {"event_id": "e1"}, row, good | {"event_id": "e2"}])
    assert (report.accepted, report.rejected) == (2, 1)
    letter = only(well.dead_letters())
    assert letter.place == "item 2"
    assert cause in letter.cause


def test_dead_letter_stays_until_it_is_put_right(well):
    well.ingest([{"content": "I keep bees."}])
    letter = only(well.dead_letters())
    assert well.replay(letter.id).rejected == 1
    assert len(well.dead_letters()) == 1
    assert well.replay(letter.id, json.loads(letter.raw) | {"user_id": "u1"}).accepted == 1
    assert (well.dead_letters(), about("bees", well).object) == ([], "bees")
    with pytest.raises(NotFoundError):
        well.replay(letter.id)


@pytest.mark.embedded_only
def test_extractor_fault_parks_that_turn_and_a_replay_recovers_it(well, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(type(well._services.extractor), "extract", lambda *_: 1 / 0)
        assert well.ingest([said("2026-03-02", "I keep bees.")]).rejected == 1
    assert well.replay(only(well.dead_letters()).id).facts == 1


def test_long_turn_is_split_and_its_end_can_be_recalled(well):
    filler = "The committee went over the minutes again. " * 150
    event = said("2026-03-02T09:00Z", f"{filler}The spare key is under the blue flowerpot.")
    assert well.ingest([event]).episodes > 5
    best = well.recall("where is the spare key?", user_id="u1").items[0]
    assert "flowerpot" in best.text
    assert well.count_tokens(best.text) <= PASSAGE_TOKENS


def test_attachments_count_through_their_words(well):
    photo = {"type": "image", "caption": "a red kayak on a lake"}
    voice = {"type": "audio", "transcript": "I keep bees."}
    well.ingest([said("2026-03-02", None, attachments=[photo, voice])])
    assert "kayak" in well.recall("boat", user_id="u1", kinds=["episode"]).context
    assert only(well.facts(user_id="u1")).object == "bees"


def test_scopes_never_mix(home):
    lockers = {("a", "sam"): 41, ("b", "sam"): 77, ("a", "sam1"): 41}
    events = [
        said(
            at("2026-03-02") + timedelta(minutes=copy),
            f"My locker is number {number}.",
            user_id=user,
            tenant=tenant,
        )
        for copy in range(100)
        for (tenant, user), number in lockers.items()
    ]
    with Lorewell(home, shards=1) as well, ThreadPoolExecutor(4) as pool:
        list(pool.map(well.ingest, (events[start::20] for start in range(20))))
        well.nightly(at("2026-03-03"))
        for (tenant, user), number in lockers.items():
            fact = only(well.facts(user_id=user, tenant=tenant))
            assert (str(number) in fact.text, len(fact.sources)) == (True, 100)
        assert "77" not in well.recall("locker 77", user_id="sam", tenant="a").context
        for call in (well.get, well.delete, well.pin, well.history, well.sources):
            with pytest.raises(NotFoundError):
                call(fact.id, user_id="sam", tenant="a")
        assert well.facts(user_id="*", tenant="a") == well.facts(user_id="%", tenant="a") == []
        for nobody in ("", " ", None):
            with pytest.raises(InvalidInputError, match="user_id"):
                well.recall("locker", user_id=nobody)


def test_bulk_import_resumes_reports_its_broken_line_and_keeps_the_present(tmp_path):
    turns = [said(f"{at('2023-01-01') + timedelta(hours=n)}", f"Step {n}") for n in range(999)]
    turns[500]["content"] = "I live in Porto"
    random.Random(0).shuffle(turns)
    lines = [json.dumps(turn) for turn in turns]
    lines.insert(411, '{"user_id": "u1", "content": "cut off')
    (path := tmp_path / "old.jsonl").write_text("\n".join(lines))

    class Interrupted(BagEncoder):
        batches = 0

        def encode(self, texts):
            self.batches += len(texts) > 100
            if self.batches == 2:
                raise KeyboardInterrupt
            return super().encode(texts)

    with Lorewell(tmp_path / "a", encoder=Interrupted()) as well:
        well.ingest([said("2026-02-01T12:00Z", "I live in Tartu.")])
        with pytest.raises(KeyboardInterrupt):
            well.ingest_file(path)
    with Lorewell(tmp_path / "a", encoder=BagEncoder()) as well:
        report = well.ingest_file(path)
        assert (report.duplicates, report.accepted) == (499, 500)
        assert only(well.dead_letters()).place == "line 412"
        assert only(well.facts(user_id="u1")).object == "Tartu"
        assert about("Porto", well, history=True).valid_from.year == 2023
        assert well.ingest_file(path).accepted == 0
        well.export(tmp_path / "export.jsonl")
        with Lorewell(tmp_path / "b", encoder=BagEncoder()) as copy:
            assert copy.import_file(tmp_path / "export.jsonl").users == 1
            assert state(copy) == state(well)
            assert everything(copy) == everything(well)


def test_every_message_shape_is_taken_and_only_words_are_kept(well):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "I keep bees."}, image]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "14 C, rain"},
        {"role": "assistant"},
        {"role": "user", "content": "nice \ud83d \u0000"},
    ]
    assert well.ingest({"user_id": "u1", **message} for message in messages).accepted == 5
    assert only(well.facts(user_id="u1")).object == "bees"
    found = well.recall("weather \ud83d \u0000", user_id="u1")
    assert sorted(texts(found.items)) == ["User keeps bees.", "nice"]
    assert "AAAA" not in everything(well)


def test_secret_reaches_no_table_dead_letter_or_encoder(home):
    class Listening(BagEncoder):
        heard = ""

        def encode(self, texts):
            self.heard += " ".join(texts)
            return super().encode(texts)

    login = "postgres://app:FAKE-pw-0000@db.invalid/shop"
    harmless = "I use a password manager. See commit 9fceb02d0ae598e95dc970b74767f19372d61af8."
    encoder = Listening()
    with Lorewell(home, encoder=encoder) as well:
        well.ingest(
            [
                said(
                    "2026-03-02", f"We use Postgres. The login is {login}", metadata={"db": login}
                ),
                said("2026-03-03", harmless),
                {"content": login},
            ]
        )
        well.add(f"The shop's database is {login}", user_id="u1")
        well.recall(login, user_id="u1")
        stored = everything(well)
        assert about("Postgres", well).object == "Postgres"
    assert "db.invalid" in stored
    assert "db.invalid" in encoder.heard
    assert "FAKE-pw" not in stored + encoder.heard
    assert harmless in stored


@pytest.mark.parametrize(
    "text", ["\x1b[32mI'm allergic to sesame.\x1b[0m", "I’m\u00a0allergic\u00a0to\u00a0sesame."]
)
def test_text_pasted_from_a_terminal_or_a_web_page_reads_as_typed(well, text):
    well.ingest([said("2026-03-02", text)])
    assert texts(well.facts(user_id="u1")) == ["User is allergic to sesame."]
