"""Where our `Memory` differs from mem0's on purpose, and how it fits Lorewell's own calls."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from mem0_programs import ANA, note, texts

from lorewell import Lorewell
from lorewell.integrations.mem0 import AsyncMemory, Memory, UnusedConfigWarning, exceptions

from support.disk import on_disk, uncompressed  # noqa: F401
from support.fake_llm import FakeLLM, fact, knowing
from support.servers import served
from support.talk import about, only, said

PORTO, GHENT = "User lives in Porto.", "User lives in Ghent."


@pytest.fixture
def memory(well):
    return Memory(well=well)


def added(memory, text, **options):
    return only(memory.add(text, **ANA, **options)["results"])["id"]


def everything(memory, query, **filters):
    """What a listing and a search give."""
    filters |= ANA
    return texts(memory.get_all(filters=filters)), texts(memory.search(query, filters=filters))


class TestFacts:
    def test_change_replaces_the_old_fact_until_it_is_deleted(self, memory):
        porto = added(memory, "I live in Porto.")
        ghent = added(memory, "I live in Ghent.")
        assert everything(memory, "Where do I live?") == ([GHENT], [GHENT])
        assert memory.get(porto) is None
        assert [each["event"] for each in memory.history(porto)] == ["ADD", "DELETE"]
        memory.delete(ghent)
        assert everything(memory, "Where do I live?") == ([PORTO], [PORTO])

    def test_turn_with_no_fact_is_kept_in_its_own_words(self, memory, well):
        text = "Error 4012 appears on the second page."
        name = added(memory, text)
        assert well.facts(**ANA) == []
        assert memory.add("What time is it?", **ANA) == {"results": []}
        assert texts(memory.get_all(filters=ANA)) == [text]
        assert memory.search("error 4012", filters=ANA)["results"][0]["id"] == name
        memory.update(name, "Error 4013 appears.")
        assert memory.get(name)["memory"] == "Error 4013 appears."

    def test_search_gives_what_a_turn_says_beyond_its_facts(self, memory):
        text = "I live in Porto. Error 4012 appears on the second page."
        memory.add(text, **ANA)
        found = memory.search("error 4012", filters=ANA)
        assert texts(found) == [text, PORTO]
        for each in found["results"]:
            memory.delete(each["id"])
        assert everything(memory, "error 4012") == ([], [])

    def test_turn_whose_facts_were_ended_is_found_with_what_ended_them(self, memory):
        turns = ["I love basketball and gaming.", "I don't like basketball any more."]
        for text in turns:
            memory.add(text, **ANA)
        listed, found = everything(memory, "Do I love gaming or basketball?")
        assert "User likes basketball." not in listed
        assert {*turns} <= {*found}

    def test_best_fact_of_a_turn_comes_first_and_is_deleted_alone(self, memory):
        assert len(memory.add("I live in Porto. I'm allergic to sesame.", **ANA)["results"]) == 2
        for query, word in [("Which city is home?", "Porto"), ("Any allergies?", "sesame")]:
            best = only(memory.search(query, filters=ANA, top_k=1)["results"])
            assert word in best["memory"]
        memory.delete(best["id"])
        assert everything(memory, "Any allergies?") == ([PORTO], [PORTO])

    def test_reply_is_found_under_its_role_and_goes_with_what_it_repeats(self, memory):
        reply = {"role": "assistant", "content": "Porto has the Lello bookshop."}
        name = added(memory, [{"role": "user", "content": "I live in Porto."}, reply])
        found = everything(memory, "Which bookshop?")
        assert found == ([PORTO], [f"Assistant: {reply['content']}", PORTO])
        memory.delete(name)
        assert everything(memory, "Which bookshop?") == ([], [])

    def test_fact_said_in_two_runs_is_one_memory_in_both(self, memory):
        names = {added(memory, "I live in Porto.", run_id=run) for run in ("r1", "r2")}
        for run in ("r1", "r2"):
            found = only(memory.search("home", filters=ANA | {"run_id": run})["results"])
            assert ({found["id"]}, found["run_id"]) == (names, run)
        memory.delete_all(**ANA, run_id="r2")
        assert only(memory.get_all(filters=ANA)["results"])["run_id"] == "r1"

    def test_deleting_a_fact_spares_a_message_that_says_the_same(self, memory):
        note(memory, "I live in Porto.")
        memory.delete(added(memory, "I live in Porto."))
        assert everything(memory, "home") == (["I live in Porto."], ["I live in Porto."])

    def test_fact_that_is_said_again_after_its_update_has_an_id_of_its_own(self, memory):
        first = added(memory, "I live in Porto.")
        memory.update(first, "Error 4012 appears.")
        second = added(memory, "I live in Porto.")
        assert [memory.get(it)["memory"] for it in (first, second)] == [
            "Error 4012 appears.",
            PORTO,
        ]
        memory.update(second, metadata={"sure": True})
        assert [each["event"] for each in memory.history(second)] == ["ADD", "UPDATE"]

    def test_new_metadata_does_not_make_old_words_the_latest(self, memory, well):
        old = note(memory, "I live in Porto.")
        note(memory, "I live in Ghent.")
        memory.update(old, metadata={"seen": True})
        assert about("lives", well, "ana").text == GHENT

    @pytest.mark.parametrize("hours", [-8, 9])
    def test_local_time_with_no_offset_is_taken_for_now(self, memory, hours):
        local = (datetime.now(UTC) + timedelta(hours=hours)).replace(tzinfo=None).isoformat()
        memory.delete_all(**ANA)
        name = added(memory, "I live in Porto.", metadata={"created_at": local})
        assert memory.get(name)["created_at"] == local
        memory.add("I live in Ghent.", **ANA)
        assert texts(memory.get_all(filters=ANA)) == [GHENT]

    def test_history_that_is_added_again_repeats_no_memory(self, memory):
        text = "Error 4012 appears on the second page."
        history = [{"role": "user", "content": text}]
        name = added(memory, history)
        history.append({"role": "user", "content": "I live in Porto."})
        assert texts(memory.add(history, **ANA)) == [PORTO]
        assert texts(memory.get_all(filters=ANA)) == [text, PORTO]
        added(memory, text, run_id="r1")
        memory.delete(name)
        assert everything(memory, "error 4012", run_id="r1") == ([text], [text])
        memory.delete_all(**ANA, run_id="r1")
        assert everything(memory, "error 4012") == ([PORTO], [PORTO])

    def test_filter_applies_before_the_cut(self, memory):
        crowd = [{"role": "user", "content": f"Dog number {n} barked."} for n in range(40)]
        memory.add(crowd, **ANA, infer=False)
        note(memory, "Taxes are due.", **ANA, metadata={"kind": "money"})
        found = memory.search("dog", filters=ANA | {"OR": [{"kind": "money"}]}, top_k=1)
        assert texts(found) == ["Taxes are due."]

    def test_ids_outlast_a_night(self, memory, well):
        names = [added(memory, "I live in Porto."), note(memory, "Likes tennis")]
        before = list(map(memory.get, names))
        assert well.nightly().held == ()
        assert list(map(memory.get, names)) == before


def test_both_apis_see_one_memory(memory, well):
    well.ingest([said("2025-01-10", "I live in Porto.", **ANA, metadata={"ticket": "T-1"})])
    well.correct(about("Porto", well, "ana").id, GHENT, **ANA)
    assert everything(memory, "home", ticket="T-1") == ([GHENT], [GHENT])
    name = added(memory, "I'm allergic to sesame.", metadata={"ticket": "T-2"})
    assert "sesame" in only(well.facts(**ANA, where={"ticket": "T-2"})).text
    memory.update(name, "I'm allergic to celery.")
    told = str(well.prompt("Suggest a dinner.", **ANA).messages)
    assert ("celery" in told, "sesame" in told) == (True, False)


def test_fact_that_the_product_set_is_shown_and_not_updated(memory, well):
    well.set_fact("plan", "Pro", **ANA, metadata={"source": "billing"})
    plan = only(memory.search("Which plan?", filters=ANA | {"source": "billing"})["results"])
    assert "Pro" in plan["memory"]
    with pytest.raises(ValueError, match="set_fact"):
        memory.update(plan["id"], "Free")


def test_procedure_is_kept_as_its_steps(memory):
    steps = [{"role": "user", "content": "Deploy."}, {"role": "assistant", "content": "Ran make."}]
    done = only(memory.add(steps, agent_id="ops", memory_type="procedural_memory")["results"])
    assert done["memory"] == "user: Deploy.\nassistant: Ran make."
    assert memory.get(done["id"])["metadata"] == {"memory_type": "procedural_memory"}


def test_role_may_have_capitals_or_openais_older_name(memory):
    turns = [{"role": role, "content": "Error 4012."} for role in ("User", "AI", "function")]
    done = memory.add([{"role": "System", "content": "Be brief."}, *turns], **ANA, infer=False)
    assert sorted(each["role"] for each in done["results"]) == ["assistant", "tool", "user"]


def test_secrets_are_masked(memory):
    name = note(memory, "My password is hunter2!x", **ANA, metadata={"api_key": "abc"})
    assert "hunter2" not in memory.get(name)["memory"]
    assert memory.get(name)["metadata"] == {"api_key": "[secret]"}


@pytest.mark.both_ways
def test_bad_message_stores_nothing_and_leaves_no_dead_letter(memory, well):
    good = {"role": "user", "content": "I live in Porto."}
    for bad in [{"role": "wizard", "content": "x"}, good | {"name": "n" * 600}]:
        with pytest.raises(ValueError, match=r"role|speaker"):
            memory.add([good, bad], **ANA)
    assert (well.status().events, well.dead_letters()) == (0, [])


class TestErasure:
    def test_star_is_nobody(self, memory):
        note(memory, "note", **ANA, agent_id="cook")
        for ids in [{"user_id": "*"}, {"agent_id": "*"}, {"user_id": " * ", "agent_id": "cook"}]:
            for call in (
                lambda ids: memory.get_all(filters=ids),
                lambda ids: memory.search("note", filters=ids),
                lambda ids: memory.delete_all(**ids),
                lambda ids: memory.add("note", **ids),
            ):
                with pytest.raises(ValueError, match="everyone"):
                    call(ids)
        with pytest.raises(ValueError, match="user_id"):
            memory.get_all(filters={"user_id": None, "agent_id": "cook"})
        assert texts(memory.get_all(filters=ANA)) == ["note"]

    @pytest.mark.usefixtures("uncompressed")
    @pytest.mark.parametrize("ids", [ANA, {"agent_id": "cook"}, {"run_id": "r1"}], ids=str)
    def test_delete_all_leaves_no_history_and_no_bytes(self, home, memory, well, ids):
        memory.add("I'm allergic to sesame.", **ANA)
        name = added(memory, "I live in Zanzibar.", agent_id="cook", run_id="r1")
        memory.update(name, "Lives in Zanzibar City")
        memory.search("Zanzibar", filters=ANA)
        memory.delete(name)
        assert on_disk(home, "Zanzibar")
        memory.delete_all(**ids)
        well.purge()
        assert (memory.history(name), on_disk(home, "Zanzibar")) == ([], [])
        assert len(memory.get_all(filters=ANA)["results"]) == (ids != ANA)

    def test_erasure_of_an_agent_outlasts_a_restore(self, home, tmp_path):
        with Lorewell(home, shards=1) as well:
            note(Memory(well=well), "note one", **ANA, agent_id="cook")
            note(Memory(well=well), "note two", **ANA)
            well.backup(tmp_path / "backup")
            Memory(well=well).delete_all(agent_id="cook")
        Lorewell.restore(tmp_path / "backup", home)
        with Memory() as memory:
            assert texts(memory.get_all(filters=ANA)) == ["note two"]

    def test_agent_is_erased_from_facts_whose_events_have_expired(self, home):
        with Lorewell(home, shards=1, retention_days=1) as well:
            memory = Memory(well=well)
            added(memory, "I live in Porto.", agent_id="a", metadata={"created_at": "2025-01-10"})
            assert well.nightly().expired_events == 1
            assert texts(memory.get_all(filters={"agent_id": "a"})) == [PORTO]
            memory.delete_all(agent_id="a")
            assert well.facts(**ANA, history=True) == []

    def test_memory_that_is_added_again_after_its_erasure_can_be_updated(self, memory):
        for _ in range(2):
            memory.delete_all(**ANA)
            memory.update(added(memory, "I live in Porto."), "Lives in Ghent")
            assert texts(memory.get_all(filters=ANA)) == ["Lives in Ghent"]

    def test_date_before_an_erasure_is_refused_aloud(self, memory):
        memory.delete_all(**ANA)
        with pytest.raises(ValueError, match="erasure"):
            memory.add("note", **ANA, metadata={"created_at": "2025-01-10"})

    def test_reset_spares_what_came_another_way_and_other_collections(self, memory, well):
        other = Memory({"vector_store": {"config": {"collection_name": "shop"}}}, well=well)
        well.ingest([said("2025-01-10", "I live in Porto.", **ANA)])
        note(memory, "note one")
        name = note(other, "note two")
        assert memory.get(name) is None
        memory.reset()
        assert [texts(it.get_all(filters=ANA)) for it in (memory, other)] == [[PORTO], ["note two"]]


class TestConfig:
    def test_each_unused_key_is_named_and_no_value(self, home):
        config = {
            "version": "v1.1",
            "vector_store": {"provider": "pgvector", "config": {"password": "SECRET"}},
            "llm": {"provider": "anthropic", "config": {"model": "SECRET"}},
            "custom_instructions": "SECRET",
            "misspelt": 1,
        }
        with pytest.warns(UnusedConfigWarning) as warned, Memory.from_config(config):
            pass
        assert only(warned).filename == __file__
        assert str(only(warned).message).startswith(
            "Lorewell does not use custom_instructions, llm.config.model, llm.provider, misspelt, "
            "vector_store.config.password, vector_store.provider."
        )

    def test_unused_arguments_are_named(self, memory):
        with pytest.warns(UnusedConfigWarning, match="limit"):
            memory.search("x", filters=ANA, limit=3)
        with pytest.warns(UnusedConfigWarning, match="prompt"):
            memory.add("Thanks!", **ANA, prompt="Keep only food.")

    @pytest.mark.filterwarnings("error::lorewell.integrations.mem0.UnusedConfigWarning")
    def test_models_and_path_are_honoured(self, tmp_path):
        bees = fact("I keep bees", "has", "bees", "User is a keeper of bees.")
        with FakeLLM(knowing(bees)) as server:
            model = {"model": "fake", "openai_base_url": server.url, "api_key": "key"}
            config = {
                "llm": {"provider": "openai", "config": model},
                "embedder": {"provider": "openai", "config": model | {"embedding_dims": 32}},
                "vector_store": {"config": {"path": str(tmp_path)}},
            }
            with Memory.from_config(config) as memory:
                assert texts(memory.add("I keep bees.", **ANA)) == [bees["text"]]
        assert (tmp_path / "lorewell").is_dir()
        assert {each.headers["authorization"] for each in server.requests} == {"Bearer key"}
        assert {each.body.get("dimensions") for each in server.requests} == {32, None}

    def test_server_chooses_its_own_models(self, well, monkeypatch):
        with served(well) as url:
            monkeypatch.setenv("LOREWELL_URL", url)
            with pytest.warns(UnusedConfigWarning, match="llm.config.model"):
                memory = Memory.from_config({"llm": {"config": {"model": "fake"}}})
            with memory:
                note(memory, "note")
        assert well.status().events == 1

    def test_instances_share_a_folder_until_the_last_is_closed(self, home):
        first, second = Memory(), AsyncMemory()
        second.close()
        second.close()
        note(first, "note")
        first.close()
        with Lorewell(home) as well:
            assert well.status().events == 1


def test_failures_are_mem0s_exceptions(well):
    with served(well) as url, Lorewell(url, api_key="lw_wrong") as remote:
        with pytest.raises(exceptions.AuthenticationError):
            Memory(well=remote).add("x", **ANA)
        well.close()
        with pytest.raises(exceptions.VectorStoreError, match="closed"):
            Memory(well=well).get_all(filters=ANA)


def test_it_imports_no_framework():
    code = "import sys, lorewell.integrations.mem0; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"mem0", "langgraph", "fastapi", "prefect"}.isdisjoint(loaded)
