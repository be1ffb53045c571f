"""Masks contact details in training data. Memories keep them."""

import regex

_STREET = (
    r"(?:Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Lane|Ln|Drive|Dr|Court|Ct|Way|Place|Square"
    r"|Terrace|Close|Crescent)"
)
_NAME = r"(?:\p{Lu}[\p{L}'.-]{0,30}|\d{1,3}(?:st|nd|rd|th))"
_LOCAL = r"[\p{Latin}\d_.+%-]"
_EMAIL = regex.compile(
    rf"(?<!{_LOCAL})(?!git@){_LOCAL}(?:{_LOCAL}|'){{0,63}}@(?:[\p{{Latin}}\d-]{{1,63}}\.){{1,8}}"
    r"[A-Za-z]{2,24}"
)
_PHONE = regex.compile(
    r"(?<![\p{Latin}\d_+$€£#=-]|\d[.,/]|ISBN:? )[+(]{0,2}\d(?:[ .()/-]{0,2}\d){6,14}"
    r"(?![\p{Latin}\d_]|[.,:/-]\d)"
)
_ROAD = r"(?:[Rr]ue|[Aa]venue|[Bb]oulevard|Rua|Calle|Avenida|Via|Piazza)"
_ROAD_NAME = rf"(?: (?:d[aeiou]s?|del|la|le)){{0,2}}(?: {_NAME}){{1,3}}"
_ADDRESS = regex.compile(
    rf"\b\d{{1,5}}[A-Za-z]? (?:{_NAME} ){{1,3}}{_STREET}\b"
    r"|\b\d{1,5}[a-z]? (?!(?:in|on|at|the|an?|of) )[a-z]{3,30} (?:street|avenue)\b"
    rf"|\b\d{{1,4}},? {_ROAD}{_ROAD_NAME}|\b{_ROAD}{_ROAD_NAME},? \d{{1,4}}\b"
    r"|\b\p{Lu}[\p{L}-]{2,30}(?:straat|stra(?:ß|ss)e|str\.|weg|laan|gasse|gatan) \d{1,4}[a-z]?\b"
)
_IBAN = regex.compile(r"\b[A-Z]{2}\d{2}(?: ?[A-Z\d]{4}){3,7}(?: ?[A-Z\d]{1,3})?\b")
_HANDLE = regex.compile(
    r"(?<=\b(?:instagram|twitter|telegram|tiktok|discord|handle)\W[^@\n]{0,20})@\w{2,30}",
    regex.IGNORECASE,
)
# Dates, years, amounts in thousands, decimals and dotted versions or addresses.
_NO_PHONE = regex.compile(
    r"\(?(?:\d{4}[-/.]\d\d?[-/.]\d\d?(?: \d\d)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    r"|(?:(?:1[5-9]|20)\d\d[ /()-]*)+|[1-9]\d{0,2}(?:[ .]\d{3})*[ .]000|\d+\.\d+"
    r"|\d{1,3}(?:\.\d{1,3}){3}|[1-9]\d{6,7}|\d+000|[1-9](?: \d\d?)+)"
)


def mask_contacts(text: str) -> str:
    """Masks contact and bank details, but not names or towns. A second pass changes nothing."""
    text = _IBAN.sub("[account]", _HANDLE.sub("[handle]", _EMAIL.sub("[email]", text)))
    text = _ADDRESS.sub("[address]", text)
    return _PHONE.sub(lambda found: found[0] if _NO_PHONE.fullmatch(found[0]) else "[phone]", text)
