"""The manual's examples for agents run against a scripted model."""

import re

from lorewell.agent import wrap

from support.chatting import calling
from support.fake_llm import FakeLLM
from support.paths import ROOT

DOCS = ROOT / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_examples_for_agents_run(home, monkeypatch, capsys):
    def reply(request):
        if request.prompt.endswith("my oven runs hot."):
            return calling(("add_memory", {"text": "User's oven runs hot."}))
        return "Sesame."

    names = {}
    with FakeLLM(reply) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("LOREWELL_HOME", str(home))
        monkeypatch.setenv("LOREWELL_LLM_URL", server.url)
        monkeypatch.setenv("LOREWELL_LLM_MODEL", "fake")
        # The wrapper's patience is a time, and a busy machine must not fail this.
        monkeypatch.setitem(wrap.__kwdefaults__, "timeout", 120)
        for block in blocks("agents.md", "python"):
            exec(block, names)
    assert "sesame" in server.chats[1].body["messages"][0]["content"]
    assert [result.changed for result in names["results"]] == [True]
    assert capsys.readouterr().out.startswith("Sesame.\n")
