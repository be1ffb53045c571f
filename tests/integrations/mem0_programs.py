"""Programs for mem0's `Memory`. Each yields what it sees, which must be the same with ours.

As a script, in mem0's own environment, it prints what they see there:

python mem0_programs.py FOLDER MODEL_URL
"""

import asyncio
import inspect
import json
import re
import sys
from datetime import UTC, date, datetime

ANA = {"user_id": "ana"}
LONG = "  A first paragraph, on bees.\n\n" + "Then the hives go on  and on. " * 60 + "\n"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def failure(call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except Exception as error:  # noqa: BLE001
        kind = "ValueError" if isinstance(error, ValueError) else type(error).__name__
        return kind, getattr(error, "error_code", None)
    raise AssertionError("It did not fail.")


def note(memory, text, **options):
    return memory.add(text, infer=False, **(options or ANA))["results"][0]["id"]


def listed(memory, **options):
    """mem0 lists in no order."""
    return sorted(memory.get_all(**options)["results"], key=lambda each: each["memory"])


def texts(found):
    return sorted(each["memory"] for each in found["results"])


def life_of_a_message(memory):
    added = memory.add("I like tennis.", **ANA, metadata={"a": 1, "b": [2.5]}, infer=False)
    yield added
    name = added["results"][0]["id"]
    yield memory.get(name), memory.get_all(filters=ANA), memory.search("tennis", filters=ANA)
    yield memory.update(name, "Likes padel"), memory.get(name)
    yield memory.update(name, metadata={"a": None, "c": "x", "user_id": "ben"}), memory.get(name)
    yield memory.update(memory_id=name, data="Likes squash"), memory.get_all(filters=ANA)
    yield memory.search("squash", filters=ANA)
    yield memory.delete(name), memory.get(name), memory.history(name)
    yield memory.get_all(filters=ANA), memory.search("squash", filters=ANA)
    yield failure(memory.delete, name), failure(memory.update, name, "Too late")


def life_of_a_fact(memory):
    chat = [{"role": "user", "content": "I live in Porto."}]
    added = memory.add(chat, **ANA, run_id="r1", metadata={"topic": "home"})
    yield added
    name = added["results"][0]["id"]
    yield memory.get(name), memory.get_all(filters=ANA)
    yield memory.search("Does the user live in Porto?", filters=ANA | {"topic": "home"})
    yield memory.add(chat, **ANA, run_id="r1"), memory.add("Thanks!", **ANA, run_id="r1")
    yield memory.update(name, "Lives in Lisbon"), memory.get(name), memory.get_all(filters=ANA)
    yield memory.delete(name), memory.get(name), memory.history(name), memory.get_all(filters=ANA)


def forms_of_messages(memory):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    parts = [{"type": "text", "text": "One"}, picture, {"type": "text", "text": "two"}]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hello there", "name": "Ana"},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "content": "It is 21 degrees."},
        {"role": "assistant", "content": "Good morning"},
        {"role": "user", "content": parts},
        {"content": "Who said this?"},
        {"role": "user", "content": LONG},
        {"role": "user", "content": "Good morning"},
    ]
    yield memory.add(messages, user_id=" ana ", metadata={"agent_id": "unasked"}, infer=False)
    yield memory.add({"role": "user", "content": "Alone"}, user_id=7, infer=False)
    yield memory.add([], **ANA, infer=False)
    yield sorted(listed(memory, filters=ANA), key=lambda each: (each["memory"], each["role"]))
    yield listed(memory, filters={"user_id": 7})
    yield texts(memory.get_all(filters=ANA | {"actor_id": "Ana"}))
    yield texts(memory.get_all(filters=ANA | {"role": "assistant"}))
    yield len(memory.get_all(filters=ANA, top_k=2)["results"])


