"""Rewrites a note about a user ("Lives in Ghent", "User's dog is Max") in the first person.

Facts come only from what a person says of themselves, and only such facts are superseded by what
they say later. A note that fits none of these forms is left as it is.
"""

import re

_IRREGULAR = {"is": "am", "isn't": "am not", "has": "have", "hasn't": "haven't", "doesn't": "don't"}
_VERBS = (
    "is|isn't|has|hasn't|does|doesn't|admires|adores|appreciates|attends|avoids|believes|collects"
    "|dislikes|eats|enjoys|feels|follows|gets|goes|hates|intends|keeps|knows|learns|likes|listens"
    "|lives|loves|manages|owns|prefers|reads|resides|speaks|spends|suffers|takes|teaches|thinks"
    "|tries|uses|wants|wears|works|writes"
)
# After "and", these are as likely the end of a list: "novels and plays".
_VERBS_OR_NOUNS = (
    "cooks|cycles|drinks|drives|hopes|needs|plans|plays|practices|practises|rides|runs|studies"
    "|supports|swims|trains|travels|visits|volunteers|watches"
)
_UNCHANGING = "was|wasn't|had|did|didn't|can|can't|cannot|will|won't|would|used to"
_ADVERBS = r"(?:(?:[a-z]+ly|also|always|never|no longer|now|often|sometimes|still) ){0,3}"
_NOT_A_SUBJECT = rf"(?! (?:are|was|were|include|{_VERBS})\b)"
_USER = r"(?:the )?user"

_SENTENCE_END = re.compile(r"(?<=[.!?;] )|(?<=\n)")
_USER_POSSESSIVE = re.compile(rf"(?i)^{_USER}['’]s\b|\bthe user['’]s\b|(?-i:\bUser['’]s\b)")
_ATTRIBUTE = re.compile(
    r"(?i)(?:name|age|birthday|job|occupation|hobbies|favou?rite \w+) (?:is|are) "
)
_NAMED = re.compile(rf"(?i){_USER} ({_ADVERBS})(?-i:([a-z]+(?:['’]t)?))\b{_NOT_A_SUBJECT}")
# Not "Emily", nor "Family lives nearby".
_OPENING_ADVERB = (
    r"(?:(?:current|recent|usual|regular|real|most|rare)ly|also|never|no longer|often) "
)
_UNNAMED = re.compile(
    rf"(?i)((?:{_OPENING_ADVERB})?)({_VERBS}|(?:{_VERBS_OR_NOUNS})(?! for | of )|{_UNCHANGING})"
    rf"(?= )(?<!^will){_NOT_A_SUBJECT}".replace("'", "['’]")
)
_FURTHER_VERB = re.compile(rf"(\b(?:and|but) {_ADVERBS})({_VERBS})(?= \w)")
_OTHER_SUBJECT = re.compile(r"\b(?:who|which|that|whose|he|she|it|they)\b")
# "Their", "his" or "her" just after the verb. Later, or after a name or a plural, it may be
# somebody else's.
_OWN = re.compile(r"^((?: [a-z]*[a-rt-z]){0,3}) (?:their|his|(?:(?<=with )|(?<=to ))her)(?= \w)")


def in_first_person(note: str) -> str:
    spaced = re.sub(r"[^\S\n]+", " ", note.strip())
    return "".join(map(_sentence, _SENTENCE_END.split(spaced)))


def _sentence(text: str) -> str:
    if _ATTRIBUTE.match(text):
        return f"My {text[0].lower()}{text[1:]}"
    text = _USER_POSSESSIVE.sub(lambda found: "my" if found.start() else "My", text)
    if not (opening := _NAMED.match(text) or _UNNAMED.match(text)):
        return text
    rest = _OWN.sub(r"\1 my", text[opening.end() :])
    end = other.start() if (other := _OTHER_SUBJECT.search(rest)) else len(rest)
    agreeing = _FURTHER_VERB.sub(lambda found: found[1] + _after_i(found[2]), rest[:end])
    return f"I {opening[1].lower()}{_after_i(opening[2])}{agreeing}{rest[end:]}"


def _after_i(verb: str) -> str:
    verb = verb.lower().replace("’", "'")
    if verb in _IRREGULAR:
        return _IRREGULAR[verb]
    if verb == "was":
        return verb
    if len(verb) > 4 and verb.endswith("ies"):
        return f"{verb[:-3]}y"
    return re.sub(r"(?:(?<=ss|ch|sh|zz)|(?<=[xo]))es$|(?<!s)s$", "", verb)
