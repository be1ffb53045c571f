"""A new server needs a key, and those who can read its folder find one by themselves."""

import os
import re
import subprocess

import httpx2
import pytest

from lorewell import AccessError, Lorewell
from lorewell.cli.stack import LOREWELL
from lorewell.http.operations import OPERATIONS, PEER_OPERATIONS
from lorewell.infra.store import server_address

from support.commands import lorewell
from support.servers import OwnerProcess, served
from support.talk import BagEncoder


@pytest.fixture
def store(home):
    with Lorewell(home, shards=1, encoder=BagEncoder()) as opened:
        yield opened


def test_new_server_answers_no_call_without_a_key(store):
    with served(store) as url, httpx2.Client(base_url=url, trust_env=False, timeout=60) as http:
        operations = (*OPERATIONS.values(), *PEER_OPERATIONS.values())
        assert {http.post(each.path, json={}).status_code for each in operations} == {401}
        assert {http.get(path).status_code for path in ("/metrics", "/v1/directory")} == {401}
        assert http.get("/v1/health").json() == {"status": "ok"}


def test_client_finds_the_key_in_its_own_folder_and_no_other(store, tmp_path, monkeypatch):
    with served(store) as url:
        with Lorewell(url) as well:
            assert well.status().users == 0
        with Lorewell(url, api_key="lw_wrong") as well, pytest.raises(AccessError):
            well.status()
        monkeypatch.setenv("LOREWELL_HOME", str(tmp_path / "elsewhere"))
        with Lorewell(url) as well, pytest.raises(AccessError, match="LOREWELL_HOME"):
            well.status()


def test_folders_key_goes_to_no_other_server(store, home, tmp_path):
    with served(store), Lorewell(tmp_path / "other", shards=1) as other:
        # If the key were sent, this server would take it.
        (tmp_path / "other" / "owner.key").write_text(server_address.local_key(home))
        with served(other) as url, Lorewell(url) as well, pytest.raises(AccessError):
            well.status()


def test_call_that_meets_the_server_as_it_starts_is_not_refused(store, monkeypatch):
    with served(store) as url, Lorewell(url) as well:
        posted = server_address.read(store._settings.home)
        answers = iter([None])
        monkeypatch.setattr(server_address, "read", lambda _: next(answers, posted))
        assert well.status().users == 0


def test_link_is_printed_on_request_and_the_key_stays_out_of_the_log(home):
    assert "lorewell serve" in lorewell(home, "console").stderr
    with OwnerProcess(home) as owner:
        owner.wait_until(lambda: "lorewell console" in owner.log.read_text())
        link = lorewell(home, "console").stdout.strip()
    assert link == f"{owner.url}/console/#key={server_address.local_key(home)}"
    assert server_address.local_key(home) not in owner.log.read_text()


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_terminal_is_shown_a_link_that_signs_in(home):
    ours, theirs = os.openpty()
    command = [*LOREWELL, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=theirs) as server, os.fdopen(ours) as terminal:
        os.close(theirs)
        try:
            line = next(line for line in terminal if "/console/" in line)
            url, key = re.search(r"(http\S+)/console/#key=(\S+)", line).groups()
            with Lorewell(url, api_key=key) as well:
                assert well.keys() == []
        finally:
            server.terminate()


def test_key_is_not_sent_to_the_address_that_a_killed_server_left(home):
    url = "http://127.0.0.1:1"
    with Lorewell(home):
        key = server_address.local_key(home)
        server_address.write(home, url)
        assert server_address.key_for(home, url) == key
    assert server_address.key_for(home, url) is None
