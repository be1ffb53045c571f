"""A clause retold in the third person."""

import itertools
from collections.abc import Iterable

import regex

from lorewell.core.extraction.clauses import Clause
from lorewell.core.extraction.finding import Finding
from lorewell.core.extraction.tokens import Phrase, Token, spell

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
_UNSAID = frozenset({"just", "now", "right now", "also", "too", "still", "finally", "please"})


def retell(clause: Clause, finding: Finding) -> str:
    verbs = [token for token in clause.verbs if token.word not in _UNSAID]
    first = verbs.index(clause.first_verb)
    if spell(verbs[-2:]).lower() == "have got" and not finding.happens:
        verbs.pop()
    words = [token.word for token in verbs]
    if verbs[first].word == "'s":
        words[first] = "is" if clause.verb.tag != "VBN" else "has"
    elif finding.who.is_speaker:
        words[first] = _singular(verbs[first])
    rest = [t for t in clause.rest if t not in finding.leaves_out and t.word not in _UNSAID]
    times = _times(clause.lead) if not any(token.tag == "TIME" for token in rest) else ()
    told = third_person([*_up_to_remark(rest), *_company(clause.subject), *times])
    return sentence(finding.who.name, *words, told)


def _company(subject: Phrase) -> Phrase:
    """The "with my wife" of "my wife and I"."""
    others = tuple(token for token in subject if token.word not in {"i", "me", "and"})
    is_joint = len(others) == len(subject) - 2 > 0
    return (Token("with", 0, 0), *others) if is_joint else ()


def from_template(template: str, named: Phrase | str, finding: Finding) -> str:
    """ "Live in {}" as "Ana lives in Ghent", "does not live in" or "used to live in"."""
    verb, rest = template.format(named if isinstance(named, str) else third_person(named)).split(
        " ", 1
    )
    if finding.ended:
        verb = f"used to {verb}"
    elif finding.negated:
        verb = "is not" if verb == "be" else f"does not {verb}"
    else:
        verb = with_s(verb)
    return sentence(finding.who.name, verb, rest)


def sentence(*parts: str) -> str:
    text = " ".join(filter(None, parts)).replace(" ,", ",").rstrip(" ,;:")
    return regex.sub(r"\bcan not\b", "cannot", text) + "."


def third_person(phrase: Iterable[Token]) -> str:
    told: list[Token] = []
    after_i = False
    for token in phrase:
        text = (
            token.text
            if token.text == "US" or token.tag == "NN"
            else _PRONOUNS.get(token.word, token.text)
        )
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


def _up_to_remark(rest: list[Token]) -> list[Token]:
    """Without a closing ", remember" or "- any tips"."""
    for at, (token, following) in enumerate(itertools.pairwise(rest)):
        is_remark = following.tag in {"WP", "WRB", "UH"} or following.word in {
            "any",
            "so",
            "thanks",
        }
        if token.tag in {",", "."} and (is_remark or token.text not in {",", "(", ")", ":"}):
            return rest[:at]
    return rest
