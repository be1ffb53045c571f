"""Compression in one shot: what stays, how it reads, and what is refused."""

import json

import pytest
from openai.types.chat import ChatCompletionMessage

from lorewell.context import BudgetError, Compressor
from lorewell.core.language.tokens import estimate_tokens
from lorewell.core.prompt.block_tags import CLOSE, OPEN
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import Event

compress = Compressor().compress

CHATTER = ["Thanks so much, that is great!", "Sounds good to me.", "Wow, how nice. Take care!"]
LOGIN = "postgres://app:FAKE-pw-0000@db.invalid/shop"


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def chatter(turns=30):
    return [user(CHATTER[at % len(CHATTER)]) for at in range(turns)]


def call(call_id, content=None, arguments="{}"):
    function = {"name": "weather", "arguments": arguments}
    calls = [{"id": call_id, "type": "function", "function": function}]
    return {"role": "assistant", "content": content, "tool_calls": calls}


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def text_of(short):
    return "\n".join(segment.text for segment in short.segments)


def every_extract(text, role="user"):
    """What becomes of one turn, at each budget that it does not fit."""
    turn = [{"role": role, "content": text}]
    budgets = range(1, estimate_tokens(text))
    return {text_of(compress(turn, budget, recent=0)) for budget in budgets} - {""}


def test_conversation_that_fits_is_unchanged():
    messages = [
        {"role": "system", "content": "Be brief."},
        user("  Rain in Ko\u0308ln?\r\n", name="ana"),
        call("c1", ""),
        result("c1", "14 C, rain"),
    ]
    short = compress(messages, 100)
    assert short.messages == messages
    assert [segment.sources for segment in short.segments] == [
        (f"position:{at}",) for at in range(4)
    ]
    assert not short.compacted


def test_nothing_compresses_to_nothing():
    assert (compress([], 1).segments, compress([], 1).tokens) == ((), 0)


@pytest.mark.parametrize(
    ("fact", "kept"),
    [
        ("Oh, and I'm allergic to sesame.", "allergic to sesame"),
        ("We adopted a greyhound called Biscuit last week.", "greyhound called Biscuit"),
        ("nah moved to york last month lol", "moved to york"),
        ("Always answer in metric units.", "Always answer in metric units"),
        ("我对花生过敏，现在住在成都。", "我对花生过敏"),
        ("来年の三月に大阪へ引っ越します。", "大阪へ引っ越します"),
        ("Ich wohne jetzt in Köln.", "wohne jetzt in Köln"),
    ],
)
def test_old_fact_outlasts_newer_chatter(fact, kept):
    assert kept in text_of(compress([user(fact), *chatter()], 45))


def test_users_words_outlast_the_assistants_advice():
    advice = "You could try a slow cooker. Lentils and barley make a hearty winter stew."
    turns = [user("My daughter Ines plays the oboe."), {"role": "assistant", "content": advice}]
    assert "Ines plays the oboe" in text_of(compress(turns, 12, recent=0))


def test_query_decides_between_facts():
    turns = [user("My brother repairs bicycles."), *chatter(3), user("My aunt grows tomatoes.")]
    assert "bicycles" in text_of(compress(turns, 8, "who can repair my bicycle?", recent=0))
    assert "tomatoes" in text_of(compress(turns, 8, "what is she growing?", recent=0))


def test_query_finds_an_irregular_verb():
    turns = [user("I sold the van."), user("I bought a cello in Leeds.")]
    assert "van" in text_of(compress(turns, 6, "what did I sell?", recent=0))


def test_system_pinned_and_latest_turns_stay_verbatim():
    turns = [
        {"role": "developer", "content": "Really, be very brief."},
        user("Well, thanks!", pinned=True),
        Event(user_id="ana", content="Oh, nice!", metadata={"pinned": True}),
        *chatter(),
        user("Wow, ok."),
    ]
    short = compress(turns, 30, recent=1, pinned=["Order 7 is late."])
    assert [(it.sources[0], it.text) for it in short.segments if it.form == "verbatim"] == [
        ("pinned:0", "Order 7 is late."),
        ("position:0", "Really, be very brief."),
        ("position:1", "Well, thanks!"),
        ("position:2", "Oh, nice!"),
        ("position:33", "Wow, ok."),
    ]


