"""The row formats of training data (TRL and OpenAI), and a data set's README card."""

from collections.abc import Callable
from typing import get_args

from lorewell.schemas.training.datasets import Dataset, Split
from lorewell.schemas.training.examples import Example, ExampleKind

Row = dict[str, object]


def _reply(text: str | None) -> list[Row]:
    return [{"role": "assistant", "content": text}]


def _prompt(example: Example) -> list[Row]:
    return [turn.model_dump() for turn in example.prompt]


def _trl_completion(example: Example) -> Row:
    return {"prompt": _prompt(example), "completion": _reply(example.chosen)}


def _trl_preference(example: Example) -> Row:
    sides = {"chosen": _reply(example.chosen), "rejected": _reply(example.rejected)}
    return {"prompt": _prompt(example), **sides}


def _triplet(example: Example) -> Row:
    return dict(zip(("anchor", "positive", "negative"), example.texts, strict=True))


def _openai_chat(example: Example) -> Row:
    # No feedback approved the earlier replies, so they get no weight in training.
    earlier = (m | {"weight": 0} if m["role"] == "assistant" else m for m in _prompt(example))
    return {"messages": [*earlier, *_reply(example.chosen)]}


def _openai_preference(example: Example) -> Row:
    return {
        "input": {"messages": _prompt(example)},
        "preferred_output": _reply(example.chosen),
        "non_preferred_output": _reply(example.rejected),
    }


LAYOUTS: dict[ExampleKind, dict[str, Callable[[Example], Row]]] = {
    "sft": {"trl": _trl_completion, "openai": _openai_chat},
    "preference": {"trl": _trl_preference, "openai": _openai_preference},
    "rag": {"trl": _trl_completion, "openai": _openai_chat},
    "triplets": {"trl": _triplet},
}
_ABOUT: dict[ExampleKind, str] = {
    "sft": "replies that were liked, and replies as they were corrected",
    "preference": "a correction or a second try, against the reply that it replaced",
    "rag": "a question, with the right memories among distractors or with none of them",
    "triplets": "a query, a memory that helped, and one that ranked high and did not",
}


def card(dataset: Dataset) -> str:
    """The data set's README, in Markdown. It holds counts and no user's text."""
    rows = "\n".join(
        f"| `{kind}` | {_ABOUT[kind]} | {counts.get('train', 0):,} | {counts.get('test', 0):,} |"
        for kind, counts in dataset.rows.items()
    )
    gates = "\n".join(
        f"| {gate.check} | {gate.rows:,} | {gate.failures:,} |" for gate in dataset.gates
    )
    train, test = (dataset.users.get(split, 0) for split in get_args(Split))
    return f"""\
# Training data from feedback, version {dataset.version}

Written by Lorewell on {dataset.made_at:%Y-%m-%d}, from users' talk and feedback.

| Kind | A row is | Train | Test |
|---|---|--:|--:|
{rows}
| users | no user is on both sides | {train:,} | {test:,} |

The files are `LAYOUT/KIND/SPLIT.jsonl` and `.parquet`. The layouts are `trl` and `openai`; triplets
have the columns that sentence-transformers takes. `trace.parquet` gives each row's user key and
events, by kind, split and line.

## What was left out

- Duplicates: {dataset.duplicates:,}.
- Rows that failed a gate: {dataset.withheld:,}.
- Rows taken out later, for an erasure, retention or an opt-out: {dataset.removed:,}.

| Gate | Rows | Failed |
|---|--:|--:|
{gates}

## Before you use it

- This is personal data. Secrets, e-mail addresses, phone and account numbers and street addresses
  are masked by their shape. Names and all else that users said are not.
- Lorewell's erasure reaches this folder, but no copy of it and no model.
- The labels are users' feedback, which nobody has reviewed.
"""
