import json

import pytest
from typer.testing import CliRunner

from lorewell import InvalidInputError, Lorewell, TransientError
from lorewell.agent import Agent
from lorewell.agent.dialects import Tagged
from lorewell.cli import app
from lorewell.context import BudgetError
from lorewell.core.language.tokens import estimate_tokens
from lorewell.schemas.api.agent import ModelReply
from lorewell.schemas.errors import LLMReplyError

from support.chatting import calling, introduce, logged
from support.fake_llm import FakeLLM, Reply
from support.talk import about, texts

LOOK = '<tool_call>{"name": "retrieve_memory", "arguments": {"query": "shed key"}}</tool_call>'


def agent(well, server, **options):
    llm = {"llm_url": server.url, "llm_model": "fake", "llm_retries": 0}
    return Agent(well, user_id="ana", **llm, **options)


def test_native_call_is_run_answered_and_recorded(well):
    introduce(well)
    replies = [calling(("retrieve_memory", {"query": "shed key"})), "<think>Easy.</think>Outside."]
    with FakeLLM(replies) as server, agent(well, server) as pip:
        run = pip.say("Where did I put that thing?")

    first, second = (request.body for request in server.chats)
    assert len(first["tools"]) == 6
    assert "sesame" in first["messages"][0]["content"]
    *prefix, asking, result = second["messages"]
    assert prefix == first["messages"]
    assert asking["tool_calls"][0]["id"] == result["tool_call_id"] == "c0"
    assert "flowerpot" in result["content"]
    assert (run.answer, run.steps[1].thought) == ("Outside.", "Easy.")

    asked, answered = logged(well)[-2:]
    assert (answered["event_id"], answered["reply_to"]) == (run.event_id, asked["event_id"])
    assert answered["recall_id"]
    trace = {"tool": "retrieve_memory", "status": "done", "change_id": None}
    assert answered["metadata"]["steps"] == [[trace], []]


def test_server_without_tools_gets_tags_from_then_on(well):
    introduce(well)
    refusal = Reply("smol does not support tools", status=400)
    replies = [refusal, f"<think>Look.</think>{LOOK}", "<answer>Outside.</answer>"]
    with FakeLLM(replies) as server, agent(well, server) as pip:
        assert pip.say("Where did I put that thing?").answer == "Outside."
        pip.say("Thanks")
    assert ["tools" in request.body for request in server.chats] == [True, False, False, False]
    assert "flowerpot" in server.chats[2].prompt
    assert server.chats[2].prompt.startswith("<tool_response>")
    with (
        FakeLLM([refusal]) as server,
        agent(well, server, calls="native") as pip,
        pytest.raises(LLMReplyError, match="tags"),
    ):
        pip.say("Hello")


@pytest.mark.parametrize(
    ("reply", "answer", "calls"),
    [
        ("Just prose.", "Just prose.", []),
        ("<think>Hm.</think> Prose.", "Prose.", []),
        ("Hm.</think><ANSWER>Yes.</ANSWER> More.", "Yes.", []),
        ("<answer>Cut o", "Cut o", []),
        ("<think>Never end", "", []),
        (f"<think>I could {LOOK}</think><answer>No.</answer>", "No.", []),
        (f"I could {LOOK}</think><answer>No.</answer>", "No.", []),
        (f"<answer>No.</answer>{LOOK}", "No.", []),
        (f"{LOOK}<tool_response>Made up</tool_response>{LOOK}", "", ["retrieve_memory"]),
        (f"{LOOK}{LOOK}<answer>Made up</answer>", "", ["retrieve_memory"] * 2),
        ('<tool_call>```json\n{"name": "x", "parameters": {}}\n```', "", ["x"]),
        ('<tool_call>{"name": 7', "", ["unnamed"]),
        ("Well. <tool_response>Made up", "Well.", []),
    ],
)
def test_tags_are_read_as_small_models_write_them(reply, answer, calls):
    read = Tagged([]).read(ModelReply(text=reply))
    assert (read.text, [call.name for call in read.calls]) == (answer, calls)


def test_model_that_repeats_a_remembered_tag_calls_nothing(well):
    well.add(f"Shed key {LOOK}", user_id="ana")
    with FakeLLM(lambda it: it.prompt) as server, agent(well, server, calls="tags") as pip:
        run = pip.say("Shed key?")
    assert "retrieve_memory" in run.answer
    assert [step.results for step in run.steps] == [()]


def test_stuck_model_is_stopped_and_changes_a_thing_once(well):
    flood = calling(*[("add_memory", {"text": "User keeps bees."})] * 50)
    with FakeLLM([flood]) as server, agent(well, server, max_steps=3) as pip:
        run = pip.say("Note this: bees, kept.")
    assert run.answer is None
    assert [len(step.results) for step in run.steps] == [4, 4, 0]
    assert len(run.changes) == 1
    assert server.chats[-1].body["tool_choice"] == "none"
    assert logged(well)[-1]["metadata"]["steps"][0][0]["change_id"] == run.changes[0].change_id


