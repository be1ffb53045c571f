"""Standing instructions to the assistant, as against requests for one answer."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from lorewell.core.extraction import phrases
from lorewell.core.extraction.clauses import Clause
from lorewell.core.extraction.finding import Finding
from lorewell.core.extraction.people import Person, is_personal_name, proper
from lorewell.core.extraction.tokens import Phrase, mentions
from lorewell.core.extraction.wording import sentence, third_person

_POLITE = ("can you", "could you", "would you", "will you", "i want you to", "i need you to")
_POLITE += ("i would like you to", "i would prefer you to", "i would prefer you", "i prefer you to")
_POLITE += ("i would rather you", "i prefer that you", "i would prefer that you", "you should")
_POLITE += ("you must", "make sure you", "make sure to", "be sure to", "remember to", "you can")
_POLITE += ("i would prefer if you", "i would appreciate it if you", "just", "please")
_DENIALS = ("do not", "did not", "never", "not", "stop", "quit", "no more", "no")


def instructions(tokens: Phrase, clauses: Sequence[Clause], speaker: Person) -> Iterator[Finding]:
    for condition, command in _commands(tokens, clauses):
        negated, order = _without(command, _DENIALS)
        order = tuple(token for token in order if token.word != "please")
        words = tuple(t for t in order if not t.is_a("standing") or t.is_a("time_clause"))
        while words and words[-1].tag in {",", "."}:
            words = words[:-1]
        if len(words) < 2 - negated or any(token.text == "[secret]" for token in words):
            continue
        if name := _name(words):
            text = sentence(
                speaker.name, "does not want" if negated else "wants", "to be called", name
            )
            yield Finding(speaker, "name", name, "identity", negated, exclusive=True, text=text)
        elif _stands(tokens, condition, command, words, negated=negated):
            what = third_person(words)
            what = what[0].lower() + what[1:]
            how = "never" if negated else "always"
            text = sentence(speaker.name, f"tells the assistant: {how}", what, _lowered(condition))
            yield Finding(speaker, "instruction", what, "instruction", negated, text=text)
        else:
            continue
        return


def _lowered(condition: Phrase) -> str:
    told = third_person(condition)
    return told[:1].lower() + told[1:]


def _commands(tokens: Phrase, clauses: Sequence[Clause]) -> Iterator[tuple[Phrase, Phrase]]:
    """Each stretch that may be a command, with the "when I ask for code" that came before it."""
    starts = [
        0,
        *(at + 1 for at, t in enumerate(tokens) if t.tag == "," or t.word in {"so", "but"}),
    ]
    starts += [
        at
        for at, t in enumerate(tokens)
        if at and (t.word == "please" or " " in t.word and t.is_a("standing"))
    ]
    for start in sorted(set(starts)):
        if (
            start
            and clauses
            and not mentions(tokens[:1], "time_clause", "condition")
            and tokens[0].word in {"do", "what", "should"}
            and tokens[-1].text == "?"
        ):
            return
        command = tokens[start:]
        while command:
            polite, command = _without(command, _POLITE)
            if command and command[0].tag in {"RB", ",", "CC"} and not command[0].is_a("negation"):
                command = command[1:]
            elif not polite:
                break
        if command and _is_imperative(command):
            is_condition = start > 0 and tokens[0].is_a("time_clause", "condition")
            yield (
                (tuple(takewhile(lambda t: t.tag != ",", tokens[:start])) if is_condition else ()),
                command,
            )


def _is_imperative(command: Phrase) -> bool:
    denied, words = _without(command, _DENIALS)
    words = tuple(token for token in words if token.tag != "RB")
    if (
        not words
        or words[0].is_a("idiom")
        or (len(words) > 1 and words[1].word in {"i", "you", "we"})
    ):
        return False
    if denied and command[0].word in {"no", "stop", "quit"}:
        return mentions(words, "manner")
    return (
        words[0].tag in {"VB", "VBP"}
        or words[0].is_a("commanding")
        and words[0].word == words[0].lemma
    )


def _without(tokens: Phrase, openings: Sequence[str]) -> tuple[bool, Phrase]:
    """Whether the tokens begin with one of these openings, and what then remains."""
    for length in range(min(7, len(tokens)), 0, -1):
        if " ".join(token.word for token in tokens[:length]) in openings:
            return True, tokens[length:]
    return False, tokens


def _name(words: Phrase) -> str:
    opening = " ".join(token.word for token in words[:4])
    for way in ("call me", "address me as", "refer to me as"):
        if opening.startswith(way):
            name = phrases.noun_phrase(words[len(way.split()) :])
            return proper(name) if name and all(map(is_personal_name, name)) else ""
    return ""


def _stands(
    tokens: Phrase, condition: Phrase, command: Phrase, words: Phrase, *, negated: bool
) -> bool:
    if (
        mentions(tokens, "passing")
        or words[0].is_a("deictic")
        or mentions(words[1:2], "deictic")
        and words[1].word != "your"
    ):
        return False
    about_manner = mentions(words, "manner")
    marks = [token for token in tokens if token.is_a("standing") and token.word != "again"]
    if any(" " in token.word for token in marks):
        return True
    is_general = bool(marks) or (bool(condition) and condition[0].is_a("time_clause"))
    if is_general:
        return (
            about_manner
            or words[0].is_a("commanding")
            or any(t.word in {"i", "me", "my"} for t in words)
        )
    if any(token.word in {"this", "it", "these"} for token in words):
        return False
    if negated:
        return about_manner
    in_general = mentions(words, "standing_topic")
    return in_general and words[0].lemma in {
        "keep",
        "make",
        "format",
        "limit",
        "use",
        "avoid",
        "write",
    }
