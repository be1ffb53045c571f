"""Reads an LLM's answer: the facts that pass the checks, and what it says of the other facts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from lorewell.core.extraction.llm.links import MAX_REPLACED, is_sweeping
from lorewell.core.extraction.llm.prompt import Prompt
from lorewell.core.extraction.llm.proposal import Proposal, ids_in
from lorewell.core.extraction.llm.vetting import vet
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.statement import Statement


@dataclass(eq=False, slots=True)
class Finding:
    """A statement of the LLM's, with the claims and other findings that it bears on."""

    event_id: str
    statement: Statement
    rewords: list[Claim] = field(default_factory=list)
    """Drafts of its own turn."""
    replaces: list["Claim | Finding"] = field(default_factory=list)
    repeats: list["Claim | Finding"] = field(default_factory=list)


@dataclass(slots=True)
class Reading:
    findings: list[Finding] = field(default_factory=list)
    wrong: list[Claim] = field(default_factory=list)
    """Drafts that the LLM found to be no facts."""
    rejected: int = 0
    """Facts that were malformed or invented."""

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(
            self.findings + other.findings, self.wrong + other.wrong, self.rejected + other.rejected
        )


def read_answer(answer: Mapping[str, Any], prompt: Prompt) -> Reading:
    passed = [found for item in answer["facts"] if (found := _vetted(item, prompt))]
    noted: dict[str, Claim | Finding] = {proposal.id: finding for proposal, finding in passed}
    noted |= prompt.known | prompt.drafts
    for proposal, finding in passed:
        _link(finding, proposal, noted)
    findings = [finding for _, finding in passed]
    return Reading(
        findings,
        _believed(ids_in(answer["wrong"]), prompt, findings),
        rejected=len(answer["facts"]) - len(passed),
    )


def _vetted(item: object, prompt: Prompt) -> tuple[Proposal, Finding] | None:
    try:
        proposal = Proposal.model_validate(item)
    except ValidationError:
        return None
    # The quote decides which turn is meant, for models miscount. The id only settles a tie.
    for name in sorted(prompt.lines, key=lambda name: name != proposal.turn):
        line = prompt.lines[name]
        if statement := vet(proposal, line, prompt):
            return proposal, Finding(line.turn.event_id, statement)
    return None


def _link(finding: Finding, proposal: Proposal, noted: Mapping[str, Claim | Finding]) -> None:
    others = {name: each for name, each in noted.items() if each.event_id != finding.event_id}
    if _is_reflex(proposal.replaces, noted, others):
        return
    for each in (noted[name] for name in proposal.replaces if name in noted):
        if isinstance(each, Claim) and each.event_id == finding.event_id:
            finding.rewords.append(each)
        else:
            finding.replaces.append(each)
    if len(proposal.repeats) == 1 and proposal.repeats[0] not in proposal.replaces:
        finding.repeats = [others[name] for name in proposal.repeats if name in others]


def _is_reflex(
    names: Sequence[str], noted: Mapping[str, object], others: Mapping[str, Claim | Finding]
) -> bool:
    """Whether one fact is said to replace ids at random, all that was shown, or too much."""
    shown = {name for name, each in others.items() if isinstance(each, Claim)}
    turns = {others[name].event_id for name in names if name in others}
    return (
        sum(name not in noted for name in names) > 1
        or is_sweeping(len(shown.intersection(names)), len(shown))
        or len(turns) > MAX_REPLACED
    )


def _believed(wrong: Sequence[str], prompt: Prompt, findings: Sequence[Finding]) -> list[Claim]:
    """The rejected drafts, unless the model rejects them all and has nothing in their place."""
    drafts = [prompt.drafts[name] for name in wrong if name in prompt.drafts]
    return [] if not findings and is_sweeping(len(drafts), len(prompt.drafts)) else drafts
