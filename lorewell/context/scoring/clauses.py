"""Cutting a turn into clauses that can each stand as a sentence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorewell.context.scoring import word_lists
from lorewell.context.scoring.layout import Form, TextBlock, text_blocks
from lorewell.context.scoring.words import Word, is_english, mentions, words_of

_PAUSES = frozenset({",", ";", "-", "--", "–", "—"})
_STOPS = frozenset(".!?…。！？")
_OPENERS = frozenset({"DT", "PRP$", "NNP"})
_AUXILIARIES = frozenset({"can", "could", "would", "should", "will", "do", "does", "is", "are"})
_PAIRS = {"(": ")", "[": "]", "“": "”", '"': '"', "`": "`", "«": "»", "「": "」", "（": "）"}
_MAX_SUBJECT = 4


class ParsedClause(NamedTuple):
    """A clause, before it is cut into spans and scored."""

    sentence: str
    """The text to which the words' offsets refer."""
    words: Sequence[Word]
    form: Form
    joint: str
    """The text between it and the clause before: ", and ", or white space between sentences."""
    stop: str
    """The punctuation that ends it when the next clause is dropped."""

    @property
    def text(self) -> str:
        return self.sentence[self.words[0].start : self.words[-1].end]

    @property
    def is_english(self) -> bool:
        return bool(self.words[0].tag)

    @property
    def is_question(self) -> bool:
        return "?" in self.stop or "？" in self.stop


def read(text: str) -> list[ParsedClause]:
    english = is_english(text)
    return [clause for block in text_blocks(text) for clause in _clauses(block, english)]


def enclosed(words: Sequence[Word]) -> list[bool]:
    """For each word, whether a quotation or a bracket is open before it. Nothing is cut there."""
    found, closer = [], ""
    for word in words:
        found.append(bool(closer))
        closer = ("" if word.text == closer else closer) if closer else _PAIRS.get(word.text, "")
    return found


def _clauses(block: TextBlock, english: bool) -> Iterator[ParsedClause]:
    text, form, joint = block
    is_language = form not in ("code", "data")
    words = words_of(text, english=english and is_language)
    if not words:
        return
    stop = ""
    if is_language and len(words) > 1 and words[-1].text[0] in _STOPS:
        stop = words.pop().text
    start = 0
    if english and form in ("prose", "item"):
        for end, resumes in _joints(words, asks="?" in stop):
            # The ellipsis warns that a "but" followed.
            close = "…" if mentions(words[end:resumes], frozenset({"but"})) else "."
            yield ParsedClause(text, words[start:end], form, joint, close)
            joint, start = text[words[end - 1].end : words[resumes].start], resumes
    yield ParsedClause(text, words[start:], form, joint, stop)


def _joints(words: Sequence[Word], *, asks: bool) -> Iterator[tuple[int, int]]:
    """Where one clause ends, and where the next one starts."""
    inside = enclosed(words)
    start = 0
    for end in range(1, len(words)):
        if words[end - 1].lower in word_lists.CONDITIONS:
            return  # There is no telling how far a condition reaches.
        if end <= start or inside[end]:
            continue
        resumes = end + (words[end].text in _PAUSES)
        while resumes < len(words) and words[resumes].lower in word_lists.COORDINATORS:
            resumes += 1
        if resumes == end:
            continue
        left, joint, right = words[start:end], words[end:resumes], words[resumes:]
        if _opens_clause(joint, right, asks) and _can_part(left, joint, right):
            yield end, resumes
            start = resumes


def _can_part(left: Sequence[Word], joint: Sequence[Word], right: Sequence[Word]) -> bool:
    """Whether both sides stay true, and read well, without each other."""
    paused = joint[0].text in _PAUSES
    firm = paused and joint[0].text != ","
    if mentions(right, word_lists.CONDITIONS) and not paused:
        return False
    if joint[-1].lower == "but" and mentions(right, word_lists.NEGATIONS | word_lists.CONDITIONS):
        return False
    if firm:
        return len(left) > 1
    if not paused and (joint[0].lower != "but" and left[-1].tag == "NNP"):
        return False  # "I know Ana and I won."
    opener = next((word for word in left if not _is_aside(word)), left[0])
    return (
        any(word.is_finite for word in left)
        and not mentions(left, word_lists.REPORTS)
        and not (opener.lower in word_lists.SUBORDINATORS and len(joint) == 1)
        and not (mentions(left, word_lists.NEGATIONS) and not paused)
        and not (opener.tag.startswith("W") or opener.tag in {"MD", "VBZ"})
    )


def _is_aside(word: Word) -> bool:
    return word.is_mark or word.lower in word_lists.INTERJECTIONS | {"but", "even"}


def _opens_clause(joint: Sequence[Word], words: Sequence[Word], asks: bool) -> bool:
    if len(words) < 2:
        return False
    paused = joint[0].text in _PAUSES
    if paused and len(words) > 3 and _opens_question(words, asks):
        return True
    if words[0].lower in word_lists.SUBJECTS:
        return any(word.is_finite for word in words[:3])
    subject = words[: _MAX_SUBJECT + 1]
    verb = next((at for at, word in enumerate(subject) if word.is_finite), 0)
    is_plain = not any(
        it.is_mark or it.lower in word_lists.SUBJECTS | word_lists.RELATIVES for it in subject
    )
    # After a bare comma or a bare "and", a noun is more often the next item of a list.
    is_set_off = paused and (len(joint) > 1 or joint[0].text != ",")
    return is_set_off and words[0].tag in _OPENERS and verb > 0 and is_plain


def _opens_question(words: Sequence[Word], asks: bool) -> bool:
    """People run a statement into their question: "I use Flask, can you help me"."""
    is_inverted = words[0].lower in _AUXILIARIES and words[1].lower in word_lists.SUBJECTS
    return is_inverted or (asks and words[0].lower in {"what", "how", "why"})
