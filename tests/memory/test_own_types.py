"""A tenant's own types of fact. No wording here is among a type's examples."""

# ruff: noqa: F811 - Fixtures are imported.

import json
from typing import Literal

import httpx2
import pytest
from pydantic import BaseModel, Field
from typer.testing import CliRunner

from lorewell import AccessError, FactType, InvalidInputError, Lorewell
from lorewell.cli import app
from lorewell.infra.importers.schema_files import read_types

from support.cluster import pair  # noqa: F401
from support.disk import on_disk, uncompressed  # noqa: F401
from support.fake_llm import FakeLLM, fact, knowing
from support.paths import ROOT
from support.prompts import other_talk, told
from support.servers import bearer, served
from support.talk import about, at, only, said

SUPPORT = ROOT / "examples/support-schema.toml"
CAR = FactType(
    name="car",
    description="The car that the user drives",
    examples=["I drive a [Honda Civic].", "My car is a [2015 Golf]."],
)
ILL = "I suffer from epilepsy."


def typed(well, user_id="u1", **options):
    facts = well.facts(user_id=user_id, **options)
    return [(fact.predicate, fact.object) for fact in facts if fact.schema_version]


def everything(well):
    return b"".join(well.export_lines()).decode()


@pytest.mark.both_ways
def test_one_value_replaces_the_last_and_is_always_told(well):
    well.set_schema(SUPPORT)
    turns = {
        "2026-01-05T20:00Z": "Our account is on the basic plan.",
        "2026-02-05T20:00Z": "My plan is Enterprise now.",
    }
    well.ingest([*other_talk(), *(said(*each) for each in turns.items())])
    assert typed(well) == [("plan", "Enterprise")]
    assert typed(well, as_of=at("2026-02-01")) == [("plan", "Basic")]
    assert told(well, "Thanks!")[0] == "- [2026-02-05] User's plan: Enterprise."


def test_many_values_stand_side_by_side_and_lapse(well):
    well.set_schema(SUPPORT)
    turns = {"2026-01-01": "I'm writing about my order 55120.", "2026-01-20": "My order is 77001."}
    well.ingest(said(*each) for each in turns.items())
    held = [typed(well, as_of=at(day)) for day in ("2026-01-25", "2026-02-10", "2026-03-01")]
    assert [[value for _, value in each] for each in held] == [["55120", "77001"], ["77001"], []]


def test_decoys_and_other_tenants_get_no_typed_fact(well):
    well.set_schema(SUPPORT)
    decoys = [
        "I plan to visit Rome.",
        "What does the Enterprise plan cost?",
        "My sister is on the Pro plan.",
        "I have a basic question.",
        "Our team is free on Friday.",
        "I ordered 12 mugs.",
        "If I had the Pro plan, could I export?",
        "How much would the Team plan cost us?",
        "We might get the Enterprise plan next year.",
        "I'm on the Platinum plan.",
        "Don't remember this: we are on the Pro plan.",
    ]
    well.ingest(said(f"2026-01-{day:02}", text) for day, text in enumerate(decoys, 1))
    well.ingest([said("2026-01-01", f"We are on the Pro plan. {ILL}", tenant="acme")])
    assert typed(well, history=True) == typed(well, tenant="acme") == []
    assert "epilepsy" in everything(well)


def test_short_answer_a_denial_and_a_correction(well):
    well.set_schema(SUPPORT)
    question = said("2026-01-01T09:00Z", "Which plan are you on?", "assistant")
    well.ingest([question, said("2026-01-01T09:01Z", "Team")])
    assert typed(well) == [("plan", "Team")]
    well.ingest([said("2026-02-01", "We are not on the Team plan any more.")])
    assert ("plan", "Team") not in typed(well)
    well.ingest([said("2026-03-01", "We moved from Basic to the Pro plan.")])
    assert well.correct(about("plan: Pro", well).id, object="Free", user_id="u1").always_told


def test_typed_fact_is_set_beside_the_products_record(well):
    well.set_schema(SUPPORT)
    well.ingest([said("2026-01-01", "We are on the Team plan.")])
    well.set_fact("plan", "Pro", user_id="u1", occurred_at="2026-05-05")
    assert told(well, "Thanks!") == [
        "- [2026-05-05, product record] User's plan: Pro.",
        "- [2026-01-01] User's plan: Team.",
        "- [2026-01-01, but the product record of 2026-05-05 says plan: Pro] "
        "User: We are on the Team plan.",
    ]


