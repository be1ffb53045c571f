"""The official client against `lorewell mcp` processes."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from typer.testing import CliRunner

from lorewell import Lorewell, StoreInUseError
from lorewell.agent import Toolbox, shared_server
from lorewell.agent.mcp_server import build_server
from lorewell.cli import app
from lorewell.infra.store import server_address
from lorewell.schemas.events.rows import Row

from support.paths import ROOT
from support.servers import as_owner, bearer, served
from support.talk import texts

COMMAND = [sys.executable, "-m", "lorewell.cli"]
MANUAL = ROOT / "docs" / "agents.md"
ANIMALS = ("bees", "goats", "hens")
NOTES = "Hello there, so good to see you! The invoice is due on 12 May. It was rainy all week."


@pytest.fixture(autouse=True)
def _in_own_store(home, monkeypatch):
    monkeypatch.setenv("LOREWELL_HOME", str(home))
    monkeypatch.setenv("LOREWELL_SHARDS", "1")


def editor(home):
    """Starts the server as the manual's configuration says."""
    [block] = re.findall(r"```json\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    config = json.loads(block)["mcpServers"]["lorewell"]
    assert (config["command"], list(config["env"])) == ("lorewell", ["LOREWELL_HOME"])
    args, env = [*COMMAND[1:], *config["args"]], {**os.environ, "LOREWELL_HOME": str(home)}
    return StdioServerParameters(command=COMMAND[0], args=args, env=env)


@contextmanager
def http_server(user, *options):
    command = [*COMMAND, "mcp", "--user", user, "--http", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().removeprefix("Serving at ").strip()
        finally:
            process.terminate()


@asynccontextmanager
async def http_client(url, home, **options):
    async with (
        httpx2.AsyncClient(headers=as_owner(home), trust_env=False, timeout=120) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


async def call(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content
    return result.content[0].text


async def use_all_six(client, witness):
    """What `client` changes, `witness` sees. Returns the id of the change that deleted."""

    async def seen():
        return await call(witness, "retrieve_memory", query="Where does the user live?")

    assert len((await client.list_tools()).tools) == 6
    await call(client, "add_memory", text="User lives in Ghent.")
    found = await call(client, "retrieve_memory", query="Where does the user live?")
    [ghent] = re.findall(r"fact (\w+) .*Ghent", found)
    assert "Ghent" in await seen()
    stored = await call(client, "update_memory", memory_id=ghent, text="User lives in Tartu.")
    assert "Tartu" in await seen()
    deleted = await call(client, "delete_memory", memory_id=re.search(r"as (\w+)", stored)[1])
    assert "Tartu" not in await seen()
    short = await call(client, "summarise_context", text=NOTES, focus="invoice")
    assert "12 May" in short
    assert len(short) < len(NOTES)
    assert "rainy" not in await call(client, "filter_context", text=NOTES, about="rainy")
    assert (await client.call_tool("add_memory", {"text": "x", "user_id": "bo"})).is_error
    return re.search(r"change (\w+)", deleted)[1]


def test_two_servers_share_a_store_over_both_transports_and_outlive_each_other(home):
    async def main():
        async with AsyncExitStack() as first:
            stdio = await first.enter_async_context(Client(editor(home)))
            with http_server("ana") as (process, url):
                async with http_client(url, home) as http:
                    await use_all_six(stdio, witness=http)
                    change_id = await use_all_six(http, witness=stdio)
                undone = CliRunner().invoke(app, ["undo", change_id, "--user", "ana"])
                assert "restored" in undone.stdout

                await first.aclose()  # The owner goes, and the other takes its place.
                async with http_client(url, home, mode="legacy") as http:
                    await asyncio.gather(
                        *(call(http, "add_memory", text=f"User keeps {it}.") for it in ANIMALS)
                    )
                async with Client(editor(home), mode="legacy") as later:
                    assert "bees" in await call(later, "retrieve_memory", query="bees")
                    process.send_signal(signal.SIGKILL)
                    process.wait()
                    assert "hens" in await call(later, "retrieve_memory", query="hens")

    asyncio.run(main())
    assert server_address.read(home) is None
    with Lorewell(home) as well:
        kept = texts(well.facts(user_id="ana"))
    assert sorted(kept) == [*(f"User keeps {it}." for it in ANIMALS), "User lives in Tartu."]


def test_http_refuses_other_origins_and_the_server_wants_its_key(home):
    with http_server("ana") as (process, url), httpx2.Client(trust_env=False) as web:
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}

        def status(**headers):
            return web.post(
                url, json=body, headers=as_owner(home) | headers, timeout=120
            ).status_code

        assert url.startswith("http://127.0.0.1:")
        assert status() == status(origin=url.removesuffix("/mcp")) == 200
        assert status(origin="https://pages.invalid") == status(origin="http://localhost:1") == 403
        assert status(host="pages.invalid") == 421
        owner, _ = server_address.read(home)
        assert web.post(f"{owner}/v1/facts", json={"user_id": "ana"}).status_code == 401
    assert process.returncode == 0
    assert server_address.read(home) is None


@pytest.mark.parametrize("read_only", [False, True])
def test_http_takes_only_a_key_that_could_do_the_tools_work_itself(well, read_only):
    both = ["read", "publish"]
    own = well.create_key(both, tenant="shop", user_id="ana")
    statuses = [
        (bearer(own), 200),
        (bearer(well.create_key("admin", tenant=None)), 200),
        (bearer(well.create_key("read", tenant="shop")), 200 if read_only else 403),
        (bearer(well.create_key("publish", tenant="shop")), 403),
        (bearer(well.create_key(both, tenant="shop", user_id="bo")), 403),
        (bearer(well.create_key("admin")), 403),
        ({}, 401),
        *(({"Authorization": it}, 401) for it in ("Bearer", "Bearer lw_wrong", b"Bearer \xe9")),
    ]
    options = ["--tenant", "shop", *["--read-only"] * read_only]
    with served(well), http_server("ana", *options) as (_, url):

        def status(headers):
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
            return httpx2.post(
                url, json=body, headers=headers, trust_env=False, timeout=120
            ).status_code

        assert [(headers, status(headers)) for headers, _ in statuses] == statuses
        well.revoke_key(own.key.id)
        assert status(bearer(own)) == 401


def test_stdio_server_stops_on_a_signal_while_its_input_is_open(home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "mcp"], **pipes) as process:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=process.stdin)
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["id"] == 1
        process.terminate()
        assert process.wait(120) == 0
    assert server_address.read(home) is None


def test_configured_server_is_joined_with_a_key_that_reaches_one_user(well, monkeypatch):
    def add(user_id):
        with shared_server.shared_client() as joined:
            return Toolbox(joined, user_id=user_id).call("add_memory", {"text": "User keeps bees."})

    key = well.create_key(roles=["read", "publish"], tenant="default", user_id="ana")
    with served(well) as url:
        monkeypatch.setenv("LOREWELL_URL", url)
        monkeypatch.setenv("LOREWELL_API_KEY", key.secret)
        assert (add("ana").status, add("bo").status) == ("done", "refused")


def test_server_that_goes_in_the_middle_of_a_tool_does_not_double_its_change(monkeypatch):
    with ExitStack() as first:
        first.enter_context(shared_server.shared_client())
        with shared_server.shared_client() as second:
            add = second.add
            monkeypatch.setattr(second, "add", lambda *a, **k: (add(*a, **k), first.close())[0])
            tools = Toolbox(second, user_id="ana")
            tools.undo(tools.call("add_memory", {"text": "User keeps bees."}))
            [fact] = second.facts(user_id="ana", history=True)
    assert (fact.status, len(fact.sources)) == ("deleted", 1)


def test_rows_that_a_server_took_with_it_are_sent_again():
    with ExitStack() as first:
        first.enter_context(shared_server.shared_client())
        with shared_server.shared_client() as second:
            second.count_tokens("")
            first.close()
            rows = [Row("a transcript", "line 1", {"user_id": "ana", "content": "I keep bees."})]
            assert second.ingest_rows(iter(rows)).accepted == 1


def test_store_held_by_a_program_that_does_not_serve_is_an_error(well, monkeypatch):
    monkeypatch.setattr(shared_server, "PATIENCE_SECONDS", 0)
    with pytest.raises(StoreInUseError), shared_server.shared_client():
        pass


def test_mcp_and_openai_are_offered_the_same_tools(well):
    async def listed(toolbox):
        async with Client(build_server(toolbox)) as client:
            return (await client.list_tools()).tools

    for read_only in (False, True):
        toolbox = Toolbox(well, user_id="ana", read_only=read_only)
        tools = asyncio.run(listed(toolbox))
        assert [(it.name, it.description, it.input_schema) for it in tools] == [
            tuple(it["function"].values()) for it in toolbox.definitions
        ]
        assert all(tool.annotations.read_only_hint for tool in tools) == read_only


def test_unexpected_failure_shows_no_text(well, monkeypatch, caplog):
    monkeypatch.setattr(well, "add", lambda text, **_: int(text))

    async def main():
        async with Client(build_server(Toolbox(well, user_id="ana"))) as client:
            return await client.call_tool("add_memory", {"text": "ZEBRA"})

    result = asyncio.run(main())
    assert result.is_error
    assert "ZEBRA" not in caplog.text + result.content[0].text
