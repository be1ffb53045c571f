"""A clause retold in the third person."""

from collections.abc import Iterable
from itertools import pairwise

import regex

from lorewell.core.extraction.parsing.clauses import Clause
from lorewell.core.extraction.parsing.phrases import points_elsewhere
from lorewell.core.extraction.parsing.tokens import Phrase, Token, has_tag, spell
from lorewell.core.extraction.rules.finding import Finding

_PRONOUNS = {
    **dict.fromkeys(["i", "we"], "they"),
    **dict.fromkeys(["me", "us"], "them"),
    **dict.fromkeys(["my", "our"], "their"),
    **dict.fromkeys(["mine", "ours"], "theirs"),
    **dict.fromkeys(["myself", "ourselves"], "themselves"),
    "am": "are",
}
_IRREGULAR = {"be": "is", "am": "is", "are": "is", "'s": "is", "were": "was", "have": "has"}
# True only on the day they were said, or empty once the sentence stands alone.
_UNSAID = frozenset(
    {"just", "now", "right now", "also", "too", "still", "even", "finally", "please"}
)
_ASIDES = frozenset({("such", "a"), ("you", "know")})


def retell(clause: Clause, finding: Finding) -> str:
    verbs = [t for t in clause.verbs if t.word not in _UNSAID or t is clause.first_verb]
    first = verbs.index(clause.first_verb)
    if spell(verbs[-2:]).lower() == "have got" and not finding.happens:
        verbs.pop()
    elif verbs[first].word == "got" and finding.predicate == "has" and not finding.happens:
        verbs[first] = Token("have", 0, 0, "VBP")
    words = [token.word for token in verbs]
    if verbs[first].word == "'s":
        words[first] = "is" if clause.verb.tag != "VBN" else "has"
    elif finding.who.is_speaker:
        words[first] = _singular(verbs[first])
    rest = [t for t in clause.rest if t not in finding.leaves_out and t.word not in _UNSAID]
    times = _times(clause.lead) if not has_tag(rest, "TIME") else ()
    told = third_person([*_standing_part(rest), *clause.company, *times])
    return sentence(finding.who.name, *words, told)


def from_template(template: str, named: Phrase | str, finding: Finding) -> str:
    """ "Live in {}" as "Ana lives in Ghent", "does not live in" or "used to live in"."""
    thing = named if isinstance(named, str) else third_person(named)
    verb, rest = template.format(thing).split(" ", 1)
    if finding.ended:
        verb = f"used to {verb}"
    elif finding.negated:
        verb = "is not" if verb == "be" else f"does not {verb}"
    else:
        verb = with_s(verb)
    return sentence(finding.who.name, verb, rest)


def sentence(*parts: str) -> str:
    text = " ".join(filter(None, parts)).replace(" ,", ",").rstrip(" ,;:")
    text = regex.sub(r"\b(an?|their) (\d+) years old\b", r"\1 \2-year-old", text)
    return regex.sub(r"\bcan not\b", "cannot", text) + "."


def third_person(phrase: Iterable[Token]) -> str:
    told: list[Token] = []
    after_i = False
    for token in phrase:
        is_noun = token.text == "US" or token.tag == "NN"
        text = token.text if is_noun else _PRONOUNS.get(token.word, token.text)
        if token.is_a("formerly"):
            text = regex.sub(r"(?i)\bI was\b", "they were", text)
        told.append(Token("were" if after_i and text == "was" else text, 0, 0))
        after_i = token.word == "i"
    return spell(told)


def _singular(verb: Token) -> str:
    if verb.word == "were" or (verb.tag in {"VB", "VBP"} and verb.word != "quit"):
        return with_s(verb.word)
    return verb.word


def with_s(verb: str) -> str:
    if verb in _IRREGULAR:
        return _IRREGULAR[verb]
    if regex.search(r"[^aeiou]y$", verb):
        return f"{verb[:-1]}ies"
    return verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "z", "o")) else "s")


def _times(lead: Phrase) -> Phrase:
    """ "Since 2019" or "last week", to be moved from the front of the clause to its end."""
    for at, token in enumerate(lead):
        if token.tag == "TIME":
            return lead[at - (at > 0 and lead[at - 1].tag == "IN") : at + 1]
    return ()


def _standing_part(rest: list[Token]) -> list[Token]:
    """Without a closing "- any tips" or "for this", and without a word left hanging by the cut."""
    rest = _up_to_pointer(_up_to_remark(rest))
    while len(rest) > 1 and _hangs(rest[-1], rest):
        rest = rest[:-1]
    return rest


def _hangs(last: Token, rest: list[Token]) -> bool:
    if last.tag in {"IN", "TO"}:  # Not so in "music that I dance to".
        return not last.is_a("particle") and not has_tag(rest, "WDT", "WP", "PRP")
    return last.tag in {",", "CC", "DT", "WP", "WRB"} or last.word in {"rather", "instead"}


def _up_to_remark(rest: list[Token]) -> list[Token]:
    for at, (token, following) in enumerate(pairwise(rest)):
        is_remark = following.tag in {"WP", "WRB", "UH"} or following.is_a("afterthought")
        if token.is_punctuation and (is_remark or token.text not in {",", "(", ")", ":"}):
            return rest[:at]
        is_consequence = token.word == "so" and following.tag not in {"JJ", "RB"}
        if at and (is_consequence or (token.word, following.word) in _ASIDES):
            return rest[:at]
    return rest


def _up_to_pointer(rest: list[Token]) -> list[Token]:
    """Up to the phrase that holds an "it" or a "this"."""
    pointer = next((at for at, token in enumerate(rest) if points_elsewhere(token)), None)
    if pointer is None:
        return rest
    if rest[pointer].word == "here":
        return _up_to_pointer(rest[:pointer] + rest[pointer + 1 :])
    before = list(enumerate(rest[:pointer]))
    clauses = [at for at, token in before if token.tag in {"WDT", "WP", "TO"}]
    links = [at for at, token in before if token.tag in {"IN", "CC", ","}]
    return rest[: max(clauses or links or [pointer])]
