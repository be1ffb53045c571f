"""Formats moves and preference pairs as the rows that TRL and OpenAI take."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import from_json

from lorewell.agent.dialects import Definition
from lorewell.schemas.recall.context import Message
from lorewell.schemas.training.rollouts import Group, Move, Reward
from lorewell.training.rollouts.training_rows import Pair

Row = dict[str, Any]
Tools = Sequence[Definition]

_REWARD_PARTS = ", ".join(f"{part} DOUBLE" for part in (*Reward.model_fields, "total"))
TRL_COLUMNS = {
    # As structs, each message and each call's arguments would gain all the others' keys.
    **dict.fromkeys(("prompt", "completion", "chosen", "rejected", "tools"), "JSON[]"),
    **dict.fromkeys(("task_id", "policy", "stage"), "VARCHAR"),
    **dict.fromkeys(("rollout", "step"), "BIGINT"),
    "advantage": "DOUBLE",
    "reward": f"STRUCT({_REWARD_PARTS})",
}


def trl_steps(group: Group, tools: Tools) -> Iterator[Row]:
    for number, rollout in enumerate(group.rollouts):
        for step, move in enumerate(rollout.moves):
            yield {
                "task_id": group.task_id,
                "rollout": number,
                "policy": rollout.policy,
                "step": step,
                "stage": move.stage,
                "advantage": rollout.advantage,
                "reward": rollout.reward.model_dump(),
                **trl_example(move, tools),
            }


def trl_example(move: Move, tools: Tools) -> Row:
    return {"prompt": _trl(*move.prompt), "completion": _trl(move.reply), "tools": tools}


def trl_pair(pair: Pair, tools: Tools) -> Row:
    return {
        "prompt": _trl(*pair.chosen.prompt),
        "chosen": _trl(pair.chosen.reply),
        "rejected": _trl(pair.rejected.reply),
        "tools": tools,
    }


def openai_example(move: Move, tools: Tools) -> Row:
    """Earlier replies get weight 0: each has a row of its own, or was not worth one."""
    earlier = (it | {"weight": 0} if it["role"] == "assistant" else it for it in move.prompt)
    return {"messages": [*earlier, move.reply], "tools": tools}


def openai_pair(pair: Pair, tools: Tools) -> Row:
    return {
        "input": {"messages": pair.chosen.prompt, "tools": tools},
        "preferred_output": [pair.chosen.reply],
        "non_preferred_output": [pair.rejected.reply],
    }


def _trl(*messages: Message) -> list[Message]:
    """Chat templates take a call's arguments as an object, and a result with its tool's name."""
    names: dict[str, str] = {}
    converted = []
    for message in messages:
        if calls := message.get("tool_calls"):
            names |= {call["id"]: call["function"]["name"] for call in calls}
            converted.append(message | {"tool_calls": [_decoded(call) for call in calls]})
        elif message["role"] == "tool":
            converted.append(message | {"name": names[message["tool_call_id"]]})
        else:
            converted.append(message)
    return converted


def _decoded(call: Row) -> Row:
    function = call["function"]
    try:
        arguments = from_json(function["arguments"])
    except ValueError:
        arguments = {}  # Nested too deeply for any tool, or for a file.
    return call | {"function": function | {"arguments": arguments}}