def test_verbatim_turns_that_do_not_fit_are_an_error():
    with pytest.raises(BudgetError, match=r"take 50 tokens, and the budget is 20") as caught:
        compress([{"role": "system", "content": "word " * 50}], 20)
    assert (caught.value.needed, caught.value.budget) == (50, 20)


def test_providers_cost_for_each_message_is_counted():
    short = Compressor(message_tokens=4).compress(chatter(), 60)
    assert sum(4 + estimate_tokens(it["content"]) for it in short.messages) == short.tokens <= 60


def test_sentence_shrinks_by_trimmings_and_tails():
    assert every_extract("Wow, Sam, I really enjoyed the concert in Ghent with my sister.") >= {
        "Enjoyed the concert",
        "Enjoyed the concert in Ghent",
    }


@pytest.mark.parametrize(
    ("text", "claim", "needs"),
    [
        (
            "I don't drink coffee after six in the evening.",
            "coffee",
            "don't drink coffee after six",
        ),
        ("i dont really like olives on pizza", "olives", "dont really like olives on pizza"),
        ("I'm badly allergic to walnuts and figs.", "walnuts", "figs"),
        ("I eat fish with rice except on Mondays.", "fish", "except on Mondays"),
        ("I like dogs in general, but not big ones.", "dogs", "not big ones"),
        ("If I owned a boat, I would sail to Oslo and I would stay.", "would", "If I owned"),
        ("I will buy the flat in Porto if the bank agrees.", "flat", "if the bank agrees"),
        ("I wanted the job at Fernway, but I didn't get it.", "Fernway", "didn't get it"),
        ("I planned a move to Oslo, but we stayed in Ghent.", "Oslo", ("…", "but")),
        ("Tom said the shop is closed and he is moving to Rome.", "Rome", "Tom said"),
        ("Never cook these:\n- prawns with garlic\n- mussels in wine", "mussels", "Never cook"),
        ("The book on the kitchen table belongs to Ines.", "book", "belongs"),
        ("如果明天下雨，我们就去博物馆，然后吃火锅。好的。", "博物馆", "如果"),
        ("我喜欢吃海鲜，但是不能吃虾。好的。", "海鲜", "不能吃虾"),
    ],
)
def test_claim_is_never_parted_from_what_limits_it(text, claim, needs):
    choices = [needs] if isinstance(needs, str) else needs
    for extract in every_extract(f"{text}\nThanks a lot, that is so nice of you."):
        assert claim not in extract or any(choice in extract for choice in choices)


def test_chinese_is_cut_between_clauses():
    assert "我对花生过敏" in every_extract("我对花生过敏，现在住在成都，在一家医院当护士。")


def test_brackets_and_fences_are_never_left_open():
    code = "\n".join(f"total_{at} = price * {at}" for at in range(40))
    for extract in every_extract("Look! [photo: a photo of a red kayak on a lake at dawn]"):
        assert extract.count("[") == extract.count("]")
    short = compress([user(f"My script:\n```python\n{code}\n```")], 330, recent=0)
    assert text_of(short).count("```") == 2


def test_long_tool_result_shrinks_and_keeps_its_call():
    rows = json.dumps([{"city": f"Town{at}", "rain_mm": at} for at in range(200)])
    short = compress([call("c1"), result("c1", rows), *chatter(2)], 200, "rain in Town150")
    asked, answered, *_ = short.messages
    assert (asked["tool_calls"][0]["id"], answered["tool_call_id"]) == ("c1", "c1")
    assert "Town150" in answered["content"]


def test_latest_result_holds_its_call_and_its_siblings_verbatim():
    both = call("c1", "Well, let me really check.")
    both["tool_calls"] += call("c2")["tool_calls"]
    exchange = [both, result("c1", "Oh, rain."), result("c2", "Oh, sun.")]
    assert compress([*chatter(), *exchange], 40, recent=1).messages[-3:] == exchange


def test_result_that_answers_no_call_is_not_sent_as_a_tools_message():
    assert compress([result("gone", "14 C")], 20).messages == [user("Tool result: 14 C")]


