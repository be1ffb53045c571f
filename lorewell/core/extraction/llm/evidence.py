"""Finds an LLM's quote in its turn, and checks from its context that it is asserted.

Beyond question marks, these checks know English alone. Where they cannot tell, the model decides.
"""

from dataclasses import dataclass
from typing import Self

import regex

from lorewell.core.extraction.llm.grounding import content
from lorewell.core.language.text import fold
from lorewell.schemas.english_words import NEGATIONS

RELATIVES = (
    "mother|father|mum|mom|dad|parents?|brother|sister|son|daughter|kids?|child|wife|husband"
    "|partner|girlfriend|boyfriend|friend|boss|colleague|coworker|neighbou?r|cousin|aunt|uncle"
    "|niece|nephew|grand(?:ma|pa|mother|father|son|daughter)|roommate|flatmate"
)
# A word; or a single letter, in scripts where words may have no spaces between them.
_TOKEN = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{N}\p{M}]+|\p{L}")
_SENTENCE = regex.compile(r"(?s).+?(?:[.!?…]+[\"'”’)]?(?=\s|$)|[。！？\n]|$)")
_CLAUSE_START = regex.compile(
    r"(?V1i)(?<=[,;:]\s|[，；—–]|\s-\s)"
    r"|\b(?=(?:but|because|so|and|though|since|while|given that) (?:now )?(?:i|we|my)\b)"
)
_QUOTED = regex.compile(r'"[^"]*"|“[^”]*”|```(?s:.*?)```|(?m:^>.*)')

_FIRST_PERSON = regex.compile(r"\b(?:i|im|ive|we|me|us)\b")
_STATEMENT = regex.compile(
    r"^\W*(?:(?:and|but|so|because|since|as|which|(?:given|considering|seeing)(?: that| as)?) )?"
    r"(?:i|im|we|my|our)\b"
)
_QUESTION = regex.compile(
    r"^\W*(?:(?:and|but|so) )?(?:(?:what|where|when|why|how|who|which)\b.{0,30}?)?"
    r"\b(?:am|are|is|do|does|did|should|shall|can|could|would|will) (?:i|we|you|my)\b"
)
_TELLING = regex.compile(r"\b(?:did i (?:mention|tell)|(?:do|did) you know|remember) (?!if|wh)")
_SUPPOSING = regex.compile(
    r"\b(?:if(?! (?:you (?:must|need|want)|(?:it|that) (?:helps|matters)))|unless|whether"
    r"|suppose|supposing|imagine|pretend|hypothetically|let's say|i wish)\b"
    r"|^\W*(?:wenn|falls|si|если)\b|如果|假如|もし"
)
_WOULD_IF = regex.compile(r"(?:\bwould|'d|\bcould|\bmight)\b.*\bif\b")
_SOMEONE_ELSE = regex.compile(
    rf"^\W*(?:(?:and|but) )?(?:he|she|they|my (?:\w+ )?(?:{RELATIVES}))\b"
)
_ARTICLE = regex.compile(r"(?i)^(?:an?|the|my|our) ")
_ENDS_IN_MY = regex.compile(r"\b(?:my|our) (?:[\w-]+ ){0,2}$")
_NEGATION = rf"\b(?:{'|'.join(NEGATIONS)}|cannot|dont|cant|doesnt|\w+n't)\b"
_DENIAL = regex.compile(
    rf"{_NEGATION}(?! (?:wait|only|just|get enough|stop|help|believe|live without|been (?:so|more)"
    r"|doubt|idea|problem))|\b(?:hate|dislike|detest|loathe|despise)[sd]?\b"
)
_ANY_NEGATIVE = regex.compile(
    rf"{_NEGATION}|\b(?:hat(?:e|ing)|dislik|detest|loath|despis|avoid|avers|without|quit|stop|gave"
    r"|give|away|off\b|refus|sold|left|used to|zero|none|nothing|gross|disgust|awful|boring"
    r"|sick|tired)"
)
_PAST = regex.compile(
    r"\b(?:ex|former(?:ly)?|previous(?:ly)?|ago|once|was|were|had|did|lost|broke|grew|threw|got rid"
    r"|done|over|gone|(?!moved (?:back )?to)\w\w+[^e\W]ed|died)\b"
)
_NEVER = regex.compile(r"(?:\bhave|\bhas|'ve|\bive) never\b|\bnever (?:\w+ed|been|had|was|ate)\b")
_CHANGE = regex.compile(
    r"\b(?:now|nowadays|these days|any ?more|no longer|moved|relocated|switched|changed|became"
    r"|quit|stopped|started|instead|actually|new job|jetzt|ahora|maintenant)\b|现在|現在"
)
_ADDITION = regex.compile(r"\b(?:also|too|as well|another|second)\b")


