"""Facts that the product sets, and its business events and tools' results."""

# ruff: noqa: F811 - Fixtures are imported.

import asyncio
import json
from enum import Enum
from itertools import permutations

import httpx2
import polars as pl
import pytest
from typer.testing import CliRunner

from lorewell import AccessError, AsyncLorewell, Event, InvalidInputError, Lorewell
from lorewell.cli import app
from lorewell.core.memory.mentions import Bearing, Matter
from lorewell.publisher import Publisher
from lorewell.tasks.ingest.consume import drain

from support.broker import produce
from support.cluster import pair  # noqa: F401
from support.disk import on_disk, uncompressed  # noqa: F401
from support.fake_llm import FakeLLM, knowing
from support.prompts import other_talk, told
from support.servers import bearer, served
from support.talk import about, at, only, said, texts

pytest_plugins = ["support.broker"]

RECORD = "- [2026-05-05, product record] User's plan: Pro."
BUT = "but the product record of 2026-05-05 says"


def keyed(when, value, key="plan", user_id="u1", **fields):
    event = {"kind": "fact", "user_id": user_id, "key": key, "value": value, "occurred_at": when}
    return event | fields


def values(well, user_id="u1", **options):
    facts = well.facts(user_id=user_id, **options)
    return {fact.predicate: fact.object for fact in facts if fact.keyed}


LIFE = [keyed("2026-01-01", "Basic"), keyed("2026-03-01", None), keyed("2026-05-05", "Pro")]


def assert_has_lived(well):
    days = ("2026-02-01", "2026-04-01", "2026-06-01")
    held = [values(well, as_of=at(day)) for day in days]
    assert held == [{"plan": "Basic"}, {}, {"plan": "Pro"}]


@pytest.mark.both_ways
def test_latest_value_holds_none_ends_it_and_history_is_kept(well):
    well.set_fact("plan", "Pro", user_id="u1", occurred_at=at("2026-05-05"), metadata={"by": "crm"})
    well.set_fact("plan", "Basic", user_id="u1", occurred_at="2026-01-01")
    well.set_fact("plan", None, user_id="u1", occurred_at="2026-03-01")
    assert_has_lived(well)
    fact = only(well.facts(user_id="u1"))
    assert only(well.sources(fact.id, user_id="u1")).metadata == {"by": "crm"}
    assert "set by the product" in well.history(fact.id, user_id="u1")[0].cause
    for value in ("Team", "Pro", None):
        well.set_fact("plan", value, user_id="u1")
        assert values(well) == ({"plan": value} if value else {})


def test_order_of_arrival_does_not_matter(tmp_path):
    events, outcomes = [*LIFE, keyed("2026-05-05", "Team")], []
    for number, order in enumerate(list(permutations(events))[::5]):
        with Lorewell(tmp_path / str(number), shards=1) as well:
            for event in order:
                well.ingest([event])
            outcomes.append(well.facts(user_id="u1", history=True))
    assert len(outcomes[0]) == 4
    assert all(each == outcomes[0] for each in outcomes)


@pytest.mark.both_ways
def test_events_may_be_dicts_or_models_and_a_replay_adds_nothing(well):
    assert well.ingest(LIFE).accepted == 3
    assert well.ingest([Event(**event) for event in LIFE]).duplicates == 3
    assert_has_lived(well)


@pytest.mark.both_ways
def test_values_keep_their_form_and_keys_that_read_alike_are_one(well):
    given = {"seats": 0, "trial": False, "rate": 2.5, "version": "v1.2", "billingCity": "Oslo"}
    for key, value in (*given.items(), ("version", "v1-2"), ("billing_city", "Ghent")):
        well.set_fact(key, value, user_id="u1")
    held = {"seats": "0", "trial": "false", "rate": "2.5", "version": "v1-2"}
    assert values(well) == held | {"billing_city": "Ghent"}


def test_key_that_ends_in_capitals_is_the_same_in_snake_case(well):
    well.set_fact("customerID", 1, user_id="u1")
    well.set_fact("customer_id", 2, user_id="u1")
    assert values(well) == {"customer_id": "2"}


@pytest.mark.both_ways
def test_enum_and_time_are_kept_as_json_has_them(well):
    names = Enum("Names", {"KEY": "plan", "VALUE": "Pro"}, type=str)
    well.set_fact(names.KEY, names.VALUE, user_id="u1", metadata={"was": names.VALUE})
    well.set_fact("level", Enum("Level", ["LOW"]).LOW, user_id="u1")
    well.set_fact("renewal", at("2026-01-02T03:04"), user_id="u1")
    assert values(well) == {"plan": "Pro", "level": "1", "renewal": "2026-01-02T03:04:00Z"}
    assert about("Pro", well).metadata == {"was": "Pro"}


