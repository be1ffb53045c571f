"""Standing instructions to the assistant, as against requests for one answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from lorewell.core.extraction import lexicon
from lorewell.core.extraction.parsing import phrases
from lorewell.core.extraction.parsing.tokens import SECRET, Phrase, has_word, mentions, spell
from lorewell.core.extraction.rules.finding import Finding
from lorewell.core.extraction.rules.people import Person, is_personal_name, proper
from lorewell.core.extraction.rules.wording import sentence, third_person

_MAX_OPENING = 7
_SUBJECTS = frozenset({"i", "they", "we", "you", "these", "those", "the", "my"})
_EVERY_TIME = ("when i ask", "when we talk", "when we discuss", "in everything", "in all your")


@dataclass(frozen=True, slots=True)
class _Command:
    setting: Phrase
    """What comes before the order: "when I ask for code, please never"."""
    order: Phrase
    """From its verb on: "use tabs"."""
    negated: bool


def instructions(tokens: Phrase, speaker: Person) -> Iterator[Finding]:
    for command in _commands(tokens):
        if name := _name(command.order):
            wish = "does not want" if command.negated else "wants"
            text = sentence(speaker.name, wish, "to be called", name)
            yield Finding(speaker, "name", name, "identity", command.negated, True, text=text)
        elif _stands(command):
            yield _instruction(command, speaker)


def _instruction(command: _Command, speaker: Person) -> Finding:
    verb, *rest = (t for t in command.order if not t.is_a("standing") or t.is_a("time_clause"))
    action = lexicon.lemma(verb.word, "v") if verb.tag == "VBG" else verb.word
    action = action if verb.is_verb or verb.is_a("commanding") else f"use {action}"
    if verb.is_a("giving") and spell(rest[:1]) == "me":
        rest = rest[1:]
    # "Them" would leave it open whom the assistant is to call or to warn.
    named = (replace(t, text=speaker.name) if t.word == "me" else t for t in rest)
    what = f"{action} {third_person(t for t in named if t.word != 'please')}".strip(" ,")
    condition = third_person(_condition(command.setting))
    whole = f"{what} {condition[:1].lower()}{condition[1:]}".strip()
    how = "never to" if command.negated else "to always"
    text = sentence(speaker.name, "wants the assistant", how, whole)
    return Finding(speaker, "instruction", whole, "instruction", command.negated, text=text)


def _commands(tokens: Phrase) -> Iterator[_Command]:
    done = 0
    for start in range(len(tokens)):
        if start < done or not _may_open(tokens, start):
            continue
        # In "they are kind and always help me", the second verb has a subject too.
        if start and not done and tokens[start - 1].word == "and" and tokens[0].word in _SUBJECTS:
            continue
        at, negated = _past_openings(tokens, start)
        end = _end(tokens, at)
        if at < end and _is_order(tokens[at:end], tokens[start:at]):
            joined = done and tokens[done].word in {"and", ","} and start <= done + 2
            carried = tuple(t for t in tokens[:done] if joined and " " in t.text)
            own = (
                tokens[done:at]
                if _condition(tokens[done:at])
                else tokens[max(start - 2, done) : at]
            )
            yield _Command(carried + own, tokens[at:end], negated)
            done = end


def _may_open(tokens: Phrase, at: int) -> bool:
    token, previous = tokens[at], tokens[at - 1]
    if at == 0 or previous.tag == "," or previous.word in {"so", "but", "and"}:
        return at == 0 or previous.word != "and" or token.is_a("standing") or token.word == "do"
    is_marked = token.word == "please" or (token.is_a("standing") and " " in token.text)
    return is_marked or (
        token.is_a("commanding") and token.tag == "VB" and _follows_condition(tokens, at)
    )


def _follows_condition(tokens: Phrase, at: int) -> bool:
    """With no comma to show it: "when i ask for code use tabs"."""
    return (
        tokens[0].is_a("time_clause") and at > 3 and tokens[at - 1].tag not in {"PRP", "TO", "MD"}
    )


def _past_openings(tokens: Phrase, at: int) -> tuple[int, bool]:
    """Past "could you please never", and whether that forbids."""
    negated = False
    while at < len(tokens):
        longest = _MAX_OPENING if tokens[at].word.partition(" ")[0] in _first_words() else 0
        runs = (tokens[at : at + n] for n in range(longest, 0, -1))
        run = next((r for r in runs if _classes(r) & {"entreaty", "prohibition"}), ())
        if not run and tokens[at].tag not in {"RB", ","}:
            break
        negated = negated or "prohibition" in _classes(run)
        at += len(run) or 1
    return at, negated


@cache
def _first_words() -> frozenset[str]:
    lists = lexicon.word_lists()
    return frozenset(each.split()[0] for each in lists["entreaty"] | lists["prohibition"])


def _classes(run: Phrase) -> frozenset[str]:
    return lexicon.classes(" ".join(token.word for token in run))


def _end(tokens: Phrase, start: int) -> int:
    """An order ends where a reason, a remark or another order begins."""
    for at in range(start + 1, len(tokens)):
        token, following = tokens[at], tokens[min(at + 1, len(tokens) - 1)]
        turns = following.tag in {"PRP", "WP", "WRB"} or following.word in {"do", "never", "always"}
        if token.tag == "." or token.word in {"because", "since", ";"}:
            return at
        if turns and (token.tag in {",", "CC"} or token.word == "so"):
            return at
    return len(tokens)


def _is_order(order: Phrase, opening: Phrase) -> bool:
    verb = order[0]
    is_cheer = "idiom" in _classes(order[:2]) or (
        verb.word == "keep" and order[-1] is not verb and order[1].tag == "VBG"
    )
    is_advice = has_word(order, "your") and not (
        mentions(order, "manner") or verb.is_a("commanding")
    )
    if is_cheer or is_advice:
        return False
    if verb.word == "be":
        return mentions(order, "manner") or spell(order[-2:]) == "with me"
    if verb.is_a("idiom", "function") or (len(order) > 1 and order[1].word in {"i", "you", "we"}):
        return False
    if opening and opening[-1].word in {"no", "more", "stop", "quit", "mind"}:
        return mentions(order, "manner") or verb.tag == "VBG"
    is_base = verb.word == lexicon.lemma(verb.word, "v")
    return is_base and (verb.tag in {"VB", "VBP"} or verb.is_a("commanding"))


def _condition(setting: Phrase) -> Phrase:
    if not setting or not setting[0].is_a("time_clause", "condition"):
        return ()
    ends = (at for at, t in enumerate(setting) if at and (t.tag == "," or t.is_a("standing")))
    return tuple(t for t in setting[: next(ends, len(setting))] if t.word != "please")


def _name(order: Phrase) -> str:
    for way in ("call me", "address me as", "refer to me as"):
        length = len(way.split())
        if spell(order[:length]).lower() == way:
            name = phrases.noun_phrase(order[length:])
            return proper(name) if name and all(map(is_personal_name, name)) else ""
    return ""


def _stands(command: _Command) -> bool:
    setting, order = command.setting, command.order
    words = {token.word for token in order}
    if (
        mentions(setting + order, "passing")
        or SECRET in words
        or any((t.word, t.tag) == ("that", "DT") for t in order[2:])
    ):
        return False
    about_manner = mentions(order, "manner")
    if len(order) < 2 and not about_manner:
        return False
    is_ours = (
        about_manner or order[0].is_a("commanding", "conduct") or bool(words & {"i", "me", "my"})
    )
    marks = [token for token in setting + order[-2:] if token.is_a("standing")]
    if any(" " in token.text for token in marks):
        return True
    points = bool(words & {"this", "these"}) or (len(order) > 1 and order[1].word in {"it", "that"})
    if marks or mentions(_condition(setting)[:1], "time_clause") or "whenever" in words:
        return (
            is_ours
            and not (points and len(order) < 3)
            and any(t.word != "again" or command.negated for t in marks or order)
        )
    if points or _condition(setting):
        return False
    if about_manner and any(way in spell(order).lower() for way in _EVERY_TIME):
        return True
    if command.negated:
        return about_manner or (order[0].is_a("conduct") and "me" in words)
    in_general = mentions(order, "standing_topic") or has_word(setting + order, "only")
    return in_general and about_manner and order[0].is_a("shaping")
