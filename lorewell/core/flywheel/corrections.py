"""Classifies a correction's text as facts, instructions, a better reply or only a complaint."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from lorewell.core.flywheel.conversation import Exchange
from lorewell.core.ingest.claims import turn_of
from lorewell.core.language.emotion import mood
from lorewell.core.language.text import fold, terms, words
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.statement import Statement
from lorewell.schemas.ports import Extractor

_OBJECTION = regex.compile(
    r"(?:\W{0,5}(?:no+|nope|actually|sorry|correction|you(?:['’]re| are| got (?:that|it)) wrong"
    r"|(?:(?:that|this|it)(?:['’]s| is| was) (?:just |all |so |completely )?)?"
    r"(?:wrong|incorrect|false|outdated|out of date|not (?:true|right|quite|correct|it))"
    r"(?: any ?more)?|i never (?:said|told you) that|i (?:already )?told you)"
    r"\s*(?:[,.:;!—–]|- |$)|(?:no|actually) (?=it(?:['’]?s| is) |i['’ ]))*\s*",
    regex.IGNORECASE,
)
_COMPLAINT = regex.compile(
    r"^(?:wrong|not |try again|again\b|redo|stop\b|thank|please\b|forget|never ?mind|why\b|what\?)"
    r"|^(?:that|this)(?:'s| is| was| isn't| doesn't| makes) (?:not|no|\w+ing)\b"
    r"|^you(?:'re| are) (?:an?|so|being|making|not)\b"
    r"|^you (?:didn't|did not|forgot|missed|mis\w+|keep|got|should have|were supposed)"
    r"|\b(?:not what i|i (?:asked|said|meant|wanted)|making things up)\b"
)
_ADVICE = regex.compile(
    r"^(?:please |just |now )*(?:re(?:write|phrase|word)|shorten|expand|mention|leave out|too "
    r"|(?:make|keep|say|put|write) (?:it|this|that|them)\b|(?:be|add|needs?) (?:more|less)\b"
    r"|(?:don't|do not) (?:mention|say|include|call|be)\b|(?:can|could|would) you\b"
    r"|i(?:'d| would)? (?:want|need|like|prefer|expected)\b"
    r"|(?:(?:this|that|the|your) \w+|this|that|it) (?:should|must|needs|ought)|should\b)"
)
"""Matches advice about a reply, which cannot serve as a reply itself."""
_IT_IS = (
    r"(?:(?:it|he|she|(?:his|her|its|the) name)(?:['’]?s| is| was| should be)(?: called)?"
    r"|should be|i meant?) "
)
_WRONG, _RIGHT = (rf"(?P<{name}>[^\s,;]+(?: [^\s,;]+){{0,2}}?)" for name in ("wrong", "right"))
_SWAPS = tuple(
    regex.compile(pattern, regex.IGNORECASE)
    for pattern in (
        rf"(?:{_IT_IS})?not {_WRONG}(?:[,;]| but)+ (?:{_IT_IS})?{_RIGHT}",
        rf"(?:{_IT_IS})?{_RIGHT},? not {_WRONG}",
        rf"{_IT_IS}{_RIGHT}",
    )
)
_AFTERTHOUGHT = regex.compile(r"(?:,? (?:now|these days|actually))?[.!]*$", regex.IGNORECASE)
_BARE_VALUE = regex.compile(r"(?<=, )[\p{Lu}\d][^\s,;]*(?: \p{Lu}[^\s,;]*){0,2}$")
_YES_OR_NO = regex.compile(r"(?:am|is|are|was|were|do|does|did|has|have|can|will|should)\b")
_REPLY = r"(?:answers?|repl(?:y|ies)|responses?)"
_OPENS, _ENDS = r"^(?:always |please |be )*", r"\W{0,3}(?:please|instead.*|not .*)?\W{0,3}$"
_LANGUAGE = r"(?:\w+(?:ish|ese|ian|ch)|german|korean|arabic|hindi|urdu|bengali|greek|hebrew|thai)"
_FACETS = {
    name: regex.compile(_OPENS + pattern)
    for name, pattern in {
        "length": r"(?:(?:that's |it's |way )*too (?:long|short|wordy|verbose)\b"
        rf"|(?:(?:keep|make|give) (?:it |your |{_REPLY} )*|more |less )?"
        rf"(?:short|brief|long|concise|detail)(?:er)?(?: {_REPLY})?{_ENDS})",
        "language": rf"(?:{_REPLY}|respond|speak|write)(?: to me)? in {_LANGUAGE}{_ENDS}",
        "units": rf"(?:use|in) (?:metric|imperial|celsius|fahrenheit)(?: units)?{_ENDS}",
        "tone": r"(?:too|more|less) (?:formal|casual|polite|friendly|direct)\b",
        "layout": r"(?:use|no|fewer|too many) (?:bullet|tables?\b|markdown|emoji|heading)",
    }.items()
}
"""Kinds of remark on how to answer. Layout remarks add up; the others replace their own kind."""
_FIRST_PERSON = {"you are": "I am", "you're": "I am", "your": "my", "you": "I"}
_SECOND_PERSON = regex.compile(rf"\b(?:{'|'.join(_FIRST_PERSON)})\b", regex.IGNORECASE)
_STANDING = regex.compile(r"(?:please )?(?:always|never(?! ?mind)|from now on)\b")
_AS_ASSISTANT = regex.compile(
    r"\b(?:i'm|i am|as) an? (?:\w+ )?(?:ai|assistant|model|chatbot|bot)\b"
)
_PARTICULAR = regex.compile(r"\d|(?<=\w['’ ]+)\p{Lu}\p{L}")
_SPEAKER = frozenset({"i", "i'm", "i've", "my", "we", "our"})
_READ_CHARS = 2_000
_REMARK_CHARS = 120
_SUBSTANTIAL_TERMS = 6


class Swap(NamedTuple):
    right: str
    wrong: str | None


class Correction(NamedTuple):
    text: str
    """Without the opening "No, that's wrong"."""
    objects: bool
    """Whether it opened with such an objection."""
    retold: Sequence[Statement]
    """Statements in the assistant's voice about the user: "You live in Ghent"."""
    facts: Sequence[Statement] = ()
    """What the user says of themselves."""
    orders: Sequence[str] = ()
    swap: Swap | None = None
    is_complaint: bool = False
    is_edit: bool = False
    """The product says that these are the assistant's words, as the user has edited them."""
    reply: str | None = None
    """What the assistant should have said, if the correction can serve as that reply."""