@pytest.mark.parametrize("ids", [(9, 10), ("crm-99", "crm-100"), ("019f", "01a0")])
def test_at_one_instant_the_greater_id_holds(well, ids):
    well.ingest([keyed("2026-01-01", "Pro", event_id=ids[1])])
    well.ingest([keyed("2026-01-01", "Basic", event_id=ids[0])])
    assert values(well) == {"plan": "Pro"}


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_file_of_facts(well, tmp_path, suffix):
    table, path = pl.DataFrame(LIFE), tmp_path / f"plans.{suffix}"
    getattr(table, f"write_{suffix.replace('jsonl', 'ndjson')}")(path)
    assert well.ingest_file(path).accepted == 3
    assert_has_lived(well)


def test_columns_may_be_mapped_and_stay_metadata_in_other_events(well, tmp_path):
    path = tmp_path / "crm.csv"
    path.write_text("user_id,kind,Field,New\nu1,fact,plan,Pro\n")
    well.ingest_file(path, columns={"key": "Field", "value": "New"})
    assert values(well) == {"plan": "Pro"}
    path.write_text("event_id,user_id,content,Category,value\ne1,u1,Hello,billing,7\n")
    well.ingest_file(path)
    well.ingest([said("2026-01-01", "Hi", event_id="e2", category="billing", key=[1])])
    kept = [event.metadata for event in well.events(["e1", "e2"], user_id="u1")]
    assert kept == [{"Category": "billing", "value": "7"}, {"category": "billing", "key": [1]}]


def test_through_kafka_from_the_publisher_and_from_any_producer(well, kafka):
    with Publisher(kafka.bootstrap_servers, topic=kafka.topic) as publisher:
        publisher.publish_all(LIFE)
    produce(kafka, [keyed("2026-01-01", 5, "seats"), keyed("2026-01-02", None, "seats")])
    assert drain(kafka, well.ingest_rows).accepted == 5
    assert_has_lived(well)


def test_through_the_async_client_and_the_command(home):
    async def set_plan():
        async with AsyncLorewell(home, shards=1) as well:
            await well.set_fact("plan", "Basic", user_id="u1", occurred_at="2026-01-01")

    asyncio.run(set_plan())
    for rest, code in (("--end --at 2026-03-01", 0), ("Pro --at 2026-05-05", 0), ("", 2)):
        assert CliRunner().invoke(app, f"set-fact plan --user u1 {rest}").exit_code == code
    with Lorewell(home) as well:
        assert_has_lived(well)


def test_key_needs_the_publish_role_and_stays_with_its_tenant_and_user(well):
    own, reader = well.create_key("publish", tenant="acme", user_id="u1"), well.create_key("read")
    with served(well) as url:
        body = {"key": "plan", "value": "Pro", "user_id": "u1"}
        assert httpx2.post(f"{url}/v1/set_fact", json=body, headers=bearer(own)).is_success
        for key, user_id in ((own, "u2"), (reader, "u1")):
            with Lorewell(url, api_key=key.secret) as remote, pytest.raises(AccessError):
                remote.set_fact("plan", "Free", user_id=user_id)
    assert (values(well, tenant="acme"), values(well)) == ({"plan": "Pro"}, {})


def test_each_of_several_servers_takes_its_own_users_facts(pair):
    pair.move(1, "b")
    for user_id in map(pair.user_in, (0, 1)):
        pair.well.set_fact("plan", user_id, user_id=user_id)
        assert values(pair.well, user_id) == {"plan": user_id}


@pytest.mark.both_ways
def test_bad_fact_is_refused_with_its_cause_and_ends_nothing(well):
    well.ingest(LIFE)
    for key, value, more, cause in (
        ("--", "x", {}, "key: must have a letter"),
        ("plan", "x" * 2_001, {}, "value: must have at most"),
        ("plan", {"a": 1}, {}, "value: "),
        ("plan", "x", {"category": "billing"}, "category: .*identity"),
        ("plan", "x", {"occurred_at": "soon"}, "occurred_at: "),
    ):
        with pytest.raises(InvalidInputError, match=cause):
            well.set_fact(key, value, user_id="u1", **more)
    assert well.dead_letters() == []
    misspelt = {"kind": "fact", "user_id": "u1", "key": "plan", "val": "Team"}
    assert "needs a key and a value" in only(well.ingest([misspelt]).rejections).cause
    assert values(well) == {"plan": "Pro"}


