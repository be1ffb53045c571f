"""What a finding puts an end to outside its own slot, and the names by which it can be ended.

Ending a true fact is worse than missing an update, so any condition on a change disarms it.
"""

from itertools import pairwise, takewhile
from typing import NamedTuple

from lorewell.core.extraction.parsing import phrases
from lorewell.core.extraction.parsing.predication import Predication
from lorewell.core.extraction.parsing.tokens import Phrase, Token, has_tag, has_word, mentions
from lorewell.core.extraction.rules.finding import Finding
from lorewell.core.ingest.claims import essence

_KINDS = {"car": "car_make", "phone": "phone_make", "laptop": "laptop_make"}
_KIND_BY_VERB = {"drive": "car", "ride": "motorbike"}
_OWNING = frozenset({"has", "uses", *_KINDS, *_KIND_BY_VERB})
_TAKING = frozenset({"takes", "take"})


class Update(NamedTuple):
    known_as: tuple[str, ...] = ()
    ends: tuple[str, ...] = ()
    rivals: tuple[str, ...] = ()
    """Objects of the same predicate that it takes the place of."""


def update_of(finding: Finding, said: Predication) -> Update:
    if not finding.words or finding.category in {"plan", "experience"}:
        return Update()
    if finding.negated or finding.ended:
        is_over = _is_given_up(finding, said) and _is_outright(finding, said)
        return Update(ends=_ended_names(finding, said) if is_over else ())
    known_as = _names(finding, said)
    if rivals := _rivals(finding, said):
        ends = (name for rival in rivals for name in _displaced(finding, said, rival))
        return Update(known_as, tuple(ends), tuple(map(phrases.as_object, rivals)))
    kind = _kind(finding, said)
    return Update(known_as, (_having(kind),) if kind and _is_successor(finding, said) else ())


def _having(thing: str) -> str:
    return f"have {essence(thing)}"


def _using(tool: str) -> str:
    return f"use {essence(tool)}"


def _taking(drug: str, detail: str = "") -> str:
    return f"take {essence(drug)} {detail}".strip()


def _is_drug(finding: Finding) -> bool:
    named = finding.predicate in _TAKING and phrases.is_a(finding.words, "drug", "name")
    return named or bool(finding.drug)


def _details(finding: Finding, said: Predication) -> list[str]:
    """What tells one dose of a drug from another: its time of day, and its amount."""
    words = finding.words if finding.drug else said.clause.rest
    return [*phrases.times_of_day(words)[:1], *([finding.object] if finding.drug else [])]


def _names(finding: Finding, said: Predication) -> tuple[str, ...]:
    if _is_drug(finding):
        drug = finding.drug or finding.object
        return tuple(_taking(drug, detail) for detail in ("", *_details(finding, said)))
    kind, words = _kind(finding, said), phrases.bare(finding.words)
    head = phrases.head(words)
    if kind:
        names = [token.word for token in words if token.is_a("name", "product", "car_body")]
        exact = [token.word for token in words if token.tag != "JJ" or token.word in names]
        system = ["android"] if kind == "phone" and not has_word(words, "iphone") else []
        return tuple(dict.fromkeys(map(_having, [" ".join(exact), *names, *system, kind])))
    if finding.predicate == "uses":
        return (_using(finding.object),)
    if finding.predicate != "has" or phrases.is_a(words, "relative", "pet", "animal"):
        return ()
    # A red canoe is "my canoe", but a beach house may not be "my house".
    is_described = head.tag == "NN" and all(t.tag == "JJ" for t in words if t is not head)
    names = [finding.object, head.word] if is_described else [finding.object]
    return tuple(dict.fromkeys(map(_having, names)))


def _kind(finding: Finding, said: Predication) -> str:
    """Of things that most people have one of: "car" for a Saab, but not for one driven at work."""
    words = phrases.bare(finding.words)
    if finding.predicate not in _OWNING or has_tag(words, "NNS"):
        return ""
    if has_word(said.core, "work", "company", "spare", "second", "rental"):
        return ""
    if finding.predicate in _KINDS:  # "My phone is an iPhone"
        return finding.predicate if mentions(words, "name", "product") else ""
    if said.verb.lemma in _KIND_BY_VERB and finding.words[0].word in {"a", "an"}:
        is_model = phrases.is_a(words, "name", "product", "car_body")
        return _KIND_BY_VERB[said.verb.lemma] if is_model else ""
    return _kind_by_make(words)


def _kind_by_make(words: Phrase) -> str:
    """A Pixel 9 and a Pixel phone are phones; a Pixel Watch and a Pixel charger are not."""
    for kind, make in _KINDS.items():
        for at, token in enumerate(words):
            if token.is_a(make) and not mentions(words, "accessory"):
                model = (t.is_a("name", "number") or t.word == kind for t in words[at + 1 :])
                return kind if all(model) else ""
    return ""


