"""The routes of mem0's REST server, as its clients call them."""

import httpx2
import pytest

from lorewell.http.operations import NOTE_OPERATIONS

from support.reached import any_well  # noqa: F401
from support.servers import served
from support.talk import only


def client(url, key=None):
    headers = {"X-API-Key": key.secret} if key else {}
    return httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=120)


def add(http, text, **fields):
    return http.post("/memories", json={"messages": [{"role": "user", "content": text}], **fields})


def texts(response):
    assert response.status_code == 200, response.text
    return sorted(each["memory"] for each in response.json()["results"])


@pytest.mark.parametrize("any_well", ["server", "cluster"], indirect=True)
def test_every_route_works_at_one_address_wherever_the_user_is(any_well):  # noqa: F811
    with client(any_well.cluster.of_shard(0), any_well.create_key("admin")) as http:
        for user in ("ana", "ben"):
            ids = {"user_id": user}
            new = only(add(http, "I live in Porto.", **ids, metadata={"n": 1}).json()["results"])
            assert new | {"id": ""} == {"id": "", "memory": "User lives in Porto.", "event": "ADD"}
            path = f"/memories/{new['id']}"
            assert http.get(path).json()["metadata"] == {"n": 1}
            updated = http.put(path, json={"text": "Lives in Ghent"})
            assert updated.json() == {"message": "Memory updated successfully!"}
            add(http, f"{user}'s note", **ids, agent_id="cook", infer=False)
            assert len(texts(http.get("/memories", params=ids))) == 2
            assert len(texts(http.get("/memories", params=ids | {"top_k": 1}))) == 1
            for asked in (ids | {"limit": 1}, {"filters": ids | {"n": 1}}):
                found = http.post("/search", json={"query": "Who lives in Ghent?", **asked})
                assert texts(found) == ["Lives in Ghent"]
            assert http.delete(path).json() == {"message": "Memory deleted successfully"}
            events = [each["event"] for each in http.get(f"{path}/history").json()]
            assert events == ["ADD", "UPDATE", "DELETE"]
            assert (http.get(path).json(), http.delete(path).status_code) == (None, 404)
        cooks = {"agent_id": "cook"}
        assert texts(http.get("/memories", params=cooks)) == ["ana's note", "ben's note"]
        erased = http.delete("/memories", params={"user_id": "ben"})
        assert erased.json() == {"message": "All relevant memories deleted"}
        assert texts(http.get("/memories", params=cooks)) == ["ana's note"]
        assert http.post("/reset").json() == {"message": "All memories reset"}
    assert any_well.status().events == 0


@pytest.mark.parametrize("any_well", ["server", "cluster"], indirect=True)
def test_key_reaches_only_its_own_role_tenant_and_user(any_well):  # noqa: F811
    url, edit = any_well.cluster.of_shard(0), ["read", "publish"]
    with (
        client(url, any_well.create_key(edit, tenant="acme")) as acme,
        client(url, any_well.create_key(edit, tenant="acme", user_id="ana")) as ana,
        client(url, any_well.create_key("read", tenant="acme")) as reader,
        client(url, any_well.create_key("admin", tenant="other")) as other,
    ):
        anas, bens = (
            f"/memories/{only(response.json()['results'])['id']}"
            for user in ("ana", "ben")
            for response in [add(acme, f"{user}'s note", user_id=user, agent_id="a", infer=False)]
        )
        assert ana.get(anas).json()["memory"] == "ana's note"
        assert texts(ana.get("/memories", params={"agent_id": "a"})) == ["ana's note"]
        for stranger in (ana, other):
            assert (stranger.get(bens).json(), stranger.get(f"{bens}/history").json()) == (None, [])
            assert stranger.put(bens, json={"text": "x"}).status_code == 404
            assert stranger.delete(bens).status_code == 404
        refused = [
            ana.get("/memories", params={"user_id": "ben"}),
            add(ana, "x", user_id="ben"),
            add(reader, "x", user_id="ben"),
            reader.delete(bens),
            acme.delete("/memories", params={"user_id": "ben"}),
            acme.post("/reset"),
        ]
        assert {each.status_code for each in refused} == {403}
        assert other.post("/reset").status_code == 200
        assert len(texts(reader.get("/memories", params={"agent_id": "a"}))) == 2


def test_bad_requests_are_refused_without_their_text(well):
    with served(well) as url, client(url, well.create_key("admin")) as http, client(url) as nobody:
        paths = ["/memories", "/search", "/reset", *(it.path for it in NOTE_OPERATIONS.values())]
        assert {nobody.post(path, json={}).status_code for path in paths} == {401}
        asked = {"query": "SECRET", "user_id": "ana"}
        answers = [
            (400, add(http, "SECRET")),
            (400, http.get("/memories")),
            (400, http.delete("/memories")),
            (400, http.delete("/memories", params={"user_id": "*"})),
            (400, http.post("/search", json=asked | {"filters": {"a": {"near": "SECRET"}}})),
            (400, http.post("/search", json=asked | {"filters": {"a": {"gt": "SECRET"}}})),
            (400, add(http, [{"type": "text"}], user_id="ana", expiration_date="SECRET")),
            (400, http.post("/configure", json={})),
            (422, http.delete("/memories", params={"user_id": "ana", "runid": "SECRET"})),
            (422, add(http, "SECRET", user_id="ana", prompt="SECRET")),
        ]
        assert [answer.status_code for _, answer in answers] == [status for status, _ in answers]
        assert not any("SECRET" in answer.text for _, answer in answers)
        assert texts(add(http, [{"type": "text"}], user_id="ana")) == []
