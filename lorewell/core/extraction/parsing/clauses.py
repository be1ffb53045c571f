"""Cutting a sentence into clauses around its verbs, whether or not it has punctuation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from lorewell.core.extraction.lexicon import lemma, parts_of_speech
from lorewell.core.extraction.parsing.phrases import noun_phrase
from lorewell.core.extraction.parsing.tokens import (
    NAMING,
    Phrase,
    Token,
    has_tag,
    has_word,
    mentions,
    spell,
)

_SUBJECT_PRONOUNS = frozenset({"i", "we", "you", "he", "she", "they"})
_MODIFIERS = frozenset({"NN", "NNS", "NNP", "JJ", "CD", "POS", "VBG", "VBN", "X"})
_SUBORDINATORS = ("reason", "condition", "time_clause")


@dataclass(frozen=True, slots=True)
class Clause:
    """In "and last week my son began to ski in Oslo", the fields are cut as shown."""

    lead: Phrase
    """ "and last week" """
    subject: Phrase
    """ "my son"; empty in a command."""
    verbs: Phrase
    """ "began to ski", with any adverbs before and among them."""
    rest: Phrase
    """ "in Oslo" """
    shares_subject: bool = False
    """The subject, and maybe some of the verbs, come from the clause before."""
    follows_noun: bool = False
    """Its object may be that noun: "the advice I got from Tom"."""
    is_conditional: bool = False
    """It stands beside an "if" or a "when" that is not about the past."""

    @property
    def tokens(self) -> Phrase:
        return self.lead + self.subject + self.verbs + self.rest

    @property
    def verb(self) -> Token:
        return next(token for token in reversed(self.verbs) if token.is_verb)

    @property
    def first_verb(self) -> Token:
        return next(token for token in self.verbs if token.is_verb)

    @property
    def helpers(self) -> Phrase:
        """All that comes before the main verb: "began to"."""
        return self.verbs[: self.verbs.index(self.verb)]

    @property
    def company(self) -> Phrase:
        """The "with my wife" of "my wife and I"."""
        others = tuple(token for token in self.subject if token.word not in {"i", "me", "and"})
        is_joint = len(others) == len(self.subject) - 2 > 0
        return (Token("with", 0, 0, "IN", "with"), *others) if is_joint else ()

    @property
    def has_stray_verb(self) -> bool:
        """A second finite verb that nothing introduces, which shows that the cut was wrong."""
        for token in self.rest:
            if token.tag in {"WDT", "WP", "WRB", "PRP", ",", "CC"} or token.word == "that":
                return False
            may_be_noun = token.word == "'s" or "N" in parts_of_speech(token.word)
            if token.word in {"is", "are", "was", "were"} or (
                token.tag in {"VBZ", "MD"} and not may_be_noun
            ):
                return True
        return False

    @property
    def takes_outer_verb(self) -> bool:
        """In "the book I read reminds me of home", what was read is not "reminds"."""
        following = next((token for token in self.rest if token.tag != "TIME"), None)
        if following is None or not self.follows_noun or self.is_joined:
            return False
        return following.word.endswith("s") and parts_of_speech(
            lemma(following.word, "v")
        ).startswith("v")

    @property
    def is_joined(self) -> bool:
        """Whether a conjunction or a comma sets it beside the clause before, not inside it."""
        return any(t.tag == "," or t.is_a("coordinator", *_SUBORDINATORS) for t in self.lead)


def split_clauses(tokens: Phrase) -> list[Clause]:
    clauses: list[Clause] = []
    done = 0
    for start, end in _verb_groups(tokens):
        between, verbs = tokens[done:start], tokens[start:end]
        subject_at = _subject_start(between, first=not clauses)
        lead_at = _lead_start(between, subject_at) if clauses else 0
        clause = Clause(between[lead_at:subject_at], _trimmed(between[subject_at:]), verbs, ())
        if before := [token for token in between[:subject_at] if token.word != "that"]:
            clause = replace(clause, follows_noun=before[-1].is_noun or before[-1].word == "like")
        if clauses:
            previous = replace(clauses[-1], rest=between[:lead_at])
            if _is_part_of(previous, clause):
                continue
            clauses[-1] = previous
            clause = _completed(clause, previous)
        elif _is_relative(clause):
            clause = _about_antecedent(clause, clause.lead)
        clauses.append(clause)
        done = end
    if clauses:
        clauses[-1] = replace(clauses[-1], rest=tokens[done:])
    clauses = [replace(clause, rest=_trimmed(clause.rest)) for clause in clauses]
    for at in [at for at, clause in enumerate(clauses) if _sets_condition(clause)]:
        near = slice(max(at - 1, 0), at + 2)
        clauses[near] = [replace(clause, is_conditional=True) for clause in clauses[near]]
    return clauses[:1] + [_with_object_named(this, last) for last, this in pairwise(clauses)]


def _sets_condition(clause: Clause) -> bool:
    return mentions(clause.lead, "condition", "time_clause") and clause.first_verb.tag != "VBD"


def _trimmed(phrase: Phrase) -> Phrase:
    while phrase and phrase[-1].tag in {",", ".", "CC"} and phrase[-1].text != ")":
        phrase = phrase[:-1]
    return phrase


def _verb_groups(tokens: Phrase) -> Iterator[tuple[int, int]]:
    at = done = 0
    last: Token | None = None
    while at < len(tokens):
        start = at
        while start > done and _is_adverb(tokens[start - 1]):
            start -= 1
        if _starts_group(tokens[at], tokens[start - 1] if start else None, last):
            while following := _governed(tokens, at):
                at = following
            last, done = tokens[at], at + 1
            yield start, done
        at += 1


def _is_adverb(token: Token) -> bool:
    return token.tag == "RB" and not token.is_a("coordinator")


def _starts_group(token: Token, previous: Token | None, last_verb: Token | None) -> bool:
    if not token.is_verb or (previous and previous.tag == "TO"):
        return False
    if previous is None:
        return token.tag not in {"VBG", "VBN"}
    if previous.word in _SUBJECT_PRONOUNS:
        return True
    joined = previous.tag == "," or previous.is_a("coordinator")
    if token.is_finite:
        return previous.tag not in {"IN", "DT"} or previous.word in {"that", "this", "so"}
    if token.tag == "VB":
        return joined or last_verb is None
    if last_verb is None:
        return token.tag == "VBN" and previous.is_a("relative", "pet", "given_name")
    return joined and (token.tag == last_verb.tag or (token.tag, last_verb.tag) == ("VBN", "VBD"))


def _governed(tokens: Phrase, at: int) -> int | None:
    """Where the verb is that this one leads on to, as "have" to "been" or "plan" to "move"."""
    verb = tokens[at]
    ahead = [n for n in range(at + 1, min(at + 7, len(tokens))) if not _is_adverb(tokens[n])][:2]
    if not ahead:
        return None
    first, second = tokens[ahead[0]], tokens[ahead[-1]]
    if first.word == "to" and second.tag in {"VB", "VBP"}:
        leads_on = verb.is_a("resolve_to", "wish_to", "lean_to", "begin") or verb.word == "used"
        would = has_word(tokens[max(at - 3, 0) : at], "would")
        wishes = would or verb.lemma not in {"like", "love"}
        return ahead[-1] if leads_on and wishes else None
    if (verb.lemma, first.word) in {("plan", "on"), ("give", "up")} and second.word.endswith("ing"):
        return ahead[-1] if second.is_verb else None
    if not first.is_verb:
        return None
    if verb.tag == "MD" or verb.lemma == "do":
        governs = first.tag in {"VB", "VBP"}
    elif verb.lemma == "have" or verb.word == "'s":
        governs = first.tag in {"VBN", "VBD", "VBG"} or first.is_a("cease")
    else:
        # "My hobby is knitting"
        lists = mentions(tokens[max(at - 2, 0) : at], "hobby", "favourite")
        governs = first.tag == "VBG" and (
            verb.is_a("begin", "cease") or (verb.lemma == "be" and not lists)
        )
    return ahead[0] if governs else None


def _subject_start(between: Phrase, *, first: bool) -> int:
    """Where the subject begins among the words between two verbs."""
    end = len(between)
    if first and end > 3 and between[-1].text == ",":  # "My son, Tom, plays"
        end -= 1
    start = _phrase_start(between, end)
    while 1 < start < end:
        link, earlier = between[start - 1], _phrase_start(between, start - 1)
        opens = earlier < start - 1 and (between[earlier - 1].tag == "," if earlier else first)
        if between[start].tag == "PRP" and between[start].word not in {"mine", "ours"}:
            joins = link.word == "and" and opens and between[start].word == "i"
        elif link.text == ",":
            joins = end < len(between) and opens
        else:
            follows_joiner = earlier > 0 and between[earlier - 1].is_a("coordinator", "reason")
            joins = (opens or follows_joiner) and _links_nouns(link)
        if not joins:
            break
        start = earlier
    return start if start < end else len(between)


def _links_nouns(token: Token) -> bool:
    return token.word == "and" or (token.tag in {"IN", "TO"} and not token.is_a(*_SUBORDINATORS))


def _phrase_start(tokens: Phrase, end: int) -> int:
    if end and (
        tokens[end - 1].tag in {"PRP", "EX", "WP", "WDT"} or tokens[end - 1].word == "that"
    ):
        return end - 1
    start = end
    while start and tokens[start - 1].tag in _MODIFIERS:
        start -= 1
    return start - (start > 0 and tokens[start - 1].tag in {"DT", "PRP$"})


def _lead_start(between: Phrase, subject_at: int) -> int:
    """Where the words that open a clause begin: conjunctions, commas and "last week"."""
    start = subject_at
    for at in range(subject_at - 1, -1, -1):
        token = between[at]
        adjoins = at == start - 1
        if token.tag == "," or (token.is_a("coordinator") and token.tag != "JJ"):
            gap = between[at + 1 : start]
            if gap and gap[0].tag not in {"RB", "TIME", "IN"} and not mentions(gap, "frequency"):
                break
            start = at
        elif adjoins and start == subject_at and _subordinates(token):
            start = at
    return start


def _subordinates(token: Token) -> bool:
    return token.is_a(*_SUBORDINATORS) or token.tag in {"WRB", "WP", "WDT"} or token.word == "that"


def _is_relative(clause: Clause) -> bool:
    return len(clause.subject) == 1 and clause.subject[0].word in {"who", "that", "which"}


def _is_part_of(previous: Clause, clause: Clause) -> bool:
    """Whether a verb only describes an object: "films that end badly", "a dog called Rex"."""
    last = previous.rest[-1] if previous.rest else previous.verb
    if clause.lead:
        is_participle = not clause.subject and clause.verb.tag in {"VBN", "VBD"}
        return is_participle and previous.verb.lemma == "be" and last.tag == "VBN"
    if _is_relative(clause):
        return last.is_noun and not last.is_a("relative", "pet", "given_name")
    if not clause.subject or last.tag in {"IN", "TO"}:
        return not clause.subject or clause.subject[0].word not in _SUBJECT_PRONOUNS
    is_new = clause.subject[0].tag in {"PRP", "PRP$", "EX"} and clause.verb.word not in NAMING
    return not is_new and not previous.verb.is_a("report") and bool(previous.subject)


def _about_antecedent(clause: Clause, before: Phrase) -> Clause:
    """In "my wife, who loves roses", it is the wife who does."""
    before = _trimmed(before)
    opening = spell(before[:2]).lower()
    if opening in {"as a", "as an", "as someone"} and not has_tag(before, ","):
        speaker = Token("I", before[-1].start, before[-1].end, "PRP", "i")
        return replace(clause, lead=(), subject=(speaker,), shares_subject=True)
    named = next((at for at, token in enumerate(before) if token.word in NAMING), len(before))
    person = before[_phrase_start(before, named) : named] + before[named + 1 :]
    if not mentions(person, "relative", "pet"):
        return clause
    return replace(clause, subject=person, shares_subject=True)


def _completed(clause: Clause, previous: Clause) -> Clause:
    """A clause with what it leaves unsaid: "I don't drink or [I don't] smoke"."""
    if _is_relative(clause):
        # "I'm a nurse who...", but not "I'm worried about my son, who...".
        is_named = noun_phrase(previous.rest) == _trimmed(previous.rest)
        if previous.verb.lemma == "be" and clause.subject[0].word == "who" and is_named:
            return replace(clause, subject=previous.subject, shares_subject=True)
        return _about_antecedent(clause, previous.rest)
    if clause.subject or not clause.lead or _is_command(clause) or _is_anothers(clause, previous):
        return clause
    verbs = _shared_helpers(clause, previous) + clause.verbs
    return replace(clause, subject=previous.subject, verbs=verbs, shares_subject=True)


def _is_anothers(clause: Clause, previous: Clause) -> bool:
    """As the last verb is in "I like sport and games helps" and "I set it to start and listen"."""
    if clause.verb.is_a("drops_subject", "stative") or clause.verb is not clause.first_verb:
        return False
    if clause.verb.tag == "VBZ":
        return spell(previous.subject).lower() in {"i", "we"}
    has_infinitive = any(a.tag == "TO" and b.tag == "VB" for a, b in pairwise(previous.rest))
    return (
        has_infinitive and clause.verb.tag in {"VB", "VBP"} and previous.verb.tag in {"VBD", "VBN"}
    )


def _is_command(clause: Clause) -> bool:
    first = clause.first_verb
    is_set_off = clause.lead[-1].word not in {"and", "or"}
    asks = first.tag == "MD" and first is clause.verb
    return asks or (is_set_off and first.tag == "VB" and clause.verb.is_a("commanding", "talk"))


def _shared_helpers(clause: Clause, previous: Clause) -> Phrase:
    helpers = previous.helpers
    joiners = {token.word for token in clause.lead}
    tags = {clause.verb.tag, previous.verb.tag}
    is_parallel = len(tags) == 1 or tags in ({"VB", "VBP"}, {"VBN", "VBD"})
    if not is_parallel or clause.verb is not clause.first_verb or joiners & {"but", "so"}:
        return ()
    if mentions(helpers, "negation"):
        return helpers if joiners & {"or", "nor"} or joiners == {","} else ()
    return helpers if any(token.is_verb for token in helpers) else ()


def _with_object_named(clause: Clause, previous: Clause) -> Clause:
    """In "I used to hate figs but now I love them", the change is all about the figs."""
    looks_back = has_word(previous.verbs, "used")
    if looks_back and clause.rest and clause.rest[0].word in {"it", "them"}:
        return replace(clause, rest=noun_phrase(previous.rest) + clause.rest[1:])
    return clause
