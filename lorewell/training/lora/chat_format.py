"""Tokenises rows with a model's chat template, and finds the rows that it cannot take."""

import json
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase
from trl.data_utils import common_prefix_length

from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.training.fine_tuning import Flaw, JsonObject, Lesson, Messages


class TokenisedRow(NamedTuple):
    prompt: list[int]
    reply: list[int]

    @property
    def ids(self) -> list[int]:
        return self.prompt + self.reply


class ChatFormat:
    def __init__(self, tokenizer: PreTrainedTokenizerBase, max_length: int) -> None:
        self.max_length = max_length
        self._tokenizer = tokenizer
        added = tokenizer.added_tokens_decoder.values()
        self._control_tokens = [token.content for token in added if token.special]

    def exchanges(self, lesson: Lesson) -> list[TokenisedRow]:
        """One row for each reply. As in TRL, a reply starts where its ids leave the prompt's."""
        prompt = self._ids(lesson.prompt, lesson.tools, add_generation_prompt=True)
        wholes = [self._ids(lesson.prompt + reply, lesson.tools) for reply in lesson.replies]
        start = min(common_prefix_length(prompt, ids) for ids in wholes)
        return [TokenisedRow(ids[:start], ids[start:]) for ids in wholes]

    def flaw(self, lesson: Lesson) -> Flaw | None:
        # A user who types "<|im_end|>" would otherwise write turns of their own into the row.
        text = json.dumps(lesson.model_dump(), ensure_ascii=False)
        if any(token in text for token in self._control_tokens):
            return "control_tokens"
        try:
            exchanges = self.exchanges(lesson)
            talks = (lesson.prompt + reply for reply in lesson.replies)
            incomplete = any(self._drops_tools(talk, lesson.tools) for talk in talks)
        except (TemplateError, TypeError, ValueError):  # Their messages may quote the row.
            return "template"
        if incomplete or not all(each.prompt and each.reply for each in exchanges):
            return "template"
        return "overlong" if any(len(each.ids) > self.max_length for each in exchanges) else None

    def _drops_tools(self, messages: Messages, tools: list[JsonObject] | None) -> bool:
        """A template that knows no tools omits them silently, which would teach empty replies."""
        if tools and self._ids(messages, tools) == self._ids(messages, None):
            return True
        if not any(message.get("tool_calls") for message in messages):
            return False
        bare = [{"role": each["role"], "content": each.get("content") or ""} for each in messages]
        return self._ids(messages, tools) == self._ids(bare, tools)

    def _ids(self, messages: Messages, tools: list[JsonObject] | None, **how: bool) -> list[int]:
        ids: list[int] = self._tokenizer.apply_chat_template(
            messages, tools=tools or None, return_dict=False, **how
        )
        return ids


def read_template(name: str) -> str:
    """A Jinja file, or one of those that come with TRL."""
    shipped = {
        each.name.removesuffix(".jinja"): each
        for each in files("trl").joinpath("chat_templates").iterdir()
        if each.name.endswith(".jinja")
    }
    try:
        return shipped.get(name, Path(name)).read_text(encoding="utf-8")
    except (OSError, UnicodeError) as error:
        raise InvalidInputError(
            f"Cannot read the chat template {name} ({type(error).__name__}). Give a Jinja file,"
            f" or one of TRL's: {', '.join(sorted(shipped))}."
        ) from None
