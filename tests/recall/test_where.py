"""`where`: filters over events' metadata, categories and dates."""

import asyncio
import tarfile
from datetime import UTC, date, datetime, timedelta

import pytest

from lorewell import AsyncLorewell, InvalidInputError, Lorewell

from support.commands import as_json, lorewell
from support.disk import on_disk, uncompressed  # noqa: F401
from support.feedback import Product
from support.paths import ROOT
from support.talk import BagEncoder, about, at, only, said, texts

T1, T2 = {"ticket": "T-1"}, {"ticket": "T-2"}
TICKETS = [
    said(
        "2025-01-10T23:30-05:00",
        "I live in Porto.",
        metadata=T1 | {"priority": 1, "tags": ["home", "vip"], "customer": {"tier": "platinum"}},
    ),
    said("2025-02-10", "I play the oboe.", metadata=T2 | {"priority": "10", "open": True}),
    said(
        "2025-03-10", "I'm allergic to sesame.", metadata={"category": "food", "due": "2025-04-01"}
    ),
]
IN_SHOP = [
    event | {"project": "shop", "content": event["content"].replace("I play", "We play")}
    for event in TICKETS
]
WORDS = ("Porto", "oboe", "sesame")
FILTERS = [
    (T1, "Porto"),
    ({"ticket": ["T-1", "T-2"]}, "Porto oboe"),
    ({"ticket": {"T-2", None}}, "oboe sesame"),
    ({"ticket": []}, ""),
    ({"ticket": {"ne": "T-1"}}, "oboe sesame"),
    ({"ticket": {"nin": ["T-1", None]}}, "oboe"),
    ({"ticket": "T-1' OR '1'='1"}, ""),
    ({"'); DROP TABLE events; --": 1}, ""),
    ({"priority": 10}, "oboe"),
    ({"priority": {"gt": 1, "lte": 10}}, "oboe"),
    ({"priority": {"lt": 2}, "ticket": "T-2"}, ""),
    ({"open": True}, "oboe"),
    ({"priority": True}, ""),
    ({"tags": "vip"}, "Porto"),
    ({"customer.tier": "platinum"}, "Porto"),
    ({"due": {"lt": date(2025, 5, 1)}}, "sesame"),
    ({"category": ["health", "identity"]}, "Porto sesame"),
    ({"metadata.category": "food"}, "sesame"),
    ({"occurred_at": "2025-01-10"}, "Porto"),
    ({"occurred_at": {"gt": "2025-01-10", "lte": "2025-02-10"}}, "oboe"),
    ({"occurred_at": {"gte": at("2025-01-11T04:00")}}, "Porto oboe sesame"),
    ({}, "Porto oboe sesame"),
]


def told(well, query, **options):
    return str(well.prompt(query, user_id="u1", **options).messages)


def everything(well, query, **options):
    """All that the three calls return."""
    found = well.recall(query, user_id="u1", history=True, k=50, **options)
    built = well.prompt(query, user_id="u1", **options)
    return f"{found} {built} {well.facts(user_id='u1', history=True, **options)}"


@pytest.mark.both_ways
def test_each_kind_of_condition_picks_the_same_in_recall_prompt_and_facts(well):
    well.ingest(TICKETS)
    for where, expected in FILTERS:
        shown = (
            well.recall("what do you know about me?", user_id="u1", where=where).context,
            told(well, "What do you know about me?", where=where),
            str(texts(well.facts(user_id="u1", where=where))),
        )
        for text in shown:
            assert [word for word in WORDS if word in text] == expected.split(), where


@pytest.mark.both_ways
def test_items_and_facts_carry_the_metadata_of_the_events_that_pass(well):
    well.ingest([said("2025-01-10", "I live in Porto.", metadata=T1 | {"by": "mail"})])
    first = well.recall("Porto", user_id="u1").items[0]
    assert first.metadata == T1 | {"by": "mail"}
    assert first in {first}
    well.ingest([said("2025-02-10", "I live in Porto.", metadata=T2)])
    fact = about("Porto", well)
    assert fact.metadata == well.get(fact.id, user_id="u1").metadata == T2 | {"by": "mail"}
    assert about("Porto", well, where=T2).metadata == T2
    assert well.recall("Porto", user_id="u1", where=T1).items[0].metadata["ticket"] == "T-1"
    assert only(well.prompt("Where do I live?", user_id="u1", where=T2).profile).metadata == T2
    assert well.facts(user_id="u1", where=T2 | {"by": "mail"}) == []