def test_speakers_turns_share_a_label_and_cite_their_events():
    said = ["Well, I bought a cello in Leeds.", "Thanks!", "Oh, and I sold my kayak to Priya."]
    events = [
        Event(event_id=f"e{at}", user_id="u", speaker="Bo" if at == 1 else "Ana", content=text)
        for at, text in enumerate(said)
    ]
    (segment,) = compress(events, 16, recent=0).segments
    assert segment.text.count("Ana: ") == 1
    assert "cello in Leeds. " in segment.text
    assert segment.text.endswith("kayak to Priya")
    assert segment.sources == ("e0", "e2")


def test_every_shape_of_message_is_read():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    turns = [
        user([{"type": "text", "text": "I keep bees."}, picture]),
        ChatCompletionMessage.model_validate(call("c1")),
        result("c1", "14 C, rain"),
        {"role": "assistant"},
        {"kind": "feedback", "user_id": "u", "target": "r1", "signal": "like"},
        {"user_id": "u", "attachments": [{"type": "photo", "caption": "a hive"}]},
        user("nice \ud83d\x00"),
    ]
    assert [(it.sources[0], it.text) for it in compress(iter(turns), 100).segments] == [
        ("position:0", "I keep bees."),
        ("position:1", "weather({})"),
        ("position:2", "14 C, rain"),
        ("position:5", "[photo: a hive]"),
        ("position:6", "nice "),
    ]


@pytest.mark.parametrize("role", ["user", "assistant"])
@pytest.mark.parametrize(
    "metadata",
    [
        {"tool_calls": 2},
        {"tool_calls": ["weather"]},
        {"pinned": "2026-01-01"},
        {"tool_call_id": ""},
    ],
)
def test_metadata_that_means_something_else_is_ignored(role, metadata):
    event = Event(user_id="ana", role=role, content="Done.", metadata=metadata)
    assert compress([event], 100).messages == [{"role": role, "content": "Done."}]


def test_users_turn_without_words_keeps_its_place():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    turns = [user([{"type": "text", "text": ""}]), {"attachments": [{}]}, user([picture])]
    assert compress(turns, 100).messages == [user("[file]"), user([picture])]


def test_place_in_the_input_is_not_mistaken_for_an_id():
    short = compress([user("I keep bees.", event_id="1"), user("I play the oboe.")], 100)
    assert [segment.sources for segment in short.segments] == [("1",), ("position:1",)]


def test_secrets_are_masked_unless_the_caller_says_otherwise():
    turns = [user(f"The login is {LOGIN}"), call("c1", arguments=json.dumps({"url": LOGIN}))]
    assert "FAKE-pw" not in compress(turns, 200).model_dump_json()
    assert text_of(Compressor(mask_secrets=False).compress(turns, 200)).count(LOGIN) == 2


def test_recalled_block_in_an_old_turn_goes_first():
    turn = user(f"{OPEN}Has a cat named Miso{CLOSE} I play the oboe.")
    assert text_of(compress([turn], 20, recent=0)) == "I play the oboe"


@pytest.mark.parametrize(
    "unit", ["a", "a ", "and ", "I ran, ", "[a: ", "```\n", "- x\n", "好", "*"]
)
def test_run_without_sentences_is_cut_to_size(unit):
    assert compress([user(unit * 1_500)], 300, recent=0).tokens <= 300


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"events": "hello"}, "not str"),
        ({"events": None}, "not NoneType"),
        ({"events": [user("hi"), 7]}, "Item 2 .* not int"),
        ({"events": [{"text": "hi"}]}, "content is required"),
        ({"events": [user(7)]}, "text or a list of parts"),
        ({"events": [user([7])]}, "a part of the content"),
        ({"events": [user("hi", role="narrator")]}, "role: Input should be 'user'"),
        ({"events": [{**call("c1"), "role": "user"}]}, "only an assistant"),
        ({"events": [{"role": "assistant", "tool_calls": [{}]}]}, "tool_calls"),
        ({"budget": 0}, "budget"),
        ({"budget": 2.5}, "budget"),
        ({"budget": True}, "budget"),
        ({"recent": -1}, "recent"),
        ({"query": 7}, "query"),
        ({"pinned": [7]}, "pinned"),
    ],
)
def test_bad_input_is_named(arguments, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        compress(**{"events": [user("hi")], **arguments})


@pytest.mark.parametrize("counter", [str.split, lambda _: -1, lambda _: float("nan")])
def test_counter_that_does_not_count_is_refused(counter):
    with pytest.raises(InvalidInputError, match="token counter"):
        Compressor(counter).compress([user("hi")], 10)