@dataclass(frozen=True, slots=True)
class Quotation:
    quote: str
    """As the turn spells it."""
    clause: str
    """The clause that bears on the fact, which may reach beyond a quote that was cut short."""
    before: str
    after: str
    """`before` and `after` are the rest of that clause's sentence."""
    is_quoted: bool

    @classmethod
    def find(cls, quote: str, about: str, text: str) -> Self | None:
        """Finds the quote in the text. Letter case, spacing and punctuation may differ."""
        if not (found := _locate(quote, text)):
            return None
        wanted = content(about)

        def bearing(span: tuple[int, int, int, int]) -> tuple[bool, bool, int]:
            _, start, end, _ = span
            shared = len(wanted & content(text[start:end]))
            return shared > 0, start < found.stop and found.start < end, shared

        opening, start, end, closing = max(_clauses(text), key=bearing)
        is_quoted = any(
            each.start() <= found.start and found.stop <= each.end() and each[0] != text.strip()
            for each in _QUOTED.finditer(text)
        )
        return cls(text[found], text[start:end], text[opening:start], text[end:closing], is_quoted)

    @property
    def sentence(self) -> str:
        return self.before + self.clause + self.after

    @property
    def is_question(self) -> bool:
        clause = fold(self.clause)
        if _TELLING.search(clause) or _STATEMENT.match(clause):
            return False
        return bool(_QUESTION.match(clause)) or clause.rstrip().endswith("?")

    @property
    def is_supposed(self) -> bool:
        clause = fold(self.clause)
        opens_with = _SUPPOSING.search(fold(self.before))
        supposing = _SUPPOSING.search(clause)
        # "I'm vegan if anyone asks" stands; "I'd be vegan if I could cook" does not.
        trails = supposing and supposing[0] == "if" and _STATEMENT.match(clause)
        would = _WOULD_IF.search(clause + fold(self.after))
        return bool(opens_with or (supposing and not trails) or would)

    @property
    def is_about_someone_else(self) -> bool:
        clause = fold(self.clause)
        return bool(_SOMEONE_ELSE.match(clause)) and not _FIRST_PERSON.search(clause)

    @property
    def looks_back(self) -> bool:
        return sounds_negative(self.sentence) or bool(_PAST.search(fold(self.sentence)))

    @property
    def denies_past(self) -> bool:
        return bool(_NEVER.search(fold(self.clause)))

    @property
    def marks_change(self) -> bool:
        clause = fold(self.clause)
        return bool(_CHANGE.search(clause)) and not _ADDITION.search(clause)

    def calls_own(self, thing: str) -> bool:
        """Whether the speaker calls the thing theirs, as in "How do I descale my Gaggia?"."""
        clause = fold(self.clause)
        at = clause.find(fold(_ARTICLE.sub("", thing)))
        return at > 0 and bool(_ENDS_IN_MY.search(clause[:at]))

    def denies(self, thing: str) -> bool:
        """Whether a negation comes before the thing, and is no part of it."""
        clause = fold(self.clause)
        at = clause.find(fold(thing))
        return at > 0 and bool(_DENIAL.search(clause[:at]))


def has_negation(text: str) -> bool:
    return bool(regex.search(_NEGATION, fold(text)))


def denials(text: str) -> list[set[str]]:
    """What each clause says after a negation: `eat` and `meat` in "I don't eat meat"."""
    clauses = (fold(text[start:end]) for _, start, end, _ in _clauses(text))
    denied = (content(each[found.end() :]) for each in clauses if (found := _DENIAL.search(each)))
    return list(filter(None, denied))


def sounds_negative(text: str) -> bool:
    return bool(_ANY_NEGATIVE.search(fold(text)))


def _locate(quote: str, text: str) -> slice | None:
    wanted = [fold(token) for token in _TOKEN.findall(quote)]
    spans = list(_TOKEN.finditer(text))
    tokens = [fold(each[0]) for each in spans]
    for at in range(len(tokens)):
        if wanted and tokens[at : at + len(wanted)] == wanted:
            return slice(spans[at].start(), spans[at + len(wanted) - 1].end())
    return None


def _clauses(text: str) -> list[tuple[int, int, int, int]]:
    """For each clause: (sentence start, clause start, clause end, sentence end)."""
    spans = []
    for sentence in _SENTENCE.finditer(text):
        opening, closing = sentence.span()
        cuts = [cut.start() for cut in _CLAUSE_START.finditer(text, opening + 1, closing - 1)]
        edges = zip([opening, *cuts], [*cuts, closing], strict=True)
        spans += [(opening, start, end, closing) for start, end in edges]
    return spans