@pytest.mark.both_ways
def test_bad_filter_is_refused_with_its_cause(well):
    causes = [
        ("ticket=1", "dictionary"),
        ({"": 1}, "name"),
        ({"priority": {"$gte": 1}}, r"priority.*\$gte.*operators"),
        ({"priority": {}}, "needs a value"),
        ({"priority": {"gte": "high"}}, "gte takes a number"),
        ({"priority": {"gte": True}}, "gte takes a number"),
        ({"ticket": [["T-1"]]}, "ticket.*a value must be"),
        ({"category": "billing"}, "health.*metadata.category"),
        ({"category": {"gt": "health"}}, "no order"),
        ({"occurred_at": "last week"}, "occurred_at.*a day or a time"),
        ({"occurred_at": {"lt": 2026}}, "a day or a time"),
    ]
    for where, cause in causes:
        with pytest.raises(InvalidInputError, match=cause):
            well.recall("leak", user_id="nobody", where=where)
        with pytest.raises(InvalidInputError, match=cause):
            well.prompt("thanks", user_id="nobody", where=where)
        with pytest.raises(InvalidInputError, match=cause):
            well.facts(user_id="nobody", where=where)


def test_closer_matches_that_are_filtered_out_crowd_out_nothing(home):
    crowd = [
        said("2025-01-10", f"coffee coffee {n}", role="assistant", metadata=T2) for n in range(700)
    ]
    far = [f"we spoke of {it} and then of some coffee" for it in ("bills", "keys", "vans")]
    with Lorewell(home, shards=1, encoder=BagEncoder()) as well:
        well.ingest([*crowd, *(said("2025-01-09", it, "assistant", metadata=T1) for it in far)])
        assert {*texts(well.recall("coffee", user_id="u1", k=3).items)}.isdisjoint(far)
        assert {*texts(well.recall("coffee", user_id="u1", k=3, where=T1).items)} == {*far}


def test_nothing_filtered_out_returns_as_a_later_turn_a_question_or_a_summary(well):
    talk = [
        ("I live in Porto.", "user", T1),
        ("Which number is on your ZEBRA card?", "assistant", T2),
        ("10442", "user", T1),
        ("I moved to Ghent.", "user", T2),
        ("I play the oboe.", "user", T1),
    ]
    well.ingest(
        said(f"2025-01-10T09:0{n}", text, role, session_id="s1", metadata=ticket)
        for n, (text, role, ticket) in enumerate(talk)
    )
    well.nightly(at("2025-01-11"))
    assert any("Ghent" in text for text in texts(well.summaries(user_id="u1")))
    queries = ("Where do I live?", "10442", "Summarise our last session")
    unfiltered, shown = (
        " ".join(everything(well, q, where=it) for q in queries) for it in ({}, T1)
    )
    assert all(word in unfiltered for word in ("Ghent", "Which number"))
    assert not any(word in shown for word in ("Ghent", "Which number", "T-2"))
    assert "superseded in whole or part] User: I live in Porto." in told(well, queries[0], where=T1)


def test_rival_and_repeat_of_a_fact_are_filtered_too(well):
    well.ingest(
        [
            said("2025-01-10", "I live in Porto.", metadata=T1),
            said("2025-01-10", "I live in Ghent.", metadata=T2),
            said("2025-02-01", "Always answer in French.", metadata=T1),
            said("2025-02-02", "Never use emojis.", metadata=T1),
            said("2025-02-03", "Always answer in French. What is a ZEBRA?", metadata=T2),
        ]
    )
    assert well.recall("Where do I live?", user_id="u1").questions
    assert "ZEBRA" in told(well, "thanks")
    shown = everything(well, "Where do I live?", where=T1)
    assert "Porto" in shown
    assert not any(word in shown for word in ("Ghent", "ZEBRA"))


def test_lesson_is_filtered_by_the_events_that_taught_it(well):
    product = Product(well, metadata=T1)
    reply = product.answer("How do I export the invoices?", "Use the menu.")
    product.judge(reply, "correction", "The export needs the ZEBRA flag to be set first.")
    well.flywheel()
    assert "ZEBRA" in told(well, "How do I export the invoices?", where=T1)
    assert "ZEBRA" not in told(well, "How do I export the invoices?", where=T2)


def test_corrected_fact_is_found_by_the_filter_that_found_the_old_one(well):
    well.ingest(TICKETS)
    for city in ("Ghent", "Lisbon"):
        old = only(well.facts(user_id="u1", where=T1))
        well.correct(old.id, f"I live in {city}.", user_id="u1")
    assert about("Lisbon", well, where=T1).metadata["ticket"] == "T-1"
    assert "Lisbon" in told(well, "Where do I live?", where=T1)
    assert "Lisbon" not in told(well, "Where do I live?", where={"ticket": {"ne": "T-1"}})


def test_metadata_goes_with_its_event_and_then_meets_no_condition(home, uncompressed):  # noqa: F811
    with Lorewell(home, shards=1, encoder=BagEncoder(), retention_days=45) as well:
        well.ingest(TICKETS)
        well.correct(about("oboe", well).id, "I play the flute.", user_id="u1")
        assert "Porto" in everything(well, "Porto", where=T1)
        assert on_disk(home, "platinum")
        assert on_disk(home, '"T-2"')
        well.erase(user_id="u1", event_id=TICKETS[1]["event_id"])
        well.nightly(at("2025-03-11"))
        assert on_disk(home, "platinum") == on_disk(home, '"T-2"') == []
        assert about("Porto", well, where={"occurred_at": "2025-01-10"}).metadata == {}
        for where in (T1, {"ticket": {"ne": "T-1"}}):
            assert "Porto" not in everything(well, "Where do I live?", where=where)