def read(event: LoggedEvent, exchange: Exchange | None, extractor: Extractor) -> Correction:
    whole = event.content.strip()
    opening = _OBJECTION.sub("", whole[:_READ_CHARS], count=1)
    text = opening + whole[_READ_CHARS:]
    told = event.metadata.get("is_reply")
    if told is True:
        retold = _retold(event, opening, extractor)
        return Correction(whole, False, retold, is_edit=True, reply=whole or None)
    is_short = len(text) <= _REMARK_CHARS
    swap = _swap(text, whole) if is_short else None
    # "It's Canberra" has a subject only in the exchange that it corrects.
    is_bare = swap and _SPEAKER.isdisjoint(words(opening))
    is_own = not (is_bare or _AS_ASSISTANT.search(fold(opening)))
    statements = _statements(event, opening, extractor) if is_own else []
    orders = [each.text for each in statements if each.category == "instruction"]
    facts = [each for each in statements if each.category != "instruction"]
    if not orders and (facet_of(text) or _STANDING.match(fold(opening))):
        orders = [f"The user said of a reply: “{text}”"]
    is_complaint = not terms(opening) or (
        is_short
        and bool(_COMPLAINT.search(fold(text)) or (mood(text) < 0 and not _PARTICULAR.search(text)))
    )
    is_remark = told is False or facts or orders or is_complaint or (swap and swap.wrong)
    answers = exchange and not is_remark and _answers(opening, exchange)
    return Correction(
        text=text,
        objects=text != whole,
        retold=() if statements else _retold(event, opening, extractor),
        facts=facts,
        orders=orders,
        swap=swap,
        is_complaint=is_complaint,
        reply=_as_reply(text, whole, exchange.asked) if exchange and answers else None,
    )


def facet_of(text: str) -> str | None:
    folded = fold(text).strip() if len(text) <= _REMARK_CHARS else ""
    return next((name for name, pattern in _FACETS.items() if pattern.search(folded)), None)


def _answers(text: str, exchange: Exchange) -> bool:
    """Whether the text is a better reply. In doubt it is not.

    Training on a complaint as if it were a reply does more harm than losing a row.
    """
    if exchange.question is None or _ADVICE.search(fold(text)):
        return False
    own, asked, said = (
        set(terms(t[:_READ_CHARS]))
        for t in (text, exchange.question.content, exchange.reply.content)
    )
    is_bare_name = text.isascii() and text.istitle() and len(said - asked) <= 2
    is_on_topic = not own.isdisjoint(asked | said) or len(own) >= _SUBSTANTIAL_TERMS
    return is_on_topic or is_bare_name or bool(_PARTICULAR.search(text))


def _as_reply(text: str, whole: str, asked: str) -> str:
    """The text as a reply. After a yes-or-no question, an opening "No" is kept as the answer."""
    if words(whole.removesuffix(text)) == ["no"] and _YES_OR_NO.match(fold(asked)):
        return whole
    was_cut = text != whole and text.partition(" ")[0].islower()
    return text[0].upper() + text[1:] if was_cut else text


def _swap(text: str, whole: str) -> Swap | None:
    text, whole = (_AFTERTHOUGHT.sub("", each[-_READ_CHARS:], count=1) for each in (text, whole))
    if found := next(filter(None, (pattern.fullmatch(text) for pattern in _SWAPS)), None):
        return Swap(found["right"], found.groupdict().get("wrong"))
    # Only after "No," does a capital show a name. Alone, "Ghent" looks like "Irrelevant".
    return Swap(text, None) if text in _BARE_VALUE.findall(whole) else None


def _retold(event: LoggedEvent, text: str, extractor: Extractor) -> list[Statement]:
    if not _SECOND_PERSON.match(text):
        return []
    as_own = _SECOND_PERSON.sub(lambda found: _FIRST_PERSON[found[0].lower()], text)
    return [s for s in _statements(event, as_own, extractor) if s.category != "instruction"]


def _statements(event: LoggedEvent, text: str, extractor: Extractor) -> list[Statement]:
    turn = turn_of(event.model_copy(update={"kind": "message", "role": "user", "content": text}))
    found = extractor.extract([turn])[0] if turn else []
    # A quotation of "It's Ghent, not Porto" says nothing without the fact that it corrects.
    return [each for each in found if each.is_asserted and not each.is_quotation]
