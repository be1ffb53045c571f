"""A fact as an LLM gave it: well-formed, but not yet checked against its turn."""

from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, ConfigDict, Field, field_validator

from lorewell.core.extraction.llm.prompt import one_line
from lorewell.core.ingest.secrets import mask
from lorewell.schemas.base import Frozen
from lorewell.schemas.memory.statement import Category


def ids_in(given: object) -> tuple[str, ...]:
    """The distinct ids in what should be a list of them."""
    listed = given if isinstance(given, list) else [given]
    return tuple(dict.fromkeys(str(each).strip() for each in listed if each not in (None, "")))


def _tidy(value: object) -> object:
    return one_line(value) if isinstance(value, str) else "" if value is None else value


_Words = Annotated[str, BeforeValidator(_tidy)]
_Ids = Annotated[tuple[str, ...], BeforeValidator(ids_in)]


class Proposal(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: _Words = ""
    turn: _Words = ""
    quote: _Words = Field(min_length=1, max_length=1_200)
    subject: _Words = Field(default="I", min_length=1, max_length=100)
    predicate: _Words = Field(min_length=1, max_length=60)
    object: _Words = Field(default="", max_length=300)
    text: _Words = Field(min_length=1, max_length=500)
    category: Category = "other"
    negated: bool = False
    ended: bool = False
    since: _Words = Field(default="", max_length=100)
    until: _Words = Field(default="", max_length=100)
    on: _Words = Field(default="", max_length=100)
    replaces: _Ids = ()
    repeats: _Ids = ()

    @field_validator("quote", "subject", "object", "text")
    @classmethod
    def _masked(cls, text: str) -> str:
        return mask(text)

    @field_validator("category", mode="before")
    @classmethod
    def _known_category(cls, category: Any) -> Any:
        return category if category in get_args(Category) else "other"