def test_fact_that_outlives_its_event_is_still_known_to_have_had_no_such_key(home):
    events = [
        said("2025-01-10", "I'm allergic to sesame.", metadata={"channel": "mail"}),
        said("2025-01-11", "I live in Porto.", metadata=T1 | {"customer": {"tier": "gold"}}),
        said("2025-01-12", "We use Postgres.", project="shop"),
    ]
    with Lorewell(home, shards=1, encoder=BagEncoder(), retention_days=1) as well:
        well.ingest(events)
        well.correct(about("Porto", well).id, "I live in Ghent.", user_id="u1")
        well.nightly(datetime.now(UTC) + timedelta(days=2))
        assert not well.recall("sesame", user_id="u1", kinds=["episode"]).items
        for where, expected in [
            ({"ticket": ["T-2", None]}, ["sesame", "Postgres"]),
            ({"customer.tier": {"ne": "gold"}}, ["sesame", "Postgres"]),
            ({"project": "shop"}, ["Postgres"]),
            (T1, []),
        ]:
            facts = well.facts(user_id="u1", where=where, history=True)
            assert [fact.object for fact in facts] == expected
        assert "sesame" in told(well, "What can I eat?", where={"ticket": ["T-2", None]})


def test_filters_outlast_an_export_and_a_backup(well, tmp_path):
    well.ingest(IN_SHOP)
    well.export(tmp_path / "all.jsonl")
    well.backup(tmp_path / "backup")
    Lorewell.restore(tmp_path / "backup", tmp_path / "restored")
    with Lorewell(tmp_path / "imported", shards=1) as imported:
        imported.import_file(tmp_path / "all.jsonl")
    for folder in ("imported", "restored"):
        with Lorewell(tmp_path / folder) as copy:
            assert only(copy.facts(user_id="u1", where=T2)).project == "shop"
            assert "oboe" not in told(copy, "What do I play?", project="blog")


@pytest.mark.parametrize("archive", ["1", "2"])
def test_store_of_an_earlier_format_is_filtered_as_it_is(tmp_path, archive):
    with tarfile.open(ROOT / "tests" / "formats" / f"{archive}.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    with Lorewell(tmp_path / "store") as well:
        fact = about("Ghent", well, "ana")
        for where in ({"occurred_at": fact.first_seen}, {"category": "identity", "ticket": None}):
            found = well.recall("Where do I live?", user_id="ana", where=where, project="shop")
            assert "Ghent" in found.context
            assert "sesame" not in found.context
        assert well.recall("Where do I live?", user_id="ana", where=T1).items == ()


def test_async_client_and_commands_filter_too(home):
    async def filtered():
        async with AsyncLorewell(home, shards=1) as well:
            await well.ingest(IN_SHOP)
            return await well.facts(user_id="u1", where=T1)

    assert texts(asyncio.run(filtered())) == ["User lives in Porto."]
    either = ("--user", "u1", "--where", "ticket=T-1", "--where", "ticket=T-2")
    facts = as_json(home, "facts", *either, "--where", '{"priority": {"gte": 2}}')
    assert only(facts)["metadata"]["ticket"] == "T-2"
    built = str(as_json(home, "prompt", "What do I play?", *either, "--project", "blog"))
    assert [word for word in WORDS if word in built] == ["Porto"]
    assert "FIELD=VALUE" in lorewell(home, "recall", "x", *either, "--where", "priority>=2").stderr


def test_totals_count_only_what_passes(well):
    well.ingest(
        [
            said("2025-01-10", "I spent $4 on coffee.", metadata=T1, project="shop"),
            said("2025-01-11", "I spent $7 on coffee.", metadata=T2, project="blog"),
        ]
    )
    question = "How much did I spend on coffee in January 2025?"
    assert len(only(well.prompt(question, user_id="u1").rollups).sources) == 2
    for options in ({"where": T1}, {"project": "shop"}):
        assert len(well.tracked(user_id="u1", **options).amounts) == 1
        assert len(only(well.prompt(question, user_id="u1", **options).rollups).sources) == 1


def test_a_long_event_keeps_its_labels(well):
    content = 'The "boiler" leaks. \\ ' + "-" * 10_000 + "\\"
    metadata = {"ticket": "T-9", "content": "a label"}
    well.ingest([{"user_id": "long", "content": content, "metadata": metadata}])
    found = well.recall("boiler", user_id="long", where={"ticket": "T-9"})
    assert found.items[0].metadata == metadata
