"""An abstractive summary, written by an LLM and checked against its sources."""

from collections.abc import Sequence

from lorewell.core.extraction.llm.prompt import one_line
from lorewell.core.ingest.secrets import mask
from lorewell.core.nightly.llm_summary import SCHEMA, Purpose, excerpt, fault, instructions, render
from lorewell.infra.llm.json_model import ChatModel
from lorewell.infra.llm.meter import Meter
from lorewell.schemas.errors import LLMReplyError

_REPLY_TOKENS = 1_000


def write_gist(llm: ChatModel, purpose: Purpose, lines: Sequence[str], *, meter: Meter) -> str:
    """Makes one LLM call. Raises LLMReplyError if the lines do not support the summary."""
    shown = excerpt(lines)
    if not shown:
        return ""
    reply = llm.ask(
        instructions(purpose), render(shown), SCHEMA, meter=meter, max_tokens=_REPLY_TOKENS
    )
    gist = mask(one_line(reply["summary"]))
    if why := fault(gist, shown):
        raise LLMReplyError(f"The LLM's summary {why}.")
    return gist
