"""Which words a speaker stands behind, and which they only suppose, ask, report or joke."""

from collections.abc import Iterator, Sequence

from lorewell.core.extraction.parsing.clauses import Clause
from lorewell.core.extraction.parsing.tokens import Phrase, has_tag, has_word, mentions, spell

_AUXILIARIES = frozenset({"be", "do", "have"})
_DOUBTFUL_MODALS = frozenset({"would", "could", "might", "may", "should"})


def is_ironic(sentence: Phrase) -> bool:
    words = [token for token in sentence if not token.is_punctuation]
    marked = [token.word for token in words[-2:]] == ["/", "s"]
    return marked or mentions(words[:1] + words[-1:], "irony")


def asserted(clauses: Sequence[Clause], sentence: Phrase) -> Iterator[Clause]:
    if len(clauses) == 1 and _is_asked(clauses[0], sentence):
        return
    unreal = False
    for at, clause in enumerate(clauses):
        previous = clauses[at - 1] if at else None
        unreal = _opens_unreal(clause, previous) or (unreal and _goes_on(clause))
        if not (
            unreal or _is_hedged(clause) or _hangs_on(clause, clauses[max(at - 1, 0) : at + 2])
        ):
            yield clause


def _is_asked(clause: Clause, sentence: Phrase) -> bool:
    """A question mark makes "I live in Rome?" a question, but not "I live in Rome, any tips?"."""
    asks_later = any(t.tag in {",", "WP", "WRB"} or t.word in {"any", "so"} for t in clause.rest)
    is_premise = clause.shares_subject or mentions(clause.lead, "reason")
    return "?" in sentence[-1].text and not asks_later and not is_premise


def _opens_unreal(clause: Clause, previous: Clause | None) -> bool:
    if mentions(clause.lead, "condition", "hedge"):
        return True
    opener = [token for token in clause.lead if token.tag != "RB"][-1:]
    if mentions(opener, "time_clause"):
        # "After I moved" takes the move for granted; "after I move" does not.
        return not (clause.first_verb.tag == "VBD" and clause.verb.is_a("milestone"))
    is_reminder = previous is not None and spell(previous.rest[-2:]) == "in mind"
    if has_tag(opener, "WRB", "WP", "WDT") and not is_reminder:
        return not clause.shares_subject
    if previous and clause.shares_subject and _weighs(previous, clause):
        return True
    if previous is None or clause.is_joined:
        return False
    # "It feels like I...", "to make sure I...", "to ensure I..."
    is_governed = any(
        t.word in {"like", "sure"} or (t.is_verb and t.is_a("report")) for t in previous.rest[-1:]
    )
    return is_governed or _is_inverted(previous) or _reports(previous)


def _weighs(previous: Clause, clause: Clause) -> bool:
    """In "I'm thinking of selling up and moving", the move too is only thought of."""
    weighs = previous.verb.is_a("weighing") and has_tag(previous.rest[:2], "VBG")
    return weighs and clause.verb.tag == "VBG"


def _goes_on(clause: Clause) -> bool:
    """A supposition reaches over "and", and into whatever is inside it."""
    return clause.shares_subject or has_word(clause.lead, "and", "or", "that")


def _is_inverted(clause: Clause) -> bool:
    """The "do" of "do I like it" is left as a clause with nothing after it."""
    is_helper = clause.verb.tag == "MD" or clause.verb.lemma in _AUXILIARIES
    explains = any(token.is_a("preamble") for token in clause.subject)  # "The thing is I'm..."
    return is_helper and not explains and all(token.tag == "RB" for token in clause.rest)


def _reports(clause: Clause) -> bool:
    if not clause.verb.is_a("report") or sum(token.tag != "RB" for token in clause.rest) > 3:
        return False
    trusted = mentions(clause.subject, "clinician") or has_word(clause.subject, "i")
    plain = not mentions(clause.verbs, "negation") and clause.verb.word != "thought"
    return not (trusted and plain and clause.verb.is_a("vouch"))


def _is_hedged(clause: Clause) -> bool:
    if mentions(clause.verbs + clause.rest[:6], "hedge"):
        return True
    prefers = any(token.lemma in {"prefer", "rather"} for token in clause.verbs)
    wishes = mentions(clause.verbs[:-1], "wish_to")
    return clause.first_verb.word in _DOUBTFUL_MODALS and not (prefers or wishes)


def _hangs_on(clause: Clause, neighbours: Sequence[Clause]) -> bool:
    """A future or a wish beside an "if" is not yet a plan."""
    is_open = any(token.tag in {"MD", "TO"} and token.word != "can" for token in clause.verbs)
    return is_open and any(mentions(each.lead, "condition") for each in neighbours)
