"""The same programs, run against `mem0ai` and against our `Memory`."""

import json
import os
import subprocess
from functools import partial

import mem0_programs
import pytest

from lorewell.integrations.mem0 import AsyncMemory, Memory

from support.fake_llm import FakeLLM
from support.paths import ROOT
from support.reached import any_well  # noqa: F401

PYTHON = ROOT / ".venv-mem0/bin/python"


def extraction(request):
    """mem0's model, which happens to word the one fact as our extractor does."""
    fact = {"id": "0", "text": "User lives in Porto.", "attributed_to": "user"}
    return {"memory": [fact] if "Thanks" not in request.prompt else []}


@pytest.fixture(scope="module")
def in_mem0(tmp_path_factory):
    if not (PYTHON.exists() or os.environ.get("CI")):
        pytest.skip("It needs the real mem0: make .venv-mem0/ready")
    folder = tmp_path_factory.mktemp("mem0")
    variables = {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder), "HOME": str(folder)}
    with FakeLLM(extraction) as model:
        command = [PYTHON, mem0_programs.__file__, folder, model.url]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_programs_see_what_they_see_in_mem0(in_mem0, any_well, subtests):  # noqa: F811
    makers = partial(Memory, well=any_well), partial(AsyncMemory, well=any_well)
    for program in mem0_programs.PROGRAMS:
        with subtests.test(program.__name__):
            ours, theirs = mem0_programs.run(program, *makers), in_mem0[program.__name__]
            for step, (one, other) in enumerate(zip(ours, theirs, strict=True)):
                assert one == other, f"step {step}"
        Memory(well=any_well).reset()
