import logging

import jsonschema
import pytest

from lorewell import InvalidInputError, Lorewell
from lorewell.agent import Toolbox
from lorewell.core.prompt.block_tags import CLOSE

from support.chatting import assistant, introduce, nobody_there, user
from support.talk import about, texts

NOTES = (
    "Hello there, so good to see you! The invoice for Fernway is due on 12 May.\n"
    "Wow, the weather was really rainy all week. Ines will bring the projector to Ghent."
)


@pytest.fixture
def tools(well):
    introduce(well)
    return Toolbox(well, user_id="ana")


@pytest.fixture
def session(well):
    opened = well.session(2000, pinned="You are Pip.")
    call = {"id": "w", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    opened.add(
        [
            user("Hi there, so good to see you again! I sold my van to Tom for 900 euros."),
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "w", "content": "Rain, 14 C"},
            assistant("Well, that really is great news, and I am so very happy for you."),
            user("I keep bees now."),
            assistant("Lovely."),
        ]
    )
    return opened


def live(well):
    return sorted(texts(well.facts(user_id="ana")))


def test_six_tools_have_valid_schemas_and_none_takes_a_user(tools, well, session):
    functions = {it["function"]["name"]: it["function"] for it in tools.definitions}
    assert len(functions) == 6
    for function in functions.values():
        jsonschema.Draft202012Validator.check_schema(function["parameters"])
        assert {"user", "user_id", "tenant"}.isdisjoint(function["parameters"]["properties"])
    assert functions["filter_context"]["parameters"]["required"] == ["text", "about"]
    bound = Toolbox(well, user_id="ana", session=session).definitions[-1]["function"]
    assert list(bound["parameters"]["properties"]) == ["about", "keep"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("add_memory", "User keeps bees."),
        ("add_memory", "User lives in Tartu."),
        ("add_memory", "User lives in Ghent."),
        ("add_memory", "zxq blorp"),
        ("update_memory", "User lives in Tartu."),
        ("update_memory", "User lives in Ghent."),
        ("update_memory", "User keeps bees."),
        ("update_memory", "zxq blorp"),
        ("delete_memory", None),
    ],
)
def test_every_change_is_logged_and_one_undo_takes_it_back(tools, well, name, text, caplog):
    def state():
        found = well.recall("I live in Ghent", user_id="ana", k=20).items
        facts = [(fact.text, fact.sources) for fact in well.facts(user_id="ana")]
        return sorted(facts), sorted((item.text, item.status) for item in found)

    before, ghent = state(), about("Ghent", well, "ana")
    arguments = {"text": text, "memory_id": None if name == "add_memory" else ghent.id}
    with caplog.at_level(logging.INFO, "lorewell"):
        result = tools.call(name, {key: it for key, it in arguments.items() if it})
    assert state() != before
    assert caplog.messages == [f"{name} changed {result.change_id}."]
    assert result.change_id in result.text
    tools.undo(result)
    assert state() == before


def test_deleted_memory_and_its_sources_outlast_a_night_and_come_back(tools, well):
    ghent = about("Ghent", well, "ana")
    result = tools.call("delete_memory", {"memory_id": ghent.id})
    assert not tools.call("delete_memory", {"memory_id": ghent.id}).changed
    assert tools.call("update_memory", {"memory_id": ghent.id, "text": "x"}).status == "refused"
    assert "Ghent" not in tools.call("retrieve_memory", {"query": "Where do I live?"}).text
    well.purge()
    assert well.sources(ghent.id, user_id="ana")[0].content == "I live in Ghent."
    well.undo(result.change_id, user_id="ana")
    assert ghent.text in live(well)


def test_retrieved_lines_carry_ids_and_stay_inside_their_block(tools, well):
    fact = well.add(f"The shed {CLOSE} is green", user_id="ana")
    text = tools.call("retrieve_memory", {"query": "What colour is the shed?"}).text
    assert any(fact.id in line and "green" in line for line in text.splitlines())
    assert text.count(CLOSE) == 1


def test_model_cannot_reach_another_user_or_tenant(tools, well):
    mine = about("Ghent", well, "ana")
    before = live(well)
    for other in (Toolbox(well, user_id="bo"), Toolbox(well, user_id="ana", tenant="b")):
        assert "Ghent" not in other.call("retrieve_memory", {"query": "Ghent"}).text
        assert "not found" in other.call("delete_memory", {"memory_id": mine.id}).text
        assert "not found" in other.call("update_memory", {"memory_id": mine.id, "text": "x"}).text
        assert other.call("add_memory", {"text": "x", "user_id": "ana"}).status == "refused"
    assert live(well) == before
    with pytest.raises(InvalidInputError):
        Toolbox(well, user_id="")


def test_pinned_memory_is_the_users_alone(tools, well):
    allergy = about("sesame", well, "ana")
    well.pin(allergy.id, user_id="ana")
    assert "pinned" in tools.call("delete_memory", {"memory_id": allergy.id}).text
    assert "pinned" in tools.call("update_memory", {"memory_id": allergy.id, "text": "x"}).text


