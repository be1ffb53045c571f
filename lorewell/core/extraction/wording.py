"""Words a fact so that it stands alone: retold, from a template, or as a quotation."""

import regex

from lorewell.core.language.lexicon import lemma, parts_of_speech
from lorewell.core.language.text import words

_SHORT = {"m": "am", "re": "are", "ve": "have", "ll": "will", "d": "would"}
_CONTRACTED = regex.compile(r"(?i)\b(?:(i|we)['’](m|re|ve|ll|d)|(i)(m|ve))\b")
_NOT = regex.compile(r"(?i)\b(do|does|did|have|has|is|are|was|ca)n['’]?t\b")
_SPEAKER = regex.compile(r"(?i)^(?:i|we) +")
_OWN = regex.compile(r"(?i)^(?:my|our) +")
_THEIRS = {"i am": "they are", "i was": "they were", "i": "they", "we": "they", "me": "them"} | {
    "us": "them",
    "my": "their",
    "our": "their",
    "myself": "themselves",
    "ourselves": "themselves",
}
_FIRST_PERSON = regex.compile(rf"(?<![\w@./-])(?!US\b)(?i:{'|'.join(_THEIRS)})(?![\w@/-]|\.\w)")
_ADVERBS = regex.compile(
    r"(?i)(?:(?:\w{3,}ly|also|always|never|often|sometimes|no longer|much|even|already"
    r"|both|all|kinda) +)*"
)
# True only on the day they were said, or empty once the sentence stands alone.
_UNSAID = regex.compile(r"(?i)^(?:(?:just|still|actually|now) +)+|(?:,? (?:btw|tho|now))+$")
_AUXILIARY_JUST = regex.compile(r"(?i)^(am|are|have) (?:just|still|actually) ")
_IRREGULAR = {"be": "is", "am": "is", "are": "is", "were": "was", "have": "has", "do": "does"}
_UNCHANGED = frozenset("can cannot could will would must should may might quit got".split())  # noqa: SIM905
_FINITE = _UNCHANGED | {"is", "are", "was", "were", "has", "have", "do"}
_DANGLING = regex.compile(r"(?i)\b(?:an|the|my|our|and|or|but|of|is|am|are|very|because)$|\?")
# "Type I", "ME", "a mine" and "my sister and I" cannot be told from pronouns to replace.
_AMBIGUOUS = regex.compile(
    r"\bME\b|\bmine\b|['’]d (?:\w+ )?(?:been|had|\w+ed)\b"
    r"|\b(?i:and|type|stage|class|grade|phase|level|part) [Ii]\b|[İıſ]"
)
_SPACED_MARK = regex.compile(r" +(?=[,.!;:](?: |$))")


def retold(clause: str, speaker: str, *, is_past: bool) -> str | None:
    """A clause that opens with "I", "my" or a verb, in the third person. Otherwise None."""
    if _AMBIGUOUS.search(clause):
        return None
    clause = _spelt_out(clause)
    if _OWN.match(clause):
        return about(_OWN.sub(lambda _: f"{speaker}'s ", clause), speaker)
    said = _AUXILIARY_JUST.sub(r"\1 ", _UNSAID.sub("", _SPEAKER.sub("", clause)))
    said = regex.sub(r"(?i)^have got (?=an?\b|\d|two|three)", "have ", said)
    lead = _ADVERBS.match(said)
    adverbs = lead[0] if lead else ""
    verb, _, rest = said.removeprefix(adverbs).partition(" ")
    told = _third_person_verb(verb.lower(), is_past, sure=bool(_SPEAKER.match(clause)))
    if told is None or _DANGLING.search(clause):
        return None
    return sentence(speaker, adverbs.lower() + told, in_third_person(rest))


def about(clause: str, speaker: str) -> str | None:
    """A clause that opens with a subject other than the speaker."""
    if _DANGLING.search(clause) or _AMBIGUOUS.search(clause) or not _has_verb(clause):
        return None
    text = _FIRST_PERSON.sub(lambda it: _named(it[0], speaker), _spelt_out(clause))
    return sentence(text if text.startswith(speaker) else text[0].upper() + text[1:])


def from_template(template: str, who: str, thing: str, *, negated: bool, ended: bool) -> str:
    """ "Live in {}" as "Ana lives in Ghent", "does not live in" or "used to live in"."""
    verb, rest = template.split(" ", 1)
    if ended:
        verb = f"used {'not ' * negated}to {verb}"
    elif negated:
        verb = "is not" if verb == "be" else f"does not {verb}"
    else:
        verb = with_s(verb)
    return sentence(who[0].upper() + who[1:], verb, rest.format(in_third_person(thing)))


def quoted(said: str, speaker: str, question: str = "", *, is_order: bool = False) -> str:
    said = f"{speaker} {'told the assistant' if is_order else 'said'}: “{' '.join(said.split())}”"
    return f"Asked “{question}”, {said}" if question else said


def sentence(*parts: str) -> str:
    return _SPACED_MARK.sub("", " ".join(" ".join(parts).split())).rstrip(" ,;:.!") + "."


def in_third_person(text: str) -> str:
    return _FIRST_PERSON.sub(lambda it: _THEIRS.get(it[0].lower(), it[0]), text)


def with_s(verb: str) -> str:
    if verb in _IRREGULAR:
        return _IRREGULAR[verb]
    if regex.search(r"[^aeiou]y$", verb):
        return f"{verb[:-1]}ies"
    return verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "z", "o")) else "s")


def _has_verb(clause: str) -> bool:
    """Whether a finite verb comes before any relative clause. If not, it is a fragment."""
    said = words(regex.split(r" (?:that|which|who) ", clause)[0])[1:]
    return any(
        word in _FINITE or "'" in word or ("V" in parts_of_speech(word) and word[-3:] != "ing")
        for word in said
    )


def _named(pronoun: str, speaker: str) -> str:
    """After another subject, "their" could be anyone's."""
    forms = {"my": f"{speaker}'s", "our": f"{speaker}'s", "me": speaker, "us": speaker}
    return (_THEIRS | forms).get(pronoun.lower(), pronoun)


def _spelt_out(clause: str) -> str:
    clause = _CONTRACTED.sub(
        lambda it: f"{it[1] or it[3]} {_SHORT[(it[2] or it[4]).lower()]}", clause
    )
    return _NOT.sub(lambda it: "cannot" if it[1].lower() == "ca" else f"{it[1]} not", clause)


def _third_person_verb(verb: str, is_past: bool, *, sure: bool) -> str | None:
    """None if it is no verb. With no "I" before it, only an ending shows that it is."""
    if verb in _IRREGULAR or verb in _UNCHANGED:
        return _IRREGULAR.get(verb, verb)
    parts, base = parts_of_speech(verb), lemma(verb, "v")
    if base != verb and not ("v" in parts and verb.endswith(("eed", "ing"))):
        is_verb = sure or verb[-1] != "s" or "v" in parts_of_speech(base)[:2]
        return verb if is_verb and not verb.endswith("ing") else None
    if not (sure and "v" in parts):
        return None
    return verb if is_past else with_s(verb)
