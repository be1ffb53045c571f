"""`POST /v1/prompt`, and the TypeScript program that uses it."""

import json
import os
import shutil
import subprocess

import httpx2
import pytest

from support.chatting import assistant, introduce, logged, user
from support.examples import EXAMPLES, assert_remembers
from support.fake_llm import FakeLLM
from support.servers import bearer, served
from support.talk import at

KEY = "Where is the spare key of the shed?"
LONG = [turn(f"Hive {n} is the one by tree {n}.") for n in range(40) for turn in (user, assistant)]


@pytest.fixture
def url(well):
    introduce(well)
    with served(well) as address:
        yield address


@pytest.fixture
def post(well, url):
    def send(body, key=None):
        headers = bearer(key or well.create_key("read")) | {"Content-Type": "application/json"}
        content = json.dumps({"user_id": "ana"} | body)
        return httpx2.post(f"{url}/v1/prompt", content=content, headers=headers, timeout=120)

    return send


@pytest.mark.parametrize(
    "history",
    [KEY, [{"role": "system", "content": "Be kind."}, *LONG, user(KEY)]],
    ids=["a turn", "more than fits"],
)
def test_route_gives_what_the_method_gives(well, post, history):
    options = {"budget": 700, "memory_budget": 300, "k": 2, "project": "shed"}
    got = post({"history": history, "now": "2026-04-01T09:00Z", **options}).json()
    expected = well.prompt(history, user_id="ana", now=at("2026-04-01T09:00"), **options)
    assert "flowerpot" in got["messages"][-1]["content"]
    assert got == expected.model_dump(mode="json") | {"recall_id": got["recall_id"]}


def test_route_needs_a_key_that_reads_that_user(well, post):
    keys = (well.create_key("publish"), well.create_key("read", user_id="bo"))
    assert [post({"history": KEY}, key).status_code for key in keys] == [403, 403]
    assert "flowerpot" not in post({"history": KEY}, well.create_key("read", tenant="shop")).text


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"history": [{"role": "wizard", "content": "sesame"}]},
        {"history": KEY, "budget": 2},
        {"history": KEY, "now": "2026-04-01T09:00"},
        {"history": KEY, "count_tokens": "len"},
    ],
    ids=["no history", "role", "budget", "no zone", "a function"],
)
def test_bad_argument_is_refused_and_not_quoted(post, body):
    response = post(body)
    assert (response.status_code, "sesame" in response.text) == (422, False)


def test_text_that_was_cut_inside_an_emoji_is_taken(post):
    part = {"type": "image_url", "image_url": {"url": "https://example.com/\ud83d"}}
    cut = user([{"type": "text", "text": f"{KEY} \ud83d"}, part])
    assert "flowerpot" in post({"history": [cut]}).text


@pytest.mark.node
def test_typescript_example(well, tmp_path):
    folder = tmp_path / "typescript"
    shutil.copytree(EXAMPLES / "typescript", folder, ignore=shutil.ignore_patterns("node_modules"))
    with served(well) as url, FakeLLM(["Noted."]) as llm:
        variables = os.environ | {
            "LOREWELL_URL": url,
            "LOREWELL_API_KEY": well.create_key(["read", "publish"]).secret,
            "OPENAI_BASE_URL": llm.url,
            "OPENAI_API_KEY": "none",
            "npm_config_update_notifier": "false",
            "REDOCLY_TELEMETRY": "off",
        }
        for step in ("install --no-audit --no-fund --prefer-offline", "run types", "start"):
            done = subprocess.run(
                ["npm", *step.split()], cwd=folder, env=variables, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr
    assert_remembers("typescript/chat.ts", llm.chats)
    assert [bool(event.get("recall_id")) for event in logged(well)] == [False, True] * 2
