"""A date phrase's context: the words around it, its tense, and whether it recurs."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Literal

Tense = Literal["past", "future"]

# Looking no further keeps the work linear in a text that has no full stops.
_REACH = 100
_SENTENCE_END = re.compile(r"[!?;\n]|(?<!\b[dm]r)(?<!\bmrs)(?<!\b[ap]\.m)\.(?=\s|$)")
_TOKEN = re.compile(r"\w+(?:'\w+)?|\S")


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PAST = word_set(
    """was were wasn't weren't wasnt did didn't didnt had hadn't been haven't hasn't havent ate
    became began bit blew bought broke brought built came caught chose done drank drew drove dug
    eaten fed fell felt flew forgot found gave gone got grew heard held hung kept knew led left lost
    made met paid quit ran rang rode said sang sat saw seen sent shot slept sold spent spoke stole
    stood swam taken taught thought threw told took tore understood went woke won wore written
    wrote rewrote rebuilt withdrew"""
)
_PRESENT_BE = word_set(
    """am is are be being get gets getting isn't aren't i'm im we're you're they're it's he's she's
    that's there's"""
)
_FUTURE = _PRESENT_BE | word_set(
    """will won't wont shall should must gonna gotta wanna let's lets have has need needs want wants
    plan plans planning hope hoping due remind start starts begin begins end ends leave leaves
    expires arrive arrives opens closes can can't going"""
)
_LOOKS_AHEAD = word_set("booked scheduled rescheduled planned postponed pushed moved set invited")
_DID = word_set("did didn't didnt")
_AHEAD = word_set("will won't wont plan want hope going gonna")
_NOT_VERBS = word_set("bed red wed need speed feed seed weed indeed hundred shed ted fred ahmed")
_TELL_NO_TENSE = word_set("put cut hit read let set hurt beat think guess mean believe remember")
_FILLERS = word_set("not so very really just all also still quite pretty super already finally")
_RECURS = word_set(
    "every each daily always usually normally typically often weekly monthly yearly annually"
)
_CLAUSE_ENDS = word_set(", : ( - and but so to which that")
_SUBJECTS = word_set("i we he she they it")
DETERMINERS = word_set("a an the my your his her our their its that every each any one per")


@dataclass(frozen=True)
class Phrase:
    """Words that may name a date, with their surroundings."""

    match: re.Match[str]
    """Found in the lower-case text."""
    text: str
    """The whole text as it was typed."""
    today: date

    def __getitem__(self, group: str) -> str:
        return self.match.groupdict().get(group) or ""

    def capitalised(self, group: str | int = 0) -> bool:
        return self.text[self.match.start(group)].isupper()

    @cached_property
    def before(self) -> list[str]:
        """The sentence's earlier words and marks, nearest first."""
        start = self.match.start()
        lead = _SENTENCE_END.split(self.match.string[max(0, start - _REACH) : start])[-1]
        return _TOKEN.findall(lead)[::-1]

    @cached_property
    def after(self) -> list[str]:
        end = self.match.end()
        return _TOKEN.findall(_SENTENCE_END.split(self.match.string[end : end + _REACH])[0])

    @property
    def previous(self) -> str:
        return self.before[0] if self.before else ""

    @property
    def following(self) -> str:
        return self.after[0] if self.after else ""

    def near(self, words: frozenset[str], within: int = _REACH) -> bool:
        return not words.isdisjoint(self.before[:within] + self.after[:within])

    @property
    def recurs(self) -> bool:
        return self.near(_RECURS, within=7)

    @cached_property
    def tense(self) -> Tense | None:
        """The tense of the nearest verb before the phrase, or else of the first one after it."""
        if self.previous == "since":
            return "past"
        if self.previous in ("for", "to", "until") and not _LOOKS_AHEAD.isdisjoint(self.before[:6]):
            return "future"
        words = [word for word in (*self.before[::-1], "", *self.after) if word not in _FILLERS]
        here = words.index("")
        for at in (*range(here - 1, -1, -1), *range(here + 1, len(words))):
            if tense := _tense_of(words[at], words[at - 1] if at else ""):
                # In "did we pick" and "did the course start", the helper has the tense.
                asks_of_past = not _DID.isdisjoint(words[max(at - 3, 0) : max(at - 1, 0)])
                return "past" if asks_of_past and words[at] not in _AHEAD else tense
        return None

    @property
    def tense_is_sure(self) -> bool:
        """Whether a past or future verb of its own clause governs it: "I left on 2 May"."""
        if self.previous not in ("on", "in", "since", "until"):
            return False
        clause = list(takewhile(lambda word: word not in _CLAUSE_ENDS, self.before[:8]))
        if self.tense == "past":
            return self.previous != "until" and any(
                word in _DID or (_tense_of(word, previous) == "past" and previous in _SUBJECTS)
                for word, previous in pairwise([*clause, ""])
            )
        return any(word.endswith(("will", "'ll", "going", "gonna")) for word in clause)


def _tense_of(word: str, previous: str) -> Tense | None:
    if word == "got" and previous.endswith(("'ve", "'s", "have", "has", "ive")):
        return "future"
    if word in _PAST or (word.endswith("ed") and word not in _NOT_VERBS):
        if previous in DETERMINERS and previous not in ("that", "one"):  # "a used car"
            return None
        return "future" if previous in _PRESENT_BE else "past"  # "I'm invited"
    if word in ("going", "planning", "hoping", "due", "getting", "being"):
        return None if previous in _PAST else "future"
    if previous == "to" or previous in _PAST:  # "had to leave", "didn't have"
        return None
    plain_present = previous in ("i", "we") and word.isalpha() and word not in _TELL_NO_TENSE
    return "future" if plain_present or word in _FUTURE or word.endswith("'ll") else None