def test_secret_is_masked_by_its_key_or_its_shape(well):
    for key, value in (("wifi_password", "FAKEpass"), ("card", 4111111111111111), ("pin", 4821)):
        well.set_fact(key, value, user_id="u1")
    assert set(values(well).values()) == {"[secret]"}
    assert not well.nightly().held


def test_nothing_said_ends_merges_or_fades_it(home):
    with (
        FakeLLM(knowing()) as llm,
        Lorewell(home, shards=1, llm_url=llm.url, llm_model="fake") as well,
    ):
        well.set_fact("lives_in", "Ghent", user_id="u1", occurred_at="2001-01-01", category="plan")
        well.set_fact("lives in town", "Ghent", user_id="u1", occurred_at="2001-01-01")
        before = well.facts(user_id="u1")
        turns = ["I live in Ghent.", "I moved to Porto.", "Forget where I live.", "I keep bees."]
        well.ingest(said(f"2026-02-0{day}", turn) for day, turn in enumerate(turns, 1))
        well.backfill()
        assert not well.nightly(at("2090-01-01")).held
        assert [fact for fact in well.facts(user_id="u1") if fact.keyed] == before
        extractions = [chat.prompt for chat in llm.chats if "turns" in json.loads(chat.prompt)]
        assert extractions
        assert not any("User's lives in" in prompt for prompt in extractions)


def test_undo_brings_back_the_last_value_and_only_the_product_sets_another(well):
    well.ingest([LIFE[0]])
    well.ingest([LIFE[1]])
    basic = about("Basic", well, history=True)
    well.undo(well.history(basic.id, user_id="u1")[-1].id, user_id="u1")
    assert values(well) == {"plan": "Basic"}
    with pytest.raises(InvalidInputError, match="set_fact"):
        well.correct(basic.id, "I'm on the Team plan.", user_id="u1")
    with pytest.raises(InvalidInputError, match="product"):
        well.delete(basic.id, user_id="u1", spare_pinned=True)
    well.delete(basic.id, user_id="u1")
    assert values(well) == {}
    well.set_fact("plan", "Basic", user_id="u1")
    assert values(well) == {"plan": "Basic"}


def test_erasing_its_event_leaves_no_trace_and_the_value_before(uncompressed, home):
    with Lorewell(home, shards=1) as well:
        well.ingest([LIFE[0]])
        event_id = well.set_fact("plan", "Zanzibar", user_id="u1", occurred_at="2026-05-05")
        well.nightly()
    assert on_disk(home, "Zanzibar")
    with Lorewell(home) as well:
        well.erase(user_id="u1", event_id=event_id)
        well.purge()
        assert values(well) == {"plan": "Basic"}
    assert on_disk(home, "Zanzibar") == []


def test_it_outlasts_retention_an_export_and_a_backup(home, tmp_path):
    with Lorewell(home, shards=1, retention_days=30) as well:
        well.ingest([*LIFE[:2], keyed("2026-05-05", "Pro", event_id="last")])
        well.export(tmp_path / "all.jsonl")
        well.nightly(at("2026-12-01"))
        assert well.events(["last"], user_id="u1") == []
        well.backup(tmp_path / "backup")
    Lorewell.restore(tmp_path / "backup", tmp_path / "restored")
    with Lorewell(tmp_path / "restored") as restored, Lorewell(tmp_path / "new", shards=1) as new:
        new.import_file(tmp_path / "all.jsonl")
        assert_has_lived(restored)
        assert_has_lived(new)


def test_key_of_a_space_is_one_whoever_sets_it(well):
    for day, user_id, value in ((1, "u1", "EU is down"), (2, "u2", "none known")):
        well.grant("status", user_id=user_id)
        well.ingest([keyed(f"2026-01-0{day}", value, "outage", user_id, space="status")])
    assert texts(well.facts(user_id="u1", space="status")) == ["status's outage: none known."]


def test_keyed_facts_lead_the_profile_and_leave_room_for_an_allergy(well):
    well.ingest([said("2026-01-01", "I'm allergic to sesame.")])
    well.ingest(keyed("2026-02-01", f"x{n}", f"setting {n}") for n in range(60))
    well.ingest([LIFE[2]])
    assert well.profile(user_id="u1")[0].object == "Pro"
    lines = told(well, "Thanks!")
    assert RECORD in lines
    assert "product record" in lines[0]
    assert "- [2026-01-01] User is allergic to sesame." in lines


