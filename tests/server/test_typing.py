"""What an editor and a type checker see of the two clients."""

import inspect
import re
from pathlib import Path

import pytest
from mypy import api

import lorewell
from lorewell import AsyncLorewell, Lorewell
from lorewell.options import ClientOptions, SettingOptions
from lorewell.settings import Settings

# A comment names the error that mypy must report on its line. No other line may have one.
PROGRAM = """
from typing import assert_type

from lorewell import AsyncLorewell, Lorewell, connect
from lorewell.schemas.lifecycle.records import Receipt, RestoreReport
from lorewell.schemas.memory.memories import Fact
from lorewell.schemas.recall.prompt import Prompt

def use() -> None:
    with Lorewell("folder", shards=2, encoder="default", token_counter=len) as well:
        assert_type(well.facts(user_id="ana"), list[Fact])
        assert_type(well.erase(user_id="ana"), Receipt)
        assert_type(well.prompt("Hello", user_id="ana"), Prompt)
        assert_type(Lorewell.restore("backup", "folder"), RestoreReport)
        well.recall("bees", user_id="ana", k="ten")  # arg-type
        well.erase(user="ana", user_id="ana")  # call-arg
        well.pin("m1")  # call-arg
        well.recal("bees", user_id="ana")  # attr-defined
    Lorewell("folder", shards="two")  # arg-type
    Lorewell("folder", shard=2)  # call-arg
    Lorewell.restore(7)  # arg-type
    connect(timeout="long")  # arg-type

async def use_async() -> None:
    async with AsyncLorewell("http://127.0.0.1:8420", api_key="key", concurrency=4) as well:
        assert_type(await well.facts(user_id="ana"), list[Fact])
        assert_type(await well.erase(user_id="ana"), Receipt)
        assert_type(await well.prompt("Hello", user_id="ana"), Prompt)
        assert_type(await AsyncLorewell.restore("backup", "folder"), RestoreReport)
        await well.recall("bees", user_id="ana", k="ten")  # arg-type
        await well.erase(user="ana", user_id="ana")  # call-arg
        await well.pin("m1")  # call-arg
        await well.recal("bees", user_id="ana")  # attr-defined
        well.purge()  # unused-coroutine
    AsyncLorewell("folder", shards="two")  # arg-type
"""


def public_methods(client):
    return {
        name: method
        for name, method in inspect.getmembers(client, inspect.isfunction)
        if not name.startswith("_")
    }


def test_mypy_accepts_right_calls_and_rejects_wrong_ones_on_both_clients(tmp_path, monkeypatch):
    (tmp_path / "program.py").write_text(PROGRAM)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", str(Path(lorewell.__file__).parents[1]))
    # Reading the dependencies would take a minute, and no signature here needs them.
    quick = ["--no-site-packages", "--follow-imports=silent", "--ignore-missing-imports"]
    report, crash, _ = api.run(["program.py", "--config-file=", "--strict", *quick])
    found = re.findall(r"^program\.py:(\d+): error: .*\[([a-z-]+)\]$", report, re.MULTILINE)
    lines = enumerate(PROGRAM.splitlines(), start=1)
    expected = [(str(number), line.split("# ")[1]) for number, line in lines if "# " in line]
    assert found == expected, report + crash


def test_both_clients_have_the_same_methods_with_the_same_signatures():
    plain, awaited = public_methods(Lorewell), public_methods(AsyncLorewell)
    assert plain.keys() == awaited.keys() >= {"recall", "restore", "compress", "close"}
    for name, method in awaited.items():
        assert inspect.iscoroutinefunction(method), name
        assert inspect.signature(method) == inspect.signature(plain[name]), name


@pytest.mark.parametrize("client", [Lorewell, AsyncLorewell])
def test_no_method_is_made_up_at_run_time(client):
    assert not hasattr(client, "__getattr__")
    assert client.__new__ is object.__new__


def test_every_setting_is_a_typed_keyword():
    settings = Settings.model_fields.keys() - {"home"}
    assert SettingOptions.__optional_keys__ == settings
    assert ClientOptions.__optional_keys__ == settings | {"token_counter", "runner"}
