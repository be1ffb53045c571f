"""What holds for any messages, any budget and any counter."""

import zlib
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from lorewell.context import BudgetError, Compressor
from lorewell.core.language.tokens import estimate_tokens

quick = settings(max_examples=80)

COUNTERS = {
    "estimate": estimate_tokens,
    "characters": len,
    "rounded down": lambda text: len(text) // 4,
    "start token": lambda text: len(text.split()) + 3,
    "dear line breaks": lambda text: len(text.split()) + 9 * text.count("\n"),
    "quadratic": lambda text: len(text) ** 2 // 400,
    "erratic": lambda text: len(text) // 5 + zlib.crc32(text.encode()) % 11,
}
PHRASES = [
    "Wow, Sam, I really enjoyed the concert in Ghent with my sister.",
    "I don't eat meat, but we had fish and it was so good!",
    "Where do you live?",
    "我对花生过敏，现在住在成都。",
    "\n- never this:\n- 15 mg\n",
    "\n```python\nprint(1)\n```\n",
    '{"rain": [1, 2]}',
    "[photo: a photo of a dog on a beach]",
    "lol",
]

counters = st.sampled_from(list(COUNTERS)).map(COUNTERS.get)
budgets = st.integers(1, 250)
recents = st.integers(0, 2)
texts = st.lists(st.sampled_from(PHRASES) | st.text(max_size=12), max_size=4).map(" ".join)


@st.composite
def conversations(draw):
    """Results may come late, out of order, never, or with no call."""
    messages, waiting = [], []
    kinds = ["user", "user", "assistant", "call", "result", "result", "result", "system"]
    for at, kind in enumerate(draw(st.lists(st.sampled_from(kinds), min_size=3, max_size=14))):
        message = {"role": kind, "content": draw(texts)}
        if kind == "call":
            ids = [f"c{at}-{n}" for n in range(draw(st.integers(1, 2)))]
            calls = [{"id": it, "function": {"name": "look", "arguments": "{}"}} for it in ids]
            message |= {"role": "assistant", "tool_calls": calls}
            waiting += ids
        elif kind == "result":
            answered = waiting.pop(draw(st.integers(0, len(waiting) - 1))) if waiting else "stray"
            message |= {"role": "tool", "tool_call_id": answered}
        elif kind == "user":
            message["speaker"] = draw(st.sampled_from([None, "Ana", "Ana", "Bo"]))
        else:
            message["content"] = message["content"][: 12 if kind == "system" else None]
        messages.append(message)
    return messages


def call_ids(messages):
    return {call["id"] for message in messages for call in message.get("tool_calls", ())}


def result_ids(messages):
    return {message["tool_call_id"] for message in messages if message["role"] == "tool"}


def letters(text):
    return Counter(filter(str.isalnum, text.casefold()))


def check_budget(short, count, budget):
    assert short.tokens <= budget
    for parts in ([it.text for it in short.segments], [it["content"] for it in short.messages]):
        assert sum(map(count, parts)) <= short.tokens
        assert not parts or count("\n".join(parts)) <= short.tokens


def check_results_follow_calls(short):
    for at, message in enumerate(short.messages):
        if message["role"] == "tool":
            assert message["tool_call_id"] in call_ids(short.messages[:at])


def place(source):
    return int(source.removeprefix("position:"))


def check_citations(short, messages):
    cited = [place(source) for segment in short.segments for source in segment.sources]
    assert cited == sorted(set(cited))
    for segment in short.segments:
        sources = [messages[place(source)] for source in segment.sources]
        assert sources
        # Labels aside, a segment holds nothing that its sources do not.
        said = " ".join(f"{it.get('speaker') or 'Tool result'} {it['content']}" for it in sources)
        assert letters(segment.content) <= letters(said)


@quick
@given(conversations(), budgets, recents, counters, st.none() | texts)
def test_one_shot_holds_budget_pairs_and_citations(messages, budget, recent, count, query):
    compressor = Compressor(count, mask_secrets=False)
    try:
        short = compressor.compress(messages, budget, query, recent=recent)
    except BudgetError as error:
        budget += error.needed
        short = compressor.compress(messages, budget, query, recent=recent)
    check_budget(short, count, budget)
    check_citations(short, messages)
    check_results_follow_calls(short)
    assert call_ids(short.messages) & result_ids(messages) == result_ids(short.messages)

    said = {at: it["content"].replace("\0", "") for at, it in enumerate(messages)}
    spoken = [at for at in said if said[at].strip()]
    systems = [at for at in spoken if messages[at]["role"] == "system"]
    last = [at for at in spoken[-1:] if recent and at == len(messages) - 1]
    shown = {place(segment.sources[0]): segment.content for segment in short.segments}
    assert all(shown[at].endswith(said[at]) for at in systems + last)


@quick
@given(conversations(), budgets, recents, counters)
def test_every_step_of_a_session_holds_them_too(messages, budget, recent, count):
    compressor = Compressor(count, mask_secrets=False)
    session, taken = compressor.session(budget, recent=recent), []
    for message in messages:
        before = session.context
        try:
            short = session.add(message)
        except BudgetError:
            assert session.context == before
            continue
        taken.append(message)
        check_budget(short, count, budget)
        check_citations(short, taken)
        check_results_follow_calls(short)
        assert call_ids(short.messages) & result_ids(taken) == result_ids(short.messages)
        assert short.compacted or short.segments[: len(before.segments)] == before.segments
        session = compressor.session(budget, recent=recent, state=session.state.model_dump_json())
        assert session.context.segments == short.segments
