"""Which clauses a speaker stands behind, and which they only suppose, ask, report or joke."""

from collections.abc import Iterator, Sequence

from lorewell.core.extraction.clauses import Clause
from lorewell.core.extraction.tokens import Phrase, mentions

_AUXILIARIES = frozenset({"be", "do", "have"})
_DOUBTFUL_MODALS = frozenset({"would", "could", "might", "may", "should"})


def asserted(clauses: Sequence[Clause], sentence: Phrase) -> Iterator[Clause]:
    if is_ironic(sentence) or (len(clauses) == 1 and _is_asked(clauses[0], sentence)):
        return
    unreal = False
    for at, clause in enumerate(clauses):
        previous = clauses[at - 1] if at else None
        following = clauses[at + 1] if at + 1 < len(clauses) else None
        unreal = _opens_unreal(clause, previous) or (unreal and _goes_on(clause))
        if not (unreal or _is_hedged(clause) or _is_conditional(clause, previous, following)):
            yield clause


def is_ironic(sentence: Phrase) -> bool:
    edges = [token for token in sentence if token.tag not in {",", "."}]
    marked = [token.word for token in edges[-2:]] == ["/", "s"]
    return marked or mentions(edges[:1] + edges[-1:], "irony")


def sets_a_stage(clauses: Sequence[Clause], sentence: Phrase) -> bool:
    """Whether what follows in the turn is make-believe or someone's text, not the speaker's life."""
    commands = [
        clause for clause in clauses if not clause.subject or clause.subject[0].word == "us"
    ]
    if any(clause.verb.is_a("staging") and clause.verb.tag == "VB" for clause in commands):
        return True
    return sentence[-1].text == ":" and mentions(sentence, "editing")


def _is_asked(clause: Clause, sentence: Phrase) -> bool:
    """ "I live in Rome?" asks; "I live in Rome, any tips?" tells first."""
    asks_later = any(token.tag == "," or token.word in {"any", "what"} for token in clause.rest)
    return "?" in sentence[-1].text and not asks_later


def _opens_unreal(clause: Clause, previous: Clause | None) -> bool:
    opener = [token for token in clause.lead if token.tag != "RB"][-1:]
    if mentions(clause.lead, "condition", "hedge") or mentions(opener, "time_clause"):
        return not _recalls(clause)
    if any(token.tag in {"WRB", "WP", "WDT"} for token in opener):
        return True
    if any(token.text == ":" for token in clause.lead):
        return mentions(previous.tokens if previous else clause.lead, "editing", "report")
    if previous is None or clause.is_joined:
        return False
    return _is_inverted(previous) or _reports(previous)


def _recalls(clause: Clause) -> bool:
    """ "After I moved to Rome" takes the move for granted; "after I move" does not."""
    is_past = clause.first_verb.tag == "VBD" and clause.verb.is_a("milestone")
    return is_past and not mentions(clause.lead, "condition", "hedge")


def _goes_on(clause: Clause) -> bool:
    """A supposition reaches over "and", and into whatever is inside it."""
    words = {token.word for token in clause.lead}
    return clause.shares_subject or bool(words & {"and", "or", "that"})


def _is_inverted(clause: Clause) -> bool:
    """The "do" of "do I like it" is left as a clause with nothing after it."""
    is_helper = clause.verb.tag == "MD" or clause.verb.lemma in _AUXILIARIES
    return is_helper and all(token.tag == "RB" for token in clause.rest)


def _reports(clause: Clause) -> bool:
    if not clause.verb.is_a("report") or sum(token.tag != "RB" for token in clause.rest) > 3:
        return False
    own = mentions(clause.subject, "clinician") or any(t.word == "i" for t in clause.subject)
    plain = not mentions(clause.verbs, "negation") and clause.verb.word != "thought"
    return not (own and plain and clause.verb.is_a("vouch"))


def _is_hedged(clause: Clause) -> bool:
    if mentions(clause.verbs + clause.rest, "hedge"):
        return True
    wishes = any(token.lemma in {"like", "love", "prefer", "rather"} for token in clause.verbs)
    return clause.first_verb.word in _DOUBTFUL_MODALS and not wishes


def _is_conditional(clause: Clause, *neighbours: Clause | None) -> bool:
    """A future or a wish that hangs on an "if" is not yet a plan."""
    open_ended = any(token.tag in {"MD", "TO"} for token in clause.verbs)
    return open_ended and any(n and mentions(n.lead, "condition") for n in neighbours)