def _is_given_up(finding: Finding, said: Predication) -> bool:
    if finding.negated:
        is_change = said.says("no_more", "nowadays") or has_word(said.core, "off")
        return is_change and not finding.ended
    # "My old phone" is not the one that the speaker has been talking of.
    return (finding.changes or said.ceased) and not mentions(finding.words, "bygone")


def _ended_names(finding: Finding, said: Predication) -> tuple[str, ...]:
    if _is_drug(finding):
        return (_taking(finding.drug or finding.object, *_details(finding, said)[:1]),)
    if finding.predicate in {"has", *_KIND_BY_VERB}:
        # "I used to have a car" may tell of an earlier one.
        is_any = finding.object in _KINDS and has_word(said.helpers, "used")
        is_stock = finding.happens and finding.words[0].word in {"a", "an"}  # "I sold a Saab"
        return () if is_any or is_stock else (_having(finding.object),)
    if finding.predicate == "uses":
        return (_using(finding.object),)
    # "I quit Zalto" reads as leaving a firm, but whoever takes Zalto means the drug.
    return (_taking(finding.object),) if said.verb.is_a("cease") else ()


def _is_successor(finding: Finding, said: Predication) -> bool:
    """ "I drive a Volvo now" and "I switched to a Pixel", but not "I have a Volvo now"."""
    is_new = said.says("nowadays") or has_word(said.clause.subject, "new")
    is_sole = finding.predicate != "has" or said.verb.lemma in _KIND_BY_VERB
    is_change = said.verb.is_a("exchange") or (is_new and is_sole)
    return is_change and _is_outright(finding, said)


def _rivals(finding: Finding, said: Predication) -> list[Phrase]:
    """The X of "from X to Y", "to Y from X", "replaced X with Y" and "Y instead of X"."""
    for part in (said.core, said.clause.lead):
        for at, (token, following) in enumerate(pairwise(part)):
            if (token.word, following.word) == ("instead", "of"):
                start = at + 2
            elif said.verb.is_a("exchange") and part is said.core and _opens_rival(part, at):
                start = at + 1
            else:
                continue
            rivals = [item.words for item in phrases.items(part[start:])]
            if rivals and finding.words not in rivals and rivals[0][0].tag != "PRP":
                return rivals if _is_outright(finding, said, *rivals) else []
    return []


def _opens_rival(core: Phrase, at: int) -> bool:
    is_object = at == 0 or core[at].word == "in"
    return core[at].word == "from" or (
        is_object and core[at + 1].tag not in {"IN", "TO", "RP", "RB"}
    )


def _displaced(finding: Finding, said: Predication, rival: Phrase) -> tuple[str, ...]:
    """Whoever uses a tablet instead of a laptop still has the laptop."""
    name, kind = phrases.as_object(rival), _kind(finding, said)
    is_alike = bool(kind) and kind in {_kind_by_make(rival), _KIND_BY_VERB.get(said.verb.lemma)}
    if finding.predicate == "has" or is_alike or name == kind:
        return (_having(name),)
    if finding.predicate == "uses":  # So reads "I switched from Zalto to Brevia".
        return _using(name), _taking(name)
    return (_taking(name),) if _is_drug(finding) else ()


def _is_outright(finding: Finding, said: Predication, *rivals: Phrase) -> bool:
    """Whether a change is recent, and holds with no "for work", "on Sundays" or "when I travel"."""
    if not said.is_news or said.says("addition", "formerly", "at_times"):
        return False
    if finding.predicate == "has" and finding.happens:  # What is sold is gone, on whatever terms.
        return True
    is_passing = said.says("passing") and not (said.tense == "past" or said.ceased)
    if is_passing or said.clause.is_conditional:
        return False
    named = {thing[0] for thing in (finding.words, *rivals)}
    words = (*said.clause.lead, *takewhile(lambda t: not t.is_a("reason"), said.clause.rest))
    return not any(
        _narrows(words[at : at + 3], named, is_drug=_is_drug(finding)) for at in range(len(words))
    )


def _narrows(words: Phrase, named: set[Token], *, is_drug: bool) -> bool:
    """Whether these words open a condition. A dose's time of day is part of its name."""
    first = words[0]
    if is_drug and phrases.times_of_day(words):
        return False
    if first.tag == "TIME":
        return first.is_a("duration", "schedule", "recurring")
    leads_on = any(token in named or token.date for token in words[1:2])
    return first.is_a("circumstance") and (first.word == "until" or not leads_on)
