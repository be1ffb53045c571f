"""Cuts a clause into a core, and optional spans that it can lose and stay grammatical.

    [Wow, Sam,] [I] [really] enjoyed the concert [in Ghent] [with my sister]

A tail needs everything before it, so tails are only ever dropped from the end. A clause
that holds a negation, a condition or an exception has no tails.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorewell.context.scoring import word_lists
from lorewell.context.scoring.clauses import ParsedClause, enclosed
from lorewell.context.scoring.words import Word, mentions
from lorewell.core.language.lexicon import lemma

CORE = 0

_PICTURES = frozenset({"photo", "photograph", "photography", "picture", "image"})
_BINDING = frozenset({"of", "than", "as", "out", "up", "off", "down", "back", "so"})
_DASHES = frozenset({"-", "--", "–", "—", ";"})
_OWN_SUBJECT = (
    word_lists.SUBJECTS | word_lists.RELATIVES | word_lists.SUBORDINATORS | {"what", "how", "why"}
)
_SHORTEST_CORE = 3


class Cut(NamedTuple):
    span_of: list[int]
    """For each word, its span."""
    needs: list[int]
    """For each span, the earlier span without which it cannot stay. The core names itself."""


def cut(clause: ParsedClause) -> Cut:
    words = clause.words
    span_of, needs = [CORE] * len(words), [CORE]
    if clause.is_english and word_lists.VITAL.search(clause.text):
        return Cut(span_of, needs)  # Half a list of allergies would pass for the whole.
    for start in _tails(clause):
        span_of[start:] = [len(needs)] * (len(words) - start)
        needs.append(len(needs) - 1)
    for run, beside in _trimmings(clause):
        needs.append(span_of[beside])
        span_of[run.start : run.stop] = [len(needs) - 1] * len(run)
    if clause.form == "caption":
        span_of[-1] = CORE  # The closing bracket.
    return Cut(span_of, needs)


def _tails(clause: ParsedClause) -> list[int]:
    """The places at which the clause may end early."""
    words = clause.words
    if clause.form in ("code", "data", "heading") or clause.is_question:
        return []
    inside = [False] * len(words) if clause.form == "caption" else enclosed(words)
    places = [at for at in range(_SHORTEST_CORE, len(words) - 1) if not inside[at]]
    if not clause.is_english:
        limited = word_lists.CJK_LIMITS.search(clause.text)
        return [] if limited else [at for at in places if _ends_cjk_clause(words, at)]
    if mentions(words, word_lists.LIMITS):
        return []
    opening = _opening(words)
    return [
        at
        for at in places
        if at >= opening + _SHORTEST_CORE
        and _opens_tail(words[at - 1], words[at], words[at + 1])
        and _is_complete(words[opening:at], words[at:], clause.form == "caption")
    ]


def _ends_cjk_clause(words: Sequence[Word], at: int) -> bool:
    # Japanese puts its verb last, so "、" ends a clause only after a polite verb and its "が".
    before = "".join(word.text for word in words[max(at - 3, 0) : at])
    if words[at].text == "、":
        return before.endswith(("ますし", "ですし"))
    return words[at].text in "，；" and not before.endswith(("时", "時", "候", "后", "後", "前"))


def _opens_tail(last: Word, first: Word, second: Word) -> bool:
    ends_on_noun = (
        last.tag.startswith("NN") and last.lower not in word_lists.NEEDY and len(last.tags) < 2
    )
    if first.text in _DASHES:
        return not last.is_mark and last.tag != "CD"
    if first.text == ",":
        is_afterthought = second.tag in {"VBG", "WDT"} or second.lower in {"like", "especially"}
        return (ends_on_noun and second.tag != "CD") or (is_afterthought and not last.is_mark)
    if first.lower in {"because", "cause", "cuz"}:
        return not last.is_mark and last.tag not in {"RB", "VBZ", "VBD", "CC"}
    if first.lower in {"and", "&"}:
        # In "rock and jazz bands", the first noun is not yet the object.
        return ends_on_noun and not (last.tag == "NN" and second.tag in {"NN", "JJ"})
    is_link = first.tag in {"IN", "TO", "VBG"} or first.lower in word_lists.RELATIVES | {"when"}
    return ends_on_noun and is_link and first.lower not in _BINDING


def _is_complete(kept: Sequence[Word], rest: Sequence[Word], is_caption: bool) -> bool:
    """Whether the words kept hold the main verb and all that it asks for."""
    if mentions(rest, frozenset({"but", "or"})):
        return False
    if is_caption:
        return True
    verbs = [word for word in kept if word.tags[-1].startswith(("VB", "MD"))]
    if verbs and lemma(verbs[-1].lower, "v") in word_lists.NEEDY_VERBS and not rest[0].is_mark:
        return False
    later = next((at for at, word in enumerate(rest) if word.is_finite), None)
    if later is None:
        return bool(verbs)
    has_verb = (
        any(word.is_finite for word in kept) and kept[0].lower not in word_lists.SUBORDINATORS
    )
    shares_subject = rest[later - 1].lower in {"and", ","} and later <= 2
    return has_verb and (shares_subject or mentions(rest[: later + 1], _OWN_SUBJECT))


def _trimmings(clause: ParsedClause) -> Iterator[tuple[range, int]]:
    """Runs of words whose loss changes the tone but not the claim, each with a word it needs."""
    words = clause.words
    if not clause.is_english:
        return
    if clause.form == "caption":
        # After "[photo:", the words "a photo of" say nothing new.
        if len(words) > 7 and words[4].lower in _PICTURES and words[5].lower == "of":
            yield range(3, 6), 0
        return
    start, end = _opening(words), _closing(words)
    if end - start < 2:
        return
    if not clause.is_question and _is_diary_subject(words[start:end]):
        yield range(start, start + 1), start
    if start:
        yield range(start), start
    if not mentions(words, word_lists.NEGATIONS):  # "Not really sure" is not "not sure".
        inside = enclosed(words)
        places = (at for at in range(start, end - 1) if not inside[at])
        yield from ((range(at, at + 1), at + 1) for at in places if _is_intensifier(words, at))
    if end < len(words):
        yield range(end, len(words)), end - 1


def _opening(words: Sequence[Word]) -> int:
    """How many words of greeting and interjection come first: "Oh wow, Sam, "."""
    length = 0
    for at, word in enumerate(words[:-1]):
        is_called = at > 0 and word.tag == "NNP" and words[at + 1].text == ","
        if not (word.lower in word_lists.INTERJECTIONS or word.text == "," or is_called):
            break
        # "Well water" and "Thanks to Ana" open with no aside, and nor does "Hi, Ana, Bo and I".
        if word.text == "," or (words[at + 1].lower in word_lists.SUBJECTS and not is_called):
            length = at + 1
    return 0 if length and words[length].tag == "NNP" else length


def _closing(words: Sequence[Word]) -> int:
    """Where a sign-off starts: ", lol"."""
    if len(words) > 2 and words[-1].lower in word_lists.SIGN_OFFS:
        if words[-2].text == ",":
            return len(words) - 2
        if words[-1].lower.startswith(("lol", "lmao", "haha", "tbh")):
            return len(words) - 1
    return len(words)


def _is_diary_subject(words: Sequence[Word]) -> bool:
    """Whether the clause reads as a diary would without its subject: "Moved to Ghent"."""
    subject, *rest = words
    verb = next((word for word in rest if word.tag != "RB"), None)
    if verb is None or len(rest) < 2 or mentions(words, word_lists.LIMITS):
        return False
    if subject.parts == ("i",):  # In the present tense it would read as an order.
        return verb.tag == "VBD" and verb.lower not in {"was", "did"}
    if subject.parts == ("i", "am"):
        return verb.tag in {"VBG", "JJ"}
    return subject.parts == ("i", "have") and verb.lower in {"been", "got"}


def _is_intensifier(words: Sequence[Word], at: int) -> bool:
    before, word, after = words[at - 1].lower if at else "", words[at], words[at + 1]
    if after.is_mark or (at and word.text[0].isupper()) or after.lower in {"much", "many", "few"}:
        return False
    if before in {"a", "an"} and (before == "an") != (after.lower[0] in "aeiou"):
        return False
    if word.lower in word_lists.DEGREES:
        return after.tag == "JJ" and not mentions(words[at:], frozenset({"that"}))
    return word.lower in word_lists.INTENSIFIERS and not after.tag.startswith("NN")