def test_listed_value_is_set_beside_the_record_though_it_was_never_set(well):
    well.set_schema(SUPPORT)
    well.set_fact("plan", "Pro", user_id="u1", occurred_at="2026-01-01")
    turns = ["I'm on Basic now.", "Free shipping was promised for my order."]
    well.ingest(said(f"2026-02-0{day}", turn) for day, turn in enumerate(turns, 1))
    beside = only(line for line in told(well, "Thanks!") if "but the product record" in line)
    assert beside.endswith("says plan: Pro] User: I'm on Basic now.")


def test_what_another_member_of_a_group_says_is_neither_always_told_nor_set_beside_a_record(well):
    well.set_schema(SUPPORT)
    well.ingest([said("2026-01-01", "We are on the Team plan.", speaker="Bo", overheard=True)])
    well.set_fact("plan", "Pro", user_id="u1", occurred_at="2026-05-05")
    well.apply_schema()
    assert typed(well) == [("plan", "Team")]
    assert told(well, "Thanks!") == ["- [2026-05-05, product record] User's plan: Pro."]


@pytest.mark.both_ways
def test_change_is_a_new_version_and_applies_to_stored_events_on_request(well):
    acme = {"tenant": "acme"}
    well.ingest([said("2026-01-01", "These days I'm driving a Renault Clio.", **acme)])
    assert [well.set_schema([CAR], **acme).version for _ in range(2)] == [1, 1]
    assert well.apply_schema(dry_run=True, **acme).claims_added
    assert typed(well, **acme) == []
    well.apply_schema(**acme)
    assert typed(well, **acme) == [("car", "Renault Clio")]
    well.set_schema([CAR.model_copy(update={"always_told": True})], **acme)
    well.backfill(user_id="u1", **acme)
    first = well.profile(user_id="u1", **acme)[0]
    assert (first.schema_version, first.always_told) == (2, True)
    well.set_schema([], **acme)
    well.apply_schema(**acme)
    assert typed(well, **acme) == []
    assert [len(each.types) for each in well.schemas(**acme)] == [1, 1, 0]


def test_pydantic_model_declares_a_type_with_each_field(well):
    class Customer(BaseModel):
        plan: Literal["Basic", "Pro"] | None = Field(
            description="Their plan", examples=["Pro"], json_schema_extra={"always_told": True}
        )
        pets: list[str] = Field(description="Their pets", examples=["I have a [dog]."])

    plan, pets = well.set_schema(Customer).types
    assert (plan.values, plan.always_told, plan.many) == (("Basic", "Pro"), True, False)
    assert pets.many
    well.ingest([said("2026-01-01", "I'm on the Basic plan.")])
    assert typed(well) == [("plan", "Basic")]


def test_list_field_may_give_lists_as_its_examples():
    class Customer(BaseModel):
        pets: list[str] = Field(description="Their pets", examples=[["dog", "cat"], ["newt"]])

    assert only(read_types(Customer)).examples == ("dog", "cat", "newt")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[plan", "cannot be parsed"),
        ("plan = 3", "one table for each type"),
        ('[plan]\nexamples = ["Pro"]', "'plan': description: Field required"),
        ('[plan]\ndescription = "x"\nexamples = []', "'plan': examples: "),
        ('[plan]\ndescription = "x"\nexamples = ["I am on the Pro plan"]', "1 needs its value"),
        ('[plan]\ndescription = "x"\nexamples = ["Pro"]\nnever_store = true', "never_store: Extra"),
        ('[plan]\ndescription = "x"\nexamples = ["Pro"]\nlasts_days = 0', "lasts_days: "),
        ('["My Plan"]\ndescription = "x"\nexamples = ["Pro"]', "'My Plan': name: "),
        (
            '[a]\ndescription = "x"\nexamples = ["b"]\nnever_stored = true\nalways_told = true',
            "rules out",
        ),
    ],
)
def test_bad_schema_is_refused_with_its_cause(well, tmp_path, text, cause):
    (tmp_path / "schema.toml").write_text(text)
    with pytest.raises(InvalidInputError, match=cause):
        well.set_schema(tmp_path / "schema.toml")
    assert well.schemas() == []


