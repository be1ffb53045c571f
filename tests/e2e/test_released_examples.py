"""Programs written from the released manual still run, unchanged."""

import asyncio
import tomllib

import pytest

from lorewell import Lorewell
from lorewell.agent import wrap

from support.chatting import calling
from support.fake_llm import FakeLLM
from support.paths import ROOT
from support.servers import served

PAGES = tomllib.loads((ROOT / "tests/formats/examples-b133a7d.toml").read_text("utf-8"))


@pytest.fixture(autouse=True)
def _own_folders(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOREWELL_HOME", str(home))


def run(examples, **names):
    for example in examples:
        exec(example, names)
    return names


@pytest.mark.parametrize("page", ["README", "memories", "recall", "integrating", "flywheel"])
def test_examples_pass_their_own_assertions(page):
    assert "assert " in "".join(PAGES[page]["python"])
    run(PAGES[page]["python"])


def test_examples_of_context_compress_and_build_a_prompt(capsys):
    names = run(PAGES["context"]["python"])
    printed = capsys.readouterr().out
    assert "e9 | Ana: Friday is perfect." in printed
    assert "[system] You are Pip." in printed
    assert "under the blue flowerpot" in names["prompt"].messages[-1]["content"]


def test_examples_of_the_api_run_against_a_server(home):
    first, *rest = PAGES["api"]["python"]
    with Lorewell(home, shards=1) as store, served(store) as url, Lorewell(url) as well:
        answer = run([first.replace("http://127.0.0.1:8420", url)])["answer"]
        run(rest, well=well)
        assert well.facts(user_id="helper-bot", space="family")
        assert "bees" in asyncio.run(answer("Do I keep bees?")).context


def test_examples_for_agents_run_against_a_model(monkeypatch, capsys):
    def reply(request):
        if request.prompt.endswith("my oven runs hot."):
            return calling(("add_memory", {"text": "User's oven runs hot."}))
        return "Sesame."

    with FakeLLM(reply) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("LOREWELL_LLM_URL", model.url)
        monkeypatch.setenv("LOREWELL_LLM_MODEL", "fake")
        # A busy machine must not run into the wrapper's time limit.
        monkeypatch.setitem(wrap.__kwdefaults__, "timeout", 120)
        names = run(PAGES["agents"]["python"])
    assert "sesame" in model.chats[1].body["messages"][0]["content"]
    assert [result.changed for result in names["results"]] == [True]
    assert capsys.readouterr().out.startswith("Sesame.\n")
