"""What a statement ends by naming it or by its very nature, and what it may never end."""

from collections.abc import Iterable, Iterator, Sequence

import regex

from lorewell.core.extraction.pairs import Traits
from lorewell.core.extraction.relations import time_of_day
from lorewell.core.language.text import fold, terms
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.statement import Statement

_KINDS = {"driv": "car", "rid": "motorbike"} | {it: it for it in ("car", "motorbike", "phone")}
_PHONE = regex.compile(r"(?i)(?:iphone|pixel|android|(?:samsung )?galaxy)(?: s?\d+\w*(?: pro)?)?")
_DRIVES = regex.compile(r"\S+ (?:is |now )?(driv|rid)(?:es|ing) an? ")
_FORMER_TASTE = regex.compile(r"(?i)\bused to (.*?)(?:\bbut\b|;|$)")
ADDED = regex.compile(r"^\S+ (?:has|bought|owns) an? ")
_SPOUSE = frozenset(terms("husband wife spouse married"))
_PARTED = frozenset(terms("divorce divorced separated widow widowed widower"))
_ALLERGY = frozenset(terms("allergy allergic outgrown outgrew grown grew"))
_OUTLIVES = frozenset({"name", "birthday", "comes_from", "died"})


def may_end(new: Claim, old: Claim) -> bool:
    """Avoiding an allergen does not end the allergy. Claims of one slot are the timeline's."""
    if old.predicate == "allergic_to" and new.predicate != "died":
        said = {*terms(new.text), *terms(new.predicate.replace("_", " "))}
        return {*terms(old.object)} <= said and new.subject == old.subject and bool(said & _ALLERGY)
    # Stopping the evening's dose leaves the morning's.
    if "dose_of" in old.predicate and (time := time_of_day(new.text)):
        return time_of_day(old.text) in (time, "")
    return not (new.slot == old.slot and new.exclusive and not new.ended)


def ended_by(new: Traits, earlier: Sequence[Traits]) -> Iterable[Traits]:
    """What a sure statement ends by naming it, or by its very nature."""
    ours = new.statement
    if ours.predicate == "died":
        return _ended_by_death(ours, earlier)
    if (ours.predicate, ours.object) == ("works_at", "nowhere"):
        jobs = (old for old in earlier if old.statement.predicate in ("works_at", "works_as"))
        return (old for old in jobs if old.statement.subject == ours.subject)
    if ours.predicate == "marital_status" and not ours.negated and new.thing & _PARTED:
        return (old for old in earlier if _is_of_spouse(ours, old))
    if ours.is_quotation and (former := _FORMER_TASTE.search(ours.text)):
        named = {*terms(former[1])}
        tastes = (old for old in earlier if old.statement.predicate == "likes" and old.thing)
        if found := [o for o in tastes if o.thing <= named and o.statement.subject == ours.subject]:
            return found
    if (kind := kind_of(new)) and not ADDED.match(ours.text):
        alike = [o for o in earlier if kind_of(o) == kind and o.statement.subject == ours.subject]
        is_generic = fold(ours.object) == kind
        # With two cars, there is no telling which has gone.
        if len(alike) == 1 and (is_generic or not ours.ended) and not _is_same(new, alike[0]):
            return alike
    if new.thing and (ours.ended or (ours.marks_change and not ours.is_quotation)):
        return (old for old in earlier if _is_named_by(new, old))
    return ()


def _is_same(new: Traits, old: Traits) -> bool:
    """A Saab 900 is the Saab, and a Pixel is an Android phone."""
    is_android = fold(new.statement.object) == "android" and "iphon" not in old.thing
    return is_android or new.thing >= old.thing


def kind_of(traits: Traits) -> str:
    """The sort of thing, of those that most people have one of and call by its make."""
    if traits.statement.category in ("plan", "preference"):
        return ""
    if _PHONE.fullmatch(traits.statement.object):
        return "phone"
    if traits.statement.is_quotation:
        return ""
    verb = _DRIVES.match(traits.statement.text)
    named = verb[1].lower() if verb else traits.statement.predicate
    return _KINDS.get(named) or _KINDS.get(fold(traits.statement.object), "")


def _is_named_by(new: Traits, old: Traits) -> bool:
    ours, theirs = new.statement, old.statement
    if fold(ours.subject) != fold(theirs.subject):
        return False
    is_taste = [each.predicate == "likes" for each in (ours, theirs)]
    if all(is_taste):
        is_reversed = ours.ended == (ours.negated == theirs.negated)
        return (
            is_reversed and bool(old.thing) and (new.thing <= old.thing or old.thing <= new.thing)
        )
    if any(is_taste) and not theirs.is_quotation:
        return False
    is_over = (ours.ended or ours.negated) and not theirs.negated
    is_moved = ours.predicate == "plans_to" == theirs.predicate
    # Selling a car does not end car insurance, but a name is the thing wherever it stands.
    head = [term for term in terms(theirs.object) if term.isalpha()][-1:]
    is_it = new.thing <= old.thing and (new.thing >= {*head} or not ours.object.islower())
    is_its_matter = new.thing <= {*terms(theirs.predicate.replace("_", " "))}
    return (is_over or is_moved) and (is_it or is_its_matter)


def _ended_by_death(death: Statement, earlier: Sequence[Traits]) -> Iterator[Traits]:
    owner, _, who = death.subject.rpartition("'s ")
    subjects = {old.statement.subject for old in earlier} if owner else set()
    # "My sister" may be "my sister Robin", unless there is also a sister Kim.
    meant = {each for each in subjects if fold(f"{each} ").startswith(fold(f"{death.subject} "))}
    kin = [
        old for old in earlier if (old.statement.subject, old.statement.predicate) == (owner, "has")
    ]
    kin = [old for old in kin if {*terms(who)} <= old.thing]
    yield from kin if len(kin) == 1 else ()
    for old in earlier if len(meant - {death.subject}) <= 1 else ():
        theirs = old.statement
        is_state = theirs.predicate not in _OUTLIVES and theirs.category != "experience"
        if theirs.subject in meant and is_state:
            yield old


def _is_of_spouse(parting: Statement, old: Traits) -> bool:
    theirs = old.statement
    whose, _, who = theirs.subject.rpartition("'s ")
    if theirs.subject == parting.subject and theirs.category in ("relation", "other"):
        named = old.wording if theirs.is_quotation or theirs.predicate == "partner" else old.thing
        return not _SPOUSE.isdisjoint({*terms(theirs.predicate), *named})
    return whose == parting.subject and not _SPOUSE.isdisjoint(terms(who))
