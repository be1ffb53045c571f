"""Rule-based policies, which need no LLM. They differ only in what they store."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from lorewell.agent.dialects import Definition
from lorewell.core.language.text import sentences, terms, words
from lorewell.infra.llm.tool_model import tool_call
from lorewell.schemas.api.agent import ModelReply
from lorewell.schemas.recall.context import Message, ToolCall
from lorewell.tasks.edits import MAX_FACT_CHARS
from lorewell.training.rollouts.episode import Policy

# These patterns fit only the wording in data/phrases.toml: the policies are baselines.
_GAUGE = re.compile(r"(\d+) of (\d+) tokens")
_MEMORY = re.compile(r"^- fact (\w+) \[.*?\] (.*)", re.MULTILINE)
_SPEAKER = re.compile(r"[A-Z]\w+: ")
_ASIDE = re.compile(r"(?:.*\b(?:for now|this chat|today only|no need to keep this)): (.*)", re.I)
_QUIZ = re.compile(r"\bdid I (?:mention|say|give)\b[^.?]*\?$")
_UPDATE = re.compile(r"(?:correction:|an update:|actually, .*?\.|scratch that\.) (.*)", re.I)
_RETRACTION = re.compile(
    r"\b(?:forget|delete what you know about|didn't keep) ((?:my|the|where) .*?)\.", re.I
)
_OWN = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b")
_CHATTER = re.compile(
    r"\b(?:you|your|I wonder|I can't|I nearly|I'm just|I bet|I hope|I agree)\b", re.I
)

_FULL = 0.65


class _Observation(NamedTuple):
    """The parts of a prompt that the rules read."""

    turns: list[str]
    """The user's turns that are still in the context."""
    results: list[str]
    """The results of the tool calls since the user's last turn."""
    fullness: float

    @classmethod
    def of(cls, messages: Sequence[Message]) -> "_Observation":
        turns = [it["content"] for it in messages if it["role"] == "user"]
        [(used, window)] = _GAUGE.findall(messages[0]["content"])
        results = [it["content"] for it in messages if it["role"] == "tool"]
        return cls(turns, results, int(used) / int(window))

    @property
    def turn(self) -> str:
        return self.turns[-1]

    @property
    def aside(self) -> str | None:
        found = (_ASIDE.match(turn) for turn in self.turns)
        return next((each[1] for each in found if each), None)


class Scripted(ABC):
    """Tidies a context that is getting full, and answers by quoting the best matches."""

    def act(self, messages: Sequence[Message], tools: Sequence[Definition]) -> ModelReply:
        seen = _Observation.of(messages)
        if _QUIZ.search(seen.turn):
            return self._answer(seen)
        calls = self.store(seen.turn, seen.results)
        if not seen.results and seen.fullness > _FULL:
            calls += self.tidy(seen)
        return ModelReply(calls=tuple(calls), text="" if calls else "Okay.")

    @abstractmethod
    def store(self, turn: str, results: Sequence[str]) -> list[ToolCall]:
        """The next calls on long-term memory, given the results of this turn's so far."""

    def tidy(self, seen: _Observation) -> list[ToolCall]:
        """Keeps the aside, by those of its words that no pasted text shares."""
        if seen.aside is None:
            return [tool_call("summarise_context", {"share": 0.4})]
        pasted = {term for turn in seen.turns if "\n>" in turn for term in terms(turn)}
        about = " ".join(word for word in words(seen.aside) if {*terms(word)} - pasted)
        return [tool_call("filter_context", {"about": about, "keep": True})]

    def _answer(self, seen: _Observation) -> ModelReply:
        if not seen.results:
            *questions, _ = re.split(r"(?<=\?) +", seen.turn)
            asked = questions[:3] or [seen.turn]
            calls = [tool_call("retrieve_memory", {"query": it, "k": 3}) for it in asked]
            return ModelReply(calls=(*calls, *self.tidy(seen)))
        best = dict.fromkeys(found[2] for it in seen.results if (found := _MEMORY.search(it)))
        quotes = [f'From memory: "{text}"' for text in best] or ["I have nothing stored on that."]
        return ModelReply(text=" ".join([*quotes, f'In this chat: "{seen.aside or "nothing"}"']))


class StoreNothing(Scripted):
    def store(self, turn: str, results: Sequence[str]) -> list[ToolCall]:
        return []


class StoreEverything(Scripted):
    def store(self, turn: str, results: Sequence[str]) -> list[ToolCall]:
        return [] if results else [tool_call("add_memory", {"text": turn[:MAX_FACT_CHARS]})]


class Sensible(Scripted):
    """Stores what people say of themselves, and looks a fact up to update or delete it."""

    def store(self, turn: str, results: Sequence[str]) -> list[ToolCall]:
        change = _UPDATE.match(turn) or _RETRACTION.search(turn)
        if not change:
            fact = None if results else _lasting(turn)
            return [tool_call("add_memory", {"text": fact})] if fact else []
        if not results:
            return [tool_call("retrieve_memory", {"query": change[1], "k": 3})]
        if results[-1].startswith(("Stored", "Deleted", "Error")):
            return []
        about = set(terms(change[1]))
        old = next((id_ for id_, it in _MEMORY.findall(results[0]) if about & {*terms(it)}), None)
        if change.re is _RETRACTION:
            return [tool_call("delete_memory", {"memory_id": old})] if old else []
        if old:
            return [tool_call("update_memory", {"memory_id": old, "text": change[1]})]
        return [tool_call("add_memory", {"text": change[1]})]


def _lasting(turn: str) -> str | None:
    """A turn's statements, from the first in which the speaker tells of themselves."""
    if _ASIDE.match(turn):
        return None
    speaker = found[0] if (found := _SPEAKER.match(turn)) else ""
    said = sentences(turn.removeprefix(speaker).removeprefix("By the way: "))
    statements = [it for it in said if not it.startswith(">") and not it.endswith("?")]
    for at, sentence in enumerate(statements):
        if _OWN.search(sentence) and not _CHATTER.search(sentence):
            rest = [it for it in statements[at + 1 :] if len(terms(it)) > 2]
            return speaker + " ".join([sentence, *rest])
    return None


SCRIPTED: dict[str, Policy] = {
    "sensible": Sensible(),
    "store-nothing": StoreNothing(),
    "store-everything": StoreEverything(),
}