def test_contradiction_is_told_with_both_sources_and_dates_amid_other_talk(well):
    aside = "Export is greyed out, is that because we only have the Starter plan?"
    turns = [said("2026-02-01T20:00Z", "I'm on the Basic plan."), said("2026-05-09T20:00Z", aside)]
    well.ingest([*other_talk(), *turns, LIFE[2]])
    for turn in ("Which plan am I on?", "Suggest a soup.", "Thanks!"):
        lines = told(well, turn)
        assert lines[0] == RECORD
        assert {line for line in lines if BUT in line} == {
            f"- [2026-02-01, {BUT} plan: Pro] User: I'm on the Basic plan.",
            f"- [2026-05-09, {BUT} plan: Pro] User: {aside}",
        }
    found = well.recall("Which plan am I on?", user_id="u1", k=1)
    assert "Pro" in found.context
    assert "Basic" in found.context
    earlier = well.recall("Which plan am I on?", user_id="u1", as_of=at("2026-03-01"))
    assert "product record" not in earlier.context


def test_change_to_a_value_that_was_never_set_is_told_beside_the_record(well):
    turns = ["I'm on the Pro plan and can't export.", "I downgraded to Starter"]
    well.ingest([LIFE[2], *(said(f"2026-06-0{day}", it) for day, it in enumerate(turns, 1))])
    assert [line for line in told(well, "Thanks!") if BUT in line] == [
        f"- [2026-06-02, {BUT} plan: Pro] User: I downgraded to Starter"
    ]


def test_record_stays_where_the_budget_has_no_room_for_what_was_said_against_it(well):
    well.ingest([said("2026-06-01", f"I'm on the Basic plan, {'and so on, ' * 30}ok."), LIFE[2]])
    assert told(well, "Thanks!", memory_budget=120) == [RECORD]


def test_answers_extracted_facts_and_other_words_are_set_beside_the_record(well):
    question = said("2026-06-02T09:00Z", "How many seats do you have?", "assistant")
    turns = [said("2026-06-01", "I live in Porto."), question, said("2026-06-02T09:01Z", "12")]
    records = {"city": "Ghent", "seats": 5, "device": "Pixel 8"}
    well.ingest([*turns, said("2026-06-03", "I use an iPhone 15.")])
    well.ingest(keyed("2026-05-05", value, key) for key, value in records.items())
    assert [line.partition(BUT)[2] for line in told(well, "Thanks!") if BUT in line] == [
        " city: Ghent] User: I live in Porto.",
        " seats: 5] Assistant: How many seats do you have? / User: 12",
        " device: Pixel 8] User: I use an iPhone 15.",
    ]


def test_what_was_said_of_an_ended_fact_is_told_as_ended(well):
    well.ingest([LIFE[0], said("2026-02-01", "I'm on the Basic plan."), LIFE[1]])
    [line] = told(well, "Which plan am I on?")
    assert "product record of 2026-03-01 says plan Basic has ended" in line


def test_projects_record_stays_in_its_project_even_once_it_has_ended(well):
    well.ingest([said("2026-02-01", "I'm on the Basic plan.", project="blog")])
    for project in ("shop", "wiki"):
        well.set_fact("plan", "Pro", user_id="u1", occurred_at="2026-05-05", project=project)
    well.set_fact("plan", None, user_id="u1", project="wiki")
    assert told(well, "Thanks!", project="shop") == [RECORD]
    assert not any("record" in line for line in told(well, "Which plan?", project="blog"))


def test_hidden_turn_is_not_brought_back_by_a_record(well):
    well.ingest([said("2026-02-01", "I'm on the Basic plan."), LIFE[2]])
    passage = only(well.recall("Basic plan", user_id="u1", kinds=["episode"]).items)
    well.delete(passage.id, user_id="u1")
    assert not any("I'm on" in line for line in told(well, "Which plan am I on?"))