def test_only_a_tenants_admin_declares_its_types(well):
    admin = well.create_key("admin", tenant="acme")
    others = well.create_key(["read", "publish"]), well.create_key("admin", user_id="u1")
    with served(well) as url:
        twice = {"types": [CAR.model_dump()] * 2}
        refused = httpx2.post(f"{url}/v1/put_schema", json=twice, headers=bearer(admin))
        assert (refused.is_client_error, "'car' is declared twice" in refused.text) == (True, True)
        with Lorewell(url, api_key=admin.secret) as remote:
            assert remote.set_schema([CAR]).tenant == "acme"
            with pytest.raises(AccessError):
                remote.apply_schema(tenant="another")
        for key in others:
            with Lorewell(url, api_key=key.secret) as remote, pytest.raises(AccessError):
                remote.set_schema([CAR])
    assert well.schemas() == []


def test_commands(home):
    def run(*words):
        result = CliRunner().invoke(app, ["schema", *map(str, words)])
        assert result.exit_code == 0, result.output
        return result.output

    with Lorewell(home, shards=1) as well:
        well.ingest([said("2026-01-01", ILL)])
    assert "Version 1" in run("set", SUPPORT)
    assert "never stored" in run("show")
    assert "never stored was in 1 event" in run("apply")


def test_every_server_has_the_schema_even_one_that_gets_its_shard_later(pair):
    pair.well.set_schema([CAR])
    pair.move(1, "b")
    assert pair.well.set_schema(SUPPORT).version == 2
    pair.restart()
    for user_id in map(pair.user_in, (0, 1)):
        pair.well.ingest([said("2026-01-01", f"We are on the Pro plan. {ILL}", user_id=user_id)])
        assert typed(pair.well, user_id) == [("plan", "Pro")]
    assert pair.well.apply_schema().users == 8
    exported = everything(pair.well)
    assert "epilepsy" not in exported
    assert [each["version"] for each in json.loads(exported.split("\n")[0])["schemas"]] == [1, 2]


def say_it_every_way(well):
    """Each way has an illness of its own."""
    voice = [{"type": "audio", "transcript": "I was told I have leukaemia."}]
    well.ingest(
        [
            said("2026-01-01T09:00Z", f"I live in Porto. {ILL} Where is my parcel?"),
            said(
                "2026-01-01T09:01Z",
                "Sorry to hear about your epilepsy. It is on its way.",
                "assistant",
            ),
            said("2026-01-01T09:02Z", "Do you have any medical conditions?", "assistant"),
            said("2026-01-01T09:03Z", "Lupus"),
            said("2026-01-02", "Listen.", attachments=voice),
            said("2026-01-03", "Hello", metadata={"health": "gout", "note": "Customer has asthma"}),
            said("2026-01-04", "The patient was diagnosed with hepatitis.", "tool"),
            said("whenever", "My doctor put me on sertraline."),
            {"content": "I have chronic bronchitis."},
            {"kind": "fact", "user_id": "u1", "key": "Health", "value": "anaemia"},
        ]
    )
    well.recall("I have arthritis, which pills should I take?", user_id="u1")
    well.nightly()


ILLNESSES = [
    "epilepsy",
    "Lupus",
    "leukaemia",
    "gout",
    "asthma",
    "hepatitis",
    "sertraline",
    "bronchitis",
    "anaemia",
    "arthritis",
]


def left_on_disk(home):
    return [word for word in ILLNESSES if on_disk(home, word)]


def test_what_is_never_stored_reaches_no_file(uncompressed, home):
    with Lorewell(home, shards=1) as well:
        well.set_schema(SUPPORT)
        say_it_every_way(well)
        with pytest.raises(InvalidInputError, match="never stores"):
            well.add(ILL, user_id="u1")
        with pytest.raises(InvalidInputError, match="never stored"):
            well.set_fact("health", "anaemia", user_id="u1")
        lines = told(well, "Where is my parcel?")
        assert "- [2026-01-01] User: I live in Porto. [not stored]. Where is my parcel?" in lines
        assert not any("stored" in fact.text for fact in well.facts(user_id="u1", history=True))
        assert well.ingest([said("2026-01-01T09:03Z", "Lupus")]).duplicates == 1
    assert on_disk(home, "Porto")
    assert left_on_disk(home) == []