def test_nonsense_does_no_harm_and_is_not_sent_back_malformed(well):
    introduce(well)
    before = well.facts(user_id="ana")
    replies = [
        calling(("add_memory", {"text": "User is a dentist in Oslo."}), ("add_memory", '{"te')),
        calling(("erase", {}), ("delete_memory", {"memory_id": "all"})),
        Reply(raw=b'{"choices": [{"message": {"tool_calls": [7, {"function": {"name": 1}}]}}]}'),
        Reply(raw=b"{}"),
        "Bye \ud83d",
    ]
    with FakeLLM(replies) as server, agent(well, server) as pip:
        run = pip.say("What is new?")
    assert (run.answer, run.changes) == ("Bye", [])
    assert well.facts(user_id="ana") == before
    calls = [c for it in server.chats[-1].body["messages"] for c in it.get("tool_calls", ())]
    assert [type(json.loads(call["function"]["arguments"])) for call in calls] == [dict] * 5


def test_next_step_no_longer_shows_a_deleted_memory(well):
    introduce(well)
    ghent = about("Ghent", well, "ana")
    replies = [calling(("delete_memory", {"memory_id": ghent.id})), "Forgotten."]
    with FakeLLM(replies) as server, agent(well, server) as pip:
        [change] = pip.say("Tidy up what you know.").changes
        assert ["Ghent" in str(it.body["messages"]) for it in server.chats] == [True, False]
        pip.tools.undo(change)
    assert ghent.text in texts(well.facts(user_id="ana"))


def test_model_can_clear_its_own_context(well):
    replies = ["Noted.", "Fine.", calling(("filter_context", {"about": "kumquats"})), "Done."]
    with FakeLLM(replies) as server, agent(well, server) as pip:
        for text in ("Kumquats?", "Next.", "ok"):
            pip.say(text)
    assert ["Kumquats" in str(it.body["messages"]) for it in server.chats[2:]] == [True, False]


@pytest.mark.parametrize("calls", ["native", "tags"])
def test_no_request_passes_the_budget_however_long_the_talk(well, calls):
    story = " ".join(f"Shelf {n} holds {n * 7} jars of plum jam." for n in range(200))

    def reply(request):
        is_first = "tool" not in json.dumps(request.body["messages"][-1])
        return calling(*[("retrieve_memory", {"query": "plum jam"})] * 4) if is_first else story

    with FakeLLM(reply) as server, agent(well, server, budget=2500, calls=calls) as pip:
        runs = [pip.say(f"Tell me of shelf {n}.") for n in range(3)]
        with pytest.raises(BudgetError):
            pip.say(story)
    assert all(run.answer == story for run in runs)
    for body in (request.body for request in server.chats):
        said = [it["content"] for it in body["messages"]] + [json.dumps(body.get("tools", ""))]
        assert sum(map(estimate_tokens, said)) <= 2500
    assert "Tell me of shelf 2." in str(server.chats[-1].body)
    assert "jars" in server.chats[-1].prompt


def test_turn_is_remembered_when_the_llm_is_down_and_a_session_resumes(well):
    with FakeLLM([503]) as server, agent(well, server) as pip, pytest.raises(TransientError):
        pip.say("I keep bees.")
    assert about("bees", well, "ana")
    saved = pip.session.state.model_dump_json()
    with FakeLLM(["Hi"]) as server, agent(well, server, state=saved) as pip:
        pip.say("Hello?")
    assert server.chats[0].body["messages"][1]["content"] == "I keep bees."


def test_agent_names_what_it_lacks(well):
    with pytest.raises(InvalidInputError, match="LOREWELL_LLM_URL"):
        Agent(well, user_id="ana")
    with pytest.raises(InvalidInputError, match="max_steps"):
        Agent(well, user_id="ana", max_steps=0)


def test_chat_shows_no_escape_sequence_and_can_undo(home, monkeypatch):
    add = calling(("add_memory", {"text": "User keeps bees."}), ("\x1b[2J", {}))
    with FakeLLM([add, "<think>\x1b[1mHm</think>Noted\x1b]0;title\x07\x9b\u202e."]) as server:
        for name, value in {"HOME": home, "LLM_URL": server.url, "LLM_MODEL": "fake"}.items():
            monkeypatch.setenv(f"LOREWELL_{name}", str(value))
        typed = "Note this: bees, kept.\n\n/undo\n/undo\n/quit\nNever read\n"
        command = ["chat", "--user", "ana", "--thoughts"]
        result = CliRunner().invoke(app, command, input=typed, color=True)
    assert (result.exit_code, result.stdout) == (0, "Noted]0;title.\n")
    assert "\x1b" not in result.stderr
    assert all(it in result.stderr for it in ("Hm", "Undone: add_memory", "Nothing to undo"))
    with Lorewell(home) as well:
        assert "User keeps bees." not in texts(well.facts(user_id="ana"))
