"""Programs for a `BaseStore`. Each yields what it sees, which must be the same in every store."""

import asyncio
from typing import TypedDict

from langgraph.config import get_store
from langgraph.graph import StateGraph
from langgraph.store.base import GetOp, ListNamespacesOp, PutOp, SearchOp

NOTES = ("ana", "notes")
AWKWARD = {
    "text": "  two\r\nlines, a NUL \0, e\u0301, \U0001f41d, and password: hunter2  ",
    "api_key": "sk-abcdefghijklmnopqrstuvwxyz123456",
    "numbers": [1, 1.0, -0.0, 0.1 + 0.2, 1e300, 2**70, True, None],
    "z": {"b": {}, "a": [[], [None]], "": ""},
}


def failure(call):
    try:
        call()
    except Exception as error:  # noqa: BLE001
        return "ValueError" if isinstance(error, ValueError) else type(error).__name__
    raise AssertionError("It did not fail.")


def values_come_back_exactly(store):
    yield store.get(NOTES, "k")
    for value in (AWKWARD, {"replaced": True}, {}):
        yield store.put(NOTES, "k", value)
        yield store.get(NOTES, "k")
    for key in ("", " k", "K", "a.b/c", 7):
        store.put(NOTES, key, {"key": key})
    yield store.search(NOTES)
    yield store.get(("ben", "notes"), "k"), store.get(("ana",), "k"), store.get((), "k")
    yield store.delete(NOTES, "k"), store.delete(NOTES, "k"), store.delete(("nobody",), "k")
    yield store.get(NOTES, "k")


def fill(store):
    for at in range(12):
        namespace = [NOTES, ("ben", "notes"), ("ana", "notes", "old"), ("ana", "notes2")][at % 4]
        value = {"n": at, "tag": "ab"[at % 2], "in": {"x": at % 3, "y": 0}, "list": [at % 2, 2]}
        store.put(namespace, f"k{11 - at}", value, index=False)


def prefixes_and_pages(store):
    fill(store)
    store.put(NOTES, "k11", {"n": "an update keeps its place"})
    for prefix in [(), ("ana",), NOTES, ("ana", "note"), ("an",), ("ben",), ("notes",)]:
        yield store.search(prefix, limit=100)
        yield [store.search(prefix, limit=4, offset=at) for at in (0, 4, 8, 12)]
    yield store.search((), limit=0), store.search(())


def filters(store):
    fill(store)
    for wanted in [
        {"tag": "a"},
        {"tag": "a", "n": 4},
        {"n": "4"},
        {"n": {"$gt": 2, "$lte": 8}},
        {"n": {"$gte": "10"}},
        {"n": {"$lt": 1.5}},
        {"tag": {"$ne": "a"}},
        {"in": {"$eq": {"x": 1, "y": 0}}},
        {"in": {"x": 1}},
        {"in": {"x": {"$gt": 0}}},
        {"list": [1, 2]},
        {"list": (0, 2)},
        {"list": [1]},
        {"missing": None},
        {"missing": {"$ne": 1}},
        {},
    ]:
        yield store.search(("ana",), filter=wanted), store.search((), filter=wanted, offset=1)


def namespaces(store):
    fill(store)
    for options in [
        {},
        {"prefix": ("ana",)},
        {"prefix": ("*", "notes")},
        {"prefix": ("nobody",)},
        {"suffix": ("notes",)},
        {"suffix": ("notes", "*")},
        {"prefix": ("ana",), "suffix": ("old",)},
        {"max_depth": 1},
        {"max_depth": 2, "limit": 2, "offset": 1},
    ]:
        yield store.list_namespaces(**options)


def search_by_meaning(store):
    store.put(NOTES, "pet", {"text": "My puppy chews shoes.", "kind": "home"})
    store.put(NOTES, "food", {"text": "I love pizza.", "kind": "home"})
    store.put(NOTES, "job", {"text": "I repair turbines.", "kind": "work"})
    store.put(("ben", "notes"), "cat", {"text": "My kitten sleeps all day."})
    store.put(NOTES, "two", {"parts": ["Rain is due.", "A hound barked."]}, index=["parts[*]"])
    store.put(NOTES, "unread", {"text": "dog dog dog"}, index=False)
    yield store.search(NOTES, query="dog")
    yield store.search((), query="cat", limit=2)
    yield store.search(NOTES, query="Italian dinner", filter={"kind": "home"}, limit=1, offset=1)
    store.put(NOTES, "pet", {"text": "Taxes are due in May."})
    yield store.search(NOTES, query="dog", limit=2)


def batches(store):
    yield store.batch([])
    yield store.batch(
        [
            PutOp(NOTES, "k", {"v": 1}),
            GetOp(NOTES, "k"),
            PutOp(("ben",), "k", {"v": 2}),
            PutOp(NOTES, "k", {"v": 3}),
            PutOp(NOTES, "gone", {"v": 4}),
            PutOp(NOTES, "gone", None),
        ]
    )
    yield store.batch([SearchOp(()), PutOp(NOTES, "k", None), ListNamespacesOp()])
    yield store.search(())


def errors(store):
    store.put(NOTES, "k", {"n": 1})
    for namespace in [(), ("a.b",), ("ana", ""), ("ana", 1), ("langgraph", "x")]:
        yield failure(lambda: store.put(namespace, "k", {}))  # noqa: B023
    yield failure(lambda: store.put(NOTES, "k", {}, ttl=5))
    yield failure(lambda: store.search(NOTES, filter={"n": {"$near": 1}}))
    yield failure(lambda: store.batch(["not an operation"]))


def awaited(store):
    async def main():
        await asyncio.gather(*(store.aput(NOTES, f"k{n}", {"n": n}) for n in range(5)))
        await store.adelete(NOTES, "k0")
        found = await store.asearch(NOTES, filter={"n": {"$lt": 3}})
        found.sort(key=lambda item: item.key)
        return found, await store.aget(NOTES, "k4"), await store.alist_namespaces()

    yield asyncio.run(main())


def in_a_graph(store):
    class State(TypedDict):
        visits: int

    def count(state):
        seen = get_store().get(NOTES, "visits")
        visits = seen.value["n"] + 1 if seen else 1
        get_store().put(NOTES, "visits", {"n": visits})
        return {"visits": visits}

    graph = StateGraph(State).add_node(count).set_entry_point("count").compile(store=store)
    yield graph.invoke({}), graph.invoke({}), asyncio.run(graph.ainvoke({}))


PROGRAMS = [
    values_come_back_exactly,
    prefixes_and_pages,
    filters,
    namespaces,
    search_by_meaning,
    batches,
    errors,
    awaited,
    in_a_graph,
]
