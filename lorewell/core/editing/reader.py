"""Reads an editor's text, which may speak of the user as "I", as "User" or by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import regex

from lorewell.core.editing.phrasing import after_i
from lorewell.core.language.dates import with_calendar_dates
from lorewell.core.language.text import fold, sentences
from lorewell.schemas.memory.statement import Statement, Turn
from lorewell.schemas.ports import Extractor

VERBS = (
    "is|was|has|had|does|doesn['’]t|lives|works|likes|loves|hates|owns|speaks|studies|prefers"
    "|eats|takes|uses|wants|needs|plays|moved"
)
_PRONOUN = regex.compile(r"(?i)^(?:s?he(?= )|(?P<owner>his|her)(?= ))")


def usual_speaker(user_id: str, speakers: Sequence[str | None]) -> str | None:
    """Which of a history's speakers, given the latest first, is the user. None if it is unclear."""
    names = [name for name in speakers if name]
    if len(names) == 1:
        return speakers[0]
    return next((name for name in names if fold(name) == fold(user_id)), None)


@dataclass(frozen=True)
class Reader:
    extractor: Extractor
    now: datetime
    user_id: str
    speaker: str | None
    """Who "I" and "User" are."""
    others: Sequence[str] = ()
    """The other subjects that a text may open with."""
    topic: str | None = None
    """Who "she" or "he" is: the subject of the fact that is being corrected."""

    @property
    def own(self) -> str:
        return self.speaker or self.user_id

    def name_of(self, subject: str) -> str:
        """How a fact's text names this subject."""
        return _rerooted(subject, self.own, self.speaker or "User")

    def subject_named(self, name: str) -> str:
        return _rerooted(name, "User", self.own)

    def read(self, text: str) -> list[Statement]:
        """A statement for each fact in the text, and a note for the rest. Empty if it has none."""
        found = {part: self._extracted(part) for part in self.parts(text)}
        statements = [each for of_part in found.values() for each in of_part]
        unread = " ".join(part for part, of_part in found.items() if not of_part)
        # Words beside a lone fact may qualify it, so they stay with it unless it is apt to go.
        if len(statements) == 1 and not (
            unread and (statements[0].exclusive or statements[0].ended)
        ):
            return [self.worded(statements[0], self._without_pronoun(text))]
        return [*statements, *([self.noted(unread)] if statements and unread else [])]

    def noted(self, text: str) -> Statement:
        said = dict.fromkeys(("object", "text", "quote"), text)
        note = {"subject": self.own, "predicate": "note", "category": "other", **said}
        return self.worded(Statement.model_validate(note), text)

    def worded(self, statement: Statement, text: str) -> Statement:
        wording = with_calendar_dates(text, self.now)
        return statement.model_copy(update={"text": wording, "quote": text})

    def parts(self, text: str) -> list[str]:
        """The text's clauses, each with a subject of its own."""
        subjects = "|".join(["I", "my", "s?he", *map(regex.escape, self._subjects_by_name())])
        joint = regex.compile(rf"(?i)(?:[,;]? and|[,;]) (?=(?:{subjects}|(?<=and )(?:{VERBS}))\b)")
        return [part for each in sentences(text) for part in self._completed(joint.split(each))]

    def _completed(self, clauses: Sequence[str]) -> Iterator[str]:
        subject = ""
        for clause in map(self._without_pronoun, clauses):
            if opening := regex.match(rf"(.*?)\b(?:{VERBS})\b", clause):
                yield clause if opening[1] else subject + clause
                subject = opening[1] or subject
            else:
                yield clause

    def _without_pronoun(self, text: str) -> str:
        if self.topic is None:
            return text
        name = self.name_of(self.topic)
        return _PRONOUN.sub(lambda found: f"{name}'s" if found["owner"] else name, text)

    def _subjects_by_name(self) -> dict[str, str]:
        """The longest name first, so that "Ana's brother" is not taken for Ana."""
        known = filter(None, (*self.others, self.topic, self.own))
        named = {self.name_of(subject): subject for subject in known}
        named |= dict.fromkeys(("User", "The user"), self.own)
        return dict(sorted(named.items(), key=lambda pair: -len(pair[0])))

    def _extracted(self, part: str) -> list[Statement]:
        subject, text = self._in_first_person(part)
        name = self.name_of(subject)
        turn = Turn(event_id="edit", text=text, said_at=self.now, subject=subject, name=name)
        [found] = self.extractor.extract([turn])
        sure = (each for each in found if each.is_asserted and not each.is_quotation)
        return [each.model_copy(update={"quote": part}) for each in sure]

    def _in_first_person(self, text: str) -> tuple[str, str]:
        """Whom the text is about, and how they would say it, which the extractor reads best."""
        for name, subject in self._subjects_by_name().items():
            if found := regex.match(rf"(?is){regex.escape(name)}(['’]s)? (.+)", text):
                return subject, f"My {found[2]}" if found[1] else after_i(found[2])
        return self.own, text


def _rerooted(subject: str, old: str, new: str) -> str:
    """Renames a person, also as the owner in "Ana's brother"."""
    is_theirs = subject == old or subject.startswith(f"{old}'s ")
    return new + subject.removeprefix(old) if is_theirs else subject
