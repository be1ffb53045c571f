"""The prose that a person wrote as their own, without code, logs, markup or pasted letters."""

import regex

from lorewell.core.language.lexicon import classes
from lorewell.core.language.text import sentences

_FENCED = regex.compile(r'(```|~~~|""")(?s:.*?)\1|^(?:```|~~~)(?s:.*)', regex.MULTILINE)
_TAG = regex.compile(r"<(/?)(\p{L}[\w-]{0,40})(?: [^<>\n]{0,200})?>")
_OWN_TAG = regex.compile(
    r"(?i).*(?:user.?(?:query|message|input|request)|human).*|user|query|message|.{1,3}"
)
_STAMP = regex.compile(
    r"^\[[^\[\]\n]{0,30}\d\d?:\d\d[^\[\]\n]{0,20}\] *(?![A-Z]{4})", regex.MULTILINE
)
_ATTACHMENT = regex.compile(r"\[\w+: [^\[\]\n]*\]")
_NOT_PROSE = regex.compile(
    r"^(?:\s*(?:[>|]|[#$] |#[#!]|//|--|/\*|\[?\d{4}-\d\d-\d\d[T ]\d|\[?\d\d:\d\d:\d\d"
    r"|\[?(?:INFO|WARN|ERROR|DEBUG|TRACE|FATAL)\w*[\]:])"
    r"|\t| {4}(?!\s*[-*•] ))|(?:[{}]|[)\]];)\s*$|^[\w.]+(?: ?=|\()"
)
_PASTED_FROM_HERE = regex.compile(
    r"^(?:(?:(?<=\n)Dear|Dear(?= (?:Sir|Madam|M[rs]s?|Dr|Hiring)\b)) [\w. ]{1,40}[,:]?"
    r"|To whom it may concern.?|From: .*@.*"
    r"|-+ ?(?i:forwarded|original) message ?-+|Base directory for this skill:.*)\r?$",
    regex.MULTILINE,
)
_QUOTED_LINES = regex.compile(r'(?<!\S)["“][^\s"“”][^"“”\n]*+\n[^"“”]*+(?<=\S)["”]')
_VOICE = regex.compile(r"^(\w{1,20}): .*", regex.MULTILINE)
_MAX_QUESTION_CHARS = 240
_QUESTION_END = ("?", "？", "؟")


def own_prose(text: str) -> str:
    """Plain prose comes back unchanged, so its passages are those that the index encodes."""
    text = _without_other_voices(text)
    text = _without_additions(text)
    text = _PASTED_FROM_HERE.split(_FENCED.sub("\n", text), maxsplit=1)[0]
    text = _ATTACHMENT.sub("\n", _QUOTED_LINES.sub("\n", _STAMP.sub("", text)))
    return "\n".join(line for line in text.split("\n") if not _NOT_PROSE.search(line)).strip()


def _without_additions(text: str) -> str:
    """Products and coding agents wrap what they add in tags. Some wrap the person's words too."""
    kept: list[str] = []
    opened: dict[str, int] = {}
    done = 0
    for tag in _TAG.finditer(text):
        kept.append(text[done : tag.start()])
        done = tag.end()
        if not tag[1]:
            opened.setdefault(tag[2], len(kept))
        elif (start := opened.pop(tag[2], None)) and not _OWN_TAG.fullmatch(tag[2]):
            kept[start:] = ["\n"]
    return "".join([*kept, text[done:]])


def _without_other_voices(text: str) -> str:
    """Of a pasted dialogue, only the lines marked "Me:" are the person's."""
    voices = {name.lower() for name in _VOICE.findall(text)}
    if sum(name == "me" or "given_name" in classes(name) for name in voices) < 2:
        return text
    return _VOICE.sub(lambda line: line[0][4:] if line[1].lower() == "me" else "", text)


def question_in(text: str) -> str:
    """The question with which a turn hands over, if one of its last two sentences is one."""
    last = reversed(sentences(text[-4 * _MAX_QUESTION_CHARS :])[-2:])
    question = next((each for each in last if each.endswith(_QUESTION_END)), "")
    return question if len(question) <= _MAX_QUESTION_CHARS else ""