def test_health_category_also_keeps_out_an_aside_that_no_example_is_like(well):
    well.set_schema(SUPPORT)
    aside = "The recipe says grapefruit, but that is forbidden with the heart tablets I take."
    well.ingest([said("2026-01-01", f"{aside} I'm allergic to wool. I live in Porto.")])
    assert only(well.facts(user_id="u1")).object == "Porto"
    assert "tablets" not in everything(well)


def test_answer_that_comes_in_a_later_call_is_withheld_too(well):
    well.set_schema(SUPPORT)
    well.ingest([said("2026-01-01T09:02Z", "Do you take any medication?", "assistant")])
    well.ingest([said("2026-01-01T09:03Z", "Just the blue ones")])
    assert "blue" not in everything(well)


def test_applying_a_schema_removes_it_from_what_is_stored_and_keeps_the_rest(uncompressed, home):
    with Lorewell(home, shards=1) as well:
        say_it_every_way(well)
        well.pin(about("Porto", well).id, user_id="u1")
    assert left_on_disk(home) == ILLNESSES
    with Lorewell(home) as well:
        well.set_schema(SUPPORT)
        assert well.apply_schema(dry_run=True).withheld == well.apply_schema().withheld == 8
        assert well.apply_schema().withheld == 0
        assert about("Porto", well).pinned
        assert not well.nightly().held
    assert left_on_disk(home) == []


def test_deleted_passage_stays_hidden_when_its_turn_is_cut_anew(well):
    turn = f"{'My doctor has diagnosed me with severe epilepsy. ' * 18}\n\nI hid it in the shed."
    well.ingest([said("2026-01-01", turn)])
    found = well.recall("shed", user_id="u1", kinds=["episode"]).items
    well.delete(next(item.id for item in found if "shed" in item.text), user_id="u1")
    well.set_schema(SUPPORT)
    well.apply_schema()
    assert well.recall("shed", user_id="u1", kinds=["episode"]).items == ()


def test_neither_an_import_nor_a_restore_brings_it_back(home, tmp_path):
    with Lorewell(home, shards=1) as well:
        well.ingest([said("2026-01-01", f"I live in Porto. {ILL}")])
        well.export(tmp_path / "before.jsonl")
        well.backup(tmp_path / "backup")
        well.set_schema(SUPPORT)
    Lorewell.restore(tmp_path / "backup", home)
    with Lorewell(home) as restored, Lorewell(tmp_path / "new", shards=1) as new:
        new.set_schema(SUPPORT)
        new.import_file(tmp_path / "before.jsonl")
        for well in (restored, new):
            assert about("Porto", well)
            assert "epilepsy" not in everything(well)


@pytest.mark.both_ways
def test_export_takes_the_schema_along(well, tmp_path):
    with Lorewell(tmp_path / "old", shards=1) as old:
        old.set_schema([CAR])
        old.set_schema(SUPPORT)
        old.export(tmp_path / "all.jsonl")
    well.import_file(tmp_path / "all.jsonl")
    assert [len(each.types) for each in well.schemas()] == [1, 3]


def test_llm_is_shown_the_types_and_finds_what_was_missed(home):
    oblique, hidden = "Finance signed off on the top one.", "The old trouble is back in my knee."
    answer = knowing(
        fact(oblique, "Plan", "enterprise", "User's finance signed off on the top one."),
        fact(hidden, "health", "knee", "User has knee trouble."),
    )
    with FakeLLM(answer) as llm, Lorewell(home, llm_url=llm.url, llm_model="fake") as well:
        well.set_schema(it.model_copy(update={"category": "other"}) for it in read_types(SUPPORT))
        well.ingest([said("2026-01-01", f"{oblique} {hidden}"), said("2026-02-01", ILL)])
        assert "knee" in everything(well)
        assert well.extract().waiting == 0
        assert only(well.profile(user_id="u1")).text == "User's plan: Enterprise."
        assert "knee" not in everything(well)
        shown = json.loads(llm.chats[0].prompt)
        assert [each["name"] for each in shown["types"]] == ["plan", "open_order", "health"]
        assert not any("epilepsy" in chat.prompt for chat in llm.chats)