def users_agents_and_runs(memory):
    def everything():
        asked = [ANA, {"user_id": "ben"}, {"agent_id": "cook"}, {"run_id": "r1"}, {"run_id": "r2"}]
        asked += [ANA | {"agent_id": "cook"}, {"agent_id": "cook", "run_id": "r1"}]
        return [
            (texts(memory.get_all(filters=each)), texts(memory.search("note", filters=each)))
            for each in asked
        ]

    note(memory, "note one", **ANA)
    note(memory, "note two", **ANA, agent_id="cook")
    note(memory, "note three", **ANA, agent_id="cook", run_id="r1")
    note(memory, "note four", **ANA, agent_id="coach", run_id="r1")
    note(memory, "note five", user_id="ben", agent_id="cook")
    note(memory, "note six", user_id="ben", run_id="r2")
    yield memory.get(note(memory, "note seven", agent_id="cook"))
    yield memory.get(note(memory, "note eight", run_id="r2"))
    yield everything()
    yield texts(memory.get_all(filters=ANA | {"agent_id": "*"}))
    for ids in [ANA | {"agent_id": "cook", "run_id": "r1"}, {"agent_id": "cook"}, ANA]:
        yield memory.delete_all(**ids), everything()
    yield memory.delete_all(run_id="r2"), everything()
    note(memory, "note nine", **ANA, run_id="r2")
    yield everything(), memory.reset(), everything()


def filters(memory):
    for text, metadata in {
        "note one": {"kind": "food", "n": 1, "tags": ["a", "b"], "on": "2025-01-10", "ok": True},
        "note two": {"kind": "fast food", "n": 2, "tags": ["b"], "on": "2025-06-10T09:00:00Z"},
        "note three": {"kind": "work", "n": 3.5, "at": {"city": "Porto"}, "ok": False},
        "note four": {"n": "1"},
    }.items():
        note(memory, text, **ANA, metadata=metadata)
    for wanted in [
        {"kind": "food"},
        {"kind": "*"},
        {"kind": ["food", "work"]},
        {"kind": {"eq": "work"}},
        {"kind": {"ne": "work"}},
        {"kind": {"in": ["work", "none"]}},
        {"kind": {"nin": ["work", "food"]}},
        {"kind": {"contains": "food"}},
        {"kind": {"icontains": "fast"}},
        {"n": 1},
        {"n": "1"},
        {"ok": False},
        {"n": {"gt": 1}},
        {"n": {"gte": 1, "lt": 3.5}},
        {"n": {"lte": 2}},
        {"on": {"gte": "2025-03-01"}},
        {"created_at": {"lt": "2020-01-01T00:00:00Z"}},
        {"tags": "b"},
        {"at.city": "Porto"},
        {"missing": "x"},
        {"AND": [{"kind": {"contains": "food"}}, {"n": {"gt": 1}}]},
        {"OR": [{"kind": "work"}, {"n": 1}]},
        {"NOT": [{"kind": "work"}, {"n": 1}]},
        {"tags": "b", "OR": [{"n": 2}, {"n": 3}], "NOT": [{"kind": "work"}]},
    ]:
        found = memory.search("note", filters=ANA | wanted)
        yield wanted, texts(found), texts(memory.get_all(filters=ANA | wanted))


def ranking(memory):
    for text in ("The spare key is under the mat.", "My dog is called Rex.", "Taxes are due soon."):
        note(memory, text)
    yield memory.search("What is my dog called?", filters=ANA, top_k=1)
    yield texts(memory.search("My dog is called Rex.", filters=ANA, threshold=0.9))
    yield memory.search("dog", filters=ANA, top_k=0), memory.search("dog", filters={"user_id": "x"})
    [best] = memory.search("spare key", filters=ANA, top_k=1, explain=True, rerank=True)["results"]
    yield best["score_details"]["final_score"] == best["score"], best["memory"]


def dates(memory):
    past = note(memory, "note of old", **ANA, expiration_date="2020-01-01")
    note(memory, "note for long", **ANA, expiration_date=date(2999, 1, 1))
    note(memory, "note of today", **ANA, expiration_date=datetime.now(UTC))
    yield listed(memory, filters=ANA)[0], texts(memory.search("note", filters=ANA))
    yield texts(memory.get_all(filters=ANA, show_expired=True)), memory.get(past)
    yield texts(memory.search("note", filters=ANA, show_expired=True))
    yield memory.update(past, expiration_date=None), texts(memory.get_all(filters=ANA))
    dated = note(
        memory, "note dated", user_id="cy", metadata={"created_at": "2024-05-05T10:00:00Z"}
    )
    yield memory.get(dated)


