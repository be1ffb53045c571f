"""Runs the programs in examples/ against a model on loopback."""

import re
import runpy

from support.fake_llm import FakeLLM
from support.paths import ROOT

EXAMPLES = ROOT / "examples"
MAX_LINES = 19


def run_example(name, monkeypatch, reply="Noted."):
    """Returns the requests that the model got. The store is at LOREWELL_HOME."""
    with FakeLLM([reply]) as llm:
        monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        runpy.run_path(str(EXAMPLES / name))
    return llm.chats


def assert_remembers(name, requests):
    """Each example tells of an allergy, and in a second conversation asks what to cook."""
    _, second = (str(request.body) for request in requests)
    assert "What could I cook tonight?" in second
    assert re.search(r"<(lorewell-memory|PAST_CONVERSATIONS)>.*allergic to sesame.*</\1>", second)
    assert len((EXAMPLES / name).read_text().splitlines()) <= MAX_LINES
