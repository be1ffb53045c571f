"""One user's feedback, joined to the replies, recalls and memories that it is about."""

from collections.abc import Iterable
from functools import cached_property

from lorewell.core.flywheel import corrections, credit
from lorewell.core.flywheel.conversation import Conversation, Exchange
from lorewell.core.flywheel.verdicts import receptions, references, verdicts
from lorewell.infra.store.user import UserStore
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.flywheel.feedback import Verdict
from lorewell.schemas.memory.memories import Fact, Memory
from lorewell.schemas.ports import Extractor


class Feedback:
    """Read from the whole log each time, so the order of arrival cannot matter."""

    def __init__(self, user: UserStore, extractor: Extractor) -> None:
        self.user = user
        self.conversation = Conversation(user.events())
        named = set[str]().union(*map(references, self.conversation.events.values()))
        self.recalls = {recall.id: recall for recall in user.recalls(named)} if named else {}
        self.verdicts = verdicts(self.conversation, self.recalls)
        self.receptions = receptions(self.verdicts, "reply_id")
        self.corrections: dict[str, LoggedEvent] = {}
        self.parsed_corrections: dict[str, corrections.Correction] = {}
        for verdict in (each for each in self.verdicts if each.signal == "correction"):
            name, exchange = verdict.event_id, self.exchange_of(verdict)
            event = _in_context(self.conversation.events[name], exchange)
            self.corrections[name] = event.model_copy(update={"project": self.project_of(verdict)})
            self.parsed_corrections[name] = corrections.read(event, exchange, extractor)

    @cached_property
    def memories(self) -> dict[str, Memory]:
        """The memories that a verdict names, or that a judged recall showed."""
        ids = {name for verdict in self.verdicts for name in self.concerned(verdict)}
        found = self.user.memories(ids) if ids else []
        return {memory.id: memory for memory in found if memory.status != "deleted"}

    @cached_property
    def facts(self) -> list[Fact]:
        return [each for each in self.user.memories(kind="fact") if each.kind == "fact"]

    @cached_property
    def approvals(self) -> dict[str, credit.Approvals]:
        return credit.approvals(self.verdicts, self.conversation, self.recalls, self.memories)

    def find(self, ids: Iterable[str]) -> list[Memory]:
        """Those of `memories` with these ids, except summaries, which only repeat others."""
        found = filter(None, map(self.memories.get, ids))
        return [memory for memory in found if memory.kind != "summary"]

    def concerned(self, verdict: Verdict) -> list[str]:
        recall = self.recalls.get(verdict.recall_id or "")
        return [*verdict.memory_ids, *(item.id for item in (recall.items if recall else ()))]

    def project_of(self, verdict: Verdict) -> str | None:
        """Feedback seldom names its project, and then has that of the reply or the recall."""
        exchange, recall = self.exchange_of(verdict), self.recalls.get(verdict.recall_id or "")
        about = (self.conversation.events[verdict.event_id], exchange and exchange.reply, recall)
        return next((each.project for each in about if each and each.project), None)

    def exchange_of(self, verdict: Verdict) -> Exchange | None:
        return self.conversation.exchanges.get(verdict.reply_id or "")


def _in_context(correction: LoggedEvent, exchange: Exchange | None) -> LoggedEvent:
    """The correction, with a missing speaker or agent taken from the exchange it corrects."""
    if exchange is None:
        return correction
    speaker = correction.speaker or (exchange.question and exchange.question.speaker)
    agent_id = correction.agent_id or exchange.reply.agent_id
    return correction.model_copy(update={"speaker": speaker, "agent_id": agent_id})
