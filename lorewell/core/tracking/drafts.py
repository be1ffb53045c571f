"""A document's text, and how each turn about it changes that text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

import regex

from lorewell.core.tracking.matching import Found, locate, roots
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.quantities import FIGURE
from lorewell.schemas.memory.tracking import Document

_SAME_WORDS, _EXACT = 0.55, 0.9
_WHOLE_ROOTS, _WHOLE_KEEPS = 20, 0.8
_REDRAFT_SHARES, _REDRAFT_SIZE = 0.55, 0.25
_DESCRIBED = regex.compile(
    r"(?i)\b(?:sentence|paragraph|bit|(?:part|line|section) (?:about|on|where))\b"
)
_REPLACES = regex.compile(r"(?i)\b(?:change|replace|swap|instead|update|revise|revert)")
_MARK = "\0"
_LEFTOVERS = regex.compile(
    rf"(?i)(?:,? (?:and|as well as|plus))?(?:,? (?:the|an?|our|to))*[ '\"‘“]*{_MARK}[.]?['\"’”]?"
)


@dataclass(eq=False)
class Draft:
    started_on: date
    revised_on: date
    names: list[str]
    """The texts by which it is known: its titles and its first turns, as they were said."""
    title: str = ""
    called: Counter[str] = field(default_factory=Counter)
    """How often it was called an "email", a "letter" and so on."""
    lines: list[str] = field(default_factory=list)
    sources: dict[str, None] = field(default_factory=dict)
    has_content: bool = False
    is_by_assistant: bool = False

    @property
    def kind(self) -> str:
        return max(self.called, key=self.called.__getitem__, default="document")

    @property
    def kinds(self) -> frozenset[str]:
        return roots(" ".join(self.called))

    @property
    def document(self) -> Document:
        fields = {name: getattr(self, name) for name in Document.model_fields}
        return Document(**fields | {"sources": tuple(self.sources)})

    def fit(self, title: str) -> float:
        return max((locate(title, name).score for name in self.names), default=0)

    def find(self, words: str) -> tuple[int, Found]:
        """The line that holds the words best, and where. Of equals, the last."""
        found = [locate(words, self._untitled(line)) for line in self.lines] or [Found(0, 0, 0)]
        return max(enumerate(found), key=lambda each: (each[1].score, each[0]))

    def revise(self, passage: Passage) -> None:
        """A turn that cannot be applied stays as a line, which a model can apply."""
        # A figure that is changed looks just like a corrected expense.
        cuts, puts = passage.contents("cut", "wrong"), passage.contents("put")
        sets = passage.contents("set", "fix")
        # What names the document is never cut from it.
        cuts = [cut for cut in cuts if passage.spans("part") or locate(cut, self.title).score < 0.8]
        part = " ".join(map(passage.words, passage.spans("part", above=0)))
        self.has_content |= bool(cuts or puts or sets)
        if _DESCRIBED.search(passage.text):
            is_applied = False  # The words say what the cut is about, and not where it ends.
        elif cuts and not (puts or sets) and _REPLACES.search(passage.text):
            is_applied = False  # Its new value was missed.
        elif cuts:
            is_applied = self._cut(cuts, [*puts, *sets], part)
        elif puts or sets:
            is_applied = len(sets) == 1 and not puts and self._set_figure(part, sets[0])
        else:
            is_applied = bool(self.lines and passage.spans("resume"))
        if not is_applied:
            self.lines.append(passage.text)

    def take(self, reply: Sequence[str]) -> None:
        """An assistant's reply that writes the document out is its text from then on."""
        written, held = roots(" ".join(reply)), roots(" ".join(self.lines))
        is_whole = len(held & written) >= _WHOLE_KEEPS * len(held)
        is_first = not self.has_content and not "".join(reply).endswith("?")
        is_redraft = (
            self.is_by_assistant
            and len(held & written) >= _REDRAFT_SHARES * len(written)
            and len(written) >= max(_REDRAFT_SIZE * len(held), _WHOLE_ROOTS / 2)
        )
        if is_redraft or (len(written) >= _WHOLE_ROOTS and (is_whole or is_first)):
            self.lines = [*([] if is_whole or is_redraft else self.lines), *reply]
            self.has_content = self.is_by_assistant = True

    def _untitled(self, line: str) -> str:
        """With the title blanked out, which no cut is meant for."""
        return (
            line.replace(self.title, " " * len(self.title)) if len(roots(self.title)) > 2 else line
        )

    def _cut(self, old: Sequence[str], new: Sequence[str], part: str) -> bool:
        is_swap = len(new) == len(old)
        pairs = zip(old, new if is_swap else [""] * len(old), strict=True)
        applied = [self._replace(*pair) for pair in pairs]
        if all(applied) and not is_swap:
            self.lines += [f"{part}: {each}" if part else each for each in new]
        return all(applied)

    def _replace(self, old: str, new: str) -> bool:
        at, found = self.find(old)
        # What is put in the wrong place garbles a text. A dictated list is often reworded.
        if found.score < (_EXACT if new or self.is_by_assistant else _SAME_WORDS):
            return bool(new) and self.find(new)[1].score == 1  # It was asked for twice.
        before, after = self.lines[at][: found.start], self.lines[at][found.end :]
        if new:
            self.lines[at] = before + new + after
        elif found.score >= _EXACT and _is_frame(before + after):
            del self.lines[at]
        else:
            self.lines[at] = _LEFTOVERS.sub(" …", before + _MARK + after)
        return True

    def _set_figure(self, part: str, new: str) -> bool:
        """Replaces the only figure of the only line that names this part."""
        naming = [at for at, line in enumerate(self.lines) if roots(part) <= roots(line)]
        holding = [at for at in naming if len(FIGURE.findall(self.lines[at])) == 1]
        if not (roots(part) and len(holding) == 1 and FIGURE.fullmatch(new)):
            return False
        self.lines[holding[0]] = FIGURE.sub(lambda _: new, self.lines[holding[0]])
        return True


def _is_frame(rest: str) -> bool:
    """Whether nothing is left of a line but the request around a pair of empty quotes."""
    return not roots(rest) or bool(regex.search(r"""['"‘“][\s.]*['"’”]""", rest) and len(rest) < 80)
