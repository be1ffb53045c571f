"""The examples for mem0 and LangGraph, and their pages of the manual."""

import re
import runpy

import pytest

from support.fake_llm import FakeLLM
from support.paths import ROOT


@pytest.mark.parametrize("name", ["mem0_chat.py", "langgraph_chat.py"])
def test_one_conversation_reaches_the_model_in_the_next(name, home, monkeypatch):
    path = ROOT / "examples" / name
    assert len(path.read_text().splitlines()) < 20
    with FakeLLM(["Noted."]) as model:
        for variable in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
            monkeypatch.setenv(variable, model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        runpy.run_path(str(path))
    *context, asked = model.chats[1].body["messages"]
    assert asked["content"].endswith("Suggest a dinner.")
    assert "sesame" in str([*context, asked])


@pytest.mark.parametrize("page", ["mem0.md", "langgraph.md"])
def test_page_runs(page, home):
    [code, *_] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert "assert" in code
    exec(code, {})
