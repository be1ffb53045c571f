"""A scripted OpenAI-compatible server on the loopback interface.

with FakeLLM([facts(fact("I keep bees", "has", "bees", "User keeps bees."))]) as server:
    llm = ChatModel(base_url=server.url, model="fake", retry_wait=0)
"""

import hashlib
import json
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

CHAT_PATHS = ("/v1/chat/completions", "/v1/responses")


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]
    body: dict[str, Any]
    query: str = ""

    @property
    def prompt(self) -> str:
        """The last message: the turns or lines, without the instructions."""
        return self.body["messages"][-1]["content"]

    @property
    def output(self) -> str:
        return self.body.get("response_format", {}).get("type", "plain")

    @property
    def turns(self) -> list[str]:
        """The turns to read."""
        return [turn["text"] for turn in self._shown("turns") if "id" in turn]

    @property
    def context(self) -> list[str]:
        return [turn["text"] for turn in self._shown("turns") if "id" not in turn]

    @property
    def known(self) -> list[str]:
        return [each["text"] for each in self._shown("known")]

    @property
    def reviewed(self) -> list[str]:
        """The facts under review. Empty unless a review is asked for."""
        return [each["text"] for each in self._shown("facts")]

    def ids(self, word: str = "") -> list[str]:
        """The ids of the known facts, drafts and facts under review that hold the word."""
        drafts = (draft for turn in self._shown("turns") for draft in turn.get("drafts", ()))
        noted = (*self._shown("known"), *drafts, *self._shown("facts"))
        return [each["id"] for each in noted if word in each["text"]]

    @property
    def lines(self) -> list[str]:
        """The sources of a summary. Empty unless a summary is asked for."""
        return self._shown("lines")

    def _shown(self, key: str) -> list[Any]:
        return json.loads(self.prompt).get(key, []) if self.prompt.startswith("{") else []


@dataclass(frozen=True)
class Reply:
    content: Any = None
    """With a status other than 200, the error's message."""
    status: int = 200
    finish_reason: str = "stop"
    reasoning: str | None = None
    refusal: str | None = None
    usage: tuple[int, int] | None = (100, 20)
    headers: dict[str, str] = field(default_factory=dict)
    raw: bytes | None = None
    """The whole body, in place of a well-formed one."""


Scripted = Reply | str | dict[str, Any] | int | None
"""A reply, or only its content, its content as JSON, or its status."""


def fact(quote: str, predicate: str, obj: str, text: str, **fields: Any) -> dict[str, Any]:
    """A valid fact about the speaker. Its quote finds its turn."""
    return {
        "quote": quote,
        "subject": "I",
        "predicate": predicate,
        "object": obj,
        "text": text,
        "category": "other",
        "negated": False,
        "ended": False,
        "replaces": [],
        **fields,
    }


def facts(*items: Any) -> str:
    return json.dumps({"facts": items})


def knowing(*items: dict[str, Any]) -> Callable[[Request], Scripted]:
    """A good model: it gives the facts whose quotes it is shown, and sums up by the first line.

    In `replaces` and `repeats`, a word stands for the ids of whatever holds it.
    """

    def answer(request: Request) -> Scripted:
        if request.lines:
            return {"summary": request.lines[0]}
        if request.reviewed:
            return {"outdated": [], "same": []}
        shown = enumerate(request.turns, 1)
        found = [it | {"turn": f"t{n}"} for n, said in shown for it in items if it["quote"] in said]
        found = [it | {"id": f"n{at}"} for at, it in enumerate(found, 1)]

        def links(item: dict[str, Any], kind: str) -> list[str]:
            earlier = found[: found.index(item)]
            return [
                name
                for word in item.get(kind, ())
                for name in (*(e["id"] for e in earlier if word in e["text"]), *request.ids(word))
            ]

        repeats = [links(it, "repeats")[:1] for it in found]
        return facts(
            *(
                it | {"replaces": links(it, "replaces"), "repeats": same}
                for it, same in zip(found, repeats, strict=True)
            )
        )

    return answer


def bag_of_words(text: str, width: int) -> list[float]:
    """Not of unit length. Texts that share words lie close together."""
    vector = [0.01] * width
    for word in re.findall(r"\w+", text.lower()):
        vector[int(hashlib.sha256(word.encode()).hexdigest(), 16) % width] += 1
    return vector


class FakeLLM:
    """`replies` is a function of the request, or a list whose last reply repeats.

    `embeddings` may answer an embeddings request in the server's place, or return None.
    """

    def __init__(
        self,
        replies: Sequence[Scripted] | Callable[[Request], Scripted] = ('{"facts": []}',),
        *,
        width: int = 64,
        embeddings: Callable[[Request], Scripted] = lambda _: None,
    ) -> None:
        self.replies, self.width, self.embeddings = replies, width, embeddings
        self.requests: list[Request] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    @property
    def chats(self) -> list[Request]:
        return [each for each in self.requests if each.path in CHAT_PATHS]

    def answer(self, request: Request) -> Reply:
        with self._lock:
            earlier = len(self.chats)
            self.requests.append(request)
        if request.path == "/v1/embeddings":
            return _reply(self.embeddings(request) or self._vectors(request))
        if request.path not in CHAT_PATHS:
            return Reply(status=404)
        if callable(self.replies):
            return _reply(self.replies(request))
        return _reply(self.replies[min(earlier, len(self.replies) - 1)])

    def _vectors(self, request: Request) -> Reply:
        width = request.body.get("dimensions", self.width)
        data = [
            {"index": at, "embedding": bag_of_words(text, width)}
            for at, text in enumerate(request.body["input"])
        ]
        # Backwards, as the index alone says which text a vector belongs to.
        return Reply(raw=json.dumps({"data": data[::-1]}).encode())


def _reply(scripted: Scripted) -> Reply:
    match scripted:
        case Reply():
            return scripted
        case int():
            return Reply(status=scripted)
        case dict():
            return Reply(json.dumps(scripted))
    return Reply(scripted)


def _body(reply: Reply) -> bytes:
    if reply.raw is not None:
        return reply.raw
    if reply.status != 200:
        return json.dumps({"error": {"message": reply.content or "scripted"}}).encode()
    message = {
        "role": "assistant",
        "content": reply.content,
        "reasoning_content": reply.reasoning,
        "refusal": reply.refusal,
    }
    choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
    body = {"id": "completion-1", "object": "chat.completion", "created": 0, "model": "fake"}
    body["choices"] = [choice]
    if reply.usage:
        body["usage"] = {"prompt_tokens": reply.usage[0], "completion_tokens": reply.usage[1]}
        body["usage"]["total_tokens"] = sum(reply.usage)
    return json.dumps(body).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        path, _, query = self.path.partition("?")
        reply = self.server.fake.answer(Request(path, headers, sent, query))
        body = _body(reply)
        try:
            self.send_response(reply.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # The client timed out, as its test meant it to.

    def log_message(self, *_: Any) -> None:
        pass