@pytest.mark.parametrize(
    ("text", "bearing"),
    [
        ("i have the enterprise plan, why is export locked?", Bearing.DIFFERS),
        ("my subscription is Starter", Bearing.DIFFERS),
        ("We only pay for the free tier.", Bearing.DIFFERS),
        ("I'm still on Basic.", Bearing.DIFFERS),
        ("I cancelled Pro yesterday.", Bearing.DIFFERS),
        ("I'm not on the Pro plan.", Bearing.DIFFERS),
        ("We moved from Pro to Team.", Bearing.DIFFERS),
        ("I downgraded to Starter", Bearing.DIFFERS),
        ("We've just upgraded from Pro to Scale, so why the limit?", Bearing.DIFFERS),
        ("we downgraded last week", Bearing.DIFFERS),
        ("I cancelled my subscription.", Bearing.DIFFERS),
        ("I'm on the Pro Plus plan.", Bearing.DIFFERS),
        ("I had the Pro plan, but cancelled it.", Bearing.DIFFERS),
        ("I used to be on the Pro plan.", Bearing.DIFFERS),
        ("I'm on the pro plan.", Bearing.AGREES),
        ("I upgraded to Pro.", Bearing.AGREES),
        ("I'm on the Pro Plan and can't export.", Bearing.AGREES),
        ("Export doesn't work, although I'm on the Pro plan.", Bearing.AGREES),
        ("I upgraded my laptop.", Bearing.NONE),
        ("I upgraded to Windows 11.", Bearing.NONE),
        ("How do I downgrade to Starter?", Bearing.NONE),
        ("I plan to visit Rome.", Bearing.NONE),
        ("My plan is to lose weight.", Bearing.NONE),
        ("Sounds like a plan!", Bearing.NONE),
        ("I made a meal plan for the week.", Bearing.NONE),
        ("What plans do you offer?", Bearing.NONE),
        ("I have a basic question.", Bearing.NONE),
    ],
)
def test_what_a_passage_says_of_a_key(text, bearing):
    assert Matter("plan", "Pro", frozenset({"Basic"})).bearing(text) == bearing


@pytest.mark.parametrize(
    ("key", "value", "text", "bearing"),
    [
        ("seats", "5", "We have 12 seats and 5 admins.", Bearing.DIFFERS),
        ("seats", "5", "We have twelve seats.", Bearing.DIFFERS),
        ("seats", "5", "We have five seats.", Bearing.AGREES),
        ("seats", "5", "We have 5,000 seats.", Bearing.DIFFERS),
        ("seats", "5000", "We have 5,000 seats.", Bearing.AGREES),
        ("seat_count", "5", "We have 12 seats.", Bearing.DIFFERS),
        ("rate", "2.5", "I ran 2.5 km.", Bearing.NONE),
        ("newsletter", "true", "I unsubscribed from the newsletter.", Bearing.DIFFERS),
        ("newsletter", "false", "I unsubscribed from the newsletter.", Bearing.AGREES),
        ("autopay_enabled", "false", "I turned autopay on yesterday.", Bearing.DIFFERS),
        ("autopay", "false", "I turned autopay off.", Bearing.AGREES),
        ("autopay", "true", "My autopay is on.", Bearing.AGREES),
        ("plan", "pro", "I cancelled Pro yesterday.", Bearing.DIFFERS),
        ("plan_name", "Pro", "My name is Ana.", Bearing.NONE),
        ("plan_name", "Pro", "I'm on the Basic plan.", Bearing.DIFFERS),
        ("company_name", "Acme", "Our company name is Initech.", Bearing.DIFFERS),
        ("first_name", "Anna", "My name is Ana.", Bearing.DIFFERS),
    ],
)
def test_what_a_passage_says_of_other_keys_and_values(key, value, text, bearing):
    assert Matter(key, value).bearing(text) == bearing


@pytest.mark.both_ways
def test_business_event_and_tool_result_are_recalled_only_if_the_product_asks(well):
    failed, fixed = "`npm test` fails with ECONNREFUSED 5432", "`docker compose up -d db` helps"
    well.ingest(
        [
            *other_talk(),
            said("2026-01-05T20:00Z", "I'm on the Basic plan."),
            said("2026-02-05T20:00Z", "Plan changed to Pro", "system", remember=True),
            said("2026-02-06T20:00Z", "Plan changed to Secret", "system"),
            said("2026-03-01T20:00Z", failed, "tool", remember=True),
            said("2026-03-01T20:02Z", fixed, "tool", remember=True),
        ]
    )
    plans = "\n".join(told(well, "Which plan am I on?"))
    assert "- [2026-02-05] System: Plan changed to Pro" in plans
    assert "Secret" not in plans
    assert f"- [2026-03-01] Tool: {fixed}" in told(well, "I get ECONNREFUSED 5432")
    assert fixed in well.recall("ECONNREFUSED 5432", user_id="u1", k=1).context
