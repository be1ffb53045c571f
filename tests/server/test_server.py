"""The HTTP API as any client sees it: routes, keys, guards and limits."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import pytest

from lorewell import (
    AccessError,
    InvalidInputError,
    Lorewell,
    LorewellError,
    NotFoundError,
    RateLimitError,
    TransientError,
)
from lorewell.http.operations import OPERATIONS, PEER_OPERATIONS, USER_OPERATIONS

from support.certificates import write_identity
from support.disk import on_disk
from support.servers import as_owner, bearer, served
from support.talk import BagEncoder, only, said

BEES = said("2026-03-02", "I keep bees.")


@pytest.fixture
def store(home):
    with Lorewell(home, shards=2, encoder=BagEncoder()) as opened:
        yield opened


@pytest.fixture
def url(store):
    with served(store, rate_limit=0) as address:
        yield address


@pytest.fixture
def http(url, home):
    with httpx2.Client(base_url=url, headers=as_owner(home), trust_env=False, timeout=60) as client:
        yield client


def test_plain_json_goes_in_and_comes_back(http):
    written = http.post("/v1/ingest", json={"events": [BEES, 7, {"user_id": "u1"}]}).json()
    assert (written["accepted"], written["rejected"]) == (1, 2)
    asked = {"event_id": written["event_ids"][0], "user_id": "u1"}
    assert http.post("/v1/write_status", json=asked).json()["state"] == "done"
    found = http.post("/v1/recall", json={"query": "bees", "user_id": "u1", "kinds": ["fact"]})
    assert "bees" in only(found.json()["items"])["text"]
    assert http.post("/v1/status").json()["events"] == 1


def test_openapi_describes_every_operation_and_no_internal_one(http):
    document = http.get("/v1/openapi.json").json()
    assert {each.path for each in OPERATIONS.values()} < document["paths"].keys()
    assert all(path.startswith("/v1/") for path in document["paths"])
    schemas = document["components"]["schemas"]
    assert schemas["RecallArguments"]["required"] == ["query", "user_id"]
    assert "content" in schemas["Event"]["properties"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b'{"query": "SECRET", "user_id": "u1", "k": "SECRET"}', 422),
        (b'{"query": "SECRET", "user_id": ""}', 422),
        (b'{"query": "SECRET", "user_id": "\\ud83d"}', 422),
        (b'{"query": "SECRET", "user_id": "u1", "\\ud83d": 1}', 422),
        (b'{"query": "SECRET', 422),
        (b'["SECRET"]', 422),
        (b"", 422),
        (b"[" * 100_000, 400),
        (b"\xff\xfe\xfd", 400),
    ],
    ids=range(9),
)
def test_bad_request_is_named_and_not_quoted(http, body, status):
    answer = http.post("/v1/recall", content=body, headers={"Content-Type": "application/json"})
    assert (answer.status_code, answer.json().keys()) == (status, {"error", "message"})
    assert "SECRET" not in answer.text


@pytest.mark.parametrize("label", ["source", "place", "problem"])
def test_row_label_that_is_not_unicode_gets_422(http, label):
    body = json.dumps({"rows": [{"source": "s", "place": "p", "data": 5, label: "\ud83d"}]})
    headers = {"Content-Type": "application/json"}
    assert http.post("/v1/ingest_rows", content=body, headers=headers).status_code == 422


def test_fault_is_logged_without_its_message(store, url, monkeypatch, caplog):
    private = "what the user said"
    monkeypatch.setattr(store, "facts", lambda **_: {}[private])
    with Lorewell(url) as well, pytest.raises(TransientError, match="KeyError") as raised:
        well.facts(user_id="u1")
    assert any(record.levelno == logging.ERROR for record in caplog.records)
    assert private not in caplog.text + str(raised.value)


def test_health_and_metrics_show_the_backlog_and_name_nobody(store, http):
    http.post("/v1/ingest", json={"events": [BEES | {"user_id": "zelda"}, {}]})
    http.get("/zelda")
    health = http.get("/v1/health").json()
    assert (health["status"], health["store"]["dead_letters"]) == ("ok", 1)
    metrics = http.get("/metrics").text
    assert 'lorewell_rows_total{outcome="accepted"} 1.0' in metrics
    assert 'lorewell_requests_total{route="/v1/ingest",status="200"} 1.0' in metrics
    assert ("lorewell_users_due 1.0" in metrics, "zelda" in metrics) == (True, False)

    tenant, watcher = store.create_key("admin"), store.create_key("read", tenant=None)
    del http.headers["Authorization"]
    for headers in ({}, bearer(tenant)):
        assert http.get("/v1/health", headers=headers).json() == {"status": "ok"}
        assert http.get("/metrics", headers=headers).is_client_error
    assert http.get("/metrics", headers=bearer(watcher)).is_success


class TestKeys:
    def test_only_a_keys_hash_is_kept_and_a_revoked_key_is_refused(self, url, http, home):
        del http.headers["Authorization"]
        with Lorewell(url) as owner:
            key = owner.create_key("admin", tenant=None)
        assert on_disk(home, key.key.hash)
        assert not on_disk(home, key.secret)
        for headers in ({}, {"Authorization": "Bearer lw_wrong"}):
            assert http.post("/v1/status", headers=headers).status_code == 401
        with Lorewell(url, api_key=key.secret) as well:
            well.revoke_key(only(well.keys()).id)
            with pytest.raises(AccessError, match="revoked"):
                well.status()
        assert http.post("/v1/status").status_code == 401

    def test_each_role_reaches_only_its_own_operations(self, store, url):
        calls = {
            "ingest": lambda well: well.ingest([BEES]),
            "recall": lambda well: well.recall("bees", user_id="u1"),
            "add": lambda well: well.add("I like figs.", user_id="u1"),
            "erase": lambda well: well.erase(user_id="u2"),
            "status": lambda well: well.status(),
            "export": lambda well: list(well.export_lines()),
            "backfill": lambda well: well.backfill(),
            "key": lambda well: well.create_key("admin", tenant=None),
        }

        def allowed(*roles, **reach):
            passed = set()
            with Lorewell(url, api_key=store.create_key(roles, **reach).secret) as well:
                for name, call in calls.items():
                    try:
                        call(well)
                    except AccessError:
                        continue
                    passed.add(name)
            return passed

        assert allowed("publish") == allowed("publish", tenant=None) == {"ingest"}
        assert allowed("read") == {"recall"}
        assert allowed("publish", "read") == {"ingest", "recall", "add"}
        assert allowed("admin") == {"ingest", "recall", "add", "erase"}
        assert allowed("admin", user_id="u1") == {"ingest", "recall", "add"}
        assert allowed("admin", tenant=None) == calls.keys()

    def test_internal_routes_are_for_operators_alone(self, store, http):
        keys = store.create_key("admin"), store.create_key(["publish", "read"], tenant=None)
        for operation in (*PEER_OPERATIONS.values(), *USER_OPERATIONS.values()):
            for key in keys:
                assert http.post(operation.path, json={}, headers=bearer(key)).status_code == 403

    def test_wipe_has_no_route_even_for_an_operator(self, store, http):
        store.ingest([BEES])
        headers = bearer(store.create_key("admin", tenant=None))
        user = {"scope": {"user_id": "u1"}}
        assert http.post("/internal/user/ledger", json=user, headers=headers).status_code == 200
        wipe = http.post("/internal/user/wipe", json=user | {"tombstones": []}, headers=headers)
        assert wipe.status_code == 404
        assert store.facts(user_id="u1")

    def test_bound_key_reaches_one_user_and_grants_itself_nothing(self, store, url, http):
        key = store.create_key("admin", tenant="a", user_id="sam")
        with Lorewell(url, api_key=key.secret) as well:
            report = well.ingest([{"content": "I keep bees."}, BEES])
            assert (report.accepted, report.rejected, store.status().users) == (1, 1, 1)
            assert well.facts(user_id="sam") == store.facts(user_id="sam", tenant="a") != []
            with pytest.raises(AccessError):
                well.grant("family", user_id="sam")
        for path, body in [
            ("facts", {"user_id": "sam1"}),
            ("facts", {"user_id": "sam", "tenant": "b"}),
            ("facts", {"user_id": "sam", "space": "family"}),
            ("export_lines", {}),
            ("ingest", {"events": [BEES]}),
            ("ingest", {"events": [BEES | {"user_id": "sam", "tenant": "b"}]}),
            ("ingest_rows", {"rows": [{"source": "s", "place": "p", "data": BEES}]}),
        ]:
            assert http.post(f"/v1/{path}", json=body, headers=bearer(key)).status_code == 403

    @pytest.mark.parametrize("plain", [True, False])
    def test_broken_row_belongs_to_the_tenant_of_its_key(self, store, url, http, plain):
        rows = ['{"user_id": "sam", "content": "cut', "sam said so", '{"tenant": "a", sam', ["sam"]]
        key = store.create_key("publish", tenant="b")
        if plain:
            http.post("/v1/ingest", json={"events": rows}, headers=bearer(key))
        else:
            with Lorewell(url, api_key=key.secret) as well:
                well.ingest(rows)
        assert [letter.raw.count("\n") for letter in store.dead_letters()] == [1] * 4
        erased = [store.erase(user_id="sam", tenant=t).dead_letters for t in ("a", "default", "b")]
        assert erased == [0, 0, 4]

    def test_broken_row_belongs_to_the_user_of_its_key(self, store, url):
        with Lorewell(url, api_key=store.create_key("publish", user_id="sam").secret) as well:
            well.ingest(["my locker is 77"])
        assert store.erase(user_id="sam").dead_letters == 1

    def test_tenants_cannot_see_each_other(self, store, url):
        a, b = (Lorewell(url, api_key=store.create_key("admin", tenant=t).secret) for t in "ab")
        scopes = [(a, "sam", 41), (b, "sam", 77), (a, "sam1", 41)]

        def tell(copy):
            well, user, locker = scopes[copy % 3]
            text = f"My locker is number {locker}."
            well.ingest([said("2026-03-02", text, user_id=user, event_id=f"e{copy}")])

        with a, b, ThreadPoolExecutor(6) as pool:
            list(pool.map(tell, range(300)))
            facts = [only(well.facts(user_id=user)) for well, user, _ in scopes]
            for found, (*_, locker) in zip(facts, scopes, strict=True):
                assert (str(locker) in found.text, len(found.sources)) == (True, 100)
            for call in (b.get, b.delete):
                with pytest.raises(NotFoundError):
                    call(facts[0].id, user_id="sam")
            with pytest.raises(AccessError):
                b.facts(user_id="sam", tenant="a")
            with pytest.raises(InvalidInputError):
                a.facts(user_id="")
            assert a.erase(user_id="sam").events == 100
            assert [well.facts(user_id=user) for well, user, _ in scopes] == [
                [],
                facts[1:2],
                facts[2:],
            ]


class TestGuards:
    @pytest.mark.parametrize(
        ("headers", "status"),
        [
            ({"Origin": "https://shop.example"}, 403),
            ({"Origin": "null"}, 403),
            ({"Origin": "http://127.0.0.1"}, 403),
            ({"Sec-Fetch-Site": "cross-site"}, 403),
            ({"Host": "shop.example", "Origin": "http://shop.example", "Authorization": ""}, 401),
            ({"Content-Type": "text/plain"}, 415),
        ],
    )
    def test_page_on_another_origin_cannot_drive_it(self, store, http, headers, status):
        answer = http.post("/v1/ingest", json={"events": [BEES]}, headers=headers)
        assert (answer.status_code, store.status().events) == (status, 0)
        assert "access-control-allow-origin" not in answer.headers

    def test_its_own_pages_can(self, http, url):
        headers = {"Origin": url, "Sec-Fetch-Site": "same-origin"}
        assert http.post("/v1/status", headers=headers).is_success

    @pytest.mark.parametrize("chunked", [False, True])
    def test_large_request_gets_413(self, store, home, chunked):
        chunks = [b" " * 60_000, b"{}"]
        with served(store, max_request_mb=0.05) as url:
            body = iter(chunks) if chunked else b"".join(chunks)
            answer = httpx2.post(
                f"{url}/v1/status",
                content=body,
                headers=as_owner(home),
                trust_env=False,
                timeout=60,
            )
        assert (answer.status_code, answer.json()["error"]) == (413, "TooLargeError")

    def test_key_over_its_rate_gets_429_and_others_go_on(self, store):
        busy, other = store.create_key("read"), store.create_key("read")
        with (
            served(store, rate_limit=0.001) as url,
            httpx2.Client(trust_env=False, timeout=60) as http,
        ):
            answers = [
                http.post(f"{url}/v1/count_tokens", json={"text": ""}, headers=bearer(key))
                for key in (busy, busy, other)
            ]
            with Lorewell(url, api_key=busy.secret) as well, pytest.raises(RateLimitError):
                well.facts(user_id="u1")
        assert [answer.status_code for answer in answers] == [200, 429, 200]
        assert answers[1].headers["retry-after"] == "1"

    def test_finding_the_servers_costs_a_client_none_of_its_rate(self, store):
        key = store.create_key("read")
        with served(store, rate_limit=0.001) as url, Lorewell(url, api_key=key.secret) as well:
            assert well.facts(user_id="u1") == []

    @pytest.mark.parametrize("by_folder", [True, False])
    def test_operator_has_no_rate_limit(self, store, by_folder):
        secret = None if by_folder else store.create_key("admin", tenant=None).secret
        with served(store, rate_limit=0.001) as url, Lorewell(url, api_key=secret) as well:
            assert [well.facts(user_id="u1") for _ in range(3)] == [[]] * 3


def test_server_serves_https_and_the_client_checks_its_certificate(store, tmp_path, monkeypatch):
    write_identity(tmp_path, "owner")
    with served(store, tls_certfile=tmp_path / "owner.pem") as url:
        assert url.startswith("https://")
        with Lorewell(url) as well, pytest.raises(TransientError):
            well.status()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "owner.crt"))
        with Lorewell(url) as well:
            assert well.ingest([BEES]).accepted == 1


def test_stopping_server_answers_a_waiting_call_at_once(store, monkeypatch, caplog):
    waiting, ask = threading.Event(), store.write_status
    monkeypatch.setattr(store, "write_status", lambda **given: waiting.set() or ask(**given))
    with ThreadPoolExecutor(1) as pool:
        with served(store) as url:
            well = Lorewell(url)
            answer = pool.submit(well.write_status, "e1", user_id="u1", wait=45)
            assert waiting.wait(30)
        with well:
            assert answer.result().state == "unknown"
    assert not caplog.records


def test_dead_server_is_a_transient_error(store):
    with served(store) as url:
        well = Lorewell(url)
        well.status()
    with well, pytest.raises(TransientError, match="does not answer"):
        well.ingest([BEES])


@pytest.mark.parametrize("status", [200, 404, 429, 502, 503])
def test_proxys_answer_is_transient_only_if_waiting_can_help(status):
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.handle_request).start()
        well = Lorewell(f"http://127.0.0.1:{proxy.server_port}")
        with well, pytest.raises(LorewellError) as raised:
            well.ingest([BEES])
    assert isinstance(raised.value, TransientError) == (status >= 429)