def errors(memory):
    unknown = "00000000-0000-4000-8000-000000000000"
    yield memory.get(unknown), memory.history(unknown), memory.get("nonsense")
    yield failure(memory.update, unknown, "x"), failure(memory.delete, unknown)
    yield failure(memory.update, note(memory, "note")), failure(memory.delete_all)
    yield failure(memory.add, "x"), failure(memory.add, 5, **ANA), failure(memory.add, "x", "ana")
    for options in [{"memory_type": "x"}, {"timestamp": 1}, {"expiration_date": "soon"}]:
        yield failure(memory.add, "x", **ANA, **options)
    for user_id in ("", "ana lee"):
        yield failure(memory.add, "x", user_id=user_id), failure(memory.delete_all, user_id)
        yield failure(memory.get_all, filters={"user_id": user_id})
    yield failure(memory.search, "x", **ANA), failure(memory.get_all, **ANA)
    yield failure(memory.search, "x"), failure(memory.get_all, filters={"kind": "x"})
    yield failure(memory.search, " ", filters=ANA), failure(memory.search, None, filters=ANA)
    for options in [{"top_k": -1}, {"top_k": True}, {"threshold": 2}, {"reference_date": 1}]:
        yield failure(memory.search, "x", filters=ANA, **options)
    for bad in [{"OR": []}, {"AND": {"a": 1}}, {"a": {"near": 1}}]:
        yield failure(memory.search, "x", filters=ANA | bad)


async def awaited(memory):
    async with memory:
        added = await memory.add("I like tennis.", **ANA, infer=False)
        name = added["results"][0]["id"]
        return [
            added,
            await memory.update(name, "Likes padel"),
            await memory.get(name),
            await memory.search("padel", filters=ANA),
            await memory.get_all(filters=ANA),
            await memory.delete(name),
            await memory.history(name),
            await memory.delete_all(**ANA),
            await memory.reset(),
        ]


PROGRAMS = [
    life_of_a_message,
    life_of_a_fact,
    forms_of_messages,
    users_agents_and_runs,
    filters,
    ranking,
    dates,
    errors,
    awaited,
]


def run(program, make_memory, make_async_memory):
    """What it saw as JSON, less what must differ: ids, the time of the run, and scores."""
    if inspect.iscoroutinefunction(program):
        return _comparable(asyncio.run(program(make_async_memory())), {})
    with make_memory() as memory:
        return _comparable(list(program(memory)), {})


def _comparable(value, ids, name=None):
    if isinstance(value, dict):
        return {key: _comparable(value[key], ids, key) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_comparable(each, ids) for each in value]
    if isinstance(value, str) and _UUID.fullmatch(value):
        return ids.setdefault(value, f"id {len(ids)}")
    if name in ("created_at", "updated_at") and isinstance(value, str):
        is_recent = (datetime.now(UTC) - datetime.fromisoformat(value)).days == 0
        return "now" if is_recent and value.endswith("+00:00") else value
    return "a score" if name == "score" and value is not None and 0 <= value <= 1 else value


def main(folder, url):
    from mem0 import AsyncMemory, Memory

    def see(program):
        model = {"provider": "openai", "config": {"openai_base_url": url, "api_key": "none"}}
        vectors = {"path": f"{folder}/{program.__name__}", "embedding_model_dims": 64}
        config = {
            "llm": model,
            "embedder": model,
            "vector_store": {"provider": "qdrant", "config": vectors},
            "history_db_path": f"{folder}/{program.__name__}.db",
        }
        return run(
            program, lambda: Memory.from_config(config), lambda: AsyncMemory.from_config(config)
        )

    print(json.dumps({program.__name__: see(program) for program in PROGRAMS}))


if __name__ == "__main__":
    main(*sys.argv[1:])
