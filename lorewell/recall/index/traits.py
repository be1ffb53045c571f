"""Flags for a passage's style, found by regular expressions: question, preference, number, date."""

import re

from lorewell.schemas.english_words import number_words

# A pattern's position here is its bit in stored data. Patterns see the text in lower case.
_PATTERNS = {
    "asks": r"[?？]",
    "ends_asking": r"[?？]\W*(?:\[[^\[\]]*\])?$",
    "tells": r"[^\W\d][.!。！](?:\s|$)|^[^?？]*$",
    "first_person": r"\b(?:i|im|ive|my|me|we|our)\b",
    "second_person": r"\b(?:you|your|u|ur)\b",
    "has_number": rf"\d|\b(?:{'|'.join(number_words(2, 10))}|twice|dozen)\b",
    "has_duration": r"\b(?:years?|months?|weeks?|days|hours|since|ago)\b",
    "has_time": r"\b(?:yesterday|today|tonight|tomorrow|recently|lately|last|next|ago|just|soon)\b",
    "has_title": r"[\"“][^\"“”]{2,60}[\"”]",
    "has_attachment": r"\[\w+: ",
    "has_markup": r"```|\*\*|^#|\n\s*(?:[-*]|\d+\.) ",
    "liking": r"\b(?:prefer|favou?rite|love|enjoy|fan\b|into\b|passion|rather)",
    "aversion": (
        r"\b(?:dislike|hate|avoid|allerg|intoleran|aversion|phobia|afraid|refuse|detest|steer|"
        r"strict|stand\b|uncomfortable|not (?:a |really |much |big |one )+(?:fan|into|for)\b)"
    ),
    "denial": r"\b(?:not|no|never|cannot)\b|n['’]t\b",
    "absolute": r"\b(?:never|only|always|exclusively|ever)\b",
    "standing_order": (
        r"(?:^|[.!:] )(?:please )?(?:always|never) \w+|\b(?:from now on|whenever i|when i ask)\b"
    ),
    "change": (
        r"\b(?:now|updat|chang|increas|reduc|extend|resched|postpon|moved|switch|adjust|"
        r"instead|any ?more|no longer)"
    ),
    "plan": r"\b(?:plan|going to|gonna|will|hop(?:e|ing)|can['’]t wait)|['’]ll\b",
    "deed": (
        r"\b(?:i|we)(?:['’]ve| have)?(?: \w+ly| just)? (?:\w+ed|went|got|had|took|made|saw|met)\b"
    ),
    "reason": r"\b(?:because|cause|since|due to|so that|inspir)",
}
_COMPILED = [re.compile(pattern) for pattern in _PATTERNS.values()]

TRAITS = tuple(_PATTERNS)


def traits_of(text: str) -> int:
    lower = text.lower()
    return sum(1 << bit for bit, pattern in enumerate(_COMPILED) if pattern.search(lower))