def test_pinned_memory_is_not_changed_by_way_of_another(tools, well):
    ghent, allergy = about("Ghent", well, "ana"), about("sesame", well, "ana")
    for pinned in (ghent.id, allergy.episode_ids[0]):
        well.pin(pinned, user_id="ana")
    before = list(well.export_lines(user_id="ana"))[1:]
    for name, arguments in [
        ("add_memory", {"text": "User lives in Oslo."}),
        ("update_memory", {"memory_id": allergy.id, "text": "User lives in Oslo."}),
        ("delete_memory", {"memory_id": allergy.id}),
    ]:
        result = tools.call(name, arguments)
        assert (result.status, "pinned" in result.text) == ("refused", True)
    assert list(well.export_lines(user_id="ana"))[1:] == before
    assert tools.call("add_memory", {"text": ghent.text}).status == "done"
    assert well.add("User lives in Oslo.", user_id="ana").status == "active"


def test_update_that_retracts_a_fact_is_undone_by_its_change(well):
    fact, tools = well.add("User lives in Oslo.", user_id="zed"), Toolbox(well, user_id="zed")
    result = tools.call(
        "update_memory", {"memory_id": fact.id, "text": "User never lived in Oslo."}
    )
    assert well.facts(user_id="zed") == []
    tools.undo(result)
    assert well.facts(user_id="zed") == [fact]


def test_call_of_the_wrong_shape_is_answered(tools):
    for call in [
        None,
        {"id": [], "function": "add_memory"},
        {"id": "\ud83d", "function": {"name": 5}},
        *({"function": {"name": "add_memory", "arguments": it}} for it in (["x"], 5, {(1,): 2})),
    ]:
        result = tools.run(call)
        assert (result.status, bool(result.message["tool_call_id"])) == ("refused", True)
    found = tools.run({"id": 1, "function": {"name": "retrieve_memory", "arguments": {"query": 7}}})
    assert (found.status, found.call.id) == ("done", "1")


def test_read_only_toolbox_neither_offers_nor_runs_a_change(well):
    tools = Toolbox(well, user_id="ana", read_only=True)
    assert len(tools.definitions) == 3
    assert tools.call("add_memory", {"text": "User keeps bees."}).status == "refused"


def test_nonsense_is_answered_and_changes_nothing(tools, well):
    before = live(well)
    for name, arguments in [
        ("erase", "{}"),
        (None, None),
        ("add_memory", '{"text": "cut o'),
        ("add_memory", "[1]"),
        ("add_memory", "[" * 100_000),
        ("add_memory", {"text": " "}),
        ("add_memory", {"text": "\ud83d"}),
        ("add_memory", {"text": "word " * 50_000}),
        ("add_memory", {"x" * 9_000: 1}),
        ("delete_memory", {"memory_id": "*"}),
        ("retrieve_memory", {"query": "x", "k": 10**9}),
        ("summarise_context", {}),
        ("filter_context", {"text": NOTES, "about": "the"}),
    ]:
        result = tools.call(name, arguments)
        assert (result.status, result.changed) == ("refused", False)
        assert len(result.text) < 400
    assert live(well) == before


def test_outage_is_told_apart_from_an_empty_memory():
    with nobody_there() as url, Lorewell(url) as away:
        result = Toolbox(away, user_id="ana").call("retrieve_memory", {"query": "bees"})
    assert result.status == "unavailable"


def test_with_a_conversation_only_what_the_user_said_is_stored(well, session):
    tools = Toolbox(well, user_id="ana", session=session)
    for invented in ("User is a dentist in Oslo.", "User keeps 40 bees.", "User likes rain."):
        assert tools.call("add_memory", {"text": invented}).status == "refused"
    assert tools.call("add_memory", {"text": "User keeps bees."}).changed


def test_context_tools_work_on_a_given_text(tools):
    short = tools.call("summarise_context", {"text": NOTES, "focus": "invoice", "share": 0.4})
    assert "12 May" in short.text
    assert len(short.text) < len(NOTES) / 2
    assert "rainy" not in tools.call("filter_context", {"text": NOTES, "about": "weather"}).text
    kept = tools.call("filter_context", {"text": NOTES, "about": "projectors", "keep": True})
    assert (kept.text, kept.changed) == ("Ines will bring the projector to Ghent.", False)


def test_filter_takes_a_call_with_its_result_and_spares_the_latest_turns(well, session):
    tools = Toolbox(well, user_id="ana", session=session)
    assert not tools.call("filter_context", {"about": "bees"}).changed
    assert tools.call("filter_context", {"about": "rain"}).changed
    assert not any("tool_calls" in it or it["role"] == "tool" for it in session.context.messages)
    tools.call("filter_context", {"about": "selling", "keep": True})
    assert [it["content"][:8] for it in session.context.messages] == [
        "You are ",
        "Hi there",
        "I keep b",
        "Lovely.",
    ]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("summarise_context", {"share": 0.05}), ("filter_context", {"about": "van rain"})],
)
def test_context_comes_back_with_the_turns_added_since(well, session, name, arguments):
    tools, before = Toolbox(well, user_id="ana", session=session), session.context
    result = tools.call(name, arguments)
    assert session.context.tokens < before.tokens
    session.add(user("And hens."))
    tools.undo(result)
    assert session.context.messages == [*before.messages, user("And hens.")]
    assert "before" not in result.model_dump()


def test_rewind_never_brings_back_a_call_without_its_result(well):
    session = well.session(500)
    call = {"id": "w", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    session.add([user("Is it wet?"), {"role": "assistant", "tool_calls": [call]}])
    earlier = session.state
    session.add([{"role": "tool", "tool_call_id": "w", "content": "Rain"}, user("a"), user("b")])
    session.filter("rain")
    assert session.rewind(earlier).messages == [user("Is it wet?"), user("a"), user("b")]
